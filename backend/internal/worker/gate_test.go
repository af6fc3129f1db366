package worker

import (
	"testing"
	"testing/synctest"
	"time"

	"pith/backend/internal/runner"
)

func TestAJobOnAGPUEarnsItsWarmUpBeforeItYields(t *testing.T) {
	for gpu, want := range map[runner.Runner]time.Duration{nil: 2 * time.Second, runner.Local(nil): 6 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			g := &gate{gpu: gpu, entered: time.Now(), orders: Orders{Yield: true}}
			for time.Sleep(2 * time.Second); !g.Wanted(); {
				time.Sleep(time.Second / 10)
			}
			if got := time.Since(g.entered); got != want {
				t.Errorf("it yields after %v, not %v", got, want)
			}
		})
	}
}

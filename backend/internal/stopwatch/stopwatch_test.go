package stopwatch

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestALimitLeavesOutThePauses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, w, late := time.Now(), Start(), errors.New("late")
		ctx, cancel := w.Until(t.Context(), time.Minute, late)
		defer cancel()
		time.Sleep(20 * time.Second)
		w.Pause(true)
		time.Sleep(time.Hour)
		w.Pause(true)
		w.Pause(false)
		<-ctx.Done()
		if took := time.Since(began); took != time.Hour+time.Minute || w.Elapsed() != time.Minute || !errors.Is(context.Cause(ctx), late) {
			t.Errorf("it ended after %v, showing %v, because of %v", took, w.Elapsed(), context.Cause(ctx))
		}
		past, cancel := w.Until(t.Context(), time.Second, late)
		defer cancel()
		if past.Err() == nil {
			t.Error("a limit that has passed does not end its context at once")
		}
	})
}

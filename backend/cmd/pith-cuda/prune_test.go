//go:build pith_cuda

package main

import (
	"testing"

	"pith/backend/internal/model"
	"pith/backend/internal/model/modeltest"
	"pith/backend/internal/runner"
)

func TestSlopesAndStatisticsAgreeWithTheCPU(t *testing.T) {
	gpu, host := runners(t)
	m := modeltest.Tangle()
	slopes := runner.Slopes{Model: m, Images: images(m, 16), Batch: 8}
	for _, job := range []runner.Job[map[string]*model.Tensor]{slopes, runner.Statistics(slopes)} {
		got, want := do(t, gpu, job), do(t, host, job)
		if len(got) == 0 || len(got) != len(want) {
			t.Fatalf("a %T gives %d tensors, and on the CPU %d", job, len(got), len(want))
		}
		for name := range want {
			if d := modeltest.Distance(got[name].F32, want[name].F32, 1e-3); d > 0.005 {
				t.Errorf("in a %T, %s differs by %g", job, name, d)
			}
		}
	}
}

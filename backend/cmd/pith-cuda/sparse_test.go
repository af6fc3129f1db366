//go:build pith_cuda

package main

import (
	"slices"
	"testing"

	"pith/backend/internal/model"
	"pith/backend/internal/model/modeltest"
	"pith/backend/internal/optim"
	"pith/backend/internal/runner"
	"pith/backend/internal/sparse"
	"pith/kernels"
)

// A job fails if its result has lost a mask or the sharing, so this compares only how far the weights moved.
func TestMasksSharingSlimmingAndATeacherFollowTheCPU(t *testing.T) {
	gpu, host := runners(t)
	m, _, err := sparse.Sparsify(t.Context(), modeltest.Tangle(), sparse.Options{Pattern: sparse.Pattern{Share: 0.5}, Method: "mask_1d"})
	if err == nil {
		m, _, err = sparse.Cluster(t.Context(), m, 3, model.Names{"stem"})
	}
	if err != nil {
		t.Fatal(err)
	}
	teacher := modeltest.Tangle()
	teacher.Input.Mean = []float32{0.2, 0.3, 0.4}
	job := runner.Train{
		Model: m, Train: images(m, 24), Val: images(m, 6), Epochs: 1, Batch: 12, Rates: []float32{0.005, 0.005}, Optimizer: optim.Usual(), Precision: kernels.FP32,
		Teacher: &runner.Teacher{Model: teacher, Outputs: []int32{4, 0, 2, 1, 3}, Temperature: 2, Weight: 0.5},
	}
	job.Optimizer.Slimming = 0.1
	moved := func(r runner.Runner) (change []float32) {
		weights := do(t, r, job).Model.Weights
		for _, layer := range slices.Concat(m.FilterLayers(), []string{"norm"}) {
			for i, x := range weights[layer+model.Weight].F32 {
				change = append(change, x-m.Weights[layer+model.Weight].F32[i])
			}
		}
		return change
	}
	want := moved(host)
	for precision, within := range map[kernels.Precision]float64{kernels.FP32: 0.005, kernels.Float16: 0.1} {
		job.Precision = precision
		if d := modeltest.Distance(moved(gpu), want, 0); d > within {
			t.Errorf("in %s, the change of the weights is off by %g", precision, d)
		}
	}
}

//go:build pith_cuda

package main

import (
	"testing"

	"pith/backend/internal/model"
	"pith/backend/internal/model/modeltest"
	"pith/backend/internal/optim"
	"pith/backend/internal/quantize"
	"pith/backend/internal/runner"
	"pith/kernels"
)

func TestQuantizationAwareTrainingFollowsTheCPU(t *testing.T) {
	gpu, host := runners(t)
	float, o := modeltest.Tangle(), quantize.UsualFake()
	o.Activations, o.ActivationBits = model.RangeAbsMax, 7
	job := runner.Train{Train: images(float, 24), Val: images(float, 6), Epochs: 1, Batch: 12, Rates: []float32{0.005, 0.005}, Optimizer: optim.Usual()}
	// learn returns the losses and then the ranges, and the frozen model.
	learn := func(r runner.Runner, precision kernels.Precision) ([]float32, *model.Model) {
		var err error
		if job.Model, _, err = quantize.Fake(t.Context(), r, float, job.Val, o, nil); err != nil {
			t.Fatal(err)
		}
		job.Precision = precision
		trained := do(t, r, job)
		frozen, err := quantize.Freeze(trained.Model)
		if err != nil {
			t.Fatal(err)
		}
		numbers := losses(trained)
		for _, l := range trained.Model.Layers {
			if l.Kind == model.Quantizer {
				numbers = append(numbers, trained.Model.Weights[l.Name+model.RangeState].F32[model.RangeScale])
			}
		}
		return numbers, frozen
	}
	want, frozen := learn(host, kernels.FP32)
	for precision, within := range map[kernels.Precision]float64{kernels.FP32: 0.01, kernels.BFloat16: 0.03} {
		if got, _ := learn(gpu, precision); modeltest.Distance(got, want, 0) > within {
			t.Errorf("in %s, the losses and ranges are %v, and the CPU's %v", precision, got, want)
		}
	}
	predict := runner.Predict{Model: frozen, Images: job.Train, Batch: 12}
	if d := modeltest.Distance(do(t, gpu, predict).F32, do(t, host, predict).F32, 0); d > 0.02 {
		t.Errorf("the frozen model's logits are off by %g of their length", d)
	}
}

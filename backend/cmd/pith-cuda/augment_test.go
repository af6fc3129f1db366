//go:build pith_cuda

package main

import (
	"math"
	"slices"
	"testing"

	"pith/backend/internal/model/modeltest"
	"pith/backend/internal/optim"
	"pith/backend/internal/runner"
	"pith/kernels"
)

func TestAugmentedTrainingFollowsTheCPU(t *testing.T) {
	gpu, host := runners(t)
	m := models(t)["resnet20"]
	job := runner.Train{
		Model: m, Train: images(m, 12), Val: images(m, 4), Epochs: 1, Batch: 8, Rates: slices.Repeat([]float32{0.005}, 2),
		Optimizer: optim.Usual(), Precision: kernels.FP32, TopK: 5, Size: [2]int{6, 7}, Augment: runner.Augment{
			Crop: runner.Crop{Area: [2]float64{0.3, 1}, Aspect: [2]float64{0.5, 2}}, PadCrop: 1, Flip: true,
			Rotate: 20, Jitter: [4]float64{0.3, 0.3, 0.3, 0.1}, Cutout: 2, CutoutChance: 0.5,
		},
	}
	got, want := do(t, gpu, job), do(t, host, job)
	if modeltest.Distance(losses(got), losses(want), 0) > 0.005 || math.Abs(got.Model.History[0].TopK-want.Model.History[0].TopK) > 1e-9 {
		t.Errorf("got %+v, and the CPU %+v", got.Model.History, want.Model.History)
	}
}

//go:build pith_cuda

package main

import (
	"os"
	"slices"
	"strings"
	"testing"

	"pith/backend/internal/data"
	"pith/backend/internal/model"
	"pith/backend/internal/model/modeltest"
	"pith/backend/internal/optim"
	"pith/backend/internal/quantize"
	"pith/backend/internal/runner"
	"pith/backend/internal/zoo"
	"pith/kernels"
	"pith/kernels/cpu"
)

// TestMain makes the test binary serve as pith-cuda itself.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && !strings.HasPrefix(os.Args[1], "-") {
		main()
		return
	}
	os.Exit(m.Run())
}

func runners(t *testing.T) (gpu, host runner.Runner) {
	gpu, err := runner.Remote(os.Args[0], "serve", "0")
	if err != nil {
		t.Fatal(err)
	}
	host = runner.Local(cpu.New(cpu.Options{}))
	t.Cleanup(func() { gpu.Close(); host.Close() })
	return gpu, host
}

func do[R any](t *testing.T, r runner.Runner, job runner.Job[R]) R {
	t.Helper()
	result, err := runner.Do(t.Context(), r, job, nil)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func images(m *model.Model, count int) *data.Images {
	pixels, labels := modeltest.Images(m, count)
	return &data.Images{Shape: m.Input.Shape, Pixels: pixels, Labels: labels}
}

func models(t *testing.T) map[string]*model.Model {
	resnet, err := zoo.Build("resnet20", zoo.Options{Input: modeltest.Input(3, 8, 8), Outputs: 10})
	if err != nil {
		t.Fatal(err)
	}
	return map[string]*model.Model{"resnet20": resnet, "tangle": modeltest.Tangle()}
}

func losses(trained runner.Trained) (all []float32) {
	for _, p := range trained.Curve {
		all = append(all, float32(p.Loss))
	}
	return append(all, float32(trained.Curve[len(trained.Curve)-1].ValLoss))
}

func TestTrainingFollowsTheCPU(t *testing.T) {
	gpu, host := runners(t)
	within := map[kernels.Precision]float64{kernels.FP32: 0.005, kernels.TF32: 0.03, kernels.Float16: 0.03, kernels.BFloat16: 0.06}
	for name, m := range models(t) {
		// Each epoch has a batch of 12 and one of 8, so two programs take turns with the same weights and arena.
		job := runner.Train{
			Model: m, Train: images(m, 20), Val: images(m, 6), Epochs: 3, Batch: 12, Rates: slices.Repeat([]float32{0.005}, 6),
			Optimizer: optim.Usual(), Precision: kernels.FP32,
		}
		want := do(t, host, job)
		for _, job.Precision = range gpu.Info().Precisions {
			got := do(t, gpu, job)
			d, history := modeltest.Distance(losses(got), losses(want), 0), got.Model.History
			t.Logf("%s in %s: the losses are off by %.2g", name, job.Precision, d)
			if d > within[job.Precision] || history[2].Loss > 0.95*history[0].Loss {
				t.Errorf("%s in %s: the losses are %v, and the CPU's %v", name, job.Precision, losses(got), losses(want))
			}
		}
	}
}

func TestInferenceAgreesWithTheCPU(t *testing.T) {
	gpu, host := runners(t)
	for name, m := range models(t) {
		set := images(m, 11)
		q, _, err := quantize.Model(t.Context(), gpu, m, set, quantize.Options{Method: "minmax"}, nil)
		if err != nil {
			t.Fatal(err)
		}
		for m, within := range map[*model.Model]float64{m: 1e-4, q: 1e-2} {
			job := runner.Predict{Model: m, Images: set, Batch: 8}
			if d := modeltest.Distance(do(t, gpu, job).F32, do(t, host, job).F32, 0); d > within {
				t.Errorf("%s, quantized %v: the logits are off by %g of their length", name, m.Quantized(), d)
			}
		}
	}
}

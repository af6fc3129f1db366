package engine

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pith/backend/internal/model"
	"pith/backend/internal/model/modeltest"
	"pith/backend/internal/optim"
	"pith/backend/internal/safetensors"
	"pith/backend/internal/testenv"
	"pith/backend/internal/zoo"
	"pith/kernels"
	"pith/kernels/cpu"
)

// torchSteps has PyTorch build a model, and train it on the images that start gives.
func torchSteps(t *testing.T, arch string, shift float64, input model.Input, batch int, rates []float32) map[string]*model.Tensor {
	python := testenv.Python(t, "torch", "torchvision", "safetensors")
	m, err := zoo.Build(arch, zoo.Options{Input: input, Outputs: 10})
	must(t, err)
	images, labels := torchImages(m, batch)
	file, err := safetensors.Encode(map[string]*model.Tensor{"images": images, "labels": labels}, nil)
	must(t, err)
	in, out := filepath.Join(t.TempDir(), "in"), filepath.Join(t.TempDir(), "out")
	must(t, os.WriteFile(in, file, 0o600))
	args := []string{"testdata/torch_step.py", filepath.Join(testenv.Root(t), "bench"), arch, fmt.Sprint(shift), in, out}
	for _, rate := range rates {
		args = append(args, fmt.Sprint(rate))
	}
	testenv.Run(t, python, args...)
	file, err = os.ReadFile(out)
	must(t, err)
	tensors, _, err := safetensors.Decode(file)
	must(t, err)
	return tensors
}

func difference(a, b map[string]*model.Tensor) map[string]*model.Tensor {
	out := map[string]*model.Tensor{}
	for name, t := range a {
		out[name] = model.Floats(t.Shape...)
		for i, v := range t.F32 {
			out[name].F32[i] = v - b[name].F32[i]
		}
	}
	return out
}

// Among a ResNet's million ReLU inputs, a few round to the other side of zero than they do in float64, and each moves
// the gradients of all earlier layers. A shift of 6 keeps every input clear of zero, which allows a tighter bound.
func TestStepsMatchPyTorch(t *testing.T) {
	for _, c := range []struct {
		arch   string
		shift  float64
		input  model.Input
		rates  []float32
		within float64
	}{
		{"lenet", 0, modeltest.Input(1, 28, 28), []float32{0.1, 0.05, 0.02}, 1e-4},
		{"resnet20", 0, modeltest.Input(3, 32, 32), []float32{0.1}, 1e-2},
		{"resnet18", 6, modeltest.Input(3, 64, 64), []float32{0.01}, 1e-3},
	} {
		t.Run(c.arch, func(t *testing.T) {
			const batch = 8
			oracle := torchSteps(t, c.arch, c.shift, c.input, batch, c.rates)
			adopt := func(prefix string) *model.Model {
				tensors := map[string]*model.Tensor{}
				for name, tensor := range oracle {
					if name, found := strings.CutPrefix(name, prefix); found {
						tensors[name] = tensor
					}
				}
				m, err := zoo.Adopt(c.arch, c.input, tensors)
				must(t, err)
				return m
			}
			device := cpu.New(cpu.Options{})
			defer device.Close()
			before, after := adopt("before."), adopt("after.")
			got := train(t, device, before, batch, TrainOptions{Rates: c.rates, Update: optim.Usual(), Smoothing: 0.1})

			if d := modeltest.Distance(got.losses, oracle["losses"].F32, 0); d > 1e-5 {
				t.Errorf("the losses are %v, and PyTorch's %v", got.losses, oracle["losses"].F32)
			}
			worst, grads := 0.0, adopt("grad.").Weights
			for name, grad := range got.grads {
				worst = max(worst, modeltest.Distance(grad.F32, grads[name].F32, 0))
			}
			t.Logf("the worst gradient is off by %.2g of its length", worst)
			if worst > c.within {
				t.Fail()
			}
			alike(t, "change", difference(got.weights, before.Weights), difference(after.Weights, before.Weights), c.within, 0)

			for _, m := range []*model.Model{after, model.FoldBatchNorm(after)} {
				if d := modeltest.Distance(logits(t, device, m, batch), oracle["logits"].F32, 0); d > 1e-5 {
					t.Errorf("with %d layers, the logits are off by %g of their length", len(m.Layers), d)
				}
			}
		})
	}
}

func logits(t *testing.T, device kernels.Device, m *model.Model, batch int) []float32 {
	pixels, labels := modeltest.Images(m, batch)
	images, err := Upload(device, m.Input.Shape, pixels, labels)
	must(t, err)
	defer images.Close()
	p, err := NewPredictor(device, m, images, PredictOptions{Batches: []int{batch}, Precision: kernels.FP32, Keep: []string{m.Output()}})
	must(t, err)
	defer p.Close()
	must(t, p.Run(batch))
	values, err := p.Values(batch, m.Output())
	must(t, err)
	return values
}

package zoo

import (
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pith/backend/internal/engine"
	"pith/backend/internal/model"
	"pith/backend/internal/model/modeltest"
	"pith/backend/internal/safetensors"
	"pith/backend/internal/testenv"
	"pith/kernels"
	"pith/kernels/cpu"
)

var full = flag.Bool("full", false, "compare with torchvision at every model's own widths and image size")

// torchFacts is what testdata/torchvision_models.py prints about a model.
type torchFacts struct {
	Params   int64
	RMS      map[string]float64
	Settings map[string][]float32
}

func TestModelsAreTorchvisions(t *testing.T) {
	// These sides leave the adaptive pools and the ceiling of GoogLeNet's something to do.
	sides := map[string]int{
		"alexnet": 127, "vgg16_bn": 64, "resnet18": 49, "resnet34": 49, "resnet50": 49, "resnet101": 49, "resnet152": 49,
		"resnext50_32x4d": 49, "googlenet": 90, "inception_v3": 299, "mobilenet_v2": 49,
	}
	folder := t.TempDir()
	args := []string{"testdata/torchvision_models.py", folder, map[bool]string{true: "full", false: "narrow"}[*full]}
	for _, a := range architectures {
		if side := sides[a.name]; side > 0 {
			args = append(args, fmt.Sprint(a.name, ":", map[bool]int{true: a.side, false: side}[*full]))
		}
	}
	var facts map[string]torchFacts
	must(t, json.Unmarshal(testenv.Run(t, testenv.Python(t, "torchvision", "safetensors"), args...), &facts))
	for name := range sides {
		t.Run(name, func(t *testing.T) {
			a, _ := find(name)
			if got := cost(t, name, Options{Input: modeltest.Input(3, a.side, a.side), Outputs: 1000}).Params; got != facts[name].Params {
				t.Errorf("it has %d parameters, and torchvision's %d", got, facts[name].Params)
			}
			m := sameLogits(t, name, filepath.Join(folder, name+".safetensors"))
			sameStart(t, a, m, facts[name])
		})
	}
}

// sameLogits adopts a file's weights, and compares the logits of every head with the file's.
func sameLogits(t *testing.T, name, path string) *model.Model {
	file, err := os.ReadFile(path)
	must(t, err)
	tensors, _, err := safetensors.Decode(file)
	must(t, err)
	under := func(prefix string) map[string]*model.Tensor {
		found := map[string]*model.Tensor{}
		for name, tensor := range tensors {
			if name, ok := strings.CutPrefix(name, prefix); ok {
				found[name] = tensor
			}
		}
		return found
	}
	shape := tensors["pixels"].Shape
	m, err := Adopt(name, modeltest.Input(3, shape[1], shape[2]), under("weights."))
	must(t, err)
	var pixels []uint8
	for _, pixel := range tensors["pixels"].I32 {
		pixels = append(pixels, uint8(pixel))
	}
	want := under("logits.")
	want[m.Output()] = want[""]
	for head, got := range logits(t, m, pixels) {
		w, half := want[head].F32, len(got)/2
		worst, apart := farthest(got, w), farthest(w[:half], w[half:])
		t.Logf("%s: the logits are off by %.2g, and those of two images differ by %.2g", head, worst, apart)
		if !(worst <= 1e-3) || apart < 0.5 || head != m.Output() && m.Layer(head).Loss != 0.3 {
			t.Fail()
		}
	}
	return m
}

// sameStart initialises an adopted graph anew, and compares its tensors' sizes and its layers' settings.
func sameStart(t *testing.T, a architecture, adopted *model.Model, want torchFacts) {
	m, s, err := a.graph(Options{Input: adopted.Input, Outputs: 1}, adopted.Weights)
	must(t, err)
	must(t, initialize(m, m.Layers, s, Options{}))
	for name, tensor := range m.Weights {
		if got := rms(tensor); math.Abs(got-want.RMS[name]) > 5*got/math.Sqrt(float64(tensor.Len())) {
			t.Errorf("%s starts at the size %g, and torchvision's at %g", name, got, want.RMS[name])
		}
	}
	var rates, wantRates []float32
	for _, l := range m.Layers {
		if l.Kind == model.Dropout {
			rates = append(rates, l.Rate)
		} else if got := []float32{l.Epsilon, l.Momentum}; l.Kind == model.BatchNorm && !slices.Equal(got, want.Settings[l.Name]) {
			t.Errorf("%s has the constants %v, and torchvision's %v", l.Name, got, want.Settings[l.Name])
		}
	}
	for _, settings := range want.Settings {
		if len(settings) == 1 {
			wantRates = append(wantRates, settings[0])
		}
	}
	if !slices.Equal(slices.Sorted(slices.Values(rates)), slices.Sorted(slices.Values(wantRates))) {
		t.Errorf("it drops %v, and torchvision's %v", rates, wantRates)
	}
}

// logits runs a model on the CPU, and returns what each of its heads gives.
func logits(t *testing.T, m *model.Model, pixels []uint8) map[string][]float32 {
	t.Helper()
	device, batch, heads := cpu.New(cpu.Options{}), len(pixels)/m.Input.Shape.Len(), []string{m.Output()}
	defer device.Close()
	for _, l := range m.Layers {
		if l.Loss > 0 {
			heads = append(heads, l.Name)
		}
	}
	images, err := engine.Upload(device, m.Input.Shape, pixels, make([]int32, batch))
	must(t, err)
	defer images.Close()
	p, err := engine.NewPredictor(device, m, images, engine.PredictOptions{Batches: []int{batch}, Precision: kernels.FP32, Keep: heads})
	must(t, err)
	defer p.Close()
	must(t, p.Run(batch))
	all := map[string][]float32{}
	for _, head := range heads {
		all[head], err = p.Values(batch, head)
		must(t, err)
	}
	return all
}

// farthest returns the largest difference between two lists.
func farthest(a, b []float32) (most float64) {
	for i := range max(len(a), len(b)) {
		most = max(most, math.Abs(float64(a[i]-b[i])))
	}
	return most
}

func rms(t *model.Tensor) float64 {
	return modeltest.Distance(t.F32, make([]float32, t.Len()), math.Sqrt(float64(t.Len())))
}

package onnx

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"pith/backend/internal/data"
	"pith/backend/internal/devices"
	"pith/backend/internal/model"
	"pith/backend/internal/optim"
	"pith/backend/internal/quantize"
	"pith/backend/internal/runner"
	"pith/backend/internal/testenv"
	"pith/backend/internal/zoo"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// outcome is what testdata/run.py prints.
type outcome struct {
	Metadata map[string]string
	// Ops lists the nodes of the file, and in Settings those that ONNX Runtime made of them.
	Ops      []string
	Settings map[string]struct {
		Ops    []string
		Logits []float32
	}
}

// rig runs models in Pith and in ONNX Runtime.
type rig struct {
	*testing.T
	cpu    runner.Runner
	python string
}

func newRig(t *testing.T) rig {
	python := testenv.Python(t, "numpy", "onnx", "onnxruntime")
	cpu, _, err := devices.Open("cpu", 0)
	check(t, err)
	t.Cleanup(func() { check(t, cpu.Close()) })
	return rig{t, cpu, python}
}

// files writes a model and its images, and returns their paths.
func (r rig) files(m *model.Model, images *data.Images) []string {
	file, err := Export(m)
	check(r.T, err)
	modelPath, imagePath := filepath.Join(r.TempDir(), "model.onnx"), filepath.Join(r.TempDir(), "pixels")
	check(r.T, os.WriteFile(modelPath, file, 0o644))
	check(r.T, os.WriteFile(imagePath, images.Pixels, 0o644))
	return []string{modelPath, imagePath}
}

func (r rig) runFiles(paths []string) (out []outcome) {
	check(r.T, json.Unmarshal(testenv.Run(r, r.python, append([]string{"testdata/run.py"}, paths...)...), &out))
	if len(out) != len(paths)/2 || len(out[0].Settings) != 2 {
		r.Fatalf("got %d outcomes, want %d with 2 settings each", len(out), len(paths)/2)
	}
	return out
}

func (r rig) inRuntime(m *model.Model, images *data.Images) outcome {
	return r.runFiles(r.files(m, images))[0]
}

func (r rig) inPith(m *model.Model, images *data.Images) *model.Tensor {
	logits, err := runner.Do(r.Context(), r.cpu, runner.Predict{Model: m, Images: images, Batch: 256}, nil)
	check(r.T, err)
	return logits
}

// train uses the defaults of the cell function: SGD with momentum, and a cosine schedule.
func (r rig) train(m *model.Model, d *data.Data, epochs, batch int, rate float64) *model.Model {
	rates := make([]float32, epochs*runner.StepsPerEpoch(d.Train.Count(), batch))
	for step := range rates {
		rates[step] = float32(rate * (1 + math.Cos(math.Pi*float64(step)/float64(len(rates)))) / 2)
	}
	trained, err := runner.Do(r.Context(), r.cpu, runner.Train{
		Model: m, Train: d.Train, Val: d.Val, Epochs: epochs, Batch: batch, Rates: rates,
		Optimizer: optim.Usual(), Precision: r.cpu.Info().Precisions[0],
	}, nil)
	check(r.T, err)
	return trained.Model
}

func (r rig) quantize(m *model.Model, images *data.Images, options quantize.Options) *model.Model {
	q, _, err := quantize.Model(r.Context(), r.cpu, m, images, options, nil)
	check(r.T, err)
	return q
}

func build(t *testing.T, arch string, in model.Input, classes []string) *model.Model {
	m, err := zoo.Build(arch, zoo.Options{Input: in, Outputs: len(classes), Classes: classes})
	check(t, err)
	return m
}

// distance returns the L2 norm of got - want, over all images and for the closest one. Both are relative to how much
// want varies from image to image, so what a model answers whatever it is shown is no help in passing.
func distance(got []float32, want *model.Tensor) (overall, closest float64) {
	if len(got) != len(want.F32) {
		return math.Inf(1), math.Inf(1)
	}
	images, classes := want.Shape[0], want.Shape[1]
	means := make([]float64, classes)
	for i, w := range want.F32 {
		means[i%classes] += float64(w) / float64(images)
	}
	apart, spread := make([]float64, images), 0.0
	for i, w := range want.F32 {
		gap := float64(got[i] - w)
		apart[i/classes], overall = math.Hypot(apart[i/classes], gap), math.Hypot(overall, gap)
		spread = math.Hypot(spread, float64(w)-means[i%classes])
	}
	return overall / spread, slices.Min(apart) * math.Sqrt(float64(images)) / spread
}

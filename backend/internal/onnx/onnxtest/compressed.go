package onnxtest

import (
	"maps"
	"slices"
	"testing"

	"pith/backend/internal/data"
	"pith/backend/internal/model"
	"pith/backend/internal/model/modeltest"
	"pith/backend/internal/quantize"
	"pith/backend/internal/runner"
	"pith/kernels/reference"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Images returns random images for a model.
func Images(m *model.Model, count int) *data.Images {
	images := &data.Images{Shape: m.Input.Shape}
	images.Pixels, images.Labels = modeltest.Images(m, count)
	return images
}

// Logits runs a model on the reference device.
func Logits(t *testing.T, m *model.Model, images *data.Images) *model.Tensor {
	t.Helper()
	logits, err := runner.Do(t.Context(), runner.Local(reference.New()), runner.Predict{Model: m, Images: images, Batch: images.Count()}, nil)
	check(t, err)
	return logits
}

// Quantized returns the int8 form of a model, with ranges that cover its first eight Images.
func Quantized(t *testing.T, m *model.Model, skip ...string) *model.Model {
	t.Helper()
	q, _, err := quantize.Model(t.Context(), runner.Local(reference.New()), m, Images(m, 8), quantize.Options{Method: "minmax", Skip: skip}, nil)
	check(t, err)
	return q
}

// Narrowed gives the integer layers of a model each of some widths in turn, by dropping their weights' low bits.
func Narrowed(q *model.Model, widths ...int) *model.Model {
	q = q.Clone()
	for i, name := range q.FilterLayers() {
		l, drop := q.Layer(name), 8-widths[i%len(widths)]
		if !l.Integer || drop == 0 {
			continue
		}
		l.Bits = 8 - drop
		for _, suffix := range []string{model.Weight, model.Bias, model.WeightScale} {
			old := q.Weights[name+suffix]
			t := &model.Tensor{Shape: old.Shape}
			for _, w := range old.I8 {
				t.I8 = append(t.I8, int8(int(w)/(1<<drop)))
			}
			for _, b := range old.I32 {
				t.I32 = append(t.I32, b/(1<<drop))
			}
			for _, scale := range old.F32 {
				t.F32 = append(t.F32, scale*float32(int(1)<<drop))
			}
			q.Weights[name+suffix] = t
		}
	}
	return q
}

// Clustered gives the layers of a float model each of some widths of sharing in turn, by rounding each weight down to one
// of a few quantiles.
func Clustered(m *model.Model, widths ...int) *model.Model {
	m = m.Clone()
	for i, name := range m.FilterLayers() {
		l, old := m.Layer(name), m.Weights[name+model.Weight]
		l.Shared = widths[i%len(widths)]
		sorted, shared := old.Distinct(), model.Floats(old.Shape...)
		each := (len(sorted)-1)>>l.Shared + 1
		for j, w := range old.F32 {
			rank, _ := slices.BinarySearch(sorted, w)
			shared.F32[j] = sorted[rank/each*each]
		}
		m.Weights[name+model.Weight] = shared
	}
	return m
}

// Depthwise returns a MobileNet block, whose depthwise filters have ranges from 0.001 to 10, and one of them nothing.
func Depthwise() *model.Model {
	m := modeltest.New(modeltest.Input(3, 9, 8),
		modeltest.Conv("stem", model.InputName, 4, 1, model.Square(3, 2, 1)),
		modeltest.Conv("expand", "stem", 8, 1, model.Square(1, 1, 0)),
		modeltest.Apply("expand.relu6", "expand", "clip", 0, 6),
		modeltest.Conv("depthwise", "expand.relu6", 8, 8, model.Square(3, 1, 1)),
		modeltest.Layer(model.BatchNorm, "norm", "depthwise"),
		modeltest.Apply("depthwise.relu6", "norm", "clip", 0, 6),
		modeltest.Conv("project", "depthwise.relu6", 4, 1, model.Square(1, 1, 0)),
		modeltest.Layer(model.Add, "add", "project", "stem"),
		modeltest.Conv("multiply", "add", 12, 4, model.Square(3, 2, 1)),
		modeltest.Layer(model.GlobalPool, "pool", "multiply"),
		modeltest.Layer(model.Flatten, "flatten", "pool"),
		modeltest.Dense("head", "flatten", 5),
	)
	for i, filters := 0, m.Weights["depthwise"+model.Weight].F32; i < len(filters); i++ {
		filters[i] *= []float32{0, 1e-3, 1e-2, 0.1, 0.3, 1, 3, 10}[i/9]
	}
	return m
}

// Ties returns an integer model whose convolution, addition and average each land exactly between two steps for many
// values. All its scales are powers of two, so no arithmetic but the last rounding is inexact.
func Ties() *model.Model {
	in := modeltest.Input(1, 8, 8)
	in.Mean, in.Std, in.Grid = []float32{128.0 / 255}, []float32{1.0 / 255}, &model.Grid{Scale: 1}
	m := modeltest.New(modeltest.Input(1, 8, 8),
		modeltest.Conv("conv", model.InputName, 1, 1, model.Square(1, 1, 0)),
		modeltest.Layer(model.Add, "add", "conv", model.InputName),
		modeltest.Pool(model.AvgPool, "average", "add", model.Square(2, 2, 0)),
		modeltest.Layer(model.Flatten, "flatten", "average"),
		modeltest.Apply("logits", "flatten", "line", 1, 0),
	)
	m.Input, m.Layers[0].Integer = in, true
	for i := range 4 {
		m.Layers[i].Grid = &model.Grid{Scale: 2}
	}
	m.Layers[4].Reach = m.Layers[3].Grid
	maps.Copy(m.Weights, map[string]*model.Tensor{
		"conv" + model.Weight:      {Shape: []int{1, 1, 1, 1}, I8: []int8{1}},
		"conv" + model.Bias:        {Shape: []int{1}, I32: []int32{0}},
		"conv" + model.WeightScale: {Shape: []int{1}, F32: []float32{1}},
	})
	return m
}

package safetensors

import (
	"errors"
	"math"
	"os"
	"strings"
	"testing"

	"pith/backend/internal/model"
	"pith/kernels"
)

// fixtures returns what the files in testdata hold. Between them they use every field and kind of layer that format 1
// began with. Neither they nor these values may change: they stand for the files that users have.
func fixtures() map[string]*model.Model {
	from := func(names ...string) []string { return names }
	input := model.Input{Shape: model.Shape{C: 2, H: 8, W: 6}, Resize: "pad", Color: "bgr", Mean: []float32{0.1, 0.2}, Std: []float32{0.3, 0.4}}
	window := model.Window{Size: [2]int{3, 2}, Stride: [2]int{2, 1}, Pad: [4]int{1, 0, 2, 1}}
	float := &model.Model{
		Arch: "fixture", Input: input, Classes: []string{"cat", `<"é">`}, Trained: true,
		History: []model.Epoch{{Loss: 0.7, Top1: 51.5, ValLoss: 0.9, ValTop1: 49, Rate: 0.05, Seconds: 1.25}},
		Lineage: []string{`build_model("fixture", data)`, "train(model, data)"},
		Layers: []model.Layer{
			{Name: "conv", Kind: model.Conv, Inputs: from("input"), Channels: 4, Window: window, Groups: 2},
			{Name: "norm", Kind: model.BatchNorm, Inputs: from("conv"), Epsilon: 1e-5, Momentum: 0.1},
			{Name: "relu", Kind: model.ReLU, Inputs: from("norm")},
			{Name: "max", Kind: model.MaxPool, Inputs: from("relu"), Window: model.Square(2, 2, 0)},
			{Name: "avg", Kind: model.AvgPool, Inputs: from("relu"), Window: model.Square(2, 2, 0)},
			{Name: "add", Kind: model.Add, Inputs: from("max", "avg")},
			{Name: "pool", Kind: model.GlobalPool, Inputs: from("add")},
			{Name: "flat", Kind: model.Flatten, Inputs: from("pool")},
			{Name: "fc", Kind: model.Dense, Inputs: from("flat"), Channels: 2, Bias: true},
		},
	}
	grid := &model.Grid{Scale: 0.03, Zero: -128}
	input.Grid = &model.Grid{Scale: 0.02, Zero: -7}
	integer := &model.Model{Arch: "fixture", Input: input, Layers: []model.Layer{
		{Name: "conv", Kind: model.Conv, Inputs: from("input"), Channels: 2, Window: window, Groups: 1, Integer: true, ReLU: true, Grid: grid},
		{Name: "flat", Kind: model.Flatten, Inputs: from("conv"), Grid: grid},
		{Name: "fc", Kind: model.Dense, Inputs: from("flat"), Channels: 3, Bias: true, Integer: true},
	}}
	return map[string]*model.Model{"format1-float": fill(float), "format1-int8": fill(integer)}
}

// fill gives every weight of a sound graph the next of a run of numbers.
func fill(m *model.Model) *model.Model {
	values, _ := m.Values()
	m.Weights = map[string]*model.Tensor{}
	n := 0
	for _, l := range m.Layers {
		for _, p := range l.Params(values[l.Inputs[0]].Shape) {
			t := &model.Tensor{Shape: p.Shape}
			for range t.Len() {
				switch n++; p.Type {
				case kernels.I8:
					t.I8 = append(t.I8, int8(n*37%255-127))
				case kernels.I32:
					t.I32 = append(t.I32, int32(-1000*n))
				default:
					t.F32 = append(t.F32, float32(n)/100)
				}
			}
			m.Weights[p.Name] = t
		}
	}
	return m
}

func readFixture(t testing.TB, name string) []byte {
	file, err := os.ReadFile("testdata/" + name + ".safetensors")
	check(t, err)
	return file
}

func TestFormat1StillOpens(t *testing.T) {
	for name, want := range fixtures() {
		got, err := DecodeModel(readFixture(t, name))
		check(t, err)
		equal(t, got, want)
	}
}

func TestModelsSurviveTheTripWithTheSameBytes(t *testing.T) {
	for _, want := range fixtures() {
		file, err := EncodeModel(want)
		check(t, err)
		got, err := DecodeModel(file)
		check(t, err)
		equal(t, got, want)
		equal(t, got.Hash(), want.Hash())
		again, err := EncodeModel(got)
		check(t, err)
		equal(t, again, file)
		for length := range file {
			if _, err := DecodeModel(file[:length]); err == nil || length > 0 && !strings.Contains(err.Error(), "truncated") {
				t.Fatalf("the first %d bytes gave the error %v", length, err)
			}
		}
	}
}

func TestInvalidModelIsNotWritten(t *testing.T) {
	m := fixtures()["format1-float"]
	m.Weights["fc.bias"].F32[0] = float32(math.NaN())
	if _, err := EncodeModel(m); err == nil || !strings.Contains(err.Error(), "fc.bias holds NaN") {
		t.Errorf("got the error %v", err)
	}
}

func TestFilesThatAreNotThisVersionsModels(t *testing.T) {
	tensors, metadata, err := Decode(readFixture(t, "format1-float"))
	check(t, err)
	with := func(format, old, replacement string) []byte {
		file, err := Encode(tensors, map[string]string{formatKey: format, modelKey: strings.Replace(metadata[modelKey], old, replacement, 1)})
		check(t, err)
		return file
	}
	bare, err := Encode(tensors, map[string]string{"format": "pt"})
	check(t, err)
	for _, c := range []struct {
		file  []byte
		is    error
		words string
	}{
		{bare, ErrNoGraph, "arch="},
		{with("2", "", ""), ErrNewer, "format 2, and this Pith reads up to 1"},
		{raw(`{"__metadata__":{"pith.format":"9"},"w":{"dtype":"I4"}}`, 0), ErrNewer, "format 9"},
		{with("1", `"groups":2`, `"groups":2,"dilation":2`), ErrNewer, `"dilation"`},
		{with("one", "", ""), nil, "not a version"},
		{with("1", "{", "["), nil, "graph is damaged"},
		{with("1", `"channels":2`, `"channels":3`), nil, "3 outputs, but 2 class names"},
		{with("1", `"groups":2`, `"groups":1`), nil, "conv.weight has the shape"},
	} {
		_, err := DecodeModel(c.file)
		if err == nil || !strings.Contains(err.Error(), c.words) {
			t.Errorf("got the error %v, want one with %q", err, c.words)
		}
		for _, kind := range []error{ErrNoGraph, ErrNewer} {
			equal(t, errors.Is(err, kind), errors.Is(c.is, kind))
		}
	}
}

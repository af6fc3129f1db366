package tflite

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pith/backend/internal/model"
	"pith/backend/internal/model/modeltest"
	"pith/backend/internal/onnx/onnxtest"
	"pith/backend/internal/testenv"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func floatOnly(l model.Layer) bool { return !l.HasFilters() && !l.WorksOnGrids() }

// between returns a model with some layers between "stem", which is (6,7,8), and a dense head.
func between(layers ...model.Layer) *model.Model {
	return modeltest.New(modeltest.Input(3, 7, 8), slices.Concat(
		[]model.Layer{modeltest.Conv("stem", model.InputName, 6, 1, model.Square(3, 1, 1))}, layers,
		[]model.Layer{modeltest.Layer(model.Flatten, "flatten", layers[len(layers)-1].Name), modeltest.Dense("head", "flatten", 5)},
	)...)
}

func on(input string, l model.Layer) model.Layer {
	l.Name, l.Inputs = "layer", []string{input}
	return l
}

// floatModels returns those of onnxtest that have an integer form, and the settings that only this format tells apart.
func floatModels() map[string]*model.Model {
	models := onnxtest.Models()
	for name, m := range models {
		if slices.ContainsFunc(m.Layers, floatOnly) && name != "tangle" { // whose batch norms become convolutions
			delete(models, name)
		}
	}
	relu := modeltest.Layer(model.ReLU, "relu", "stem")
	lopsided := model.Window{Size: [2]int{3, 2}, Stride: [2]int{1, 2}, Pad: [4]int{0, 1, 2, 0}}
	dilated := model.Window{Size: [2]int{3, 2}, Stride: [2]int{1, 1}, Pad: [4]int{2, 1, 2, 2}, Gap: [2]int{1, 2}}
	for _, w := range []model.Window{lopsided, dilated, model.Square(3, 2, 1), model.Square(1, 2, 0)} {
		for _, shape := range [][2]int{{5, 1}, {9, 3}, {6, 6}, {18, 6}} {
			models[fmt.Sprint("conv ", shape, w)] = between(modeltest.Conv("layer", "stem", shape[0], shape[1], w))
		}
		models[fmt.Sprint("max after relu ", w)] = between(relu, modeltest.Pool(model.MaxPool, "layer", "relu", w))
	}
	for _, operator := range []string{"add", "sub", "mul"} {
		for _, c := range []model.Constant{{Shape: model.Shape{C: 1, H: 1, W: 1}, First: true}, {Shape: model.Shape{C: 6, H: 1, W: 8}, First: true}, {Shape: model.Shape{C: 1, H: 7, W: 8}}} {
			models[fmt.Sprint(operator, c)] = between(on("stem", model.Layer{Kind: model.Arithmetic, Operator: operator, Constant: &c}))
		}
		for _, axes := range []string{"c", "w", "ch"} {
			models[operator+" the mean of "+axes] = between(
				on("stem", model.Layer{Kind: model.Reduce, Operator: "mean", Axes: axes}), modeltest.Arithmetic("joined", "layer", operator, "stem"))
		}
	}
	models["squeeze and excite"] = between(
		modeltest.Layer(model.GlobalPool, "squeeze", "stem"), modeltest.Layer(model.Flatten, "squeezed", "squeeze"),
		modeltest.Dense("excite", "squeezed", 6), modeltest.Apply("gate", "excite", "sigmoid", 0, 0),
		on("gate", model.Layer{Kind: model.Rearrange, To: model.Shape{C: 6, H: 1, W: 1}}), modeltest.Arithmetic("gated", "stem", "mul", "layer"))
	models["concat and shuffle"] = between(relu, modeltest.Layer(model.Concat, "joined", "relu", model.InputName, "stem", "relu"),
		on("joined", model.Layer{Kind: model.Rearrange, To: model.Shape{C: 21, H: 7, W: 8}, Permutation: model.Permutation{Sides: []int{3, 7, 56}, Order: []int{1, 0, 2}}}))
	models["many axes"] = between(on("stem", model.Layer{
		Kind: model.Rearrange, To: model.Shape{C: 4, H: 6, W: 14}, Permutation: model.Permutation{Sides: []int{2, 3, 1, 7, 2, 2, 2}, Order: []int{5, 3, 0, 6, 2, 1, 4}},
	}))
	models["slice"] = between(on("stem", model.Layer{Kind: model.Slice, Ranges: [3]model.Range{{Start: 4, Count: 2, Step: -3}, {Start: 1, Count: 3, Step: 2}, {Start: 6, Count: 4, Step: -2}}}))
	models["depthwise block"] = onnxtest.Depthwise()

	// A layer that is dead in calibration gets a range of next to nothing, whatever its inputs have.
	models["dead"] = between(
		modeltest.Conv("dead", "stem", 6, 1, model.Square(1, 1, 0)), modeltest.Layer(model.ReLU, "relu", "dead"),
		modeltest.Layer(model.Add, "revived", "relu", "stem"), modeltest.Arithmetic("cancelled", "revived", "sub", "revived"),
		modeltest.Arithmetic("product", "relu", "mul", "stem"), modeltest.Layer(model.Concat, "joined", "cancelled", "product", "stem"))
	models["dead"].Weights["dead"+model.Bias].F32 = slices.Repeat([]float32{-50}, 6)
	return models
}

// LiteRT's kernels multiply in fixed point and round ties away from zero, so a value may land one step from Pith's.
func TestEveryLayerIsWithinOneStepInLiteRT(t *testing.T) {
	python := testenv.Python(t, "numpy", "ai_edge_litert")
	models := map[string]*model.Model{"ties": onnxtest.Ties()}
	for name, m := range floatModels() {
		models[name] = onnxtest.Quantized(t, m)
	}
	models["narrow"] = onnxtest.Narrowed(models["depthwise block"], 4, 8, 2)
	var probes []onnxtest.Probe
	for name, q := range models {
		file, err := Export(q)
		check(t, err)
		probe := onnxtest.NewProbe(t, name, q, file, true)
		if !slices.Contains([]string{"tangle", "depthwise block", "narrow"}, name) { // the others all start and end alike
			maps.DeleteFunc(probe.Inputs, func(layer string, _ []string) bool { return layer == "stem" || layer == "layer0" || layer == "head" })
		}
		probes = append(probes, probe)
	}
	gaps, differing := onnxtest.Gaps(t, python, "testdata/layers.py", 3, probes), map[string]float64{}
	for _, gap := range gaps {
		if gap.Steps > 1 {
			t.Errorf("%+v", gap)
		}
		if gap.Probe != "ties" {
			differing[gap.Setting] += 3 * gap.Share / float64(len(gaps))
		}
	}
	t.Logf("over %d layers, the mean share of values that differ is %v", len(gaps)/3, differing)
	for setting, share := range differing {
		if share > 0.02 {
			t.Errorf("%s: %.1f%% of the values differ, which is more than rounding explains", setting, 100*share)
		}
	}
}

func TestEveryKindWithAnIntegerFormIsWritten(t *testing.T) {
	for _, m := range onnxtest.Models() {
		for _, l := range m.Layers {
			if !floatOnly(l) && forms[l.Kind] == nil {
				t.Errorf("%s has no form", l.Kind)
			}
		}
	}
}

func TestSameModelGivesSameBytes(t *testing.T) {
	q := onnxtest.Quantized(t, onnxtest.Depthwise())
	hash := q.Hash()
	first, err := Export(q)
	check(t, err)
	if second, _ := Export(q); !bytes.Equal(first, second) || q.Hash() != hash {
		t.Error("the file or the model changed")
	}
}

func TestRefusalsNameTheLayerAndTheWayOut(t *testing.T) {
	float := onnxtest.Depthwise()
	older, fake, broken := onnxtest.Quantized(t, float), float.Clone(), float.Clone()
	older.Layer("head").Reach, fake.Layer("head").Rule = nil, model.AbsMax
	delete(broken.Weights, "head.bias")
	for want, m := range map[string]*model.Model{
		"the model is float; quantize it first":                      float,
		"fake-quantized; freeze it first":                            fake,
		"layer project has float weights; quantize the model":        onnxtest.Quantized(t, float, "project"),
		"layer layer (exp) has no integer form; build the model":     onnxtest.Quantized(t, between(modeltest.Apply("layer", "stem", "exp", 0, 0))),
		"layer peak (max) has no integer form":                       onnxtest.Quantized(t, modeltest.Menagerie()),
		"layer head has no range for its output, which a model from": older,
		"head.bias is missing":                                       broken,
	} {
		if _, err := Export(m); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want %q", err, want)
		}
	}
}

package model_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"pith/backend/internal/model"
	"pith/backend/internal/model/modeltest"
)

func TestValidateNamesTheFault(t *testing.T) {
	grid := &model.Grid{Scale: 1}
	for want, spoil := range map[string]func(*model.Model){
		"no layers":                                func(m *model.Model) { m.Layers = nil },
		`layer 2 needs a name of its own`:          func(m *model.Model) { m.Layers[1].Name = "stem" },
		`reads "head", which no earlier layer`:     func(m *model.Model) { m.Layers[1].Inputs[0] = "head" },
		`no layer of the kind "gelu"`:              func(m *model.Model) { m.Layer("relu1").Kind = "gelu" },
		"4 groups do not divide 10 inputs":         func(m *model.Model) { m.Layer("grouped").Groups = 4 },
		"no window has the size":                   func(m *model.Model) { m.Layer("max").Window.Stride[0] = 0 },
		"padding must be smaller":                  func(m *model.Model) { m.Layer("max").Window.Pad[3] = 3 },
		"cannot add the shapes":                    func(m *model.Model) { m.Layer("side").Channels = 8 },
		"add takes 2 inputs, not 0":                func(m *model.Model) { m.Layer("add1").Inputs = nil },
		"dense needs a flat input":                 func(m *model.Model) { m.Layer("side").Inputs[0] = "global" },
		"cannot have the shape":                    func(m *model.Model) { m.Input.Shape.H = math.MaxInt / 2 },
		"nothing reads the output of layer side":   func(m *model.Model) { m.Layer("add3").Inputs[1] = "relu4" },
		"5 outputs, but 1 class names":             func(m *model.Model) { m.Classes = []string{"cat"} },
		"std above zero":                           func(m *model.Model) { m.Input.Std[1] = 0 },
		"tensor head.bias is missing":              func(m *model.Model) { delete(m.Weights, "head.bias") },
		"no layer uses the tensor spare":           func(m *model.Model) { m.Weights["spare"] = model.Floats(1) },
		"tensor stem.weight holds NaN":             func(m *model.Model) { m.Weights["stem.weight"].F32[3] = float32(math.NaN()) },
		"negative variance":                        func(m *model.Model) { m.Weights["norm.running_var"].F32[0] = -1 },
		"whose input has a grid":                   func(m *model.Model) { m.Layer("stem").Integer = true },
		"max_pool must keep the grid of its input": func(m *model.Model) { m.Layer("add2").Grid = grid },
		"float logits":                             func(m *model.Model) { m.Layer("head").Grid = grid },
	} {
		m := modeltest.Tangle()
		spoil(m)
		if err := m.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestValidateNamesTheFaultInAGeneralLayer(t *testing.T) {
	for want, spoil := range map[string]func(*model.Model){
		"there is no function {swoosh":            func(m *model.Model) { m.Layer("silu").Function.Name = "swoosh" },
		`there is no operator "pow"`:              func(m *model.Model) { m.Layer("ratio").Operator = "pow" },
		"cannot sub the shapes (3, 6, 7) and":     func(m *model.Model) { m.Layer("centre").Constant.Shape.W = 2 },
		"cannot mul the shapes (6, 8, 8) and (6)": func(m *model.Model) { m.Layer("gated").Inputs[1] = "gate" },
		"two inputs, or one and a constant":       func(m *model.Model) { m.Layer("scale").Constant = nil },
		"its axes must be some of":                func(m *model.Model) { m.Layer("peak").Axes = "n" },
		"cannot join the shapes":                  func(m *model.Model) { m.Layer("max").Window.Ceil = false },
		"does not lie within axis 0":              func(m *model.Model) { m.Layer("sparse").Ranges[0].Count = 3 },
		"cannot have the padding":                 func(m *model.Model) { m.Layer("mirror").Padding.Before[1] = 6 },
		"cannot rearrange":                        func(m *model.Model) { m.Layer("shuffle").Permutation.Order[0] = 2 },
		"its rate must be":                        func(m *model.Model) { m.Layer("aux.dropout").Rate = 1 },
		"the auxiliary head aux.head needs":       func(m *model.Model) { m.Layer("aux.head").Loss = -1 },
	} {
		m := modeltest.Menagerie()
		spoil(m)
		if err := m.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestInferenceDropsWhatOnlyTrainingNeeds(t *testing.T) {
	m := modeltest.Menagerie()
	lean := model.ForInference(m)
	_, before := m.Costs()
	_, after := lean.Costs()
	if err := lean.Validate(); err != nil || len(lean.Layers) != len(m.Layers)-3 || after.MACs != before.MACs || before.Params-after.Params != 4*5*8*8 {
		t.Errorf("%d of %d layers are left, at a cost of %+v against %+v (%v)", len(lean.Layers), len(m.Layers), after, before, err)
	}
}

func TestHashCoversWhatChangesResults(t *testing.T) {
	for i, c := range []struct {
		matters bool
		change  func(*model.Model)
	}{
		{true, func(m *model.Model) { m.Weights["head.bias"].F32[4] += 1e-6 }},
		{true, func(m *model.Model) { m.Input.Mean[2] = 0 }},
		{true, func(m *model.Model) { m.Layer("norm").Epsilon *= 2 }},
		{true, func(m *model.Model) { m.Classes = strings.Split("abcde", "") }},
		{true, func(m *model.Model) { m.History = []model.Epoch{{}} }},
		{false, func(m *model.Model) { m.Lineage, m.Arch, m.Classes = []string{"train()"}, "other", []string{} }},
	} {
		m := modeltest.Tangle()
		if c.change(m); (m.Hash() != modeltest.Tangle().Hash()) != c.matters {
			t.Errorf("change %d should matter: %v", i, c.matters)
		}
	}
}

func TestFoldBatchNorm(t *testing.T) {
	m := modeltest.New(modeltest.Input(1, 1, 1),
		modeltest.Layer(model.Flatten, "flatten", model.InputName),
		modeltest.Dense("dense", "flatten", 1),
		modeltest.Layer(model.BatchNorm, "norm", "dense"),
	)
	m.Layer("norm").Epsilon = 1
	for name, v := range map[string]float32{"dense.weight": 3, "dense.bias": 5, "norm.weight": -4, "norm.bias": 7, "norm.running_mean": 1, "norm.running_var": 3} {
		m.Weights[name].F32[0] = v
	}
	before := m.Hash()
	// -4·(3x + 5 - 1)/√(3 + 1) + 7 = -6x - 1
	folded := model.FoldBatchNorm(m)
	if w, b := folded.Weights["dense.weight"].F32, folded.Weights["dense.bias"].F32; w[0] != -6 || b[0] != -1 || folded.Validate() != nil {
		t.Errorf("got %v x + %v (%v)", w, b, folded.Validate())
	}
	if m.Hash() != before {
		t.Error("folding changed its input")
	}

	var left []string
	for _, l := range model.FoldBatchNorm(modeltest.Tangle()).Layers {
		if l.Kind == model.BatchNorm {
			left = append(left, l.Name)
		}
	}
	if !slices.Equal(left, []string{"shared_norm"}) {
		t.Errorf("the batch norms left are %v", left)
	}
}

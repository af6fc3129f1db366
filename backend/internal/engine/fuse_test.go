package engine

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"pith/backend/internal/model"
	"pith/backend/internal/model/modeltest"
	"pith/backend/internal/optim"
	"pith/kernels"
	"pith/kernels/devicetest"
	"pith/kernels/reference"
)

// offering is the reference device with only some fusions. With all of them, it also claims to overlap filter gradients.
type offering struct {
	spy
	fusions kernels.Fusions
}

func offer(fusions kernels.Fusions) *offering {
	return &offering{spy{Device: reference.New(), multiple: 1}, fusions}
}

func (o *offering) Traits() kernels.Traits {
	traits := o.spy.Traits()
	traits.Fusions, traits.Overlaps = o.fusions, o.fusions == kernels.AllFusions
	return traits
}

// forms counts ops by their type, and by their type with each field that they have set.
func forms(ops []kernels.Op, counts map[string]int) {
	for _, op := range ops {
		v := reflect.ValueOf(op).Elem()
		counts[v.Type().Name()]++
		for i := range v.NumField() {
			if !v.Field(i).IsZero() {
				counts[v.Type().Name()+"."+v.Type().Field(i).Name]++
			}
		}
	}
}

// chain builds a model of four channels, a layer at a time. Its words are the layers' kinds.
type chain struct{ layers []model.Layer }

func (c *chain) add(word string, inputs ...string) string {
	name, same := fmt.Sprint("v", len(c.layers)), model.Square(3, 1, 1)
	l := modeltest.Layer(map[string]model.Kind{"norm": model.BatchNorm, "add": model.Add}[word], name, inputs...)
	switch word {
	case "conv":
		l = modeltest.Conv(name, inputs[0], 4, 1, same)
	case "relu6":
		l = modeltest.Apply(name, inputs[0], "clip", 0, 6)
	case "pool":
		l = modeltest.Pool(model.MaxPool, name, inputs[0], same)
	case "relu", "round", "watch":
		l.Kind, l.Name = model.ReLU, word+name
	}
	c.layers = append(c.layers, l)
	return l.Name
}

func (c *chain) then(x string, words ...string) string {
	for _, word := range words {
		x = c.add(word, x)
	}
	return x
}

// finish adds a head, and makes quantizers of the layers that stand in for them.
func (c *chain) finish(last string) *model.Model {
	m := modeltest.New(modeltest.Input(1, 3, 4), append(c.layers, modeltest.Layer(model.Flatten, "flatten", last), modeltest.Dense("head", "flatten", 3))...)
	for i := range m.Layers {
		switch l := &m.Layers[i]; {
		case l.Kind == model.Conv:
			l.Rule = model.ChannelAbsMax
		case l.Kind == model.BatchNorm: // so that a ReLU6 clips, and some channels are turned around
			m.Weights[l.Name+model.Weight].F32 = []float32{4, -1.5, 0.7, -5}
		case l.Kind == model.ReLU && l.Name[:4] != "relu":
			l.Kind, l.Rule, l.Watch = model.Quantizer, model.MovingAbsMax, l.Name[:5] == "watch"
			m.Weights[l.Name+model.RangeState] = &model.Tensor{Shape: []int{kernels.RangeLen}, F32: []float32{3, 1, 3, 1}}
		}
	}
	return m
}

// sameSteps trains a model with every fusion and with none, and returns the fused ops.
func sameSteps(t devicetest.T, m *model.Model, frozen []string) []kernels.Op {
	t.Helper()
	fused, o := offer(kernels.AllFusions), TrainOptions{Rates: []float32{0.01}, Update: optim.Options{Frozen: frozen}}
	got, want := train(t, fused, m, 3, o), train(t, offer(0), m, 3, o)
	alike(t, "the weights", got.weights, want.weights, 1e-4, 0.1)
	alike(t, "the gradients", got.grads, want.grads, 1e-3, 0.1)
	// Without masks, a ReLU6 joins its batch norm in another way.
	alike(t, "the capped gradients", train(t, offer(kernels.FuseReLU6|kernels.FuseCapped), m, 3, o).grads, want.grads, 1e-3, 0.1)
	return fused.ops
}

func TestAQuantizedResidualNetIsFused(t *testing.T) {
	c := &chain{}
	x := c.then(model.InputName, "conv", "norm", "relu", "pool")
	x = c.then(c.add("add", c.then(x, "conv", "norm", "relu6", "round", "conv", "norm", "round"), x), "relu", "round")
	x = c.then(c.add("add", c.then(x, "conv", "norm", "round"), c.then(x, "conv", "norm", "round")), "relu", "round")
	got := map[string]int{}
	forms(sameSteps(t, c.finish(x), nil), got)
	for form, want := range map[string]int{
		"NormalizePool": 1, "NormalizePoolGrad": 1, "FakeLayers": 1, "Moments.Extremes": 4, "Observe": 6,
		"Normalize.Range": 4, "Normalize.Residual": 2, "Normalize.Peaks": 2, "Normalize.Mask": 3, "FakeQuantize": 2,
		"NormalizeGradSums.G": 2, "NormalizeGradInput.Mask": 3,
		"Add": 0, "Map": 0, "MapGrad": 0, "ReLUGrad": 0, "MaxPool": 0, "MaxPoolGrad": 0, "FakeFilters": 0,
	} {
		if got[form] != want {
			t.Errorf("the step has %d of %s, not %d", got[form], form, want)
		}
	}
}

// Phrases that the passes look for are wired at random, and cut by other readers, watchers and frozen layers.
func TestFusionsChangeNoStep(t *testing.T) {
	phrases := [][]string{
		{"conv", "norm"}, {"norm", "relu"}, {"norm", "relu6"}, {"norm", "round"}, {"norm", "relu", "pool"},
		{"relu"}, {"relu6"}, {"round"}, {"watch"}, {"conv"}, nil, nil, nil,
	}
	rapid.Check(t, func(t *rapid.T) {
		c := &chain{}
		x := c.add("conv", model.InputName)
		for range rapid.IntRange(1, 8).Draw(t, "phrases") {
			if phrase := rapid.SampledFrom(phrases).Draw(t, "phrase"); phrase != nil {
				x = c.then(x, phrase...)
			} else {
				x = c.add("add", x, rapid.SampledFrom(c.layers).Draw(t, "shortcut").Name)
			}
		}
		var frozen []string
		for _, l := range c.layers {
			if slices.Contains([]model.Kind{model.Conv, model.BatchNorm}, l.Kind) && rapid.IntRange(0, 5).Draw(t, "frozen") == 5 {
				frozen = append(frozen, l.Name)
			}
		}
		sameSteps(t, c.finish(x), frozen)
	})
}

func TestAnIntegerAddJoinsEitherOfItsConvolutions(t *testing.T) {
	value := func() *kernels.Tensor { return kernels.NewTensor(kernels.I8, 1, 1, 1, 4) }
	for shared := range 2 {
		inputs, sum := tensors{value(), value()}, value()
		ops := fuse([]kernels.Op{
			&kernels.IntConv{Y: inputs[0]}, &kernels.IntConv{Y: inputs[1]},
			&kernels.IntAdd{A: inputs[0], AZero: 0, AMultiplier: 10, B: inputs[1], BZero: 1, BMultiplier: 11, YZero: 5, Y: sum},
		}, tensors{inputs[shared], sum}, kernels.FuseIntAdd)
		want := kernels.IntAdd{
			A: sum, AZero: int32(1 - shared), AMultiplier: float32(11 - shared),
			B: inputs[shared], BZero: int32(shared), BMultiplier: float32(10 + shared), YZero: 5, Y: sum,
		}
		if conv, ok := ops[len(ops)-1].(*kernels.IntConv); !ok || len(ops) != 2 || conv.Y != sum || *conv.Then != want {
			t.Errorf("with input %d kept, the ops are %+v", shared, ops)
		}
	}
}

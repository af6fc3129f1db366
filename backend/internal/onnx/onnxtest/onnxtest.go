// Package onnxtest gives the tests of model files models with every setting of every layer, compressed forms of
// them, and a way to compare each layer with another runtime.
package onnxtest

import (
	"fmt"
	"math"
	"slices"

	"pith/backend/internal/model"
	"pith/backend/internal/model/modeltest"
)

// Models returns the models of package modeltest, and a small one for each further setting of a layer.
func Models() map[string]*model.Model {
	models := map[string]*model.Model{"menagerie": modeltest.Menagerie(), "tangle": modeltest.Tangle()}
	// Each layer stands on a map of (6,7,8), and if it can on a flat value of 6 too.
	add := func(name string, alsoFlat bool, layers ...model.Layer) {
		for i := range layers {
			layers[i].Name, layers[i].Inputs = fmt.Sprint("layer", i+1), []string{fmt.Sprint("layer", i)}
		}
		last, in := layers[len(layers)-1].Name, modeltest.Input(3, 7, 8)
		tail := slices.Concat(layers, []model.Layer{modeltest.Layer(model.Flatten, "flatten", last), modeltest.Dense("head", "flatten", 5)})
		models[name] = modeltest.New(in, append([]model.Layer{modeltest.Conv("layer0", model.InputName, 6, 1, model.Square(3, 1, 1))}, tail...)...)
		if alsoFlat {
			head := []model.Layer{modeltest.Layer(model.Flatten, "pixels", model.InputName), modeltest.Dense("layer0", "pixels", 6)}
			models[name+" flat"] = modeltest.New(in, append(head, tail...)...)
		}
	}
	apply := func(name string, alpha, beta float32) model.Layer { return modeltest.Apply("", "", name, alpha, beta) }
	for name := range model.Functions {
		if name == "log" || name == "power" {
			add(name, false, apply("clip", 0.1, math.MaxFloat32), apply(name, 0.3, 0))
		} else {
			add(name, false, apply(name, 0.3, 0.6))
		}
	}
	for name := range model.Operators {
		add(name, true, model.Layer{Kind: model.Arithmetic, Operator: name, Constant: &model.Constant{Shape: model.Shape{C: 6, H: 1, W: 1}, Learned: true}})
	}
	for operator, axes := range map[string]string{"sum": "ch", "mean": "hw", "max": "cw"} {
		add("reduce "+operator, true, model.Layer{Kind: model.Reduce, Operator: operator, Axes: axes})
	}
	for _, mode := range []string{"zero", "edge", "reflect", "wrap"} {
		add("pad "+mode, false, model.Layer{Kind: model.Pad, Padding: model.Padding{Before: [3]int{1, 2, 0}, After: [3]int{2, 1, 3}, Mode: mode}})
		add("pad channels "+mode, true, model.Layer{Kind: model.Pad, Padding: model.Padding{Before: [3]int{2}, After: [3]int{1}, Mode: mode}})
	}
	add("reverse", true, model.Layer{Kind: model.Slice, Ranges: [3]model.Range{{Start: 5, Count: 6, Step: -1}, {Count: 1, Step: 1}, {Count: 1, Step: -1}}})
	add("transpose", false, model.Layer{
		Kind: model.Rearrange, To: model.Shape{C: 8, H: 21, W: 2}, Permutation: model.Permutation{Sides: []int{2, 21, 8}, Order: []int{2, 1, 0}},
	})
	for _, to := range []model.Shape{{H: 1, W: 4}, {H: 3, W: 5}, {H: 9, W: 16}} {
		add(fmt.Sprint("adaptive ", to), false, model.Layer{Kind: model.AdaptivePool, To: to})
	}
	for _, w := range []model.Window{model.Square(2, 2, 0), model.Square(2, 2, 1), model.Square(3, 2, 1), model.Square(3, 3, 1)} {
		w.Ceil = true
		add(fmt.Sprint("average ", w), false, model.Layer{Kind: model.AvgPool, Window: w})
		add(fmt.Sprint("average within ", w), false, model.Layer{Kind: model.AvgPool, Window: w, ExcludePad: true})
		add(fmt.Sprint("max ", w), false, model.Layer{Kind: model.MaxPool, Window: w})
		w.Gap = [2]int{1, 2}
		add(fmt.Sprint("max ", w), false, model.Layer{Kind: model.MaxPool, Window: w})
		add(fmt.Sprint("conv ", w), false, modeltest.Conv("", "", 4, 2, w))
	}
	return models
}

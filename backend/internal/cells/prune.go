package cells

import (
	"errors"
	"fmt"
	"slices"

	"go.starlark.net/starlark"

	"pith/backend/internal/model"
	"pith/backend/internal/prune"
	"pith/backend/internal/runner"
	"pith/backend/internal/store"
)

// pruneRevision rises whenever the same call of prune starts to give another model.
const pruneRevision = 1

func pruneFunction() *function {
	share := number("a number above 0 and at most 1", func(x float64) bool { return x > 0 && x <= 1 })
	return &function{
		name: "prune",
		help: "Returns a model with fewer channels, to be fine-tuned with `train`. With data, the result is stored. [pruning.md](pruning.md) has the methods and the rules.",
		params: []parameter{
			{"model", modelKind, "A float or fake-quantized model."},
			{"data=None", optional(dataKind), "Its training images give the gradients for `taylor`, and new statistics for the batch norms."},
		},
		options: []parameter{
			{"ratio=None", optional(belowOne), "The share of the channels to remove, rounded down."},
			{"keep_macs=None", optional(share), "The greatest share of the work to keep. Give this or `ratio`."},
			{`method="auto"`, either(oneOf(prune.Methods()...), is[*starlark.Function]("a function")),
				"How channels are scored; the lowest go first. `auto` is `taylor` with data, and `group_norm` without. " +
					"A function takes a layer's weights, and its name too if it has two parameters, and returns a score for each filter."},
			{"scope=None", optional(oneOf(prune.Global, prune.Layer)), "Whether all layers are ranked together, or each loses the same share. By default, the method's own."},
			{"round_to=None", optional(countKind), "The width of a pruned layer is a multiple of this: by default 1 with `ratio`, and 8 with `keep_macs`, or less if 8 cannot meet it."},
			{"skip=[]", listOf("a list of layer names", text(""), 0), "Layers that keep all their filters. `\"layer1\"` also stands for `\"layer1.0.conv1\"`."},
			{"seed=0", seedKind, "Decides the choice of `random`, and the order of the images."},
			{"samples=1024", countKind, "The number of training images to use."},
		},
		run: runPrune,
	}
}

func runPrune(c *cell, a arguments) (any, error) {
	m := get[*modelValue](a, "model")
	if a.isNone("ratio") == a.isNone("keep_macs") {
		return nil, errors.New("give either ratio, the share of the channels to remove, or keep_macs, the share of the work to keep")
	}
	o := prune.Options{
		Ratio: get[float64](a, "ratio"), KeepMACs: get[float64](a, "keep_macs"), Scope: get[string](a, "scope"), RoundTo: get[int](a, "round_to"),
		Skip: slices.Compact(slices.Sorted(slices.Values(getList[string](a, "skip")))), Seed: int64(get[int](a, "seed")),
	}
	// A function is called once for each layer. What it returned stands for it in the store's key.
	scores := map[string][]float64{}
	if f, ok := get[any](a, "method").(*starlark.Function); ok {
		o.Score = func(layer string, weights *model.Tensor) (_ []float64, err error) {
			if scores[layer] == nil {
				scores[layer], err = c.scoreFilters(f, layer, weights)
			}
			return scores[layer], err
		}
	} else {
		o.Method = get[string](a, "method")
	}
	if err := o.Check(m.Model); err != nil {
		return nil, err
	}

	var pruned *model.Model
	var notes []string
	var err error
	if a.isNone("data") || o.Score != nil {
		pruned, notes, err = prune.Model(c.ctx, m.Model, o)
	}
	if err == nil && !a.isNone("data") {
		pruned, notes, err = c.pruneWithData(m, get[*dataValue](a, "data"), get[int](a, "samples"), o, scores)
	}
	if err != nil {
		return nil, err
	}
	c.notes("prune", notes)
	return newModel(pruned, m.Model, a.String()), nil
}

func (c *cell) pruneWithData(m *modelValue, d *dataValue, samples int, o prune.Options, scores map[string][]float64) (*model.Model, []string, error) {
	if d.Train == nil {
		return nil, nil, errors.New("data has no training images; give load_data a source as well as val=, or prune without data")
	}
	images, err := d.fit(c, "prune", d.Train.Sample(samples, d.Seed), m.Model)
	if err != nil {
		return nil, nil, err
	}
	request := store.Request{Function: "prune", Revision: pruneRevision, Arguments: map[string]any{
		"model": m.hash(), "images": images.Hash(), "ratio": o.Ratio, "keep_macs": o.KeepMACs, "method": o.Method,
		"scope": o.Scope, "round_to": o.RoundTo, "skip": o.Skip, "seed": o.Seed,
	}}
	if o.Score != nil {
		request.Arguments["scores"] = store.Sum(fmt.Append(nil, scores))
	}
	return c.storedModel(request, m, func(r runner.Runner, report runner.Report) (*model.Model, []string, error) {
		return prune.WithData(c.ctx, r, m.Model, images, o, report)
	})
}

// scoreFilters calls a user's scoring function on a layer.
func (c *cell) scoreFilters(f *starlark.Function, layer string, weights *model.Tensor) ([]float64, error) {
	args, shape := starlark.Tuple{c.toValue(toArray(weights))}, toTuple(weights.Shape...)
	// A second parameter with a default, as in "def norm(w, power=2)", is not waiting for a name.
	if named := f.NumParams() - f.NumKwonlyParams() - int(indicator(f.HasVarargs())+indicator(f.HasKwargs())); named > 1 && f.ParamDefault(1) == nil {
		args = append(args, starlark.String(layer))
	}
	v, err := starlark.Call(c.thread, f, args, nil)
	if err != nil {
		return nil, fmt.Errorf("method, given the weights of %s with the shape %s: %w", layer, shape, err)
	}
	got := brief(v)
	if t, ok := v.(tensorObject); ok {
		if len(t.array().Values()) == t.Len() {
			return t.array().Values(), nil
		}
		got = "a tensor of the shape " + toTuple(t.array().Shape()...).String()
	} else if isList(v) {
		if scores, err := flatten([]float64{}, v, []int{starlark.Len(v)}); err == nil {
			return scores, nil
		}
	}
	return nil, fmt.Errorf("method must return a tensor or a list with one number for each of the %d filters of %s, not %s; try [f.abs().sum() for f in weights]",
		weights.Shape[0], layer, got)
}

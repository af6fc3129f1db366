package cells

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"go.starlark.net/starlark"

	"pith/backend/internal/model"
	"pith/backend/internal/quantize"
	"pith/backend/internal/runner"
	"pith/backend/internal/store"
)

// quantizeRevision rises whenever the same call of quantize starts to give another model.
const quantizeRevision = 2

func quantizeFunction() *function {
	const byMethod = " `None` leaves it to `method`: `\"auto\"` does it, and the others do not."
	return &function{
		name: "quantize",
		help: "Returns an integer model, calibrated on training images. The result is stored. [quantization.md](quantization.md) has the methods and the arithmetic.",
		params: []parameter{
			{"model", modelKind, "A float model."},
			{"data", dataKind, "The calibration images are drawn from its training part, from every class in proportion."},
		},
		options: []parameter{
			{`method="auto"`, oneOf(quantize.Methods...), "How the range of each layer's output is chosen."},
			{"weight_bits=8", weightBitsKind, "The width of each weight. A dict, such as `{\"layer3\": 4}`, leaves 8 bits to the layers that it does not name. " +
				"A number with a point, such as `5.5`, is the most that the mean weight may have: the most sensitive layers get 8 bits, and the others 4."},
			{"samples=512", countKind, "The number of calibration images."},
			{"skip=[]", listOf("a list of layer names", text(""), 0), "Layers that stay float. `\"layer1\"` also stands for `\"layer1.0.conv1\"`."},
			{"per_channel=True", boolean, "Give each filter a scale of its own. With `False`, a layer has one."},
			{"equalize=None", optional(boolean), "Rescale channels, with no change in the float logits, so that small ones get more steps." + byMethod},
			{"correct_bias=None", optional(boolean), "Move the mean error of each filter into its bias." + byMethod},
			{"adaptive_rounding=None", optional(boolean), "Round the weights by the error of their layer's output, and not each to its nearest step." + byMethod},
			{"ranges=None", optional(text("a path")), "A TensorRT calibration table to take the ranges from. `export` writes one as `.cache`."},
		},
		run: runQuantize,
	}
}

// weightBitsKind gives an int, a float64 for a budget, or a map of ints by layer.
var weightBitsKind = either(whole(2, 8),
	kind{wants: "a mean from 4.0 to 8.0", convert: func(v starlark.Value) (any, bool) {
		mean, ok := v.(starlark.Float)
		return float64(mean), ok && mean >= 4 && mean <= 8
	}},
	kind{wants: "a dict of such whole numbers by layer name", convert: func(v starlark.Value) (any, bool) {
		dict, ok := v.(*starlark.Dict)
		if !ok {
			return nil, false
		}
		widths := map[string]int{}
		for key, value := range dict.Entries() {
			name, named := starlark.AsString(key)
			bits, fits := whole(2, 8).convert(value)
			if !named || !fits {
				return nil, false
			}
			widths[name] = bits.(int)
		}
		return widths, true
	}})

// quantizeOptions returns the options of a call, and those of its arguments that belong in its key.
func quantizeOptions(c *cell, a arguments) (o quantize.Options, key map[string]any, err error) {
	o.Method, o.Skip = get[string](a, "method"), slices.Compact(slices.Sorted(slices.Values(getList[string](a, "skip"))))
	key = map[string]any{"method": o.Method, "skip": o.Skip, "weight_bits": a.values["weight_bits"]}
	switch bits := a.values["weight_bits"].(type) {
	case int:
		o.Bits = bits
	case map[string]int:
		o.LayerBits = bits
	case float64: // JSON would write 6.0 as it writes 6
		o.Budget, key["weight_bits"] = bits, fmt.Sprint("a mean of ", bits)
	}
	if o.OneScale = !get[bool](a, "per_channel"); o.OneScale {
		key["per_channel"] = false
	}
	for name, repair := range map[string]*quantize.Switch{"equalize": &o.Equalize, "correct_bias": &o.CorrectBias, "adaptive_rounding": &o.Adapt} {
		if on, given := a.values[name].(bool); given {
			*repair, key[name] = map[bool]quantize.Switch{true: quantize.On, false: quantize.Off}[on], on
		}
	}
	if path := get[string](a, "ranges"); path != "" {
		file, err := c.readFile(path)
		if err != nil {
			return o, nil, err
		}
		if o.Table, err = quantize.ReadTable(file); err != nil {
			return o, nil, fmt.Errorf("%s: %w", path, err)
		}
		key["ranges"] = fmt.Sprintf("%x", sha256.Sum256(file))
	}
	return o, key, nil
}

func runQuantize(c *cell, a arguments) (any, error) {
	m, d, samples := get[*modelValue](a, "model"), get[*dataValue](a, "data"), get[int](a, "samples")
	options, key, err := quantizeOptions(c, a)
	if err != nil {
		return nil, err
	} else if err := options.Check(m.Model); err != nil {
		return nil, err
	} else if d.Train == nil {
		return nil, errors.New("data has no training images to calibrate on; give load_data a source as well as val=")
	}
	images, err := d.fit(c, "quantize", d.Train.Sample(samples, d.Seed), m.Model)
	if err != nil {
		return nil, err
	}
	if images.Count() < samples {
		c.note("quantize: calibrating on all %d training images, which are fewer than samples=%d", images.Count(), samples)
	} else if images.Count() > samples {
		c.note("quantize: calibrating on %d images, because samples=%d cannot hold every class", images.Count(), samples)
	}
	key["model"], key["images"] = m.hash(), images.Hash()
	request := store.Request{Function: "quantize", Revision: quantizeRevision, Arguments: key}
	integer, notes, err := c.storedModel(request, m, func(r runner.Runner, report runner.Report) (*model.Model, []string, error) {
		return quantize.Model(c.ctx, r, m.Model, images, options, report)
	})
	if err != nil {
		return nil, err
	}
	c.notes("quantize", notes)
	return newModel(integer, m.Model, a.String()), nil
}

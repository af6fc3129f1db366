package cells

import (
	"errors"
	"fmt"
	"slices"

	"pith/backend/internal/model"
	"pith/backend/internal/quantize"
	"pith/backend/internal/runner"
	"pith/backend/internal/store"
)

// fakeRevision rises whenever the same call of fake_quantize starts to give another model.
const fakeRevision = 1

// fakeSamples is how many training images the ranges start from.
const fakeSamples = 512

func fakeQuantizeFunction() *function {
	return &function{
		name: "fake_quantize",
		help: "Returns a model for quantization-aware training: it rounds as its integer form will, but `train` can still improve it. " +
			"`freeze` then gives that integer form. [quantization-aware.md](quantization-aware.md) has the rules.",
		params: []parameter{
			{"model", modelKind, "A float model."},
			{"data=None", optional(dataKind), fmt.Sprintf("The ranges start from %d of its training images, and the result is stored. Without it, training finds them.", fakeSamples)},
		},
		options: []parameter{
			{`weights="channel_wise_abs_max"`, oneOf(model.WeightRules...), "Whether each filter of a convolution has a range of its own, or the whole layer has one."},
			{`activations="moving_average_abs_max"`, oneOf(model.ActivationRules...), "How training learns the range of each layer's output."},
			{"weight_bits=8", whole(2, 8), "The width of each weight."},
			{"activation_bits=8", whole(2, 8), "The width of each value between layers, and of the input."},
			{"skip=[]", listOf("a list of layer names", text(""), 0), "Conv and dense layers that stay float. A name also stands for the layers beneath it."},
		},
		run: runFakeQuantize,
	}
}

func runFakeQuantize(c *cell, a arguments) (any, error) {
	m := get[*modelValue](a, "model")
	o := quantize.FakeOptions{
		Weights: get[string](a, "weights"), Activations: get[string](a, "activations"),
		WeightBits: get[int](a, "weight_bits"), ActivationBits: get[int](a, "activation_bits"),
		Skip: slices.Compact(slices.Sorted(slices.Values(getList[string](a, "skip")))),
	}
	if err := o.Check(m.Model); err != nil {
		return nil, err
	}
	var fake *model.Model
	var notes []string
	var err error
	if a.isNone("data") {
		fake, notes, err = quantize.Fake(c.ctx, nil, m.Model, nil, o, nil)
	} else {
		fake, notes, err = c.fakeWithData(m, get[*dataValue](a, "data"), o)
	}
	if err != nil {
		return nil, err
	}
	c.notes("fake_quantize", notes)
	fake.History = m.History
	return newModel(fake, m.Model, a.String()), nil
}

func (c *cell) fakeWithData(m *modelValue, d *dataValue, o quantize.FakeOptions) (*model.Model, []string, error) {
	if d.Train == nil {
		return nil, nil, errors.New("data has no training images to start the ranges from; give load_data a source as well as val=, or leave data out")
	}
	images, err := d.fit(c, "fake_quantize", d.Train.Sample(fakeSamples, d.Seed), m.Model)
	if err != nil {
		return nil, nil, err
	}
	request := store.Request{Function: "fake_quantize", Revision: fakeRevision, Arguments: map[string]any{
		"model": m.hash(), "images": images.Hash(), "skip": o.Skip,
		"weights": o.Weights, "weight_bits": o.WeightBits, "activations": o.Activations, "activation_bits": o.ActivationBits,
	}}
	return c.storedModel(request, m, func(r runner.Runner, report runner.Report) (*model.Model, []string, error) {
		return quantize.Fake(c.ctx, r, m.Model, images, o, report)
	})
}

func freezeFunction() *function {
	return &function{
		name: "freeze",
		help: "Returns the integer model of a fake-quantized one. Its weights are the whole numbers that training rounded to.",
		params: []parameter{
			{"model", modelKind, "A model from `fake_quantize` that has been trained since, or that was given data."},
		},
		run: func(c *cell, a arguments) (any, error) {
			m := get[*modelValue](a, "model")
			frozen, notes, err := quantize.FreezeWithNotes(m.Model)
			if err != nil {
				return nil, err
			}
			c.notes("freeze", notes)
			return newModel(frozen, m.Model, a.String()), nil
		},
	}
}

// checkHeldRanges says how many ranges training will leave as they are, and fails if one of them has yet to be found.
func (c *cell) checkHeldRanges(m *model.Model, frozen []string) error {
	held := m.HeldRanges(frozen)
	for _, name := range held {
		if !m.Observed(m.Layer(name)) {
			return fmt.Errorf("the range of %s was never observed, and frozen layers do not move theirs; give fake_quantize data", name)
		}
	}
	if len(held) > 0 {
		c.note("train: %d ranges belong to frozen layers, and stay as they are", len(held))
	}
	return nil
}

package cells

import (
	"errors"
	"slices"

	"pith/backend/internal/quantize"
	"pith/backend/internal/safetensors"
	"pith/backend/internal/store"
)

// quantizeRevision rises whenever the same call of quantize starts to give another model.
const quantizeRevision = 1

func quantizeFunction() *function {
	eight := whole(8, 8)
	eight.wants = "8"
	return &function{
		name: "quantize",
		help: "Returns an integer model, calibrated on training images. The result is stored. [quantization.md](quantization.md) has the arithmetic.",
		params: []parameter{
			{"model", modelKind, "A float model."},
			{"data", dataKind, "The calibration images are drawn from its training part, from every class in proportion."},
		},
		options: []parameter{
			{`method="auto"`, oneOf(quantize.Methods...), "How the range of each layer's output is chosen."},
			{"weight_bits=8", forNow(eight), "The width of each weight."},
			{"samples=512", countKind, "The number of calibration images."},
			{"skip=[]", listOf("a list of layer names", text(""), 0), "Layers that stay float. `\"layer1\"` also stands for `\"layer1.0.conv1\"`."},
		},
		run: runQuantize,
	}
}

func runQuantize(c *cell, a arguments) (any, error) {
	m, d, samples := get[*modelValue](a, "model"), get[*dataValue](a, "data"), get[int](a, "samples")
	options := quantize.Options{Method: get[string](a, "method"), Skip: slices.Compact(slices.Sorted(slices.Values(getList[string](a, "skip"))))}
	if err := options.Check(m.Model); err != nil {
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
	request := store.Request{Function: "quantize", Revision: quantizeRevision, Arguments: map[string]any{
		"model": m.hash(), "images": images.Hash(), "method": options.Method, "skip": options.Skip, "weight_bits": get[int](a, "weight_bits"),
	}}
	result, found, err := c.stored(request, func(work making) error {
		progress := &bar{cell: c, label: "quantize: " + m.label() + " on " + work.Device}
		defer progress.close()
		integer, notes, err := quantize.Model(c.ctx, work.runner, m.Model, images, options, progress.report)
		if err != nil {
			return c.failed(err)
		}
		file, err := safetensors.EncodeModel(integer)
		work.Notes, work.Files = notes, map[string][]byte{modelFile: file}
		return err
	})
	if err != nil {
		return nil, err
	}
	if found {
		c.noteStored("quantize", result)
	}
	c.notes("quantize", result.Notes)
	integer, err := safetensors.DecodeModel(result.Files[modelFile])
	if err != nil {
		return nil, err
	}
	integer.History = m.History
	return newModel(integer, m.Model, a.String()), nil
}

package cells

import (
	"math"
	"slices"

	"pith/backend/internal/array"
)

func activationsFunction() *function {
	return &function{
		name: "activations",
		help: "Returns what a layer makes of one image, as a tensor of (channels, height, width). These are the numbers that `feature_maps` draws. " +
			"An int8 model runs on the integer kernels, and gives the numbers that its integers stand for. They are stored.",
		params: []parameter{
			{"model", modelKind, "Its own preprocessing is applied."},
			{"images", either(dataKind, text("the path of a picture")), "Of data, one validation image is used."},
			{"layer", layerNameKind, "Any layer, or `\"input\"` for the standardised image."},
		},
		options: []parameter{{"index=0", whole(0, math.MaxInt32), "Which of the data's validation images, counted from 0."}},
		run: func(c *cell, a arguments) (any, error) {
			m, name := get[*modelValue](a, "model"), get[string](a, "layer")
			if !slices.Contains(m.valueNames(), name) {
				return nil, m.noSuchLayer("layer", name, m.valueNames())
			}
			image, _, err := c.oneImage("activations", m, a.values["images"], get[int](a, "index"))
			if err != nil {
				return nil, err
			}
			maps, err := c.tap("activations", m, image, name)
			if err != nil {
				return nil, err
			}
			return array.From(maps.Shape[1:], maps.F32).Transpose([]int{2, 0, 1})
		},
	}
}

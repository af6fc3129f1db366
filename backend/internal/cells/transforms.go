package cells

import (
	"fmt"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"pith/backend/internal/model"
	"pith/backend/internal/runner"
)

// transformRow declares an augmentation. apply adds it to those for images of a shape, and returns its part of a
// stored result's key.
type transformRow struct {
	name, help      string
	params, options []parameter
	apply           func(a arguments, to *runner.Augment, shape model.Shape) any
}

// transform is an augmentation, with its place in transformRows.
type transform struct {
	setting
	transformRow
	place     int
	arguments arguments
}

// span takes a pair of numbers of a kind, the smaller first, and gives a [2]float64.
func span(wants string, each kind) kind {
	pair := listOf(wants, each, 2)
	return kind{wants: wants, convert: func(v starlark.Value) (any, bool) {
		items, ok := pair.convert(v)
		if !ok || starlark.Len(v) != 2 {
			return nil, false
		}
		ends := [2]float64{items.([]any)[0].(float64), items.([]any)[1].(float64)}
		return ends, ends[0] <= ends[1]
	}}
}

func upTo(most float64) kind {
	return number(fmt.Sprint("a number from 0 to ", most), func(x float64) bool { return x >= 0 && x <= most })
}

// transformRows lists the augmentations in the order in which they are applied.
func transformRows() []transformRow {
	jitter := func(name string) parameter {
		return parameter{name + "=0.4", upTo(10), "It is multiplied by a factor within this distance of 1."}
	}
	return []transformRow{
		{"resized_crop", "cuts a random box out of each whole picture, and scales it to the model's size.", []parameter{
			{"scale=(0.08, 1)", span("(least, most), above 0 and at most 1", number("", func(x float64) bool { return x > 0 && x <= 1 })), "The box's share of the picture's area."},
			{"ratio=(3/4, 4/3)", span("(least, most), above 0", positive), "The box's width over its height."},
		}, nil, func(a arguments, to *runner.Augment, _ model.Shape) any {
			to.Crop = runner.Crop{Area: get[[2]float64](a, "scale"), Aspect: get[[2]float64](a, "ratio")}
			return [][2]float64{to.Crop.Area, to.Crop.Aspect}
		}},
		{"pad_crop", "pads each image with black, and cuts a window of the old size from it at random.",
			[]parameter{{"padding=4", whole(0, 1024), "The pixels added on each side."}}, nil,
			func(a arguments, to *runner.Augment, _ model.Shape) any {
				to.PadCrop = get[int](a, "padding")
				return to.PadCrop
			}},
		{"flip", "mirrors half of the images, left to right.", nil, nil, func(_ arguments, to *runner.Augment, _ model.Shape) any {
			to.Flip = true
			return true
		}},
		{"rotate", "turns each image about its centre by a random angle, and fills the corners with black.",
			[]parameter{{"degrees=10", upTo(180), "The largest angle, either way."}}, nil,
			func(a arguments, to *runner.Augment, _ model.Shape) any {
				to.Rotate = get[float64](a, "degrees")
				return to.Rotate
			}},
		{"color_jitter", "changes the colours of each image in four ways, in a random order. Grey images have only the first two.", []parameter{
			jitter("brightness"), jitter("contrast"), jitter("saturation"),
			{"hue=0", upTo(0.5), "It moves by up to this share of the colour circle, either way."},
		}, nil, func(a arguments, to *runner.Augment, _ model.Shape) any {
			for i, name := range []string{"brightness", "contrast", "saturation", "hue"} {
				to.Jitter[i] = get[float64](a, name)
			}
			return to.Jitter
		}},
		{"cutout", "fills a square with the mean colour. Its centre may be anywhere in the image.",
			[]parameter{{"size=None", optional(sideKind), "Its side in pixels. `None` is half of the image's shorter side."}},
			[]parameter{{"chance=1", shareKind, "The share of the images that get one."}},
			func(a arguments, to *runner.Augment, shape model.Shape) any {
				if to.Cutout, to.CutoutChance = get[int](a, "size"), get[float64](a, "chance"); to.Cutout == 0 {
					to.Cutout = min(shape.H, shape.W) / 2
				}
				return []any{to.Cutout, to.CutoutChance}
			}},
	}
}

func transformFunctions() (functions []*function) {
	for place, row := range transformRows() {
		functions = append(functions, &function{
			name: "transforms." + row.name, help: "Returns an augmentation that " + row.help, params: row.params, options: row.options,
			run: func(_ *cell, a arguments) (any, error) {
				return &transform{setting{"transform", a.String()}, row, place, a}, nil
			},
		})
	}
	return functions
}

// combine returns the augmentation of images of a shape, and its part of a stored result's key.
func (c *cell) combine(transforms []*transform, shape model.Shape) (augment runner.Augment, key map[string]any, err error) {
	key = map[string]any{"flip": false, "pad_crop": 0}
	byPlace := func(a, b *transform) int { return a.place - b.place }
	var names []string
	for _, t := range slices.SortedFunc(slices.Values(transforms), byPlace) {
		if slices.Contains(names, t.name) {
			return augment, nil, fmt.Errorf("augment has transforms.%s twice; keep one", t.name)
		}
		names, key[t.name] = append(names, t.name), t.apply(t.arguments, &augment, shape)
	}
	// Mirroring gives the same spread of images wherever it comes.
	if !slices.IsSortedFunc(slices.DeleteFunc(slices.Clone(transforms), func(t *transform) bool { return t.name == "flip" }), byPlace) {
		c.note("train: augmentations are applied in a fixed order: %s", strings.Join(names, ", "))
	}
	return augment, key, nil
}

package data

import (
	"slices"
	"testing"

	"pith/backend/internal/model"
)

// head returns as much of a model as For looks at.
func head(shape model.Shape, outputs int, classes ...string) *model.Model {
	return &model.Model{Input: model.Input{Shape: shape, Resize: "stretch", Color: "rgb"}, Classes: classes, Layers: []model.Layer{
		{Name: "flat", Kind: model.Flatten, Inputs: []string{model.InputName}},
		{Name: "fc", Kind: model.Dense, Inputs: []string{"flat"}, Channels: outputs},
	}}
}

func TestClassesMatchTheModel(t *testing.T) {
	images := &Images{Shape: dot, Pixels: []uint8{1, 2}, Labels: []int32{0, 1}}
	named := &Data{Train: images, Val: images, Classes: []string{"cat", "dog"}}
	folders := &Data{Train: images, Val: images, Classes: []string{"cat", "dog"}, Named: true}
	digits := &Data{Val: images, Classes: []string{"1", "2"}, Named: true}
	numbered := &Data{Train: images, Val: images, Classes: numbers(2)}
	for _, c := range []struct {
		data    *Data
		model   *model.Model
		labels  []int32
		classes []string
		words   string
	}{
		{named, head(dot, 2, "cat", "dog"), []int32{0, 1}, named.Classes, ""},
		{named, head(dot, 2, "dog", "cat"), []int32{1, 0}, []string{"dog", "cat"}, ""},
		{named, head(dot, 3, "owl", "dog", "cat"), []int32{2, 1}, []string{"owl", "dog", "cat"}, "2 of the model's 3 classes"},
		{named, head(dot, 2), []int32{0, 1}, named.Classes, "by index"},
		{named, head(dot, 2, "0", "1"), []int32{0, 1}, named.Classes, "by index"},
		{numbered, head(dot, 2, "dog", "cat"), []int32{0, 1}, []string{"dog", "cat"}, "by index"},
		{numbered, head(dot, 2, "1", "0"), []int32{1, 0}, []string{"1", "0"}, ""},
		{&Data{Val: images, Classes: numbers(2)}, head(dot, 3), []int32{0, 1}, numbers(3), "by index"},
		{folders, head(dot, 2, "dog", "cat"), []int32{1, 0}, []string{"dog", "cat"}, ""},
		{&Data{Val: images, Classes: numbers(2), Named: true}, head(dot, 2), []int32{0, 1}, numbers(2), ""},
		{digits, head(dot, 3, "0", "1", "2"), []int32{1, 2}, numbers(3), "matched by name"},
		{digits, head(dot, 2), nil, nil, "have none"},
		{folders, head(dot, 2), nil, nil, `have names ("cat", "dog"), but the model's 2 outputs have none; use load_model(..., classes=[...])`},
		{folders, head(dot, 2, "0", "1"), nil, nil, "have none"},
		{folders, head(dot, 1000), nil, nil, "head_for=data"},
		{folders, head(dot, 3, "cat", "owl", "hen"), nil, nil, `data has the class "dog"`},
		{named, head(dot, 1000), nil, nil, "data has 2 classes, but the model's head has 1000; use load_model(..., head_for=data) for a new one"},
		{named, head(dot, 3, "a", "b", "c"), nil, nil, "data has 2 classes, but the model's head has 3"},
		{numbered, head(dot, 3, "a", "b", "c"), nil, nil, "data has 2 classes, but the model's head has 3"},
		{numbered, head(dot, 1), nil, nil, "data has 2 classes, but the model's head has 1"},
		{named, head(dot, 2, "cat", "owl"), nil, nil, `data has the class "dog"`},
	} {
		d, err := c.data.For(c.model)
		if c.labels == nil {
			fails(t, err, c.words)
			continue
		}
		check(t, err)
		same(t, "labels", d.Val.Labels, c.labels)
		same(t, "classes", d.Classes, c.classes)
		same(t, "shared", d.Val == images, slices.Equal(c.labels, images.Labels))
		same(t, "noted", d.Notes != nil, c.words != "")
		noted(t, d, c.words)
	}
	same(t, "the original's labels", images.Labels, []int32{0, 1})
}

func TestImagesFitTheModel(t *testing.T) {
	colour := &Images{Shape: model.Shape{C: 3, H: 1, W: 2}, Pixels: []uint8{255, 0, 0, 0, 0, 255}, Labels: []int32{0}}
	grey := &Images{Shape: model.Shape{C: 1, H: 1, W: 2}, Pixels: []uint8{0, 200}, Labels: []int32{0}}
	for name, c := range map[string]struct {
		images *Images
		in     model.Input
		want   []uint8
	}{
		"bgr":       {colour, model.Input{Shape: colour.Shape, Color: "bgr", Resize: "crop"}, []uint8{0, 0, 255, 255, 0, 0}},
		"to grey":   {colour, model.Input{Shape: grey.Shape, Color: "bgr", Resize: "crop"}, []uint8{76, 29}},
		"to colour": {grey, model.Input{Shape: colour.Shape, Resize: "crop"}, []uint8{0, 0, 0, 200, 200, 200}},
		"shrink":    {grey, model.Input{Shape: dot, Resize: "stretch"}, []uint8{100}},
		"enlarge":   {grey, model.Input{Shape: model.Shape{C: 1, H: 1, W: 4}, Resize: "stretch"}, []uint8{0, 50, 150, 200}},
		"pad":       {grey, model.Input{Shape: model.Shape{C: 1, H: 3, W: 2}, Resize: "pad"}, []uint8{0, 0, 0, 200, 0, 0}},
	} {
		m := head(dot, 1)
		m.Input = c.in
		d, err := (&Data{Val: c.images, Classes: numbers(1)}).For(m)
		check(t, err)
		same(t, name, d.Val, &Images{Shape: c.in.Shape, Pixels: c.want, Labels: []int32{0}})
		same(t, name+" is noted", d.Notes != nil, name != "bgr")
	}
	_, err := grey.Fit(model.Input{Shape: model.Shape{C: 4, H: 1, W: 2}, Resize: "crop"})
	fails(t, err, "only grey and colour")
	_, err = grey.Fit(model.Input{Shape: model.Shape{C: 3, H: 1 << 16, W: 1 << 16}, Resize: "crop"})
	fails(t, err, "120 million pixels")
	many := &Images{Shape: dot, Pixels: make([]uint8, 1<<22), Labels: make([]int32, 1<<22)}
	_, err = many.Fit(model.Input{Shape: model.Shape{C: 3, H: 1 << 13, W: 1 << 13}, Resize: "crop"})
	fails(t, err, "GB free; make room there, or move it with XDG_CACHE_HOME; or use data.sample")
}

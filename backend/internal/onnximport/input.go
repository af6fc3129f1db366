package onnximport

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"strings"

	"pith/backend/internal/model"
)

const (
	formatKey = "pith.format"
	// usualSide is the height and width of an input whose file leaves them open.
	usualSide   = 224
	maxChannels = 1 << 12
)

// input makes the value of the graph's input, and the model's preprocessing to go with it.
func (b *builder) input(g *graph) {
	stored := map[string]bool{}
	for _, t := range g.initializers {
		stored[t.name()] = true
	}
	inputs := slices.DeleteFunc(g.inputs, func(p port) bool { _, read := b.readers[p.name]; return stored[p.name] || !read })
	need(len(inputs) == 1, "the file's logits depend on %d inputs, but a classifier takes one, the image", len(inputs))
	p := inputs[0]
	need(len(p.dims) >= 2 && len(p.dims) <= 4, "the input %q has %d axes, but a batch of images has 4", p.name, len(p.dims))
	dims := slices.Clone(p.dims)
	for i, side := range dims {
		dims[i] = max(toInt(float64(side)), 0)
	}
	b.batch, dims[0] = dims[0], 1

	f, colours := frame{{1}, {2}, {3}}, func(side int) bool { return side == 1 || side == 3 }
	switch {
	case len(dims) == 2: // a flattened square
		side := int(math.Sqrt(float64(dims[1])))
		need(b.Size != [2]int{} || side > 0 && side*side == dims[1], "the input %q is a list of %d values; give the images' height and width with size=", p.name, dims[1])
		h, w := cmp.Or(b.Size[0], side), cmp.Or(b.Size[1], side)
		need(dims[1] > 0 && dims[1]%(h*w) == 0, "the input %q is a list of %d values, which are not images of %dx%d", p.name, dims[1], h, w)
		dims = []int{1, dims[1] / (h * w), h, w}
		b.note("the file takes a flat list, which is read as images of the shape %v", f.shape(dims))
	case len(dims) == 3:
		f = frame{nil, {1}, {2}}
	case !b.ours && colours(dims[3]) && !colours(dims[1]):
		f = frame{{3}, {1}, {2}}
		b.note("the file takes its channels last; the model is fed like any other")
	}
	for i, side := range b.Size {
		axis := f[i+1][0]
		if dims[axis] = cmp.Or(side, dims[axis], b.OpenSize[i]); dims[axis] == 0 {
			dims[axis] = usualSide
			b.note("the file leaves the images' size open, so %d is taken; choose another with size=", usualSide)
		}
	}
	if f[0] != nil && dims[f[0][0]] == 0 {
		dims[f[0][0]] = 3
	}
	shape := f.shape(dims)
	need(product(dims) > 0 && shape.C <= maxChannels, "no image has the shape %v", shape)
	b.layers = []*layer{{Layer: model.Layer{Name: model.InputName}, out: &model.Value{Shape: shape}}}
	x := f.view(b.layers[0], dims)
	if len(p.dims) == 2 {
		x = x.reshaped(1, shape.Len())
	}
	b.values[p.name] = x

	b.Model.Input = model.Input{Shape: shape, Resize: "crop", Color: "rgb"}
	b.scalePixels(0, 1)
	need(p.dataType == typeUint8 || dataTypes[p.dataType].size > 0 && !dataTypes[p.dataType].whole,
		"the input %q has ONNX's data type %d, and Pith reads models that take floats or bytes", p.name, p.dataType)
	if p.dataType == typeUint8 {
		b.scalePixels(0, 1.0/255)
		b.Standardized = true
		b.note("the file takes bytes, so it is given pixels from 0 to 255")
	}
}

func (b *builder) scalePixels(mean, std float32) {
	in := &b.Model.Input
	in.Mean, in.Std = slices.Repeat([]float32{mean}, in.Shape.C), slices.Repeat([]float32{std}, in.Shape.C)
}

// pixelRanges gives the mean and deviation for each range that ONNX's own image metadata can state.
var pixelRanges = map[string][2]float32{"nominalrange_0_255": {0, 1.0 / 255}, "normalized_0_1": {0, 1}, "normalized_1_1": {0.5, 0.5}}

// metadata takes the preprocessing and the classes from Pith's keys, or from ONNX's own.
func (b *builder) metadata(pairs map[string]string) {
	in := &b.Model.Input
	if strings.HasPrefix(strings.ToLower(pairs["Image.BitmapPixelFormat"]), "bgr") {
		in.Color = "bgr"
	}
	if r, stated := pixelRanges[strings.ToLower(pairs["Image.NominalPixelRange"])]; stated {
		b.scalePixels(r[0], r[1])
		b.Standardized = true
	}
	if !b.ours {
		return
	}
	need(pairs[formatKey] == "1", "the file has format %q, and this Pith reads 1; upgrade Pith to open it", pairs[formatKey])
	in.Color, in.Resize, in.Filter, b.Standardized = pairs["color"], pairs["resize"], pairs["filter"], true
	for key, into := range map[string]any{"mean": &in.Mean, "std": &in.Std, "crop": &in.Crop, "classes": &b.Model.Classes} {
		if text, stated := pairs[key]; stated {
			err := json.Unmarshal([]byte(text), into)
			need(err == nil, "the file's metadata %q is damaged: %w", key, err)
		}
	}
}

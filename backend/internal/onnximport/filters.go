package onnximport

import (
	"math/bits"
	"slices"
	"strings"

	"pith/backend/internal/model"
)

// optional returns an input that is a constant, or nil if it is left out.
func (n *node) optional(i int) *value {
	if !n.has(i) {
		return nil
	}
	return n.constant(i)
}

// giveFilters gives a conv or dense layer its tensors. The bias may be nil.
func (b *builder) giveFilters(y, weights, bias *value) *value {
	l := y.layer
	l.Name, l.Bias = b.nameFrom(weights, bias), bias != nil
	shape := l.Params(l.inputs[0].out.Shape)[0].Shape
	if l.tensors[model.Weight] = b.tensor(weights, shape...); l.Bias {
		l.tensors[model.Bias] = b.tensor(bias, l.Channels)
	}
	if weights.steps != nil && l.inputs[0].Grid != nil {
		b.makeInteger(l, weights, bias)
	}
	if shared := bits.Len(uint(max(weights.centres, 2) - 1)); weights.centres > 0 && shared <= 8 && !l.Integer {
		l.Shared = shared
	}
	return y
}

// convolved returns a convolution's input and weights.
func (n *node) convolved() (x, weights *value) {
	x, weights = n.image(3), n.constant(1)
	need(len(x.dims) <= 4 && x.dims[0] == 1, "Pith has convolutions along one axis or two of each image, and none for the shape %v", x.dims)
	need(len(weights.dims) == len(x.dims) && weights.count() > 0, "its weights %v do not suit the shape %v", weights.dims, x.dims)
	return x, weights
}

func (b *builder) conv(x, weights *value, sweeps []sweep) *value {
	settings := model.Layer{Kind: model.Conv, Channels: weights.dims[0], Groups: b.node.int("group", 1)}
	return b.giveFilters(b.slide(x, settings, 2, sweeps...), weights, b.node.optional(2))
}

func conv(b *builder, n *node) *value {
	x, weights := n.convolved()
	sweeps := n.sweeps(x, weights.dims[2:])
	return b.conv(absorb(x, sweeps, 0), weights, sweeps)
}

// convTranspose spreads the pixels out with zeros, and convolves them with the filters turned about.
func convTranspose(b *builder, n *node) *value {
	x, weights := n.convolved()
	need(n.attributes["output_shape"] == nil && !strings.HasPrefix(n.text("auto_pad", ""), "SAME"), "Pith reads it only with explicit pads")
	sweeps, groups := n.sweeps(x, weights.dims[2:]), n.int("group", 1)
	need(groups > 0 && weights.dims[0]%groups == 0, "%d groups do not divide %d inputs", groups, weights.dims[0])
	extra, margins, reversed := n.ints("output_padding", make([]int, len(sweeps))), map[int][2]int{}, map[int]model.Range{}
	for i, s := range sweeps {
		axis := i + 2
		single := x.reshaped(slices.Insert(slices.Clone(x.dims), axis+1, 1)...)
		x = b.extend(single, map[int][2]int{axis + 1: {0, s.stride - 1}}, "zero").reshaped(x.with(axis, x.dims[axis]*s.stride)...)
		margins[axis] = [2]int{s.span() - 1 - s.before, s.span() - s.stride - s.after + extra[i]}
		reversed[axis] = model.Range{Start: s.size - 1, Count: s.size, Step: -1}
		sweeps[i] = sweep{size: s.size, stride: 1, dilation: s.dilation}
	}
	inputs, filters, window := weights.dims[0]/groups, weights.dims[1], weights.dims[2:]
	turned := b.transpose(b.slice(weights, reversed).reshaped(groups, inputs, filters, product(window)), []int{0, 2, 1, 3})
	return b.conv(b.margin(x, margins, "zero"), turned.reshaped(append([]int{groups * filters, inputs}, window...)...), sweeps)
}

// linear multiplies along one axis of x by a matrix (outputs, inputs). On a map that is a 1×1 convolution.
func (b *builder) linear(x *value, axis int, matrix, bias *value) *value {
	need(matrix.count() > 0 && matrix.dims[1] == x.dims[axis],
		"its matrix takes %d values, but its input has the shape %v; if the model was exported for one size of image, leave out size=", matrix.dims[1], x.dims)
	dims := x.with(axis, matrix.dims[0])
	if len(dims) == 4 && axis >= 2 && !matrix.stored && bias == nil && b.averages(matrix) {
		return b.adaptivePool(x, dims)
	}
	settings, f := model.Layer{Kind: model.Dense, Channels: matrix.dims[0]}, frame{{axis}}
	if x.count() > x.dims[axis] {
		settings.Kind, settings.Groups, settings.Window, f = model.Conv, 1, model.Square(1, 1, 0), channelFrame(x, axis)
	}
	return b.giveFilters(f.view(b.add(settings, b.arrange(x, f, settings.Kind == model.Dense)), dims), matrix, bias)
}

func (n *node) matrix(i int) *value {
	need(len(n.constant(i).dims) == 2, "its weights have the shape %v, and must be a matrix", n.in[i].dims)
	return n.in[i]
}

func matMul(b *builder, n *node) *value {
	if x := n.input(1); x.layer != nil {
		return b.linear(x, x.axis(-2), n.matrix(0), nil)
	}
	x := n.image(1)
	return b.linear(x, x.axis(-1), b.transpose(n.matrix(1), []int{1, 0}), nil)
}

func gemm(b *builder, n *node) *value {
	x, matrix := n.image(2), n.matrix(1)
	need(len(x.dims) == 2, "its input has the shape %v, and must be a matrix", x.dims)
	if n.int("transA", 0) == 1 {
		x = b.transpose(x, []int{1, 0})
	}
	if n.int("transB", 0) == 0 {
		matrix = b.transpose(matrix, []int{1, 0})
	}
	if matrix = b.line(matrix, n.float("alpha", 1), 0); !n.has(2) {
		return b.linear(x, 1, matrix, nil)
	}
	bias := b.line(n.in[2], n.float("beta", 1), 0)
	if bias.layer == nil && slices.Equal(bias.ranked(2).dims, []int{1, matrix.dims[0]}) {
		return b.linear(x, 1, matrix, bias)
	}
	return b.join("add", b.linear(x, 1, matrix, nil), bias)
}

// addOrBias makes a constant with a value for each filter the bias of the layer that it is added to.
func addOrBias(b *builder, n *node) *value {
	x, bias := n.input(0), n.input(1)
	if x.layer == nil {
		x, bias = bias, x
	}
	if l := x.layer; x.sole && bias.layer == nil && l.HasFilters() && !l.Bias && !l.Integer && l.Grid == nil && len(bias.dims) <= len(x.dims) {
		sides := bias.ranked(len(x.dims)).dims
		if f, ok := x.ownFrame(); ok && len(f[0]) <= 1 && bias.count() == l.Channels && f.shape(sides).C == l.Channels {
			l.Bias, l.tensors[model.Bias] = true, b.tensor(bias, l.Channels)
			if name, named := strings.CutSuffix(bias.label, model.Bias); named && b.readers[bias.label] <= 1 {
				l.Name = name
			}
			return x
		}
	}
	return joining("add")(b, n)
}

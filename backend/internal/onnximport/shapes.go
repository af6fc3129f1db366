package onnximport

import (
	"math"
	"slices"
)

func constant(b *builder, n *node) *value {
	floats := func(raw []byte) *value {
		return &value{dims: []int{len(raw) / 4}, dataType: typeFloat, at: func(i int) float64 { return dataTypes[typeFloat].read(raw[4*i:]) }}
	}
	switch a := n.attributes; {
	case a["value_int"] != nil:
		return wholeNumbers([]int{n.int("value_int", 0)}).reshaped()
	case a["value_ints"] != nil:
		return wholeNumbers(n.ints("value_ints", nil))
	case a["value_float"] != nil:
		return scalar(n.float("value_float", 0))
	case a["value_floats"] != nil:
		return floats(a["value_floats"].fixed(attributeFloats))
	}
	return b.decode(tensorProto{n.attributes["value"].child(attributeT)})
}

func constantOfShape(b *builder, n *node) *value {
	fill := scalar(0)
	if n.attributes["value"] != nil {
		fill = constant(b, n).reshaped()
	}
	return b.compute(b.ints(n.constant(0)), fill.dataType, fill.get)
}

func numberRange(b *builder, n *node) *value {
	start, limit, delta := n.number("start", 0, 0), n.number("limit", 1, 0), n.number("delta", 2, 1)
	count := max(toInt(math.Ceil((limit-start)/delta)), 0)
	return b.compute([]int{count}, n.input(0).dataType, func(i []int) float64 { return start + float64(i[0])*delta })
}

func shapeOf(b *builder, n *node) *value {
	dims := n.input(0).dims
	return b.take(wholeNumbers(dims), 0, placesOf(sliceRange(len(dims), n.int("start", 0), n.int("end", len(dims)), 1)))
}

// branch runs the side of an If that its condition picks. PyTorch writes one to squeeze an axis if its side is 1.
func branch(b *builder, n *node) *value {
	g := n.branches["then_branch"]
	if n.number("condition", 0, 0) == 0 {
		g = n.branches["else_branch"]
	}
	need(g != nil && len(g.outputs) > 0, "it lacks a branch")
	results := b.run(g)
	n.more = results[1:]
	return results[0]
}

func passOn(_ *builder, n *node) *value {
	x := n.input(0)
	// PyTorch's older exporter keeps one of several equal parameters, and names the others so.
	if x.stored && len(n.outputs) > 0 && !madeUp.MatchString(n.outputs[0]) {
		x.label = shortened(n.outputs[0])
	}
	return x
}

func cast(b *builder, n *node) *value {
	x, to := n.input(0), n.int("to", 0)
	if n.op == "CastLike" {
		to = n.input(1).dataType
	}
	need(dataTypes[to].size > 0, "Pith cannot read ONNX's data type %d", to)
	switch {
	case !dataTypes[to].whole || x.dataType == typeBool || to != typeBool && x.whole():
	case to == typeBool:
		x = b.above(b.apply(x, "abs", 0, 0), scalar(0))
	default:
		x = b.mapConstant(n.constant(0), math.Trunc)
	}
	return typed(x, to)
}

// relabelled marks a view with the name of the node that made it.
func (b *builder) relabelled(x *value) *value {
	if x.layer != nil {
		x.label = b.layerName()
	}
	return x
}

func reshape(b *builder, n *node) *value {
	x, dims := n.input(0), b.ints(n.constant(1))
	if x.layer != nil && b.batch > 1 && len(dims) > 0 && dims[0]%b.batch == 0 {
		dims[0] /= b.batch
	}
	for axis, side := range dims {
		if side == 0 && n.int("allowzero", 0) == 0 {
			dims[axis] = x.dims[x.axis(axis)]
		}
	}
	if open := slices.Index(dims, -1); open >= 0 {
		dims[open] = 1
		dims[open] = max(x.count()/max(product(dims), 1), min(x.count(), 1))
	}
	return b.relabelled(x.reshaped(dims...))
}

func flatten(b *builder, n *node) *value {
	x, axis := n.input(0), n.int("axis", 1)
	if axis != len(x.dims) {
		axis = x.axis(axis)
	}
	return b.relabelled(x.reshaped(product(x.dims[:axis]), product(x.dims[axis:])))
}

// without drops some axes, whose sides must be 1.
func (v *value) without(axes ...int) *value {
	return v.reshaped(pick(v.dims, slices.DeleteFunc(span(0, len(v.dims)), func(axis int) bool { return slices.Contains(axes, axis) }))...)
}

func squeeze(b *builder, n *node) *value {
	x := n.input(0)
	axes := axesOf(b.list("axes", 1), len(x.dims))
	if len(axes) == 0 {
		axes = slices.DeleteFunc(span(0, len(x.dims)), func(axis int) bool { return x.dims[axis] != 1 || axis == 0 && x.layer != nil && b.batch != 1 })
	}
	return x.without(axes...)
}

func unsqueeze(b *builder, n *node) *value {
	x, list := n.input(0), b.list("axes", 1)
	need(len(list) <= maxRank, "it adds %d axes", len(list))
	dims := slices.Clone(x.dims)
	for _, axis := range slices.Sorted(slices.Values(axesOf(list, len(dims)+len(list)))) {
		dims = slices.Insert(dims, axis, 1)
	}
	return x.reshaped(dims...)
}

func transpose(b *builder, n *node) *value {
	x := n.input(0)
	reversed := span(0, len(x.dims))
	slices.Reverse(reversed)
	order := axesOf(n.ints("perm", reversed), len(x.dims))
	return b.relabelled(b.transpose(x, order))
}

// blocks returns the sides of a map, and of the blocks that it is cut into or made of.
func (n *node) blocks() (c, h, w, block int) {
	dims, block := n.image(4).dims, n.int("blocksize", 0)
	need(block > 0 && block <= 1<<10, "it cannot have the blocksize %d", block)
	return dims[1], dims[2], dims[3], block
}

func depthToSpace(b *builder, n *node) *value {
	c, h, w, k := n.blocks()
	c /= k * k
	if n.text("mode", "DCR") == "DCR" {
		return b.transpose(n.in[0].reshaped(k, k, c, h, w), []int{2, 3, 0, 4, 1}).reshaped(1, c, h*k, w*k)
	}
	return b.transpose(n.in[0].reshaped(c, k, k, h, w), []int{0, 3, 1, 4, 2}).reshaped(1, c, h*k, w*k)
}

func spaceToDepth(b *builder, n *node) *value {
	c, h, w, k := n.blocks()
	order := []int{2, 4, 0, 1, 3}
	if n.text("mode", "DCR") != "DCR" {
		order = []int{0, 2, 4, 1, 3}
	}
	return b.transpose(n.in[0].reshaped(c, h/k, k, w/k, k), order).reshaped(1, c*k*k, h/k, w/k)
}

// expand repeats x along its sides of 1, by adding zeros that extend along them.
func (b *builder) expand(x *value, dims []int) *value {
	dims = broadcast(x.dims, dims)
	if x = x.ranked(len(dims)); product(dims) == x.count() {
		return x.reshaped(dims...)
	}
	zeros := scalar(0)
	for axis, side := range dims {
		zeros.dims = append(zeros.dims, side/max(x.dims[axis], 1))
	}
	return typed(b.join("add", x, zeros), x.dataType)
}

func expand(b *builder, n *node) *value {
	x, dims := n.input(0), b.ints(n.constant(1))
	if x.layer != nil && len(dims) > 0 && len(dims) == len(x.dims) && dims[0] == b.batch {
		dims[0] = 1
	}
	product(dims) // refuses a shape that cannot be
	return b.expand(x, dims)
}

func tile(b *builder, n *node) *value {
	x, repeats := n.input(0), b.ints(n.constant(1))
	need(len(repeats) == len(x.dims), "it has %d repeats for the shape %v", len(repeats), x.dims)
	for axis, times := range repeats {
		need(times > 0 && times <= maxLayers, "it cannot repeat an axis %d times", times)
		x = b.concat(slices.Repeat([]*value{x}, times), axis)
	}
	return x
}

package onnximport

import (
	"cmp"
	"fmt"
	"slices"

	"pith/backend/internal/model"
)

// digit is one place of a mixed-radix number. Write an element's row-major number with a view's digits, multiply each
// by its stride and add up: that is the element's number in the layer's output, in the order (C,H,W). A reshape
// therefore leaves the digits alone, and a transpose reorders them.
type digit struct{ size, stride int }

// merged joins the digits that count as one.
func merged(digits []digit) (out []digit) {
	for _, d := range digits {
		switch last := len(out) - 1; {
		case d.size == 1:
		case last >= 0 && out[last].stride == d.size*d.stride:
			out[last] = digit{out[last].size * d.size, d.stride}
		default:
			out = append(out, d)
		}
	}
	return out
}

// byAxis shares the digits out among the axes. That fails if a reshape has cut across a transpose.
func (v *value) byAxis() (axes [][]digit, ok bool) {
	rest := merged(v.digits)
	axes = make([][]digit, len(v.dims))
	for axis, side := range v.dims {
		for side > 1 {
			d := rest[0]
			switch {
			case side%d.size == 0:
				rest = rest[1:]
			case d.size%side == 0:
				rest[0].size /= side
				d = digit{side, rest[0].size * d.stride}
			default:
				return nil, false
			}
			axes[axis], side = append(axes[axis], d), side/d.size
		}
	}
	return axes, true
}

// transpose returns the value whose axis i is x's axis order[i]. Axes with a side of 1 may be left out.
func (b *builder) transpose(x *value, order []int) *value {
	dims := pick(x.dims, order)
	if slices.IsSorted(order) {
		return x.reshaped(dims...)
	}
	if x.layer == nil {
		return b.moved(x, dims, func(index, from []int) {
			for i, axis := range order {
				from[axis] = index[i]
			}
		})
	}
	axes, ok := x.byAxis()
	if !ok {
		f := naturalFrame(len(x.dims))
		sole := x.sole
		x = f.view(b.arrange(x, f, false), x.dims)
		x.sole = sole
		axes, _ = x.byAxis()
	}
	out := x.reshaped(dims...)
	out.digits = nil
	for _, axis := range order {
		out.digits = append(out.digits, axes[axis]...)
	}
	if !slices.Equal(merged(out.digits), merged(x.digits)) {
		out.scores = nil
	}
	return out
}

// frame says which of a value's axes make up a layer's channels, its rows and its columns. Axes with a side of 1 may
// be left out.
type frame [3][]int

// naturalFrame is the frame of (N,C,H,W), and of the shapes with fewer or more axes.
func naturalFrame(rank int) frame {
	return frame{span(0, min(rank, 2)), span(2, min(rank, 3)), span(3, rank)}
}

func (f frame) order() []int { return slices.Concat(f[0], f[1], f[2]) }

func (f frame) shape(dims []int) model.Shape {
	return model.Shape{C: product(pick(dims, f[0])), H: product(pick(dims, f[1])), W: product(pick(dims, f[2]))}
}

// slot returns where an axis lies: 0 for channels, 1 for rows, 2 for columns, or -1.
func (f frame) slot(axis int) int {
	return slices.IndexFunc(f[:], func(axes []int) bool { return slices.Contains(axes, axis) })
}

// flat reports whether a value of that shape is held as a flat one in this frame.
func (f frame) flat(dims []int) bool { return len(dims) <= 2 && len(f[1])+len(f[2]) == 0 }

// view returns the value of that shape which a layer gives in this frame.
func (f frame) view(l *layer, dims []int) *value {
	need(f.shape(dims) == l.out.Shape, "its result cannot have the shape %v", dims)
	v := &value{dims: dims, dataType: typeFloat, layer: l, sole: true, digits: slices.Repeat([]digit{{1, 1}}, len(dims))}
	stride := 1
	for _, axis := range slices.Backward(f.order()) {
		v.digits[axis] = digit{dims[axis], stride}
		stride *= dims[axis]
	}
	return v
}

// ownFrame returns the frame in which a value lies already, if it has one.
func (v *value) ownFrame() (f frame, ok bool) {
	axes, ok := v.byAxis()
	s := v.layer.out.Shape
	ends := [4]int{s.Len(), s.H * s.W, s.W, 1}
	for axis, digits := range axes {
		if len(digits) == 0 {
			continue
		}
		d, slot := digits[0], 0
		for d.stride < ends[slot+1] {
			slot++
		}
		if len(digits) > 1 || d.stride%ends[slot+1] != 0 || ends[slot]%(d.size*d.stride) != 0 {
			return frame{}, false
		}
		f[slot] = append(f[slot], axis)
	}
	for _, slot := range f {
		slices.SortFunc(slot, func(i, j int) int { return cmp.Compare(axes[j][0].stride, axes[i][0].stride) })
	}
	return f, ok
}

// frameFor chooses a frame in which axes share a slot only if they are of one class. There are at most three classes,
// and zero, which is for the axes that do not matter. It prefers x's own frame, and then the natural one.
func frameFor(x *value, class []int) frame {
	own, ok := x.ownFrame()
	natural, byClass := naturalFrame(len(class)), frame{}
	var classes []int
	for axis, c := range class {
		if c == 0 {
			continue
		}
		if !slices.Contains(classes, c) {
			classes = append(classes, c)
		}
		slot := slices.Index(classes, c)
		byClass[slot] = append(byClass[slot], axis)
		if ok && own.slot(axis) < 0 { // x has a side of 1 there, so any free slot will do
			if slot = natural.slot(axis); own[slot] != nil {
				slot = max(slices.IndexFunc(own[:], func(axes []int) bool { return axes == nil }), 0)
			}
			own[slot] = append(own[slot], axis)
		}
	}
	suits := func(f frame) bool {
		return !slices.ContainsFunc(f[:], func(axes []int) bool {
			return len(slices.Compact(slices.DeleteFunc(pick(class, axes), func(c int) bool { return c == 0 }))) > 1
		})
	}
	switch {
	case ok && suits(own):
		return own
	case suits(natural):
		return natural
	}
	return byClass
}

// apart returns classes that give each of some axes a slot of its own.
func apart(x *value, axes ...int) []int {
	class := make([]int, len(x.dims))
	for axis, side := range x.dims {
		if i := slices.Index(axes, axis); i >= 0 || side > 1 {
			class[axis] = i + 2
		}
	}
	return class
}

// channelFrame chooses a frame that has one axis as its channels.
func channelFrame(x *value, axis int) frame {
	class := apart(x, axis)
	if f := frameFor(x, class); f.slot(axis) == 0 {
		return f
	}
	rest := slices.DeleteFunc(span(0, len(class)), func(i int) bool { return class[i] != 1 })
	return frame{{axis}, rest[:min(len(rest), 1)], rest[min(len(rest), 1):]}
}

// arrange returns a layer that gives x in a frame, which is x's own layer if nothing has to move.
func (b *builder) arrange(x *value, f frame, flat bool) *layer {
	shape := f.shape(x.dims)
	x = b.transpose(x, f.order())
	l, digits := x.layer, merged(x.digits)
	key := fmt.Sprint(l.index, digits, shape, flat)
	if known := b.arranged[key]; known != nil {
		return known
	}
	if len(digits) > 1 || !flat && (l.out.Flat || l.out.Shape != shape) {
		move := model.Layer{Kind: model.Rearrange, To: shape, Name: cmp.Or(x.label, b.layerName()+".rearrange")}
		if len(digits) > 1 {
			stored := slices.SortedFunc(slices.Values(digits), func(d, e digit) int { return cmp.Compare(e.stride, d.stride) })
			for i, d := range digits {
				move.Permutation.Sides = append(move.Permutation.Sides, stored[i].size)
				move.Permutation.Order = append(move.Permutation.Order, slices.Index(stored, d))
			}
		}
		l = b.add(move, l)
	}
	if flat && !l.out.Flat {
		l = b.add(model.Layer{Kind: model.Flatten, Name: cmp.Or(x.label, b.layerName()+".flatten")}, l)
	}
	b.arranged[key] = l
	return l
}

// in adds a layer that works on some values in a frame, and returns its result, which has the shape dims.
func (b *builder) in(f frame, dims []int, settings model.Layer, inputs ...*value) *value {
	var layers []*layer
	for _, x := range inputs {
		layers = append(layers, b.arrange(x, f, f.flat(dims) && settings.Window == model.Window{}))
	}
	return f.view(b.add(settings, layers...), dims)
}

// onEach adds a layer that works on each element alone, and so in any layout.
func (b *builder) onEach(x *value, settings model.Layer) *value {
	return &value{dims: x.dims, dataType: typeFloat, layer: b.add(settings, x.layer), digits: x.digits, sole: true}
}

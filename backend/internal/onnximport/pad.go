package onnximport

import (
	"maps"
	"slices"

	"pith/backend/internal/model"
)

// padding describes a value as another with a constant before and after some of its axes.
type padding struct {
	inner   *value
	margins map[int][2]int
	fill    float64
}

// extend pads some axes of a value that depends on the image, in one of model.Padding's modes.
func (b *builder) extend(x *value, margins map[int][2]int, mode string) *value {
	axes := slices.DeleteFunc(slices.Sorted(maps.Keys(margins)), func(axis int) bool { return margins[axis] == [2]int{} })
	return alongAxes(x, axes, func(x *value, f frame, axes []int) *value {
		p, dims := model.Padding{Mode: mode}, slices.Clone(x.dims)
		for _, axis := range axes {
			slot, margin := f.slot(axis), margins[axis]
			p.Before[slot], p.After[slot] = margin[0], margin[1]
			dims[axis] += margin[0] + margin[1]
		}
		return b.in(f, dims, model.Layer{Kind: model.Pad, Padding: p}, x)
	})
}

// margin pads with zeros, and crops where a margin is negative.
func (b *builder) margin(x *value, margins map[int][2]int, mode string) *value {
	kept, added := map[int]model.Range{}, map[int][2]int{}
	for axis, m := range margins {
		start, end := max(-m[0], 0), x.dims[axis]-max(-m[1], 0)
		need(start < end, "its padding leaves nothing of the shape %v", x.dims)
		kept[axis], added[axis] = model.Range{Start: start, Count: end - start, Step: 1}, [2]int{max(m[0], 0), max(m[1], 0)}
	}
	return b.extend(b.slice(x, kept), added, mode)
}

func pad(b *builder, n *node) *value {
	x, pads, axes := n.image(1), b.list("pads", 1), b.list("axes", 3)
	if axes == nil {
		axes = span(0, len(x.dims))
	}
	need(len(pads) == 2*len(axes), "it has %d pads for %d axes", len(pads), len(axes))
	margins := map[int][2]int{}
	for i, axis := range axesOf(axes, len(x.dims)) {
		if m := [2]int{pads[i], pads[len(axes)+i]}; m != [2]int{} {
			margins[axis] = m
		}
	}
	if mode := n.text("mode", "constant"); mode != "constant" || len(margins) == 0 {
		return b.margin(x, margins, mode)
	}
	y, fill := b.margin(x, margins, "zero"), finite(n.number("value", 2, 0))
	if fill != 0 {
		dims := ones(len(x.dims))
		for axis := range margins {
			dims[axis] = y.dims[axis]
		}
		y = b.join("add", y, b.compute(dims, typeFloat, func(index []int) float64 {
			for axis, m := range margins {
				if index[axis] < m[0] || index[axis] >= dims[axis]-m[1] {
					return fill
				}
			}
			return 0
		}))
	}
	if slices.Min(pads) >= 0 {
		y.padded = &padding{x, margins, fill}
	}
	return y
}

// absorb returns what a window should slide over. If x is another value padded with the constant that the window
// pads with, the window takes that padding over.
func absorb(x *value, sweeps []sweep, fill float64) *value {
	p := x.padded
	if p == nil || p.fill != fill || p.margins[0] != [2]int{} || p.margins[1] != [2]int{} {
		return x
	}
	wider := slices.Clone(sweeps)
	for i := range wider {
		s := &wider[i]
		s.before, s.after = s.before+p.margins[i+2][0], s.after+p.margins[i+2][1]
		if max(s.before, s.after) >= s.span() {
			return x
		}
	}
	copy(sweeps, wider)
	return p.inner
}

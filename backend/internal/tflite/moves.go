package tflite

import (
	"slices"

	"pith/backend/internal/model"
)

// with returns a tensor's shape with another side along one axis.
func (t *tensor) with(axis, side int) []int {
	shape := slices.Clone(t.shape)
	shape[axis] = side
	return shape
}

func (s site) reshape(x *tensor, shape ...int) *tensor {
	if slices.Equal(x.shape, shape) {
		return x
	}
	return s.step(opReshape, nil, shape, x.grid, x, s.list(shape...))
}

// take keeps a list of places along one of the file's axes.
func (s site) take(x *tensor, axis int, places []int) *tensor {
	same := len(places) == x.shape[axis]
	for i, place := range places {
		same = same && place == i
	}
	if same {
		return x
	}
	return s.step(opGather, []any{axis}, x.with(axis, len(places)), x.grid, x, s.list(places...))
}

// join puts tensors of one grid end to end along one of the file's axes.
func (s site) join(parts []*tensor, axis int) *tensor {
	if len(parts) == 1 {
		return parts[0]
	}
	side := 0
	for _, x := range parts {
		side += x.shape[axis]
	}
	return s.step(opConcat, []any{axis}, parts[0].with(axis, side), parts[0].grid, parts...)
}

func concat(s site) *tensor {
	parts := make([]*tensor, len(s.x))
	for i, x := range s.x {
		parts[i] = s.regrid(x)
	}
	return s.join(parts, channelAxis)
}

// slice keeps a range of the channels, the rows and the columns.
func (s site) slice(x *tensor, ranges [3]model.Range) *tensor {
	starts, ends, steps, shape := []int{0, 0, 0, 0}, []int{1, 0, 0, 0}, []int{1, 1, 1, 1}, []int{1, 0, 0, 0}
	for i, axis := range fileAxes {
		r := ranges[i]
		starts[axis], ends[axis], shape[axis] = r.Start, r.Start+1, r.Count
		if r.Count > 1 {
			steps[axis], ends[axis] = r.Step, r.Start+(r.Count-1)*r.Step+min(max(r.Step, -1), 1)
		}
		if ends[axis] < 0 { // LiteRT counts a negative place from the far end
			ends[axis] = -x.shape[axis] - 1
		}
	}
	if slices.Equal(shape, x.shape) && slices.Min(steps) > 0 {
		return x
	}
	return s.step(opSlice, nil, shape, x.grid, x, s.list(starts...), s.list(ends...), s.list(steps...))
}

// zeros pads x with the value that stands for zero.
func (s site) zeros(x *tensor, p model.Padding) *tensor {
	margins, shape := make([]int, 2*len(x.shape)), slices.Clone(x.shape)
	for i, axis := range fileAxes {
		margins[2*axis], margins[2*axis+1] = p.Before[i], p.After[i]
		shape[axis] += p.Before[i] + p.After[i]
	}
	if slices.Equal(shape, x.shape) {
		return x
	}
	table := s.list(margins...)
	table.shape = []int{len(shape), 2}
	return s.step(opPad, nil, shape, x.grid, x, table)
}

// border gives x a window's padding.
func (s site) border(x *tensor, pad [4]int) *tensor {
	return s.zeros(x, model.Padding{Before: [3]int{0, pad[0], pad[1]}, After: [3]int{0, pad[2], pad[3]}})
}

func pad(s site) *tensor {
	x := s.x[0]
	if s.Padding.Mode == "zero" {
		return s.zeros(x, s.Padding)
	}
	for i, axis := range fileAxes {
		places := make([]int, s.out.Sides()[i])
		for j := range places {
			places[j], _ = s.Sources(i, j, x.shape[axis], len(places))
		}
		x = s.take(x, axis, places)
	}
	return x
}

// rearrange also flattens. Both are defined on values in the order (C,H,W), so the channels go first and come back.
func rearrange(s site) *tensor {
	x := s.swap(s.x[0], 1, s.in.H*s.in.W, s.in.C)
	// LiteRT limits the axes of a transpose, so each in turn is brought ahead of those that are still out of place.
	p, done := s.Permutation, 1
	waiting := slices.Clone(p.Sides)
	for _, axis := range p.Order {
		between := 1
		for _, side := range waiting[:axis] {
			between *= side
		}
		x = s.swap(x, done, between, p.Sides[axis])
		done, waiting[axis] = done*p.Sides[axis], 1
	}
	return s.reshape(s.swap(x, 1, s.out.C, s.out.H*s.out.W), sides(s.out)...)
}

// swap views x as (outer, first, second, the rest), and exchanges the two middle axes.
func (s site) swap(x *tensor, outer, first, second int) *tensor {
	if first == 1 || second == 1 {
		return x
	}
	rest := s.in.Len() / (outer * first * second)
	return s.step(opTranspose, nil, []int{outer, second, first, rest}, x.grid, s.reshape(x, outer, first, second, rest), s.list(0, 2, 1, 3))
}

package onnximport

import (
	"slices"

	"pith/backend/internal/model"
)

func concat(b *builder, n *node) *value {
	for i := range n.in {
		n.input(i)
	}
	return b.concat(n.in, n.input(0).axis(n.int("axis", 1)))
}

func (b *builder) concat(parts []*value, axis int) *value {
	const valuesPerPart = 64 // about the memory that a layer's input takes
	b.spend(valuesPerPart * len(parts))
	first := parts[0]
	if parts = slices.DeleteFunc(slices.Clone(parts), func(x *value) bool { return x.count() == 0 }); len(parts) == 0 {
		return first
	}
	like := parts[max(slices.IndexFunc(parts, func(x *value) bool { return x.layer != nil }), 0)]
	var ends []int
	side := 0
	for i, x := range parts {
		x = b.forOneImage(x, like)
		need(len(x.dims) == len(first.dims) && len(like.dims) == len(first.dims) && slices.Equal(x.with(axis, 0), like.with(axis, 0)),
			"cannot join the shapes %v and %v along axis %d", like.dims, x.dims, axis)
		side += x.dims[axis]
		parts[i], ends = x, append(ends, side)
	}
	dims := like.with(axis, side)
	switch {
	case len(parts) == 1:
		return parts[0]
	case like.layer == nil:
		from := make([]int, len(dims))
		return b.compute(dims, like.dataType, func(index []int) float64 {
			i, _ := slices.BinarySearch(ends, index[axis]+1)
			copy(from, index)
			from[axis] -= ends[i] - parts[i].dims[axis]
			return parts[i].get(from)
		})
	}
	product(dims) // refuses a shape that cannot be
	b.alongImage(like, axis)
	for i, x := range parts {
		if x.layer == nil { // every layer needs an input, so the constant is added to zero times one element
			one := b.take(like.reshaped(like.count()), 0, []int{0})
			parts[i] = b.join("add", b.line(one, 0, 0), x)
		}
	}
	return b.in(channelFrame(like, axis), dims, model.Layer{Kind: model.Concat}, parts...)
}

// sliceRange returns the places that Slice takes along an axis with that side.
func sliceRange(side, start, end, step int) model.Range {
	need(step != 0, "its step is zero")
	bound := func(i, low, high int) int {
		if i < 0 {
			i += side
		}
		return min(max(i, low), high)
	}
	if step > 0 {
		start, end = bound(start, 0, side), bound(end, 0, side)
		return model.Range{Start: start, Count: max((end-start+step-1)/step, 0), Step: min(step, max(side, 1))}
	}
	start, end = bound(start, 0, side-1), bound(end, -1, side-1)
	return model.Range{Start: start, Count: max((start-end-step-1)/-step, 0), Step: max(step, -max(side, 1))}
}

func placesOf(r model.Range) []int {
	places := make([]int, r.Count)
	for i := range places {
		places[i] = r.Start + i*r.Step
	}
	return places
}

// alongAxes makes a change to some axes, each in a slot of its own: by one layer if a frame allows it.
func alongAxes(x *value, axes []int, change func(x *value, f frame, axes []int) *value) *value {
	if len(axes) == 0 {
		return x
	}
	class := apart(x, axes...)
	if len(axes) > 3 || len(axes) == 3 && slices.Contains(class, 1) {
		return alongAxes(alongAxes(x, axes[:2], change), axes[2:], change)
	}
	return change(x, frameFor(x, class), axes)
}

// slice keeps a range of some axes.
func (b *builder) slice(x *value, ranges map[int]model.Range) *value {
	dims := slices.Clone(x.dims)
	var axes []int
	for axis, side := range x.dims {
		if r, given := ranges[axis]; given && (r.Count != side || r.Start != 0) {
			dims[axis], axes = r.Count, append(axes, axis)
		}
	}
	switch {
	case product(dims) == 0:
		return b.compute(dims, x.dataType, nil)
	case x.layer == nil:
		return b.moved(x, dims, func(index, from []int) {
			copy(from, index)
			for _, axis := range axes {
				from[axis] = ranges[axis].Start + index[axis]*ranges[axis].Step
			}
		})
	}
	return alongAxes(x, axes, func(x *value, f frame, axes []int) *value {
		settings, dims := model.Layer{Kind: model.Slice}, slices.Clone(x.dims)
		for slot, side := range f.shape(dims).Sides() {
			settings.Ranges[slot] = model.Range{Count: side, Step: 1}
		}
		for _, axis := range axes {
			settings.Ranges[f.slot(axis)], dims[axis] = ranges[axis], ranges[axis].Count
		}
		return b.in(f, dims, settings, x)
	})
}

func slice(b *builder, n *node) *value {
	x, starts, ends, axes, steps := n.input(0), b.list("starts", 1), b.list("ends", 2), b.list("axes", 3), b.list("steps", 4)
	if axes == nil {
		axes = span(0, len(starts))
	}
	if steps == nil {
		steps = ones(len(starts))
	}
	need(len(ends) == len(starts) && len(axes) == len(starts) && len(steps) == len(starts), "its starts, ends, axes and steps differ in length")
	ranges := map[int]model.Range{}
	for i, axis := range axesOf(axes, len(x.dims)) {
		ranges[axis] = sliceRange(x.dims[axis], starts[i], ends[i], steps[i])
	}
	return b.slice(x, ranges)
}

func splitUp(b *builder, n *node) *value {
	x, sizes := n.input(0), b.list("split", 1)
	axis := x.axis(n.int("axis", 0))
	side := x.dims[axis]
	if sizes == nil {
		sizes = slices.Repeat([]int{(side + len(n.outputs) - 1) / len(n.outputs)}, len(n.outputs))
	}
	need(len(sizes) == len(n.outputs) && slices.Min(sizes) >= 0, "it cannot make %d parts of the sizes %v", len(n.outputs), sizes)
	var parts []*value
	start := 0
	for _, size := range sizes {
		parts, start = append(parts, b.slice(x, map[int]model.Range{axis: sliceRange(side, start, start+size, 1)})), start+size
	}
	n.more = parts[1:]
	return parts[0]
}

// take keeps a list of places along an axis.
func (b *builder) take(x *value, axis int, places []int) *value {
	side, wraps := x.dims[axis], len(places) > x.dims[axis]
	for i := range places {
		places[i] = place(places[i], side, "place")
		wraps = wraps && places[i] == (places[0]+i)%side
	}
	if x.layer == nil || len(places) == 0 {
		return b.moved(x, x.with(axis, len(places)), func(index, from []int) {
			copy(from, index)
			from[axis] = places[index[axis]]
		})
	}
	if before := (side - places[0]) % side; wraps && len(places) >= before+side && len(places) <= before+2*side {
		return b.extend(x, map[int][2]int{axis: {before, len(places) - before - side}}, "wrap")
	}
	// Each run of evenly spaced places is a slice.
	var parts []*value
	for len(places) > 0 {
		need(len(parts) < maxLayers, "its places need more than %d slices", maxLayers)
		r := model.Range{Start: places[0], Count: 1, Step: 1}
		if len(places) > 1 && places[1] != places[0] {
			r.Step = places[1] - places[0]
		}
		for r.Count < len(places) && places[r.Count] == r.Start+r.Count*r.Step {
			r.Count++
		}
		parts, places = append(parts, b.slice(x, map[int]model.Range{axis: r})), places[r.Count:]
	}
	return b.concat(parts, axis)
}

func gather(b *builder, n *node) *value {
	x, places := n.input(0), n.constant(1)
	axis := x.axis(n.int("axis", 0))
	y := b.take(x, axis, b.ints(places)).reshaped(slices.Concat(x.dims[:axis], places.dims, x.dims[axis+1:])...)
	if x.layer == nil && len(x.dims) == 1 && places.stored {
		y.centres = x.count()
	}
	return y
}

// gatherND takes lists of places along the first axes. PyTorch's newer exporter spells an uneven adaptive pool with it.
func gatherND(b *builder, n *node) *value {
	x, table := n.input(0), n.constant(1)
	outer := table.dims[:table.axis(-1)]
	width, entries := table.dims[len(outer)], b.ints(table)
	need(n.int("batch_dims", 0) == 0 && width > 0 && width <= len(x.dims) && len(entries) > 0, "Pith reads it only without batch_dims, and with places to take")
	dims := slices.Concat(outer, x.dims[width:])
	// If the places are every pair of some rows and some columns, the two can be taken in turn.
	for cut := 1; width == 2 && cut < len(outer); cut++ {
		rows, columns, pairs := make([]int, product(outer[:cut])), make([]int, product(outer[cut:])), true
		for i := range len(entries) / 2 {
			row, column := i/len(columns), i%len(columns)
			rows[row], columns[column] = entries[2*row*len(columns)], entries[2*column+1]
			pairs = pairs && entries[2*i] == rows[row] && entries[2*i+1] == columns[column]
		}
		if pairs {
			return b.take(b.take(x, 0, rows), 1, columns).reshaped(dims...)
		}
	}
	places := make([]int, len(entries)/width)
	for i, entry := range entries {
		side := x.dims[i%width]
		places[i/width] = places[i/width]*side + place(entry, side, "place")
	}
	return b.take(x.reshaped(product(x.dims[:width]), product(x.dims[width:])), 0, places).reshaped(dims...)
}

package model

// Moves lists where a Slice, Pad, Rearrange, Flatten or AdaptivePool takes its values from. It visits each pair of an
// output's element and an input's, both numbered in the order (C,H,W). An output of zero padding is not visited, and
// one of an AdaptivePool is visited for each value that it averages.
func (l *Layer) Moves(in, out Shape, visit func(to, from int)) {
	if l.Kind == Rearrange || l.Kind == Flatten {
		for to := range out.Len() {
			visit(to, l.Permutation.source(to))
		}
		return
	}
	// The other kinds treat each axis on its own.
	inSides, outSides := in.Sides(), out.Sides()
	var walk func(axis, to, from int)
	walk = func(axis, to, from int) {
		if axis == len(inSides) {
			visit(to, from)
			return
		}
		for i := range outSides[axis] {
			for j, end := l.Sources(axis, i, inSides[axis], outSides[axis]); j < end; j++ {
				walk(axis+1, to*outSides[axis]+i, from*inSides[axis]+j)
			}
		}
	}
	walk(0, 0, 0)
}

// Sources returns the places along an input's axis from which a Slice, Pad or AdaptivePool takes place i of its output.
func (l *Layer) Sources(axis, i, inSide, outSide int) (first, end int) {
	switch l.Kind {
	case AdaptivePool:
		return i * inSide / outSide, ((i+1)*inSide + outSide - 1) / outSide
	case Slice:
		first = l.Ranges[axis].Start + i*l.Ranges[axis].Step
		return first, first + 1
	}
	first = i - l.Padding.Before[axis]
	switch nearest := min(max(first, 0), inSide-1); {
	case first == nearest:
	case l.Padding.Mode == "edge":
		first = nearest
	case l.Padding.Mode == "reflect":
		first = 2*nearest - first
	case l.Padding.Mode == "wrap":
		first = (first + inSide) % inSide
	default:
		return 0, 0
	}
	return first, first + 1
}

// source returns the element that becomes element to.
func (p Permutation) source(to int) (from int) {
	if len(p.Sides) == 0 {
		return to
	}
	for i := len(p.Order) - 1; i >= 0; i-- {
		axis, stride := p.Order[i], 1
		for _, side := range p.Sides[axis+1:] {
			stride *= side
		}
		from, to = from+to%p.Sides[axis]*stride, to/p.Sides[axis]
	}
	return from
}

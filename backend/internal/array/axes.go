package array

import (
	"cmp"
	"fmt"
	"slices"
)

// axis returns an axis as counted from the first. A negative one counts from the end.
func (a *Array) axis(axis int) (int, error) {
	rank := len(a.shape)
	if axis < -rank || axis >= rank {
		return 0, fmt.Errorf("axis must be from %d to %d for the shape %v, not %d", -rank, rank-1, a.shape, axis)
	}
	return (axis + rank) % rank, nil
}

// count returns the number of values that a shape has.
func count(shape []int) int {
	size := 1
	for _, side := range shape {
		size *= side
	}
	return size
}

// Transpose returns the array whose axis i is the axis order[i] of this one. Without an order, the axes are reversed.
func (a *Array) Transpose(order []int) (*Array, error) {
	rank := len(a.shape)
	if len(order) == 0 {
		for axis := range rank {
			order = append(order, rank-1-axis)
		}
	}
	var shape, strides []int
	seen := make([]bool, rank)
	for _, given := range order {
		axis, err := a.axis(given)
		if err != nil || seen[axis] || len(order) != rank {
			return nil, fmt.Errorf("axes must name each of 0 to %d once for the shape %v, not %v", rank-1, a.shape, order)
		}
		seen[axis], shape, strides = true, append(shape, a.shape[axis]), append(strides, a.strides()[axis])
	}
	return New(shape, a.gather(shape, strides)).AsWhole(a.whole), nil
}

// Take returns the parts at some places along an axis, of which there must be one at least. Negative places count from
// the end. Without keep there must be exactly one, and the axis is dropped.
func (a *Array) Take(places []int, axis int, keep bool) (*Array, error) {
	axis, err := a.axis(axis)
	if err != nil {
		return nil, err
	}
	side := a.shape[axis]
	if len(places) > Limit/(len(a.Values())/side) {
		return nil, fmt.Errorf("%d places of the shape %v would make more than %d values", len(places), a.shape, Limit)
	}
	for _, place := range places {
		if place < -side || place >= side {
			return nil, fmt.Errorf("axis %d of the shape %v has the places 0 to %d, and not %d", axis, a.shape, side-1, place)
		}
	}
	picked := a.pick(places, axis)
	if keep {
		return picked, nil
	}
	return picked.Reshape(slices.Concat(a.shape[:axis], a.shape[axis+1:]))
}

// pick is Take for places that are known to be in range.
func (a *Array) pick(places []int, axis int) *Array {
	side, inner := a.shape[axis], count(a.shape[axis+1:])
	values := make([]float64, 0, len(a.Values())/side*len(places))
	for block := range slices.Chunk(a.Values(), side*inner) {
		for _, place := range places {
			values = append(values, block[(place+side)%side*inner:][:inner]...)
		}
	}
	shape := slices.Clone(a.shape)
	shape[axis] = len(places)
	return New(shape, values).AsWhole(a.whole)
}

// Along returns a copy in which a function has rewritten each run of values along an axis.
func (a *Array) Along(axis int, rewrite func(run []float64)) (*Array, error) {
	axis, err := a.axis(axis)
	if err != nil {
		return nil, err
	}
	values, run, inner := slices.Clone(a.Values()), make([]float64, a.shape[axis]), count(a.shape[axis+1:])
	for block := range slices.Chunk(values, len(run)*inner) {
		for first := range inner {
			for i := range run {
				run[i] = block[first+i*inner]
			}
			rewrite(run)
			for i, v := range run {
				block[first+i*inner] = v
			}
		}
	}
	return New(a.shape, values), nil
}

// rising orders numbers as NumPy does, with NaN last.
func rising(x, y float64) int { return cmp.Compare(-y, -x) }

// Sort puts values in rising order.
func Sort(values []float64) { slices.SortFunc(values, rising) }

// ArgSort replaces values by their places in rising order. Equal values keep their order.
func ArgSort(values []float64) {
	keys := slices.Clone(values)
	for i := range values {
		values[i] = float64(i)
	}
	slices.SortFunc(values, func(i, j float64) int { return cmp.Or(rising(keys[int(i)], keys[int(j)]), cmp.Compare(i, j)) })
}

// CumSum replaces each value by the sum up to it.
func CumSum(values []float64) {
	for i := 1; i < len(values); i++ {
		values[i] += values[i-1]
	}
}

// Pad surrounds the last two axes with a border of one value.
func (a *Array) Pad(border int, value float64) (*Array, error) {
	rank := len(a.shape)
	if rank < 2 {
		return nil, fmt.Errorf("the shape %v has no rows and columns to surround", a.shape)
	}
	height, width := a.shape[rank-2], a.shape[rank-1]
	tall, wide, maps := height+2*border, width+2*border, count(a.shape[:rank-2])
	if tall > Limit/maps/wide {
		return nil, fmt.Errorf("a border of %d around the shape %v would make more than %d values", border, a.shape, Limit)
	}
	values := slices.Repeat([]float64{value}, maps*tall*wide)
	for row := range maps * height {
		copy(values[(row/height*tall+row%height+border)*wide+border:], a.Values()[row*width:][:width])
	}
	return New(slices.Concat(a.shape[:rank-2], []int{tall, wide}), values), nil
}

// mostProducts bounds the work of MatMul, which cannot be interrupted, to some seconds.
const mostProducts = 1 << 32

// MatMul multiplies the rows along a's last axis by b, which is a matrix or a vector.
func MatMul(a, b *Array) (*Array, error) {
	last := len(a.shape) - 1
	if last < 0 || len(b.shape) == 0 || len(b.shape) > 2 || a.shape[last] != b.shape[0] {
		return nil, fmt.Errorf("the shapes %v and %v do not match: (..., k) needs (k, n) or (k,)", a.shape, b.shape)
	}
	depth, width := b.shape[0], count(b.shape[1:])
	rows := len(a.Values()) / depth
	if width > Limit/rows || width > mostProducts/len(a.Values()) {
		return nil, fmt.Errorf("the shapes %v and %v would make more than %d values or %d products", a.shape, b.shape, Limit, mostProducts)
	}
	values, right := make([]float64, rows*width), b.Values()
	for i, x := range a.Values() {
		sums := values[i/depth*width:][:width]
		for j, y := range right[i%depth*width:][:width] {
			sums[j] += x * y
		}
	}
	return New(slices.Concat(a.shape[:last], b.shape[1:]), values).AsWhole(a.whole && b.whole), nil
}

// Where returns a's values where the condition is not zero, and b's elsewhere. All three are broadcast.
func Where(condition, a, b *Array) (*Array, error) {
	shape, err := broadcast(condition, a, b)
	if err != nil {
		return nil, err
	}
	values, others := a.stretched(shape), b.stretched(shape)
	for i, holds := range condition.stretched(shape) {
		if holds == 0 {
			values[i] = others[i]
		}
	}
	return New(shape, values).AsWhole(a.whole && b.whole), nil
}

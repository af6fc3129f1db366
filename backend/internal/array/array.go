// Package array is the arithmetic behind the tensors that cells see. It follows NumPy's rules for broadcasting and
// for axes.
//
// An Array is an immutable gorgonia tensor of float64, which holds every float32, int8 and int32 of a model exactly.
// It is for looking at weights and for working small examples by hand. Training never uses it.
package array

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"gorgonia.org/tensor"
)

// Limit is the most values that an operation will make.
const Limit = 1 << 27

// MostAxes is the most axes that an array may be given.
const MostAxes = 16

// Array is a row-major array of at least one value. One with no axes is a single number.
type Array struct {
	shape []int
	dense *tensor.Dense
	// whole says that the values are counts or integer weights, which cells see as ints.
	whole bool
}

// New returns an array that owns the values, of which there must be as many as the shape has places.
func New(shape []int, values []float64) *Array {
	sides := append([]int{1}, shape...) // gorgonia treats a tensor with no axes as a different kind of thing
	if len(shape) > 0 {
		sides = sides[1:]
	}
	return &Array{shape: slices.Clone(shape), dense: tensor.New(tensor.WithShape(sides...), tensor.WithBacking(values))}
}

// From returns an array with a copy of the values.
func From[T float32 | int8 | int32 | int](shape []int, values []T) *Array {
	wide := make([]float64, len(values))
	for i, v := range values {
		wide[i] = float64(v)
	}
	_, fractions := any(values).([]float32)
	return New(shape, wide).AsWhole(!fractions)
}

// Scalar returns a single number.
func Scalar(x float64) *Array { return New(nil, []float64{x}) }

// Shape returns the length of each axis. It must not be changed.
func (a *Array) Shape() []int { return a.shape }

// Values returns the values in row-major order. They must not be changed.
func (a *Array) Values() []float64 { return a.dense.Float64s() }

// Whole reports whether the values are meant as integers.
func (a *Array) Whole() bool { return a.whole }

// AsWhole returns the same values, meant as integers or not.
func (a *Array) AsWhole(whole bool) *Array {
	return &Array{shape: a.shape, dense: a.dense, whole: whole}
}

// Slice returns the parts at the given places along the first axis.
func (a *Array) Slice(places []int) *Array {
	return a.pick(places, 0)
}

// Index returns the part at a place along the first axis.
func (a *Array) Index(i int) *Array {
	size := len(a.Values()) / a.shape[0]
	return New(a.shape[1:], a.Values()[i*size:][:size]).AsWhole(a.whole)
}

// Reshape returns the same values in another shape, in which one side may be -1 for whatever is left.
func (a *Array) Reshape(shape []int) (*Array, error) {
	sides, left := slices.Clone(shape), len(a.Values())
	free := slices.Index(sides, -1)
	for i, side := range sides {
		if i == free {
			continue
		} else if side < 1 || left%side != 0 {
			left = 0
			break
		}
		left /= side
	}
	if left == 0 || free < 0 && left != 1 {
		return nil, fmt.Errorf("the %d values of the shape %v do not fill the shape %v", len(a.Values()), a.shape, shape)
	} else if free >= 0 {
		sides[free] = left
	}
	return New(sides, a.Values()).AsWhole(a.whole), nil
}

// Map applies a function to each value.
func (a *Array) Map(f func(float64) float64) (*Array, error) {
	mapped, err := a.dense.Apply(f)
	if err != nil {
		return nil, err
	}
	return &Array{shape: a.shape, dense: mapped.(*tensor.Dense)}, nil
}

// gather returns the values met by walking a shape in row-major order, with a stride for each axis.
func (a *Array) gather(shape, strides []int) []float64 {
	source := a.Values()
	values, place, at := make([]float64, count(shape)), make([]int, len(shape)), 0
	for i := range values {
		values[i] = source[at]
		for axis := len(shape) - 1; axis >= 0; axis-- {
			if place[axis]++; place[axis] < shape[axis] {
				at += strides[axis]
				break
			}
			place[axis], at = 0, at-strides[axis]*(shape[axis]-1)
		}
	}
	return values
}

func (a *Array) strides() []int { return tensor.Shape(a.shape).CalcStrides() }

// broadcast returns the shape that arrays have together. Their shapes are aligned at the last axis, and a side of 1
// stretches to match the others.
func broadcast(operands ...*Array) ([]int, error) {
	var shape []int
	var names []string
	for _, operand := range operands {
		names = append(names, fmt.Sprint(operand.shape))
	}
	size := 1
	for _, operand := range operands {
		for len(shape) < len(operand.shape) {
			shape = slices.Insert(shape, 0, 1)
		}
		for axis, side := range operand.shape {
			at := axis + len(shape) - len(operand.shape)
			switch {
			case side == 1 || side == shape[at]:
				continue
			case shape[at] != 1:
				return nil, fmt.Errorf("the shapes %s do not match: from the last axis on, sides must be equal or 1", strings.Join(names, " and "))
			case side > Limit/size:
				return nil, fmt.Errorf("the shapes %s would make more than %d values", strings.Join(names, " and "), Limit)
			}
			shape[at], size = side, size*side
		}
	}
	return shape, nil
}

// stretched returns a copy of the values in a shape that broadcast gave.
func (a *Array) stretched(shape []int) []float64 {
	strides := make([]int, len(shape))
	for axis, stride := range a.strides() {
		if a.shape[axis] > 1 {
			strides[axis+len(shape)-len(a.shape)] = stride
		}
	}
	return a.gather(shape, strides)
}

// Combine applies a function to the pairs of values of two arrays, which are broadcast.
func Combine(a, b *Array, f func(x, y float64) float64) (*Array, error) {
	shape, err := broadcast(a, b)
	if err != nil {
		return nil, err
	}
	xs, ys := a.stretched(shape), b.stretched(shape)
	for i := range xs {
		xs[i] = f(xs[i], ys[i])
	}
	return New(shape, xs), nil
}

// Reduce applies a function to the values along some axes, or along all if there are none. Negative axes count from
// the end. With keep, the reduced axes stay as sides of 1.
func (a *Array) Reduce(axes []int, keep bool, f func([]float64) float64) (*Array, error) {
	rank := len(a.shape)
	reduced := slices.Repeat([]bool{len(axes) == 0}, rank)
	for _, axis := range axes {
		if axis < -rank || axis >= rank || reduced[(axis+rank)%rank] {
			return nil, fmt.Errorf("axis must name each of 0 to %d at most once for the shape %v, not %v", rank-1, a.shape, axes)
		}
		reduced[(axis+rank)%rank] = true
	}
	var shape, outer, inner, outerStrides, innerStrides []int
	run := 1
	for axis, side := range a.shape {
		if !reduced[axis] {
			shape, outer, outerStrides = append(shape, side), append(outer, side), append(outerStrides, a.strides()[axis])
			continue
		}
		inner, innerStrides, run = append(inner, side), append(innerStrides, a.strides()[axis]), run*side
		if keep {
			shape = append(shape, 1)
		}
	}
	var values []float64
	for group := range slices.Chunk(a.gather(slices.Concat(outer, inner), slices.Concat(outerStrides, innerStrides)), run) {
		values = append(values, f(group))
	}
	return New(shape, values), nil
}

// Sum adds values up.
func Sum(values []float64) (total float64) {
	for _, v := range values {
		total += v
	}
	return total
}

// Mean returns the average.
func Mean(values []float64) float64 { return Sum(values) / float64(len(values)) }

// Std returns the standard deviation of the values as a whole population.
func Std(values []float64) float64 {
	mean, squares := Mean(values), 0.0
	for _, v := range values {
		squares += (v - mean) * (v - mean)
	}
	return math.Sqrt(squares / float64(len(values)))
}

// ArgMax returns the place of the first largest value, or of the first NaN.
func ArgMax(values []float64) float64 { return placeOf(values, slices.Max(values)) }

// ArgMin returns the place of the first smallest value, or of the first NaN.
func ArgMin(values []float64) float64 { return placeOf(values, slices.Min(values)) }

func placeOf(values []float64, extreme float64) float64 {
	return float64(slices.IndexFunc(values, func(v float64) bool { return v == extreme || math.IsNaN(v) }))
}

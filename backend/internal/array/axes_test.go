package array

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

var withAxes = rapid.SliceOfN(rapid.IntRange(1, 4), 1, 4)

// agrees compares each value of an array with what a definition gives for its coordinates.
func agrees(t *rapid.T, got *Array, err error, shape []int, want func(at []int) float64) {
	if err != nil || !slices.Equal(got.Shape(), shape) {
		t.Fatalf("got %v and %v, want the shape %v", got, err, shape)
	}
	for i, v := range got.Values() {
		if w := want(place(shape, i)); v != w {
			t.Fatalf("at %v: got %g, want %g", place(shape, i), v, w)
		}
	}
}

func (a *Array) at(at []int) float64 { return a.Values()[offset(a.shape, at)] }

func TestTransposeMovesEachValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a := draw(t, withAxes.Draw(t, "shape"))
		order := rapid.Permutation([]int{0, 1, 2, 3}[:len(a.shape)]).Draw(t, "order")
		var shape []int
		for _, axis := range order {
			shape = append(shape, a.shape[axis])
		}
		got, err := a.Transpose(order)
		agrees(t, got, err, shape, func(at []int) float64 {
			from := make([]int, len(at))
			for i, axis := range order {
				from[axis] = at[i]
			}
			return a.at(from)
		})
	})
}

func TestTakeAndAlongWorkOnAnyAxis(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a := draw(t, withAxes.Draw(t, "shape"))
		axis := rapid.IntRange(0, len(a.shape)-1).Draw(t, "axis")
		places := rapid.SliceOfN(rapid.IntRange(0, a.shape[axis]-1), 1, 6).Draw(t, "places")
		shape := slices.Clone(a.shape)
		shape[axis] = len(places)
		got, err := a.Take(places, axis, true)
		agrees(t, got, err, shape, func(at []int) float64 {
			at[axis] = places[at[axis]]
			return a.at(at)
		})
		got, err = a.Along(axis-len(shape), CumSum)
		agrees(t, got, err, a.shape, func(at []int) (sum float64) {
			for ; at[axis] >= 0; at[axis]-- {
				sum += a.at(at)
			}
			return sum
		})
	})
}

func TestMatMulSumsProducts(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a := draw(t, withAxes.Draw(t, "shape"))
		last := len(a.shape) - 1
		b := draw(t, append([]int{a.shape[last]}, rapid.SliceOfN(rapid.IntRange(1, 4), 0, 1).Draw(t, "columns")...))
		got, err := MatMul(a, b)
		agrees(t, got, err, slices.Concat(a.shape[:last], b.shape[1:]), func(at []int) (sum float64) {
			for k := range b.shape[0] {
				sum += a.at(slices.Concat(at[:last], []int{k})) * b.at(slices.Concat([]int{k}, at[last:]))
			}
			return sum
		})
	})
}

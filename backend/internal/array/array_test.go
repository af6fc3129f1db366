package array

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func draw(t *rapid.T, shape []int) *Array {
	size := 1
	for _, side := range shape {
		size *= side
	}
	return From(shape, rapid.SliceOfN(rapid.IntRange(-9, 9), size, size).Draw(t, "values"))
}

var shapes = rapid.SliceOfN(rapid.IntRange(1, 4), 0, 4)

// place returns the coordinates of a row-major index.
func place(shape []int, index int) []int {
	at := make([]int, len(shape))
	for axis := len(shape) - 1; axis >= 0; axis-- {
		at[axis], index = index%shape[axis], index/shape[axis]
	}
	return at
}

// offset is the inverse of place, for a shape that is broadcast to the coordinates.
func offset(shape, at []int) (index int) {
	for axis, side := range shape {
		index = index*side + at[len(at)-len(shape)+axis]%side
	}
	return index
}

func TestCombineBroadcasts(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		full := shapes.Draw(t, "shape")
		operand := func() *Array {
			shape := slices.Clone(full[rapid.IntRange(0, len(full)).Draw(t, "dropped"):])
			for axis := range shape {
				if rapid.Bool().Draw(t, "one") {
					shape[axis] = 1
				}
			}
			return draw(t, shape)
		}
		a, b := operand(), operand()
		got, err := Combine(a, b, func(x, y float64) float64 { return 100*x + y })
		if err != nil || len(got.Shape()) != max(len(a.Shape()), len(b.Shape())) || len(got.Values()) < max(len(a.Values()), len(b.Values())) {
			t.Fatal(got, err)
		}
		for i, v := range got.Values() {
			at := place(got.Shape(), i)
			if want := 100*a.Values()[offset(a.Shape(), at)] + b.Values()[offset(b.Shape(), at)]; v != want {
				t.Fatalf("at %v: got %g, want %g", at, v, want)
			}
		}
	})
}

func TestReduceSumsTheRightValues(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a := draw(t, rapid.SliceOfN(rapid.IntRange(1, 4), 1, 4).Draw(t, "shape"))
		axes := rapid.SliceOfNDistinct(rapid.IntRange(0, len(a.Shape())-1), 1, -1, rapid.ID).Draw(t, "axes")
		got, err := a.Reduce(axes, true, Sum)
		if err != nil {
			t.Fatal(err)
		}
		shape := slices.Clone(a.Shape())
		for _, axis := range axes {
			shape[axis] = 1
		}
		want := make([]float64, len(got.Values()))
		for i, v := range a.Values() {
			want[offset(shape, place(a.Shape(), i))] += v
		}
		if !slices.Equal(got.Shape(), shape) || !slices.Equal(got.Values(), want) {
			t.Fatalf("got %v %v, want %v %v", got.Shape(), got.Values(), shape, want)
		}
	})
}

func TestMapLeavesItsInputAlone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a := draw(t, shapes.Draw(t, "shape"))
		before := slices.Clone(a.Values())
		got, err := a.Map(math.Exp)
		if err != nil || !slices.Equal(a.Values(), before) {
			t.Fatal(a.Values(), err)
		}
		for i, v := range before {
			if got.Values()[i] != math.Exp(v) {
				t.Fatalf("got %v from %v", got.Values(), before)
			}
		}
	})
}

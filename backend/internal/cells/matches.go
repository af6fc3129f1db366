package cells

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"pith/backend/internal/array"
)

func matchesFunction() *function {
	return &function{
		name: "matches",
		help: "Returns whether two values have the same shape and nearly the same numbers. If they do not, it prints how they differ, " +
			"so that `check(matches(got, want), message)` helps whoever fails it.",
		params: []parameter{
			{"got", anything, "The value in question. Anything but a number, a list of numbers or a tensor does not match."},
			{"want", anything, "The right value."},
		},
		options: []parameter{{"tolerance=1e-5", nonNegative, "How far a number may be off. It is multiplied by the largest magnitude in `want`, if that is above 1."}},
		run: func(c *cell, a arguments) (any, error) {
			want, err := numbersOf(get[starlark.Value](a, "want"))
			if err != nil {
				return nil, fmt.Errorf("want must be a number, a list of numbers or a tensor: %w", err)
			}
			fault := mismatch(get[starlark.Value](a, "got"), want, get[float64](a, "tolerance"))
			if fault != "" {
				c.print(fault)
			}
			return fault == "", nil
		},
	}
}

// numbersOf returns a number, a tensor or nested lists as an array.
func numbersOf(v starlark.Value) (*array.Array, error) {
	if operand, ok := operandKind.convert(v); ok {
		return operand.(*array.Array), nil
	}
	return arrayOf(v)
}

// mismatch says how a value differs from the right one, or returns "".
func mismatch(value starlark.Value, want *array.Array, tolerance float64) string {
	got, err := numbersOf(value)
	switch {
	case value == starlark.None:
		return fmt.Sprintf("Expected %s, but got None. Is a return missing?", shapeWords(want))
	case err != nil:
		return fmt.Sprintf("Expected %s, but got %s.", shapeWords(want), brief(value))
	case !slices.Equal(got.Shape(), want.Shape()):
		return fmt.Sprintf("Expected %s, but got %s.", shapeWords(want), shapeWords(got))
	}
	largest := 1.0
	for _, w := range want.Values() {
		if math.Abs(w) > largest && !math.IsInf(w, 0) {
			largest = math.Abs(w)
		}
	}
	first, wrong := 0, 0
	for i, g := range slices.Backward(got.Values()) {
		w := want.Values()[i]
		if same := g == w || math.IsNaN(g) && math.IsNaN(w) || math.Abs(g-w) <= tolerance*largest; !same {
			first, wrong = i, wrong+1
		}
	}
	g, w := got.Values()[first], want.Values()[first]
	switch {
	case wrong == 0:
		return ""
	case len(want.Shape()) == 0:
		return fmt.Sprintf("Expected %.9g, but got %.9g.", w, g)
	}
	return fmt.Sprintf("Expected %.9g at %s, but got %.9g. Wrong values: %d of %d.", w, placeWords(want.Shape(), first), g, wrong, len(want.Values()))
}

func shapeWords(a *array.Array) string {
	if len(a.Shape()) == 0 {
		return "one number"
	}
	return fmt.Sprint("the shape ", toTuple(a.Shape()...))
}

// placeWords writes the indices that lead to the value at a row-major place, as in [1][0].
func placeWords(shape []int, place int) string {
	indices := make([]string, len(shape))
	for axis, side := range slices.Backward(shape) {
		indices[axis], place = fmt.Sprintf("[%d]", place%side), place/side
	}
	return strings.Join(indices, "")
}

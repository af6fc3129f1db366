package cells

import (
	"fmt"
	"math"

	"go.starlark.net/starlark"

	"pith/backend/internal/array"
)

var (
	// axesKind takes a number for each of some axes.
	axesKind = kind{wants: fmt.Sprintf("a list of at most %d of them", array.MostAxes), convert: func(v starlark.Value) (any, bool) {
		if starlark.Len(v) > array.MostAxes {
			return nil, false
		}
		return listOf("", placeKind, 1).convert(v)
	}}
	// spreadKind takes such numbers as arguments of their own, or as one list.
	spreadKind = kind{wants: fmt.Sprintf("at most %d whole numbers", array.MostAxes), convert: func(v starlark.Value) (any, bool) {
		if given, ok := v.(starlark.Tuple); ok && len(given) == 1 && isList(given[0]) {
			v = given[0]
		}
		if isList(v) && starlark.Len(v) == 0 {
			return []any{}, true
		}
		return axesKind.convert(v)
	}}
	// placesKind takes a list or a tensor of whole numbers, and gives a []int.
	placesKind = kind{wants: "a list of them, or a tensor of them with one axis", convert: func(v starlark.Value) (any, bool) {
		given, err := numbersOf(v)
		if err != nil || len(given.Shape()) != 1 {
			return nil, false
		}
		places := make([]int, len(given.Values()))
		for i, x := range given.Values() {
			if x != math.Trunc(x) || math.Abs(x) > array.Limit {
				return nil, false
			}
			places[i] = int(x)
		}
		return places, true
	}}
)

// axisMethods declares the methods that move values, or that work along an axis.
func (t *tensorValue) axisMethods() []*function {
	return []*function{
		{
			name: "reshape", help: "The same values in another shape, given as sides or as one list. One side may be -1.",
			params: []parameter{{"*shape", spreadKind, ""}},
			run:    func(_ *cell, a arguments) (any, error) { return t.Reshape(getList[int](a, "shape")) },
		},
		{
			name: "flatten", help: "The same values along one axis.",
			run: func(*cell, arguments) (any, error) { return t.Reshape([]int{-1}) },
		},
		{
			name: "transpose", help: "The tensor with its axes in the given order, or else reversed.",
			params: []parameter{{"*axes", spreadKind, ""}},
			run:    func(_ *cell, a arguments) (any, error) { return t.Transpose(getList[int](a, "axes")) },
		},
		{
			name: "take", help: "The parts at some places along an axis: `t.take(range(2, 5), axis=1)` is NumPy's `t[:, 2:5]`. One number drops the axis.",
			params: []parameter{{"places", either(placeKind, placesKind), ""}, {"axis=0", placeKind, ""}},
			run: func(_ *cell, a arguments) (any, error) {
				if one, ok := a.values["places"].(int); ok {
					return t.Take([]int{one}, get[int](a, "axis"), false)
				}
				return t.Take(get[[]int](a, "places"), get[int](a, "axis"), true)
			},
		},
		{
			name: "pad", help: "The tensor with a border of `value` around its last two axes.",
			params: []parameter{{"border", whole(0, array.Limit), ""}, {"value=0", anyNumber, ""}},
			run: func(_ *cell, a arguments) (any, error) {
				value := get[float64](a, "value")
				padded, err := t.Pad(get[int](a, "border"), value)
				if err != nil {
					return nil, err
				}
				return padded.AsWhole(t.Whole() && value == math.Trunc(value)), nil
			},
		},
		t.along("sort", "The values in rising order along an axis, with NaN last.", array.Sort),
		t.along("argsort", "The places that they come from, with the earlier of equals first. Applied twice, it gives each value's rank.", array.ArgSort),
		t.along("cumsum", "The running sums along an axis.", array.CumSum),
		{
			name: "matmul", help: "The matrix product: a shape of (..., k) times (k, n) gives (..., n), and times (k,) gives (...).",
			params: []parameter{{"other", is[tensorObject]("a tensor"), ""}},
			run: func(_ *cell, a arguments) (any, error) {
				return array.MatMul(t.Array, get[tensorObject](a, "other").array())
			},
		},
	}
}

// along declares a method that rewrites each run of values along an axis.
func (t *tensorValue) along(name, help string, rewrite func(run []float64)) *function {
	return &function{
		name: name, help: help, params: []parameter{{"axis=-1", placeKind, ""}},
		run: func(_ *cell, a arguments) (any, error) {
			rewritten, err := t.Along(get[int](a, "axis"), rewrite)
			if err != nil {
				return nil, err
			}
			return rewritten.AsWhole(t.Whole() || name == "argsort"), nil
		},
	}
}

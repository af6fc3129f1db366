package cells

import (
	"fmt"
	"math"
	"slices"

	"go.starlark.net/starlark"

	"pith/backend/internal/array"
)

func (t *tensorValue) class() class {
	axis := kind{wants: "a whole number", convert: whole(-array.Limit, array.Limit).convert}
	return class{
		name: "tensor",
		help: "An array of numbers that never changes. `+`, `-`, `*`, `/`, `//` and `%` work value by value, and broadcast as in NumPy. " +
			"`t[i]`, `t[i:j]`, `len` and `for` work along the first axis, and `==` compares whole tensors. " +
			"A result with no axes left is a plain number.",
		attributes: []attribute{
			{"shape", "The length of each axis, as a tuple.", func() any { return toTuple(t.Shape()...) }},
			{"size", "The number of values.", func() any { return len(t.Values()) }},
		},
		methods: []*function{
			t.mapping("abs", "The absolute values.", math.Abs, true),
			t.mapping("round", "The nearest whole numbers, with ties to the even one.", math.RoundToEven, true),
			t.mapping("sqrt", "The square roots.", math.Sqrt, false),
			{
				name: "clip", help: "The values, brought within the bounds.",
				params: []parameter{{"min=None", optional(operandKind), ""}, {"max=None", optional(operandKind), ""}},
				run:    t.clip,
			},
			t.comparison("gt", "1 where the value is greater than `other`, and 0 elsewhere.", func(x, y float64) bool { return x > y }),
			t.comparison("lt", "1 where the value is less than `other`, and 0 elsewhere.", func(x, y float64) bool { return x < y }),
			t.comparison("eq", "1 where the value equals `other`, and 0 elsewhere.", func(x, y float64) bool { return x == y }),
			t.reduction("sum", "The sum along an axis, a list of axes, or all. `keepdims` leaves each as a side of 1.", axis, array.Sum),
			t.reduction("mean", "The mean, likewise.", axis, array.Mean),
			t.reduction("std", "The standard deviation of the population, likewise.", axis, array.Std),
			t.reduction("min", "The least value, likewise.", axis, slices.Min[[]float64]),
			t.reduction("max", "The greatest value, likewise.", axis, slices.Max[[]float64]),
			t.reduction("argmax", "The place of the first greatest value, likewise.", axis, array.ArgMax),
			{
				name: "reshape", help: "The same values in another shape, given as sides or as one list. One side may be -1.",
				params: []parameter{{"*shape", kind{wants: "whole numbers", convert: func(v starlark.Value) (any, bool) {
					if sides, ok := v.(starlark.Tuple); ok && len(sides) == 1 && isList(sides[0]) {
						v = sides[0]
					}
					return listOf("", axis, 0).convert(v)
				}}, ""}},
				run: func(_ *cell, a arguments) (any, error) { return t.Reshape(getList[int](a, "shape")) },
			},
			{
				name: "tolist", help: "The values as nested lists.",
				run: func(*cell, arguments) (any, error) { return nested(t.Shape(), t.Values(), t.Whole()), nil },
			},
		},
	}
}

// mapping declares a method that works value by value. keepsWhole says that it takes integers to integers.
func (t *tensorValue) mapping(name, help string, f func(float64) float64, keepsWhole bool) *function {
	return &function{name: name, help: help, run: func(*cell, arguments) (any, error) {
		mapped, err := t.Map(f)
		if err != nil {
			return nil, err
		}
		return mapped.AsWhole(keepsWhole && t.Whole()), nil
	}}
}

func (t *tensorValue) comparison(name, help string, holds func(x, y float64) bool) *function {
	return &function{
		name: name, help: help, params: []parameter{{"other", operandKind, ""}},
		run: func(_ *cell, a arguments) (any, error) {
			return array.Combine(t.Array, get[*array.Array](a, "other"), func(x, y float64) float64 { return indicator(holds(x, y)) })
		},
	}
}

func (t *tensorValue) reduction(name, help string, axis kind, f func([]float64) float64) *function {
	return &function{
		name: name, help: help,
		params:  []parameter{{"axis=None", either(axis, listOf("a list of them", axis, 1), none), ""}},
		options: []parameter{{"keepdims=False", boolean, ""}},
		run: func(_ *cell, a arguments) (any, error) {
			var axes []int
			if one, ok := a.values["axis"].(int); ok {
				axes = []int{one}
			} else {
				axes = getList[int](a, "axis")
			}
			reduced, err := t.Reduce(axes, get[bool](a, "keepdims"), f)
			if err != nil {
				return nil, err
			}
			return reduced.AsWhole(name == "argmax" || t.Whole() && name != "mean" && name != "std"), nil
		},
	}
}

func (t *tensorValue) clip(_ *cell, a arguments) (any, error) {
	clipped, whole := t.Array, t.Whole()
	for _, side := range []struct {
		name string
		f    func(x, y float64) float64
	}{{"min", math.Max}, {"max", math.Min}} {
		if bound := get[*array.Array](a, side.name); bound != nil {
			var err error
			if clipped, err = array.Combine(clipped, bound, side.f); err != nil {
				return nil, fmt.Errorf("%s: %w", side.name, err)
			}
			whole = whole && bound.Whole()
		}
	}
	return clipped.AsWhole(whole), nil
}

func nested(shape []int, values []float64, whole bool) starlark.Value {
	if len(shape) == 0 {
		return element(values[0], whole)
	}
	var items []starlark.Value
	for part := range slices.Chunk(values, len(values)/shape[0]) {
		items = append(items, nested(shape[1:], part, whole))
	}
	return starlark.NewList(items)
}

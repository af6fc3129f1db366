package cells

import (
	"fmt"
	"math"
	"slices"

	"go.starlark.net/starlark"

	"pith/backend/internal/array"
)

// placeKind takes an axis, a side or a place. What is in range depends on the tensor, which says so itself.
var placeKind = kind{wants: "a whole number", convert: whole(-array.Limit, array.Limit).convert}

func (t *tensorValue) class() class {
	return class{
		name: "tensor",
		help: "An array of numbers that never changes. `+`, `-`, `*`, `/`, `//` and `%` work value by value, and broadcast as in NumPy. " +
			"`t[i]`, `t[i:j]`, `len` and `for` work along the first axis, and `==` compares whole tensors. " +
			"A result with no axes left is a plain number.",
		attributes: []attribute{
			{"shape", "The length of each axis, as a tuple.", func() any { return toTuple(t.Shape()...) }},
			{"size", "The number of values.", func() any { return len(t.Values()) }},
		},
		methods: append([]*function{
			t.mapping("abs", "The absolute values.", math.Abs, true),
			t.mapping("round", "The nearest whole numbers, with ties to the even one.", math.RoundToEven, true),
			t.mapping("sqrt", "The square roots.", math.Sqrt, false),
			t.mapping("exp", "e to the power of each value.", math.Exp, false),
			t.mapping("log", "The natural logarithms.", math.Log, false),
			t.mapping("floor", "The values, rounded down.", math.Floor, true),
			t.mapping("ceil", "The values, rounded up.", math.Ceil, true),
			t.mapping("sign", "1 for a value above zero, -1 for one below, and 0 for zero.", signOf, true),
			t.pairing("pow", "Each value to the power of `other`.", math.Pow),
			{
				name: "clip", help: "The values, brought within the bounds.",
				params: []parameter{{"min=None", optional(operandKind), ""}, {"max=None", optional(operandKind), ""}},
				run:    t.clip,
			},
			t.comparison("gt", "1 where the value is greater than `other`, and 0 elsewhere.", func(x, y float64) bool { return x > y }),
			t.comparison("lt", "1 where the value is less than `other`, and 0 elsewhere.", func(x, y float64) bool { return x < y }),
			t.comparison("eq", "1 where the value equals `other`, and 0 elsewhere.", func(x, y float64) bool { return x == y }),
			t.comparison("ge", "1 where the value is at least `other`, and 0 elsewhere.", func(x, y float64) bool { return x >= y }),
			t.comparison("le", "1 where the value is at most `other`, and 0 elsewhere.", func(x, y float64) bool { return x <= y }),
			t.comparison("ne", "1 where the value differs from `other`, and 0 elsewhere.", func(x, y float64) bool { return x != y }),
			{
				name: "where", help: "Its values where `condition` is not 0, and those of `other` elsewhere.",
				params: []parameter{{"condition", operandKind, ""}, {"other", operandKind, ""}},
				run: func(_ *cell, a arguments) (any, error) {
					return array.Where(get[*array.Array](a, "condition"), t.Array, get[*array.Array](a, "other"))
				},
			},
			t.reduction("sum", "The sum along an axis, a list of axes, or all. `keepdims` leaves each as a side of 1.", array.Sum),
			t.reduction("mean", "The mean, likewise.", array.Mean),
			t.reduction("std", "The standard deviation of the population, likewise.", array.Std),
			t.reduction("min", "The least value, likewise.", slices.Min[[]float64]),
			t.reduction("max", "The greatest value, likewise.", slices.Max[[]float64]),
			t.reduction("argmax", "The place of the first greatest value, likewise.", array.ArgMax),
			t.reduction("argmin", "The place of the first least value, likewise.", array.ArgMin),
			{
				name: "tolist", help: "The values as nested lists.",
				run: func(*cell, arguments) (any, error) { return nested(t.Shape(), t.Values(), t.Whole()), nil },
			},
		}, t.axisMethods()...),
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

func signOf(x float64) float64 {
	if x == 0 || math.IsNaN(x) {
		return x
	}
	return math.Copysign(1, x)
}

// pairing declares a method that works on each value and its partner in another tensor.
func (t *tensorValue) pairing(name, help string, f func(x, y float64) float64) *function {
	return &function{
		name: name, help: help, params: []parameter{{"other", operandKind, ""}},
		run: func(_ *cell, a arguments) (any, error) {
			return array.Combine(t.Array, get[*array.Array](a, "other"), f)
		},
	}
}

func (t *tensorValue) comparison(name, help string, holds func(x, y float64) bool) *function {
	return t.pairing(name, help, func(x, y float64) float64 { return indicator(holds(x, y)) })
}

func (t *tensorValue) reduction(name, help string, f func([]float64) float64) *function {
	return &function{
		name: name, help: help,
		params:  []parameter{{"axis=None", either(placeKind, axesKind, none), ""}},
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
			return reduced.AsWhole(name == "argmax" || name == "argmin" || t.Whole() && name != "mean" && name != "std"), nil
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

package lang

import (
	"fmt"
	"maps"
	"math"
	"math/big"

	"go.starlark.net/lib/json"
	starmath "go.starlark.net/lib/math"
	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"
	"go.starlark.net/syntax"
)

// builtins holds what every cell has besides Starlark's own.
var builtins = starlark.StringDict{
	"json":       json.Module,
	"math":       mathModule(),
	"sum":        starlark.NewBuiltin("sum", sum),
	"round":      starlark.NewBuiltin("round", round),
	"format":     starlark.NewBuiltin("format", format),
	templateName: starlark.NewBuiltin("format", newTemplate),
}

// mathModule is Starlark's, whose round takes ties away from zero, with the rounding that quantization uses.
func mathModule() starlark.Value {
	members := maps.Clone(starmath.Module.Members)
	members["round"] = starlark.NewBuiltin("round", func(_ *starlark.Thread, b *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
		var x starlark.Value
		if err := starlark.UnpackPositionalArgs(b.Name(), args, kwargs, 1, &x); err != nil {
			return nil, err
		}
		f, ok := starlark.AsFloat(x)
		if !ok {
			return nil, fmt.Errorf("round: needs a number, not a %s", x.Type())
		}
		return starlark.Float(math.RoundToEven(f)), nil
	})
	members["inf"], members["nan"] = starlark.Float(math.Inf(1)), starlark.Float(math.NaN())
	return &starlarkstruct.Module{Name: "math", Members: members}
}

func sum(thread *starlark.Thread, b *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	var items starlark.Iterable
	var total starlark.Value = starlark.MakeInt(0)
	if err := starlark.UnpackArgs(b.Name(), args, kwargs, "iterable", &items, "start?", &total); err != nil {
		return nil, err
	}
	for item := range starlark.Elements(items) {
		if truth, ok := item.(starlark.Bool); ok { // counting with sum([a == b for ...]) is too common to refuse
			item = starlark.MakeInt(0)
			if truth {
				item = starlark.MakeInt(1)
			}
		}
		err := interrupted(thread)
		if err == nil {
			total, err = starlark.Binary(syntax.PLUS, total, item)
		}
		if err != nil {
			return nil, fmt.Errorf("sum: %w", err)
		}
	}
	return total, nil
}

// round is Python's: it rounds the exact value half to even, to an int unless a float is given a number of digits.
func round(_ *starlark.Thread, b *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	var x starlark.Value
	digits := math.MinInt
	if err := starlark.UnpackArgs(b.Name(), args, kwargs, "number", &x, "ndigits??", &digits); err != nil {
		return nil, err
	}
	const beyondFloats = 400
	unit := func() *big.Rat {
		power := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(min(max(digits, -digits), beyondFloats))), nil)
		if digits > 0 {
			return new(big.Rat).SetFrac(big.NewInt(1), power)
		}
		return new(big.Rat).SetInt(power)
	}
	switch x := x.(type) {
	case starlark.Int:
		if digits == math.MinInt || digits >= 0 {
			return x, nil
		}
		return starlark.MakeBigInt(nearestMultiple(new(big.Rat).SetInt(x.BigInt()), unit()).Num()), nil
	case starlark.Float:
		if digits == math.MinInt {
			return starlark.NumberToInt(starlark.Float(math.RoundToEven(float64(x))))
		}
		exact := new(big.Rat).SetFloat64(float64(x))
		if exact == nil { // not finite
			return x, nil
		}
		rounded, _ := nearestMultiple(exact, unit()).Float64()
		return starlark.Float(math.Copysign(rounded, float64(x))), nil
	}
	return nil, fmt.Errorf("round: needs a number, not a %s", x.Type())
}

func nearestMultiple(x, unit *big.Rat) *big.Rat {
	units := new(big.Rat).Quo(x, unit)
	whole, rest := new(big.Int).DivMod(units.Num(), units.Denom(), new(big.Int))
	if side := rest.Lsh(rest, 1).Cmp(units.Denom()); side > 0 || side == 0 && whole.Bit(0) == 1 {
		whole.Add(whole, big.NewInt(1))
	}
	return units.Mul(units.SetInt(whole), unit)
}

func format(_ *starlark.Thread, b *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	var value starlark.Value
	var spec string
	if err := starlark.UnpackPositionalArgs(b.Name(), args, kwargs, 1, &value, &spec); err != nil {
		return nil, err
	}
	text, err := formatValue(value, spec)
	if err != nil {
		return nil, fmt.Errorf("format: %w", err)
	}
	return starlark.String(text), nil
}

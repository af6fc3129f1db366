package cells

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"pith/backend/internal/array"
	"pith/backend/internal/plain"
	"pith/backend/protocol"
)

// tensorValue is an array with at least one axis. An array with none reaches cells as a number.
type tensorValue struct{ *array.Array }

// tensorObject gives a tensor its operators, and makes it a sequence along its first axis.
type tensorObject struct{ object }

func (o tensorObject) array() *array.Array { return o.subject.(*tensorValue).Array }

func (s *Session) tensorOrNumber(a *array.Array) starlark.Value {
	if len(a.Shape()) == 0 {
		return element(a.Values()[0], a.Whole())
	}
	return tensorObject{object{&tensorValue{a}, s}}
}

func element(x float64, whole bool) starlark.Value {
	if whole && math.Abs(x) < 1<<53 {
		return starlark.MakeInt64(int64(x))
	}
	return starlark.Float(x)
}

func (t *tensorValue) String() string { return "tensor(" + plain.Tensor(t.Shape(), t.Values()) + ")" }

func (t *tensorValue) show(c *cell) error {
	const most = 1 << 16
	if len(t.Values()) > most {
		c.print(fmt.Sprintf("%s of shape %s", t, toTuple(t.Shape()...)))
		return nil
	}
	column := numberColumn("value")
	column.Numbers = t.Values()
	c.output(protocol.Output{Kind: protocol.KindTensor, Shape: t.Shape(), Table: newTableBuilder(column).Table})
	return nil
}

func (o tensorObject) Len() int                   { return o.array().Shape()[0] }
func (o tensorObject) Index(i int) starlark.Value { return o.session.toValue(o.array().Index(i)) }

func (o tensorObject) Iterate() starlark.Iterator { return &tensorParts{tensor: o} }

// tensorParts makes each part only when a loop gets to it.
type tensorParts struct {
	tensor tensorObject
	next   int
}

func (p *tensorParts) Next(part *starlark.Value) bool {
	if p.next == p.tensor.Len() {
		return false
	}
	*part = p.tensor.Index(p.next)
	p.next++
	return true
}

func (p *tensorParts) Done() {}

func (o tensorObject) Slice(start, end, step int) starlark.Value {
	var places []int
	for i := start; step > 0 && i < end || step < 0 && i > end; i += step {
		places = append(places, i)
	}
	if places == nil {
		return starlark.NewList(nil) // A tensor holds at least one value.
	}
	return o.session.toValue(o.array().Slice(places))
}

func (o tensorObject) CompareSameType(op syntax.Token, other starlark.Value, _ int) (bool, error) {
	if op != syntax.EQL && op != syntax.NEQ {
		return false, errors.New("tensors have no order; use a.gt(b) or a.lt(b) to compare each value")
	}
	a, b := o.array(), other.(tensorObject).array()
	return (slices.Equal(a.Shape(), b.Shape()) && slices.Equal(a.Values(), b.Values())) == (op == syntax.EQL), nil
}

var operators = map[syntax.Token]func(x, y float64) float64{
	syntax.PLUS:       func(x, y float64) float64 { return x + y },
	syntax.MINUS:      func(x, y float64) float64 { return x - y },
	syntax.STAR:       func(x, y float64) float64 { return x * y },
	syntax.SLASH:      func(x, y float64) float64 { return x / y },
	syntax.SLASHSLASH: func(x, y float64) float64 { return math.Floor(x / y) },
	syntax.PERCENT:    func(x, y float64) float64 { return x - y*math.Floor(x/y) },
}

// operandKind takes a tensor or a number, and gives an array.
var operandKind = kind{wants: "a tensor or a number", convert: func(v starlark.Value) (any, bool) {
	if t, ok := v.(tensorObject); ok {
		return t.array(), true
	}
	x, ok := starlark.AsFloat(v)
	return array.Scalar(x).AsWhole(v.Type() == "int"), ok
}}

func (o tensorObject) Binary(op syntax.Token, other starlark.Value, side starlark.Side) (starlark.Value, error) {
	operand, ok := operandKind.convert(other)
	if !ok || operators[op] == nil {
		return nil, nil // Starlark then says that there is no such operation.
	}
	a, b := o.array(), operand.(*array.Array)
	if side == starlark.Right {
		a, b = b, a
	}
	result, err := array.Combine(a, b, operators[op])
	if err != nil {
		return nil, err
	}
	whole := a.Whole() && b.Whole() && op != syntax.SLASH
	return o.session.toValue(result.AsWhole(whole)), nil
}

func (o tensorObject) Unary(op syntax.Token) (starlark.Value, error) {
	switch op {
	case syntax.PLUS:
		return o, nil
	case syntax.MINUS:
		return o.Binary(syntax.STAR, starlark.MakeInt(-1), starlark.Left)
	}
	return nil, nil
}

func tensorFunction() *function {
	return &function{
		name:   "tensor",
		help:   "Returns a tensor of floats.",
		params: []parameter{{"list", is[starlark.Indexable]("a list"), "Numbers, or lists of one shape."}},
		run:    func(_ *cell, a arguments) (any, error) { return arrayOf(get[starlark.Value](a, "list")) },
	}
}

// arrayOf returns the numbers of nested lists. It finds their shape from the first items, before it copies any.
func arrayOf(list starlark.Value) (*array.Array, error) {
	var shape []int
	size := 1
	for v := list; isList(v); v = v.(starlark.Indexable).Index(0) {
		side := starlark.Len(v)
		if side == 0 || side > array.Limit/size || len(shape) == array.MostAxes {
			return nil, fmt.Errorf("list must hold 1 to %d numbers, in at most %d axes", array.Limit, array.MostAxes)
		}
		shape, size = append(shape, side), size*side
	}
	values, err := flatten(nil, list, shape)
	if err != nil {
		return nil, err
	}
	return array.New(shape, values), nil
}

func isList(v starlark.Value) bool {
	_, indexable := v.(starlark.Indexable)
	return indexable && v.Type() != "string" && v.Type() != "bytes"
}

// flatten appends the numbers of nested lists, which must have the shape.
func flatten(values []float64, v starlark.Value, shape []int) (_ []float64, err error) {
	if len(shape) == 0 {
		x, ok := starlark.AsFloat(v)
		if truth, isBool := v.(starlark.Bool); isBool {
			x, ok = indicator(bool(truth)), true
		}
		if !ok {
			return nil, fmt.Errorf("list holds %s where a number belongs", brief(v))
		}
		return append(values, x), nil
	}
	if !isList(v) || starlark.Len(v) != shape[0] {
		return nil, fmt.Errorf("list holds %s where a list of %d belongs", brief(v), shape[0])
	}
	for i := 0; i < shape[0] && err == nil; i++ {
		values, err = flatten(values, v.(starlark.Indexable).Index(i), shape[1:])
	}
	return values, err
}

func indicator(truth bool) float64 {
	if truth {
		return 1
	}
	return 0
}

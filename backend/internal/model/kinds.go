package model

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// rule says what a kind of layer takes, and works out what it gives.
type rule struct {
	// minInputs and maxInputs bound the count of inputs. Zero means one.
	minInputs, maxInputs int
	// needsMap refuses a flat input.
	needsMap bool
	// output changes out, which starts as the first input. Nil leaves it so.
	output func(l *Layer, in []*Value, out *Value) error
}

var rules = map[Kind]rule{
	Conv:    {needsMap: true, output: convOutput},
	MaxPool: {needsMap: true, output: poolOutput},
	AvgPool: {needsMap: true, output: poolOutput},
	GlobalPool: {needsMap: true, output: func(_ *Layer, _ []*Value, out *Value) error {
		out.Shape.H, out.Shape.W = 1, 1
		return nil
	}},
	AdaptivePool: {needsMap: true, output: func(l *Layer, _ []*Value, out *Value) error {
		out.Shape.H, out.Shape.W = l.To.H, l.To.W
		return nil
	}},
	Dense: {output: func(l *Layer, in []*Value, out *Value) error {
		out.Shape = Shape{C: l.Channels, H: 1, W: 1}
		return unless(in[0].Flat, "dense needs a flat input: flatten it first")
	}},
	Flatten: {output: func(_ *Layer, _ []*Value, out *Value) error {
		out.Shape, out.Flat = Shape{C: out.Shape.Len(), H: 1, W: 1}, true
		return nil
	}},
	Add: {minInputs: 2, maxInputs: 2, output: func(_ *Layer, in []*Value, _ *Value) error {
		return unless(in[0].Shape == in[1].Shape && in[0].Flat == in[1].Flat, "cannot add the shapes %v and %v", in[0], in[1])
	}},
	Apply: {output: func(l *Layer, _ []*Value, _ *Value) error {
		_, known := Functions[l.Function.Name]
		return unless(known && !NotFinite(l.Function.Alpha) && !NotFinite(l.Function.Beta), "there is no function %v", l.Function)
	}},
	Dropout: {output: func(l *Layer, _ []*Value, _ *Value) error {
		return unless(l.Rate >= 0 && l.Rate < 1, "its rate must be from 0 to below 1, not %g", l.Rate)
	}},
	BatchNorm:  {},
	ReLU:       {},
	Quantizer:  {},
	Arithmetic: {maxInputs: 2, output: arithmeticOutput},
	Reduce:     {output: reduceOutput},
	Concat:     {maxInputs: maxValues, output: concatOutput},
	Slice:      {output: sliceOutput},
	Pad:        {output: padOutput},
	Rearrange:  {output: rearrangeOutput},
}

func unless(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}

// String returns the value's shape as cells see it.
func (v *Value) String() string {
	if v.Flat {
		return fmt.Sprintf("(%d)", v.Shape.C)
	}
	return v.Shape.String()
}

// Output works out the value that the layer gives for its inputs.
func (l *Layer) Output(inputs []*Value) (*Value, error) {
	r, known := rules[l.Kind]
	switch least, most := max(r.minInputs, 1), max(r.maxInputs, 1); {
	case !known:
		return nil, fmt.Errorf("this version of Pith has no layer of the kind %q", l.Kind)
	case len(inputs) < least || len(inputs) > most:
		return nil, fmt.Errorf("%s takes %d inputs, not %d", l.Kind, min(max(len(inputs), least), most), len(inputs))
	case r.needsMap && inputs[0].Flat:
		return nil, fmt.Errorf("%s needs a map, but its input is flat", l.Kind)
	}
	out := &Value{Shape: inputs[0].Shape, Flat: inputs[0].Flat, Grid: l.Grid}
	if r.output != nil {
		if err := r.output(l, inputs, out); err != nil {
			return nil, err
		}
	}
	s := out.Shape
	return out, unless(fits(s.C, s.H, s.W) && (!out.Flat || s.H*s.W == 1), "its output cannot have the shape %v", s)
}

func convOutput(l *Layer, _ []*Value, out *Value) (err error) {
	if l.Groups < 1 || out.Shape.C%l.Groups != 0 || l.Channels%l.Groups != 0 {
		return fmt.Errorf("%d groups do not divide %d inputs and %d filters", l.Groups, out.Shape.C, l.Channels)
	}
	out.Shape, err = l.Window.slide(out.Shape)
	out.Shape.C = l.Channels
	return err
}

func poolOutput(l *Layer, _ []*Value, out *Value) (err error) {
	out.Shape, err = l.pool(out.Shape)
	return err
}

func arithmeticOutput(l *Layer, in []*Value, out *Value) error {
	if _, known := Operators[l.Operator]; !known {
		return fmt.Errorf("there is no operator %q", l.Operator)
	}
	if (l.Constant != nil) != (len(in) == 1) {
		return errors.New("arithmetic takes two inputs, or one and a constant")
	}
	other := in[len(in)-1]
	if l.Constant != nil {
		other = &Value{Shape: l.Constant.Shape, Flat: out.Flat && l.Constant.Shape.H*l.Constant.Shape.W == 1}
	}
	sides := out.Shape.Sides()
	for axis, side := range other.Shape.Sides() {
		if other.Flat != out.Flat || side < 1 || side != sides[axis] && min(side, sides[axis]) != 1 {
			return fmt.Errorf("cannot %s the shapes %v and %v", l.Operator, in[0], other)
		}
		sides[axis] = max(side, sides[axis])
	}
	out.Shape = shapeOf(sides)
	return nil
}

func reduceOutput(l *Layer, _ []*Value, out *Value) error {
	sides := out.Shape.Sides()
	for axis, letter := range "chw" {
		if strings.ContainsRune(l.Axes, letter) {
			sides[axis] = 1
		}
	}
	out.Shape = shapeOf(sides)
	return cmp.Or(
		unless(slices.Contains([]string{"mean", "sum", "max"}, l.Operator), "cannot reduce by %q", l.Operator),
		unless(l.Axes != "" && strings.Trim(l.Axes, "chw") == "", "its axes must be some of c, h and w, not %q", l.Axes),
	)
}

func concatOutput(_ *Layer, in []*Value, out *Value) error {
	for _, v := range in[1:] {
		if v.Flat != out.Flat || v.Shape.H != out.Shape.H || v.Shape.W != out.Shape.W {
			return fmt.Errorf("cannot join the shapes %v and %v along their channels", in[0], v)
		}
		out.Shape.C += v.Shape.C
	}
	return nil
}

func sliceOutput(l *Layer, in []*Value, out *Value) error {
	sides := out.Shape.Sides()
	for axis, r := range l.Ranges {
		last := r.Start + (r.Count-1)*r.Step
		if !fits(r.Count) || !fits(max(r.Step, -r.Step)) || min(r.Start, last) < 0 || max(r.Start, last) >= sides[axis] {
			return fmt.Errorf("the range %+v does not lie within axis %d of the shape %v", r, axis, in[0])
		}
		sides[axis] = r.Count
	}
	out.Shape = shapeOf(sides)
	return nil
}

func padOutput(l *Layer, in []*Value, out *Value) error {
	p, sides := l.Padding, out.Shape.Sides()
	for axis, side := range sides {
		most, known := map[string]int{"zero": maxValues, "edge": maxValues, "reflect": side - 1, "wrap": side}[p.Mode]
		if !known || min(p.Before[axis], p.After[axis]) < 0 || max(p.Before[axis], p.After[axis]) > most {
			return fmt.Errorf("the shape %v cannot have the padding %+v", in[0], p)
		}
		sides[axis] += p.Before[axis] + p.After[axis]
	}
	out.Shape = shapeOf(sides)
	return nil
}

func rearrangeOutput(l *Layer, in []*Value, out *Value) error {
	p, count := l.Permutation, 1
	valid := fits(p.Sides...) && len(p.Order) == len(p.Sides) && fits(l.To.C, l.To.H, l.To.W) && l.To.Len() == out.Shape.Len()
	for axis, side := range p.Sides {
		count, valid = count*side, valid && slices.Contains(p.Order, axis)
	}
	out.Shape, out.Flat = l.To, false
	return unless(valid && (len(p.Sides) == 0 || count == l.To.Len()), "cannot rearrange the shape %v by %v into %v", in[0], p, l.To)
}

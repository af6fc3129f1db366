package onnximport

import (
	"math"
	"slices"
	"strings"

	"pith/backend/internal/model"
)

// combine computes each of model.Operators.
var combine = map[string]func(x, y float64) float64{
	"add": func(x, y float64) float64 { return x + y },
	"sub": func(x, y float64) float64 { return x - y },
	"mul": func(x, y float64) float64 { return x * y },
	"div": func(x, y float64) float64 { return x / y },
	"max": math.Max, "min": math.Min,
}

// broadcast returns the shape to which NumPy's rule extends two others.
func broadcast(a, b []int) []int {
	if len(a) < len(b) {
		a, b = b, a
	}
	dims := slices.Clone(a)
	for i, side := range b {
		at := &dims[len(a)-len(b)+i]
		need(side == *at || side == 1 || *at == 1, "the shapes %v and %v do not go together", a, b)
		if *at == 1 {
			*at = side
		}
	}
	return dims
}

func (b *builder) fold(x, y *value, f func(x, y float64) float64) *value {
	return b.compute(broadcast(x.dims, y.dims), x.dataType, func(index []int) float64 { return f(x.get(index), y.get(index)) })
}

// forOneImage returns a constant that a file with a fixed batch repeats for each image of x, once.
func (b *builder) forOneImage(c, x *value) *value {
	if c.layer != nil || b.batch < 2 || len(c.dims) == 0 || len(c.dims) != len(x.dims) || c.dims[0] != b.batch || x.dims[0] != 1 {
		return c
	}
	first := b.take(c, 0, []int{0})
	difference, same := b.uniform(b.fold(c, first, combine["sub"]))
	need(same && difference == 0, "it treats the images of a batch differently")
	return first
}

// join combines two values by one of model.Operators.
func (b *builder) join(operator string, x, y *value) *value {
	if x.layer == nil && y.layer == nil {
		if operator == "div" && x.whole() {
			return b.fold(x, y, func(x, y float64) float64 { return math.Trunc(x / y) })
		}
		return b.fold(x, y, combine[operator])
	}
	x, y = b.forOneImage(x, y), b.forOneImage(y, x)
	dims := broadcast(x.dims, y.dims)
	need(product(dims) > 0, "one of its inputs is empty")
	settings, first := model.Layer{Kind: model.Arithmetic, Operator: operator}, x.layer == nil
	if first {
		x, y = y, x
	}
	learned := y.layer == nil && b.learned(y, x, operator)
	if y.layer == nil && !learned && x.count() == product(dims) {
		if out := b.withNumber(operator, x.ranked(len(dims)), y, first); out != nil {
			return out
		}
	}

	// A layer repeats whole slots, so axes may share one only if the same operands extend along them.
	x, y = x.ranked(len(dims)), y.ranked(len(dims))
	class, larger := make([]int, len(dims)), x
	for axis := range dims {
		class[axis] = min(x.dims[axis]-1, 1) + 2*min(y.dims[axis]-1, 1)
	}
	if y.layer != nil && y.count() > x.count() {
		larger = y
	}
	f := frameFor(larger, class)
	if y.layer != nil {
		if operator == "add" && slices.Equal(x.dims, y.dims) {
			settings = model.Layer{Kind: model.Add}
		}
		return b.in(f, dims, settings, x, y)
	}
	shape := f.shape(y.dims)
	settings.Constant = &model.Constant{Shape: shape, First: first, Learned: learned}
	if y.stored && !madeUp.MatchString(y.label) {
		settings.Name = strings.TrimSuffix(y.label, model.Weight)
	}
	out := b.in(f, dims, settings, x)
	out.layer.tensors[model.Weight] = b.tensor(b.transpose(y, f.order()), shape.C, shape.H, shape.W)
	return out
}

// learned guesses whether a constant that meets x was a parameter, which a file does not say.
func (b *builder) learned(c, x *value, operator string) bool {
	switch {
	case !c.stored || c.whole():
		return false
	case strings.HasSuffix(c.label, model.Weight) || strings.HasSuffix(c.label, model.Bias):
		return true
	case !x.layer.deep:
		return false
	case !madeUp.MatchString(c.label):
		return len(c.dims) > 0 || strings.Contains(c.label, ".")
	}
	_, repeated := b.uniform(c)
	return !repeated && (operator == "add" || operator == "mul")
}

// withNumber returns x joined with a constant as a function of x alone, or nil if it is none.
func (b *builder) withNumber(operator string, x, constant *value, first bool) *value {
	c, repeated := b.uniform(constant)
	switch {
	case !repeated:
	case operator == "add":
		return b.line(x, 1, c)
	case operator == "mul":
		return b.line(x, c, 0)
	case operator == "sub" && first:
		return b.line(x, -1, c)
	case operator == "sub":
		return b.line(x, 1, -c)
	case operator == "div" && !first:
		return b.line(x, 1/c, 0)
	case operator == "max":
		return b.clip(x, c, math.Inf(1))
	case operator == "min":
		return b.clip(x, math.Inf(-1), c)
	}
	return nil
}

func joining(operator string) operator {
	return func(b *builder, n *node) *value {
		x := n.input(0)
		for i := 1; i < len(n.in); i++ {
			x = b.join(operator, x, n.input(i))
		}
		return x
	}
}

func power(b *builder, n *node) *value {
	x, y := n.input(0), n.input(1)
	switch {
	case x.layer == nil && y.layer == nil:
		return b.fold(x, y, math.Pow)
	case y.layer == nil && y.count() == 1:
		return b.apply(x.ranked(len(y.dims)), "power", y.at(0), 0)
	}
	base := n.constant(0)
	return b.apply(b.join("mul", y, b.apply(base, "log", 0, 0)), "exp", 0, 0)
}

func modulo(b *builder, n *node) *value {
	if n.int("fmod", 0) == 1 {
		return b.fold(n.constant(0), n.constant(1), math.Mod)
	}
	return b.fold(n.constant(0), n.constant(1), func(x, y float64) float64 { return x - y*math.Floor(x/y) })
}

func typed(x *value, dataType int) *value {
	out := *x
	out.dataType = dataType
	return &out
}

func logic(f func(b *builder, x, y *value) *value) operator {
	return func(b *builder, n *node) *value { return typed(f(b, n.input(0), n.input(1)), typeBool) }
}

// above returns 1 where x > y and 0 elsewhere. On a layer that is a ramp too steep for any difference to land on.
func (b *builder) above(x, y *value) *value {
	if x.layer == nil && y.layer == nil {
		return b.fold(x, y, func(x, y float64) float64 {
			if x > y {
				return 1
			}
			return 0
		})
	}
	return b.apply(b.join("sub", x, y), "hard_sigmoid", 0x1p100, 0)
}

func (b *builder) not(x *value) *value { return b.line(x, -1, 1) }

func (b *builder) where(condition, yes, no *value) *value {
	if condition.layer == nil && condition.count() == 1 {
		dims := broadcast(condition.dims, broadcast(yes.dims, no.dims))
		if condition.at(0) == 0 {
			return b.expand(no, dims)
		}
		return b.expand(yes, dims)
	}
	if condition.layer != nil || yes.layer != nil || no.layer != nil {
		return b.join("add", b.join("mul", yes, condition), b.join("mul", no, b.not(condition)))
	}
	return b.compute(broadcast(condition.dims, broadcast(yes.dims, no.dims)), yes.dataType, func(index []int) float64 {
		if condition.get(index) != 0 {
			return yes.get(index)
		}
		return no.get(index)
	})
}

// alongImage refuses work along the batch, unless the file says that a batch is always one image.
func (b *builder) alongImage(x *value, axes ...int) {
	need(b.batch == 1 || !slices.Contains(axes, 0) || x.dims[0] > 1, "it mixes the images of a batch; export the model in eval() mode, with running statistics")
}

// reduce takes some axes down to sides of 1.
func (b *builder) reduce(operator string, x *value, axes []int) *value {
	dims, class := slices.Clone(x.dims), apart(x)
	for _, axis := range axes {
		dims[axis], class[axis] = 1, 2*class[axis]
	}
	if x.layer == nil {
		return b.reduceConstant(operator, x, axes, dims)
	}
	if b.alongImage(x, axes...); slices.Equal(dims, x.dims) {
		return x
	}
	f, settings := frameFor(x, class), model.Layer{Kind: model.Reduce, Operator: operator}
	for slot, side := range f.shape(dims).Sides() {
		if side < f.shape(x.dims).Sides()[slot] {
			settings.Axes += "chw"[slot : slot+1]
		}
	}
	if out := f.shape(dims); operator == "mean" && out.H*out.W == 1 && !strings.Contains(settings.Axes, "c") {
		settings = model.Layer{Kind: model.GlobalPool}
	}
	return b.in(f, dims, settings, x)
}

func (b *builder) reduceConstant(operator string, x *value, axes, dims []int) *value {
	kept := slices.DeleteFunc(span(0, len(dims)), func(axis int) bool { return slices.Contains(axes, axis) })
	rows, length := b.transpose(x, append(kept, axes...)), product(pick(x.dims, axes))
	need(length > 0, "its input is empty")
	b.spend(x.count())
	step := combine[map[string]string{"mean": "add", "sum": "add", "max": "max", "product": "mul"}[operator]]
	return b.compute([]int{product(dims)}, x.dataType, func(row []int) float64 {
		total := rows.at(row[0] * length)
		for i := 1; i < length; i++ {
			total = step(total, rows.at(row[0]*length+i))
		}
		if operator == "mean" {
			return total / float64(length)
		}
		return total
	}).reshaped(dims...)
}

func (b *builder) mean(x *value, axes []int) *value    { return b.reduce("mean", x, axes) }
func (b *builder) sum(x *value, axes []int) *value     { return b.reduce("sum", x, axes) }
func (b *builder) largest(x *value, axes []int) *value { return b.reduce("max", x, axes) }

func reducing(f func(b *builder, x *value, axes []int) *value) operator {
	return func(b *builder, n *node) *value {
		x := n.input(0)
		axes := axesOf(b.list("axes", 1), len(x.dims))
		if len(axes) == 0 && n.int("noop_with_empty_axes", 0) == 0 {
			axes = span(0, len(x.dims))
		}
		if x = f(b, x, axes); n.int("keepdims", 1) == 0 {
			return x.without(axes...)
		}
		return x
	}
}

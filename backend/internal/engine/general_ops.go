package engine

import (
	"slices"

	"pith/kernels"
)

// Each function here adds one of the general ops to the graph. Their gradients are built from the same ops.

func (g *graph) shape(n node) []int { return g.tensor(n).Shape }

// shaped returns a new tensor of a node's type.
func (g *graph) shaped(n node, shape []int) *kernels.Tensor {
	return kernels.NewTensor(g.tensor(n).Type, shape...)
}

func (g *graph) function(f kernels.Function, x node) node {
	return g.apply(op{
		name:   "function",
		kernel: func(in tensors, y *kernels.Tensor) kernels.Op { return &kernels.Map{Function: f, X: in[0], Y: y} },
		wrt:    1,
		gradients: func(_ []node, _, dy node) []node {
			return []node{g.apply(op{name: "function gradient", kernel: func(in tensors, dx *kernels.Tensor) kernels.Op {
				return &kernels.MapGrad{Function: f, X: in[0], DY: in[1], DX: dx}
			}}, g.like(x), x, dy)}
		},
	}, g.like(x), x)
}

func (g *graph) times(factor float32, x node) node {
	if factor == 1 {
		return x
	}
	return g.function(kernels.Function{Kind: kernels.Line, Alpha: factor}, x)
}

// convert changes the type of floats.
func (g *graph) convert(x node, dtype kernels.DType) node {
	from := g.tensor(x).Type
	if from == dtype {
		return x
	}
	return g.apply(op{
		name:   "convert",
		kernel: func(in tensors, y *kernels.Tensor) kernels.Op { return &kernels.Convert{X: in[0], Y: y} },
		wrt:    1, gradients: func(_ []node, _, dy node) []node { return []node{g.convert(dy, from)} },
	}, kernels.NewTensor(dtype, g.shape(x)...), x)
}

// combine joins two values, and repeats the sides of 1 of each to match the other.
func (g *graph) combine(operator kernels.Operator, a, b node) node {
	shape := slices.Clone(g.shape(a))
	for axis, side := range g.shape(b) {
		shape[axis] = max(shape[axis], side)
	}
	return g.combineTo(shape, operator, a, b)
}

func (g *graph) combineTo(shape []int, operator kernels.Operator, a, b node) node {
	return g.apply(op{
		name: "combine",
		kernel: func(in tensors, y *kernels.Tensor) kernels.Op {
			return &kernels.Combine{Operator: operator, A: in[0], B: in[1], Y: y}
		},
		wrt: 2,
		// A value that was repeated is owed the sum of its copies' gradients.
		gradients: func(_ []node, y, dy node) []node {
			switch operator {
			case kernels.Plus:
				return []node{g.sumTo(a, 1, dy), g.sumTo(b, 1, dy)}
			case kernels.Minus:
				return []node{g.sumTo(a, 1, dy), g.sumTo(b, -1, dy)}
			case kernels.Times:
				return []node{g.sumTo(a, 1, dy, b), g.sumTo(b, 1, dy, a)}
			case kernels.Over:
				da := g.combine(kernels.Over, dy, b)
				return []node{g.sumTo(a, 1, da), g.sumTo(b, -1, da, y)}
			}
			// The larger or the smaller takes it all, and a in a tie.
			da := g.combine(kernels.Times, dy, g.combine(kernels.Equal, a, y))
			return []node{g.sumTo(a, 1, da), g.sumTo(b, 1, g.combine(kernels.Minus, dy, da))}
		},
	}, g.shaped(a, shape), a, b)
}

// sumTo adds up one factor, or the product of two, until it has the shape of target, and scales it.
func (g *graph) sumTo(target node, scale float32, factors ...node) node {
	sized := func(n node) bool { return slices.Equal(g.shape(n), g.shape(factors[0])) }
	if len(factors) == 2 && (sized(target) || !sized(factors[1])) {
		factors = []node{g.combine(kernels.Times, factors[0], factors[1])}
	}
	if sized(target) {
		return g.times(scale, factors[0])
	}
	return g.apply(op{name: "sum", kernel: func(in tensors, y *kernels.Tensor) kernels.Op {
		return &kernels.Reduce{Operator: kernels.Plus, Scale: scale, X: in[0], Factor: append(in, nil)[1], Y: y}
	}}, g.like(target), factors...)
}

// reduce takes the scaled sum or the largest over the sides that are 1 in shape.
func (g *graph) reduce(operator kernels.Operator, scale float32, shape []int, x node) node {
	return g.apply(op{
		name: "reduce",
		kernel: func(in tensors, y *kernels.Tensor) kernels.Op {
			return &kernels.Reduce{Operator: operator, Scale: scale, X: in[0], Y: y}
		},
		wrt: 1,
		gradients: func(_ []node, y, dy node) []node {
			if operator == kernels.Plus {
				dy = g.times(scale, dy)
				return []node{g.combineTo(g.shape(x), kernels.Larger, dy, dy)} // which only repeats it
			}
			// Equal winners share the gradient.
			winners := g.combine(kernels.Equal, x, y)
			return []node{g.combine(kernels.Times, winners, g.combine(kernels.Over, dy, g.sumTo(y, 1, winners)))}
		},
	}, g.shaped(x, shape), x)
}

// concat lays parts of the inputs along the channels of the result, from the channel at. The parts need no tensors.
func (g *graph) concat(shape []int, at int, parts []kernels.Part, inputs ...node) node {
	return g.apply(op{
		name: "concat",
		kernel: func(in tensors, y *kernels.Tensor) kernels.Op {
			o := &kernels.Concat{Parts: slices.Clone(parts), At: at, Y: y}
			for i := range o.Parts {
				o.Parts[i].X = in[i]
			}
			return o
		},
		wrt: len(inputs),
		gradients: func(_ []node, _, dy node) (grads []node) {
			from := at
			for i, p := range parts {
				grads = append(grads, g.concat(g.shape(inputs[i]), p.From, []kernels.Part{{From: from, Count: p.Count}}, dy))
				from += p.Count
			}
			return grads
		},
	}, g.shaped(inputs[0], shape), inputs...)
}

// routing is the two lists of a kernels.Route.
type routing struct{ starts, sources *kernels.Tensor }

// route moves values about. back is asked for the reverse lists only if there is a gradient to move.
func (g *graph) route(shape []int, x node, forth routing, back func() routing) node {
	return g.apply(op{
		name: "route",
		kernel: func(in tensors, y *kernels.Tensor) kernels.Op {
			return &kernels.Route{X: in[0], Starts: in[1], Sources: in[2], Y: y}
		},
		wrt: 1, gradients: func(_ []node, _, dy node) []node { return []node{g.route(g.shape(x), dy, back(), nil)} },
	}, g.shaped(x, shape), x, g.leaf(forth.starts), g.leaf(forth.sources))
}

func (g *graph) dropout(rate float32, key, first uint32, x, clock node) node {
	return g.apply(op{
		name: "dropout",
		kernel: func(in tensors, y *kernels.Tensor) kernels.Op {
			return &kernels.Dropout{Rate: rate, Key: key, First: first, X: in[0], Clock: in[1], Y: y}
		},
		wrt: 1, gradients: func(_ []node, _, dy node) []node { return []node{g.dropout(rate, key, first, dy, clock)} },
	}, g.like(x), x, clock)
}

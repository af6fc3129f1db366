package engine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"gorgonia.org/gorgonia"

	"pith/kernels"
)

// graph is a gorgonia expression graph whose nodes stand for tensors on a device. It holds no values.
type graph struct {
	exprs   *gorgonia.ExprGraph
	tensors map[node]*kernels.Tensor
	leaves  map[*kernels.Tensor]node
	placed  map[node]bool
	// taps holds what each convolution's filter gradient is made of, by its filters.
	taps map[node]tap
	// layer is the one that new ops belong to. owners receives that of each op that is lowered.
	layer  string
	owners map[kernels.Op]string
}

// tap is a layer's input, and the gradient of its output.
type tap struct{ x, dy node }

func newGraph() *graph {
	return &graph{
		exprs: gorgonia.NewGraph(), tensors: map[node]*kernels.Tensor{}, leaves: map[*kernels.Tensor]node{},
		placed: map[node]bool{}, taps: map[node]tap{}, owners: map[kernels.Op]string{},
	}
}

// leaf returns the node of a tensor that the graph does not compute.
func (g *graph) leaf(t *kernels.Tensor) node {
	if g.leaves[t] == nil {
		// Gorgonia takes inputs with one name to be one input.
		name := gorgonia.WithName(fmt.Sprint("leaf", len(g.leaves)))
		n := gorgonia.NewTensor(g.exprs, elementTypes[t.Type], len(t.Shape), gorgonia.WithShape(t.Shape...), name)
		g.leaves[t], g.tensors[n] = n, t
	}
	return g.leaves[t]
}

// apply adds an op whose result is out. Gorgonia can only object to types, and those are derived from the tensors
// here, so a failure is a fault in this package.
func (g *graph) apply(o op, out *kernels.Tensor, inputs ...node) node {
	o.serial, o.out, o.layer = len(g.tensors), out, g.layer
	if gradients := o.gradients; gradients != nil {
		o.gradients = func(in []node, out, dOut node) []node {
			g.layer = o.layer
			return gradients(in, out, dOut)
		}
	}
	for _, in := range inputs {
		o.in = append(o.in, g.tensor(in))
	}
	n := gorgonia.Must(gorgonia.ApplyOp(&o, inputs...))
	g.tensors[n] = out
	return n
}

// tensor returns what a node stands for.
func (g *graph) tensor(n node) *kernels.Tensor {
	if g.tensors[n] == nil { // one of gorgonia's own sums
		g.tensors[n] = g.like(g.inputs(n)[0])
	}
	return g.tensors[n]
}

// like returns a new tensor of a node's type and shape.
func (g *graph) like(n node) *kernels.Tensor {
	t := g.tensor(n)
	return kernels.NewTensor(t.Type, t.Shape...)
}

// inputs returns a node's arguments in order.
func (g *graph) inputs(n node) []node {
	var inputs []node
	for from := g.exprs.From(n.ID()); from.Next(); {
		inputs = append(inputs, from.Node().(node))
	}
	return inputs
}

// differentiate extends the graph with the gradients of the sum of some losses, and returns them.
func (g *graph) differentiate(losses, parameters []node) ([]node, error) {
	// The loss op knows its own gradient, so the seeds are never read.
	seeds := make([]node, len(losses))
	for i, scores := range losses {
		seeds[i] = g.leaf(g.like(scores))
	}
	return gorgonia.Backpropagate(losses, seeds, parameters)
}

// lower returns the kernel ops that compute the roots. What no root needs, such as the image's gradient, is dropped.
func (g *graph) lower(roots ...node) []kernels.Op {
	needed := map[node]bool{}
	var need func(n node)
	need = func(n node) {
		if !needed[n] && n.Op() != nil {
			needed[n] = true
			for _, in := range g.inputs(n) {
				need(in)
			}
		}
	}
	for _, root := range roots {
		need(root)
	}
	var ops []kernels.Op
	var layer string
	// A node is made after its inputs, so the order of making is an order of running.
	for _, n := range slices.SortedFunc(maps.Keys(needed), func(a, b node) int { return cmp.Compare(a.ID(), b.ID()) }) {
		var in tensors
		for _, input := range g.inputs(n) {
			in = append(in, g.tensor(input))
		}
		// Gorgonia adds just one kind of node: the sum of the gradients of a value that has several readers.
		kernel := sumKernel
		if o, ours := n.Op().(*op); ours {
			kernel, layer = o.kernel, o.layer
		}
		ops = append(ops, kernel(in, g.tensor(n)))
		g.owners[ops[len(ops)-1]] = layer
	}
	return ops
}

// into returns a node that computes a gradient in a given place.
func (g *graph) into(place *kernels.Tensor, grad node) node {
	if g.placed[grad] { // two parameters have the same gradient, so the second gets a copy
		grad = g.function(kernels.Function{Kind: kernels.Line, Alpha: 1}, grad)
	}
	g.tensors[grad], g.placed[grad] = place, true
	return grad
}

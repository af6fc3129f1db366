package engine

import (
	"pith/backend/internal/model"
	"pith/kernels"
)

// forward is a model's layers as nodes of a graph, for one batch size.
type forward struct {
	*graph
	machine *machine
	batch   int
	// values holds each value by name: int8 if it has a grid, and float if not.
	values map[string]node
}

func (c *machine) forward(x *kernels.Tensor) *forward {
	f := &forward{graph: newGraph(), machine: c, batch: x.Shape[0]}
	f.values = map[string]node{model.InputName: f.leaf(x)}
	for i := range c.model.Layers {
		l := &c.model.Layers[i]
		y := f.integerLayer(l)
		if y == nil {
			y = f.floatLayer(l)
		}
		f.values[l.Name] = y
	}
	return f
}

// operand returns one of a layer's operands, or nil if it has no such one.
func (f *forward) operand(l *model.Layer, r role) node {
	if t := f.machine.operands[operandKey{l.Name, r}]; t != nil {
		return f.leaf(t)
	}
	return nil
}

func (f *forward) floatLayer(l *model.Layer) node {
	layout := f.machine.layout
	x, shape := f.float(l.Inputs[0]), layout.shape(l.Name, f.batch)
	y := x // a flatten moves nothing
	switch l.Kind {
	case model.Conv, model.Dense:
		inputs := []node{x, f.operand(l, filters)}
		if l.Bias {
			inputs = append(inputs, f.operand(l, bias))
		}
		y = f.conv(layout.geometry(l), shape, inputs...)
	case model.BatchNorm:
		by := f.operand(l, stats)
		if by == nil { // training
			by = f.moments(l.Epsilon, l.Momentum, x, f.operand(l, running))
		}
		y = f.normalize(x, f.operand(l, affine), by)
	case model.ReLU:
		y = f.relu(x)
	case model.MaxPool:
		y = f.maxPool(layout.window(l), shape, x)
	case model.AvgPool, model.GlobalPool:
		y = f.avgPool(layout.window(l), shape, x)
	case model.Add:
		y = f.add(x, f.float(l.Inputs[1]))
	}
	if l.ReLU {
		y = f.relu(y)
	}
	return f.quantize(y, l.Grid)
}

package engine

import (
	"slices"

	"pith/backend/internal/model"
	"pith/kernels"
)

// integerLayer adds a layer as an integer op, or returns nil if it must run in float.
func (f *forward) integerLayer(l *model.Layer) node {
	layout := f.layout
	var inputs []node
	var grids []*model.Grid
	for _, name := range l.Inputs {
		inputs, grids = append(inputs, f.values[name]), append(grids, layout[name].grid)
	}
	if !l.Integer && (l.Grid == nil || slices.Contains(grids, nil) || l.HasFilters()) {
		return nil
	}
	out, to := kernels.NewTensor(kernels.I8, layout.shape(l.Name, f.batch)...), l.Grid
	if to == nil {
		out.Type, to = kernels.F32, &model.Grid{}
	}
	activation := kernels.Linear
	if l.ReLU || l.Kind == model.ReLU {
		activation = kernels.ReLU
	}

	o, from := op{name: "integer " + string(l.Kind)}, grids[0]
	switch l.Kind {
	case model.Conv, model.Dense:
		inputs = append(inputs, f.operand(l, filters), f.operand(l, bias), f.operand(l, multiplier))
		o.kernel = func(in tensors, y *kernels.Tensor) kernels.Op {
			return &kernels.IntConv{
				Geometry: layout.geometry(l), Activation: activation, XZero: from.Zero, YZero: to.Zero,
				X: in[0], W: in[1], Bias: in[2], Multiplier: in[3], Y: y,
			}
		}
	case model.Add, model.ReLU:
		o.kernel = func(in tensors, y *kernels.Tensor) kernels.Op {
			add := &kernels.IntAdd{Activation: activation, A: in[0], AZero: from.Zero, AMultiplier: from.Scale / to.Scale, YZero: to.Zero, Y: y}
			if len(in) > 1 {
				add.B, add.BZero, add.BMultiplier = in[1], grids[1].Zero, grids[1].Scale/to.Scale
			}
			return add
		}
	case model.AvgPool, model.GlobalPool:
		if layout.averageFactors(l) != nil {
			return nil
		}
		w := layout.window(l)
		o.kernel = func(in tensors, y *kernels.Tensor) kernels.Op {
			multiplier := from.Scale / (to.Scale * float32(w.Size.H*w.Size.W))
			return &kernels.IntAvgPool{Window: w, XZero: from.Zero, YZero: to.Zero, Multiplier: multiplier, X: in[0], Y: y}
		}
	case model.MaxPool:
		return f.maxPool(layout.window(l), out.Shape, inputs[0])
	case model.Flatten:
		if !layout[l.Name].inPlace {
			return nil
		}
		return inputs[0]
	default:
		return nil
	}
	return f.apply(o, out, inputs...)
}

// float returns a value as floats.
func (f *forward) float(name string) node {
	x, grid := f.values[name], f.layout[name].grid
	if grid == nil {
		return x
	}
	return f.apply(op{name: "dequantize", kernel: func(in tensors, y *kernels.Tensor) kernels.Op {
		return &kernels.Dequantize{Scale: grid.Scale, Zero: grid.Zero, X: in[0], Y: y}
	}}, kernels.NewTensor(kernels.F32, f.tensor(x).Shape...), x)
}

// quantize rounds floats to a grid, if there is one.
func (g *graph) quantize(x node, grid *model.Grid) node {
	if grid == nil {
		return x
	}
	return g.apply(op{name: "quantize", kernel: func(in tensors, y *kernels.Tensor) kernels.Op {
		return &kernels.Quantize{Scale: grid.Scale, Zero: grid.Zero, X: in[0], Y: y}
	}}, kernels.NewTensor(kernels.I8, g.tensor(x).Shape...), x)
}

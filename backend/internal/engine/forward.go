package engine

import (
	"hash/crc32"
	"slices"

	"pith/backend/internal/model"
	"pith/kernels"
)

// forward is a model's layers as nodes of a graph, for one batch size.
type forward struct {
	*graph
	machine *machine
	layout  layout
	batch   int
	// share says what part that is of a group's batch.
	share share
	// values holds each value by name: int8 if it has a grid, and float if not.
	values map[string]node
	// observers holds the ops that move the quantizers' ranges.
	observers []node
}

// lower also keeps the observers, whose ranges must move even if no root needs them.
func (f *forward) lower(roots ...node) []kernels.Op {
	return f.graph.lower(slices.Concat(roots, f.observers)...)
}

func (c *machine) forward(x *kernels.Tensor, s share) *forward {
	f := &forward{graph: newGraph(), machine: c, layout: c.layout, batch: x.Shape[0], share: s}
	f.owners = c.owners
	f.values = map[string]node{model.InputName: f.leaf(x)}
	for i := range c.model.Layers {
		l := &c.model.Layers[i]
		f.layer = l.Name
		y := f.integerLayer(l)
		if y == nil {
			if y = f.floatLayer(l); l.ReLU {
				y = f.relu(y)
			}
			y = f.quantize(y, l.Grid)
		}
		f.values[l.Name] = y
	}
	f.layer = lossPart
	return f
}

// losses returns each image's scores: those of the model's logits, and then those of each auxiliary head.
// Their gradients are multiplied by the scale, if there is one.
func (f *forward) losses(smoothing float32, scale, targets node) []node {
	m := f.machine.model
	classes, weight := f.layout[m.Output()].C, f.share.lossWeight()
	scores := []node{f.loss(classes, smoothing, weight, scale, f.values[m.Output()], targets)}
	for _, l := range m.Layers {
		if l.Loss > 0 {
			scores = append(scores, f.loss(classes, smoothing, weight*l.Loss, scale, f.values[l.Name], targets))
		}
	}
	return scores
}

// operand returns one of a layer's operands, or nil if it has no such one.
func (f *forward) operand(l *model.Layer, r role) node {
	if t := f.machine.operands[operandKey{l.Name, r}]; t != nil {
		return f.leaf(t)
	}
	return nil
}

// derived returns a constant that follows from a layer's settings. It is made once for all batch sizes.
func (f *forward) derived(l *model.Layer, r role, build func() (*kernels.Tensor, []byte)) *kernels.Tensor {
	c, key := f.machine, operandKey{l.Name, r}
	if c.operands[key] == nil {
		c.operands[key] = c.statics.constant(build())
	}
	return c.operands[key]
}

func (f *forward) floatLayer(l *model.Layer) node {
	inputs := make([]node, len(l.Inputs))
	for i, name := range l.Inputs {
		inputs[i] = f.float(name)
	}
	x, shape := inputs[0], f.layout.shape(l.Name, f.batch)
	switch l.Kind {
	case model.Conv, model.Dense:
		return f.filterLayer(l, shape, x)
	case model.BatchNorm:
		return f.normLayer(l, x)
	case model.ReLU:
		return f.relu(x)
	case model.Quantizer:
		return f.quantizerLayer(l, x)
	case model.Apply:
		return f.function(l.Function.ForKernels(), x)
	case model.MaxPool:
		return f.maxPool(f.layout.window(l), shape, x)
	case model.AvgPool, model.GlobalPool, model.AdaptivePool:
		return f.averageLayer(l, shape, x)
	case model.Add:
		return f.add(x, inputs[1])
	case model.Arithmetic:
		if l.Constant != nil {
			inputs = append(inputs, f.convert(f.operand(l, constantRole(l)), f.tensor(x).Type))
			if l.Constant.First {
				slices.Reverse(inputs)
			}
		}
		return f.combine(model.Operators[l.Operator], inputs[0], inputs[1])
	case model.Reduce:
		return f.reduceLayer(l, shape, x)
	case model.Concat:
		parts := make([]kernels.Part, len(inputs))
		for i, name := range l.Inputs {
			parts[i].Count = f.layout[name].C
		}
		return f.concat(shape, 0, parts, inputs...)
	case model.Dropout:
		if !f.machine.training {
			return x
		}
		key := kernels.Scramble(f.machine.seed) ^ crc32.ChecksumIEEE([]byte(l.Name))
		return f.dropout(l.Rate, key, uint32(f.share.first*(f.tensor(x).Len()/f.batch)), x, f.leaf(f.machine.clock))
	}
	return f.moveLayer(l, shape, x)
}

func (f *forward) filterLayer(l *model.Layer, shape []int, x node) node {
	w := f.roundedFilters(l)
	if l.Cosine {
		squares := f.reduce(kernels.Plus, 1, []int{f.shape(w)[0], 1, 1, 1}, f.combine(kernels.Times, w, w))
		squares = f.function(kernels.Function{Kind: kernels.Line, Alpha: 1, Beta: model.CosineEpsilon}, squares)
		w = f.combine(kernels.Over, w, f.function(kernels.Function{Kind: kernels.Power, Alpha: 0.5}, squares))
	}
	if l.Bias {
		return f.conv(f.layout.geometry(l), shape, x, w, f.operand(l, bias))
	}
	return f.conv(f.layout.geometry(l), shape, x, w)
}

// normLayer standardises by the batch, unless the layer has fixed stats.
func (f *forward) normLayer(l *model.Layer, x node) node {
	by := f.operand(l, stats)
	if by == nil && f.share.syncs(f.shape(x)) {
		return f.syncedNorm(l.Epsilon, l.Momentum, x, f.operand(l, affine), f.operand(l, running))
	} else if by == nil {
		return f.normalize(x, f.operand(l, affine), f.moments(l.Epsilon, l.Momentum, x, f.operand(l, running)), nil)
	}
	return f.normalize(x, f.operand(l, affine), by, func(node) node {
		return f.leaf(f.derived(l, noSums, func() (*kernels.Tensor, []byte) { return f.like(by), make([]byte, f.tensor(by).Bytes()) }))
	})
}

func (f *forward) reduceLayer(l *model.Layer, shape []int, x node) node {
	switch l.Operator {
	case "max":
		return f.reduce(kernels.Larger, 1, shape, x)
	case "mean":
		return f.reduce(kernels.Plus, float32(f.layout[l.Name].Len())/float32(f.layout[l.Inputs[0]].Len()), shape, x)
	}
	return f.reduce(kernels.Plus, 1, shape, x)
}

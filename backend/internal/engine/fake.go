package engine

import (
	"slices"

	"pith/backend/internal/model"
	"pith/kernels"
)

// A fake-quantized model rounds its values and its filters on the way forward. Rounding has a slope of zero almost
// everywhere, so the way back pretends that it never happened: the gradient goes straight through, even where a value
// was clipped, and the float32 weights collect steps too small to change their rounded selves.

var rangeRules = map[string]kernels.RangeRule{
	model.AbsMax: kernels.BatchPeak, model.RangeAbsMax: kernels.WindowPeak, model.MovingAbsMax: kernels.AveragePeak,
}

// quantizerLayer rounds x. In training the batch moves the range first, unless that is held.
func (f *forward) quantizerLayer(l *model.Layer, x node) node {
	reach := f.operand(l, rangeState)
	if !f.tensor(reach).Constant {
		reach = f.observe(rangeRules[l.Rule], f.peaks(x), reach, f.operand(l, rangeWindow))
		f.observers = append(f.observers, reach)
	} else if !f.machine.model.Observed(l) {
		return x
	}
	if l.Watch {
		return x
	}
	return f.straightThrough(func(in tensors, y *kernels.Tensor) kernels.Op {
		return &kernels.FakeQuantize{Limit: l.Limit(), X: in[0], Range: in[1], Y: y}
	}, x, reach)
}

// roundedFilters returns a layer's filters as its rule rounds them. Constant ones were rounded when they were made.
func (f *forward) roundedFilters(l *model.Layer) node {
	inputs := []node{f.operand(l, filters)}
	if l.Rule == "" || f.tensor(inputs[0]).Constant {
		return inputs[0]
	}
	// The gradient belongs to the filters in the step's precision, but rounding those would round twice.
	if exact := f.operand(l, master); exact != nil {
		inputs = append(inputs, exact)
	}
	w := len(inputs) - 1
	if l.Rule == model.ChannelAbsMax && l.Kind == model.Conv {
		return f.straightThrough(func(in tensors, y *kernels.Tensor) kernels.Op {
			return &kernels.FakeFilters{Limit: l.Limit(), W: in[w], Y: y}
		}, inputs...)
	}
	return f.straightThrough(func(in tensors, y *kernels.Tensor) kernels.Op {
		return &kernels.FakeQuantize{Limit: l.Limit(), X: in[w], Range: in[w+1], Y: y}
	}, append(inputs, f.observe(kernels.BatchPeak, inputs[w], nil, nil))...)
}

// observe returns the range for x. The state and the window may be nil.
func (g *graph) observe(rule kernels.RangeRule, x, state, window node) node {
	inputs := slices.DeleteFunc([]node{x, state, window}, func(n node) bool { return n == nil })
	return g.apply(op{name: "observe", kernel: func(in tensors, reach *kernels.Tensor) kernels.Op {
		in = append(in, nil, nil)
		return &kernels.Observe{Rule: rule, X: in[0], State: in[1], Window: in[2], Range: reach}
	}}, kernels.NewTensor(kernels.F32, 1), inputs...)
}

// straightThrough adds an op whose result stands in for its first input, and hands that its gradient unchanged.
func (g *graph) straightThrough(kernel func(tensors, *kernels.Tensor) kernels.Op, inputs ...node) node {
	return g.apply(op{
		name: "fake quantize", kernel: kernel,
		wrt: 1,
		gradients: func(in []node, y, dy node) []node {
			if seen, ok := g.taps[y]; ok {
				g.taps[in[0]] = seen
			}
			return []node{dy}
		},
	}, g.like(inputs[0]), inputs...)
}

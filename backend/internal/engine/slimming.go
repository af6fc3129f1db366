package engine

import (
	"slices"

	"pith/kernels"
)

// addSlimming gives each group that holds batch norms a list with the slimming factor at their scales, and zeros elsewhere.
func (t *Trainer) addSlimming() {
	t.slimming = map[*group]*kernels.Tensor{}
	for _, g := range t.learned {
		if t.options.Update.Slimming == 0 || !slices.ContainsFunc(g.members, func(o operand) bool { return o.role == affine }) {
			continue
		}
		factors := make([]float32, g.len)
		for m, o := range g.members {
			if o.role == affine {
				o.each(0, func(_, j int) { factors[g.starts[m]+j] = t.options.Update.Slimming })
			}
		}
		t.slimming[g] = t.statics.constant(floats(kernels.F32, factors, 1, 1, 1, g.len))
	}
}

// slim returns the ops that add the gradient of factor·Σ|γ| to a batch's own. It is a part of the loss like any other,
// so it is scaled, averaged and clipped with the rest.
func (t *Trainer) slim(g *group) []kernels.Op {
	factors := t.slimming[g]
	if factors == nil {
		return nil
	}
	weights, grads := t.statics.within(g.weights, 0, factors.Shape), t.statics.within(g.grads, 0, factors.Shape)
	penalty := kernels.NewTensor(kernels.F32, factors.Shape...)
	ops := []kernels.Op{&kernels.MapGrad{Function: kernels.Function{Kind: kernels.Abs}, X: weights, DY: factors, DX: penalty}}
	if t.scaled() {
		scaled := kernels.NewTensor(kernels.F32, factors.Shape...)
		ops, penalty = append(ops, &kernels.Combine{Operator: kernels.Times, A: penalty, B: t.lossScale(), Y: scaled}), scaled
	}
	return append(ops, &kernels.Add{A: grads, B: penalty, Y: grads})
}

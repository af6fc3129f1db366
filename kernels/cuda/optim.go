//go:build pith_cuda

package cuda

import (
	"pith/kernels"
	"pith/kernels/cuda/internal/source"
)

// lowerOptim lowers an op of the optimizer, and reports whether op was one.
func (b *builder) lowerOptim(op kernels.Op) bool {
	o, ok := op.(*kernels.SGD)
	if ok {
		b.eachValue(source.Optim, "sgd", o.Grad, o.Momentum, o.Decay, o.Nesterov, o.Grad, o.Rates, o.Clock, o.Weights, o.Velocity, o.Rounded)
	}
	return ok
}

package reference

import (
	"pith/kernels"
	"pith/kernels/host"
)

// runOptim runs an op of the optimizer, and reports whether op was one.
func runOptim(op kernels.Op) bool {
	o, ok := op.(*kernels.SGD)
	if ok {
		sgd(o)
	}
	return ok
}

func sgd(o *kernels.SGD) {
	weights, velocity, grad := load(o.Weights), load(o.Velocity), load(o.Grad)
	rate := float64(host.View[float32](o.Rates)[host.View[int32](o.Clock)[kernels.ClockStep]])
	momentum := float64(o.Momentum)
	for i := range weights {
		g := grad[i] + float64(o.Decay)*weights[i]
		velocity[i] = momentum*velocity[i] + g
		if o.Nesterov {
			weights[i] -= rate * (g + momentum*velocity[i])
		} else {
			weights[i] -= rate * velocity[i]
		}
	}
	store(o.Weights, weights)
	store(o.Velocity, velocity)
	store(o.Rounded, weights)
}

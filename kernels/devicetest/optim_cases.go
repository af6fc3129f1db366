package devicetest

import (
	"fmt"

	"pith/kernels"
)

func optimCases() (cases []Case) {
	for _, n := range []int{3, 64, 40_003} {
		cases = append(cases, Case{fmt.Sprint("sgd/", n), func(b *Builder) []kernels.Op { return descend(b, n) }})
	}
	return cases
}

// descend ends in a tick, so that the second run takes the next rate.
func descend(b *Builder, n int) []kernels.Op {
	rates, clock := b.List(kernels.F32, 9, 0.5, 0.125, 9), b.List(kernels.I32, 40, 1)
	update := func(grad kernels.DType, nesterov bool) kernels.Op {
		o := &kernels.SGD{
			Momentum: 0.9, Decay: 0.25, Nesterov: nesterov, Grad: b.Normal(grad, n), Rates: rates, Clock: clock,
			Weights: b.Normal(kernels.F32, n), Velocity: b.Normal(kernels.F32, n),
		}
		if grad.Half() {
			o.Rounded = b.Empty(grad, n)
		}
		return o
	}
	return []kernels.Op{update(b.Float, false), update(b.Float, true), update(kernels.F32, false), tick(b, clock, 1500)}
}

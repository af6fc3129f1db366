package cpu

import (
	"errors"

	"pith/kernels"
	"pith/kernels/cpu/internal/micro"
)

func init() { register((*compiler).sgd) }

func (c *compiler) sgd(o *kernels.SGD) error {
	clock, rates, n := int32s(o.Clock), floats(o.Rates), o.Weights.Len()
	p := micro.SGD{
		Grad: floats(o.Grad), Weights: floats(o.Weights), Velocity: floats(o.Velocity),
		Momentum: o.Momentum, Decay: o.Decay, Nesterov: o.Nesterov,
	}
	c.spans(n, grain, func(_ *worker, lo, hi int) {
		now := p
		now.Rate = rates[clock[kernels.ClockStep]]
		c.micro.SGD(now, lo, hi)
	}).check = stepWithin(clock, len(rates), "rates")
	return errors.Join(holds(kernels.F32, n, o.Grad, o.Weights, o.Velocity), holds(kernels.I32, kernels.ClockLen, o.Clock))
}

package cpu

import (
	"errors"
	"math"

	"pith/kernels"
	"pith/kernels/cpu/internal/micro"
)

func init() {
	register((*compiler).sgd)
	register((*compiler).lars)
	register((*compiler).rmsProp)
	register((*compiler).adam)
}

// descent holds the operands that all optimizers have.
type descent struct {
	micro.SGD
	clock                  []int32
	rates, ledger, rounded []float32
}

func newDescent(o *kernels.SGD) *descent {
	return &descent{
		SGD: micro.SGD{
			Grad: floats(o.Grad), Weights: floats(o.Weights), Velocity: floats(o.Velocity),
			Momentum: o.Momentum, Decay: o.Decay, Nesterov: o.Nesterov,
		},
		clock: int32s(o.Clock), rates: floats(o.Rates), ledger: floats(o.Ledger), rounded: floats(o.Rounded),
	}
}

func (d *descent) rate() float32 { return d.rates[d.clock[kernels.ClockStep]] }
func (d *descent) skips() bool   { return d.ledger != nil && d.ledger[kernels.LedgerSkip] != 0 }

func (d *descent) factor() float32 {
	if d.ledger == nil {
		return 1
	}
	return d.ledger[kernels.LedgerFactor]
}

// decayed returns the step for the weights from lo up to hi, whose gradient, with its factor and its decay, is put in g.
func (d *descent) decayed(g []float32, lo, hi int) micro.SGD {
	p, factor := d.SGD, d.factor()
	p.Grad, p.Weights, p.Velocity, p.Decay, p.Rate = g[:hi-lo], d.Weights[lo:hi], d.Velocity[lo:hi], 0, d.rate()
	for i, grad := range d.Grad[lo:hi] {
		p.Grad[i] = factor*grad + d.Decay*p.Weights[i]
	}
	return p
}

// updateSpan is how many weights a task updates. Their few lists fit in the nearest caches.
const updateSpan = grain / 4

// update appends the stage that calls step for each span of the weights, with room for a gradient, unless the update is skipped.
func (c *compiler) update(o *kernels.SGD, d *descent, span int, step func(g []float32, lo, hi int)) error {
	n, room := o.Weights.Len(), reserve[float32](&c.localPlan, span)
	c.spans(n, span, func(w *worker, lo, hi int) {
		if !d.skips() {
			step(room.in(&w.local), lo, hi)
		}
		if d.rounded != nil {
			copy(d.rounded[lo:hi], d.Weights[lo:hi])
		}
	}).check = stepWithin(d.clock, len(d.rates), "rates")
	return errors.Join(
		holds(kernels.F32, n, o.Grad, o.Weights, o.Velocity, o.Rounded),
		holds(kernels.I32, kernels.ClockLen, o.Clock), holds(kernels.F32, kernels.LedgerLen, o.Ledger),
	)
}

func (c *compiler) sgd(o *kernels.SGD) error {
	d := newDescent(o)
	if o.Ledger != nil {
		return c.update(o, d, updateSpan, func(g []float32, lo, hi int) { c.micro.SGD(d.decayed(g, lo, hi), 0, hi-lo) })
	}
	return c.update(o, d, grain, func(_ []float32, lo, hi int) {
		now := d.SGD
		now.Rate = d.rate()
		c.micro.SGD(now, lo, hi)
	})
}

func (c *compiler) lars(o *kernels.LARS) error {
	d := newDescent(&o.SGD)
	weightSquares := c.total(len(d.Weights), func(lo, hi int) float64 { return sumOfSquares(d.Weights[lo:hi]) })
	gradSquares := c.total(len(d.Grad), func(lo, hi int) float64 { return sumOfSquares(d.Grad[lo:hi]) })
	var ofWeights, ofGrad float64
	c.serial(func() { ofWeights, ofGrad = math.Sqrt(weightSquares()), float64(d.factor())*math.Sqrt(gradSquares()) })
	return c.update(&o.SGD, d, updateSpan, func(g []float32, lo, hi int) {
		p, ratio := d.decayed(g, lo, hi), float32(1)
		if ofWeights != 0 && ofGrad != 0 {
			ratio = float32(float64(o.Trust) * ofWeights / (ofGrad + float64(o.Decay)*ofWeights + float64(o.Epsilon)))
		}
		if o.Cap {
			ratio = min(ratio/p.Rate, 1)
		}
		for i := range p.Grad {
			p.Grad[i] *= ratio
		}
		c.micro.SGD(p, 0, hi-lo)
	})
}

func root(v float32) float32 { return float32(math.Sqrt(float64(v))) }

func (c *compiler) rmsProp(o *kernels.RMSProp) error {
	d, all, inside, outside := newDescent(&o.SGD), floats(o.Squares), float32(0), o.Epsilon
	if o.Inside {
		inside, outside = outside, inside
	}
	err := c.update(&o.SGD, d, updateSpan, func(g []float32, lo, hi int) {
		p, squares, memory := d.decayed(g, lo, hi), all[lo:hi], o.Memory
		for i, g := range p.Grad {
			squares[i] = memory*squares[i] + (1-memory)*g*g
			p.Grad[i] = g / (root(squares[i]+inside) + outside)
		}
		c.micro.SGD(p, 0, hi-lo)
	})
	return errors.Join(err, holds(kernels.F32, o.Weights.Len(), o.Squares))
}

func (c *compiler) adam(o *kernels.Adam) error {
	d, all, count := newDescent(&o.SGD), floats(o.Squares), int32s(o.Count)
	correction := func(beta float32) float32 {
		if o.Uncorrected {
			return 1
		}
		return float32(1 / (1 - math.Pow(float64(beta), float64(count[0]))))
	}
	c.serial(func() {
		if !d.skips() {
			count[0]++
		}
	})
	err := c.update(&o.SGD, d, updateSpan, func(g []float32, lo, hi int) {
		p, squares, memory, epsilon, shrink := d.decayed(g, lo, hi), all[lo:hi], o.Memory, o.Epsilon, o.Shrink
		first, second := correction(p.Momentum), correction(memory)
		for i, g := range p.Grad {
			mean, square := p.Momentum*p.Velocity[i]+(1-p.Momentum)*g, memory*squares[i]+(1-memory)*g*g
			p.Velocity[i], squares[i] = mean, square
			p.Weights[i] -= p.Rate * (mean*first/(root(square*second)+epsilon) + shrink*p.Weights[i])
		}
	})
	return errors.Join(err, holds(kernels.F32, o.Weights.Len(), o.Squares), holds(kernels.I32, 1, o.Count))
}

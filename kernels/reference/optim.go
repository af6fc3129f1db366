package reference

import (
	"math"

	"pith/kernels"
	"pith/kernels/host"
)

// runOptim runs an op of the optimizer, and reports whether op was one.
func runOptim(op kernels.Op) bool {
	switch o := op.(type) {
	case *kernels.SGD:
		update(o, func(g, weights []float64, rate float64) { descend(o, g, weights, rate) })
	case *kernels.LARS:
		lars(o)
	case *kernels.RMSProp:
		rmsProp(o)
	case *kernels.Adam:
		adam(o)
	case *kernels.Accumulate:
		accumulate(o)
	case *kernels.Judge:
		judge(o)
	case *kernels.Rollback:
		rollback(o)
	case *kernels.Centralize:
		centralize(o)
	case *kernels.Covariance:
		covariance(o)
	case *kernels.Precondition:
		precondition(o)
	case *kernels.Mask:
		mask(o)
	case *kernels.Tie:
		tie(o)
	default:
		return false
	}
	return true
}

// verdict returns what a ledger, which may be absent, says of the gradients.
func verdict(ledger *kernels.Tensor) (factor float64, skip bool) {
	if ledger == nil {
		return 1, false
	}
	books := load(ledger)
	return books[kernels.LedgerFactor], books[kernels.LedgerSkip] != 0
}

// update is what all optimizers share. step changes the weights, given g: the gradient with its weight decay.
func update(o *kernels.SGD, step func(g, weights []float64, rate float64)) {
	g, weights := load(o.Grad), load(o.Weights)
	if factor, skip := verdict(o.Ledger); !skip {
		for i := range g {
			g[i] = factor*g[i] + float64(o.Decay)*weights[i]
		}
		step(g, weights, load(o.Rates)[host.View[int32](o.Clock)[kernels.ClockStep]])
	}
	store(o.Weights, weights)
	store(o.Rounded, weights)
}

// descend takes a step with momentum.
func descend(o *kernels.SGD, g, weights []float64, rate float64) {
	velocity, momentum := load(o.Velocity), float64(o.Momentum)
	for i := range weights {
		velocity[i] = momentum*velocity[i] + g[i]
		if o.Nesterov {
			weights[i] -= rate * (g[i] + momentum*velocity[i])
		} else {
			weights[i] -= rate * velocity[i]
		}
	}
	store(o.Velocity, velocity)
}

func sumOfSquares(values []float64) (sum float64) {
	for _, v := range values {
		sum += v * v
	}
	return sum
}

func lars(o *kernels.LARS) {
	update(&o.SGD, func(g, weights []float64, rate float64) {
		factor, _ := verdict(o.Ledger)
		ofWeights, ofGrad, ratio := math.Sqrt(sumOfSquares(weights)), factor*math.Sqrt(sumOfSquares(load(o.Grad))), 1.0
		if ofWeights != 0 && ofGrad != 0 {
			ratio = float64(o.Trust) * ofWeights / (ofGrad + float64(o.Decay)*ofWeights + float64(o.Epsilon))
		}
		if o.Cap {
			ratio = min(ratio/rate, 1)
		}
		for i := range g {
			g[i] *= ratio
		}
		descend(&o.SGD, g, weights, rate)
	})
}

// runningMean moves each of a tensor's values towards a new one, and returns them.
func runningMean(t *kernels.Tensor, kept float32, value func(i int) float64) []float64 {
	means := load(t)
	for i := range means {
		means[i] = float64(kept)*means[i] + (1-float64(kept))*value(i)
	}
	store(t, means)
	return means
}

func rmsProp(o *kernels.RMSProp) {
	update(&o.SGD, func(g, weights []float64, rate float64) {
		for i, square := range runningMean(o.Squares, o.Memory, func(i int) float64 { return g[i] * g[i] }) {
			if o.Inside {
				g[i] /= math.Sqrt(square + float64(o.Epsilon))
			} else {
				g[i] /= math.Sqrt(square) + float64(o.Epsilon)
			}
		}
		descend(&o.SGD, g, weights, rate)
	})
}

// adam's means start at zero, so after n updates their terms' shares add up to only 1 - βⁿ. The corrections divide by that.
func adam(o *kernels.Adam) {
	update(&o.SGD, func(g, weights []float64, rate float64) {
		count := host.View[int32](o.Count)
		count[0]++
		a, b := 1-math.Pow(float64(o.Momentum), float64(count[0])), 1-math.Pow(float64(o.Memory), float64(count[0]))
		if o.Uncorrected {
			a, b = 1, 1
		}
		means := runningMean(o.Velocity, o.Momentum, func(i int) float64 { return g[i] })
		squares := runningMean(o.Squares, o.Memory, func(i int) float64 { return g[i] * g[i] })
		for i := range weights {
			weights[i] -= rate * (means[i]/a/(math.Sqrt(squares[i]/b)+float64(o.Epsilon)) + float64(o.Shrink)*weights[i])
		}
	})
}

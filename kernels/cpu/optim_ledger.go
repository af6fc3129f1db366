package cpu

import (
	"errors"

	"pith/kernels"
	"pith/kernels/reference"
)

func init() {
	register((*compiler).accumulate)
	register((*compiler).judge)
	register((*compiler).rollback)
}

func sumOfSquares(values []float32) float64 {
	var s0, s1, s2, s3 float64 // four chains of additions run side by side
	for ; len(values) >= 4; values = values[4:] {
		a, b, c, d := float64(values[0]), float64(values[1]), float64(values[2]), float64(values[3])
		s0, s1, s2, s3 = s0+a*a, s1+b*b, s2+c*c, s3+d*d
	}
	for _, v := range values {
		s0 += float64(v) * float64(v)
	}
	return s0 + s1 + s2 + s3
}

// total appends a stage that takes a sum over each span of n items. It returns the function by which a later stage
// adds those up, always in the same order.
func (c *compiler) total(n int, sum func(lo, hi int) float64) func() float64 {
	parts := make([]float64, ceilDiv(n, grain))
	c.spans(n, grain, func(_ *worker, lo, hi int) { parts[lo/grain] = sum(lo, hi) })
	return func() (total float64) {
		for _, part := range parts {
			total += part
		}
		return total
	}
}

func (c *compiler) accumulate(o *kernels.Accumulate) error {
	grad, all, ledger := floats(o.Grad), floats(o.Sum), floats(o.Ledger)
	squares := c.total(len(all), func(lo, hi int) float64 {
		sums, weight := all[lo:hi], float32(o.Images)/ledger[kernels.LedgerScale]
		if ledger[kernels.LedgerImages] == 0 {
			clear(sums)
		}
		for i, g := range grad[lo:hi] {
			sums[i] += weight * g
		}
		return sumOfSquares(sums)
	})
	c.serial(func() { ledger[kernels.LedgerSquares] += float32(squares()) })
	return errors.Join(holds(kernels.F32, o.Sum.Len(), o.Grad, o.Sum), holds(kernels.F32, kernels.LedgerLen, o.Ledger))
}

func (c *compiler) judge(o *kernels.Judge) error {
	ledger, scores, logged := floats(o.Ledger), floats(o.Scores), floats(o.Logged)
	c.serial(func() { reference.Judge(o, ledger, scores, logged) })
	return errors.Join(holds(kernels.F32, o.Scores.Shape[0]*kernels.ScoreLen, o.Scores, o.Logged), holds(kernels.F32, kernels.LedgerLen, o.Ledger))
}

func (c *compiler) rollback(o *kernels.Rollback) error {
	ledger, live, saved := floats(o.Ledger), floats(o.Live), floats(o.Saved)
	c.spans(len(live), grain, func(_ *worker, lo, hi int) {
		if ledger[kernels.LedgerSkip] != 0 {
			copy(live[lo:hi], saved[lo:hi])
		} else {
			copy(saved[lo:hi], live[lo:hi])
		}
	})
	return errors.Join(holds(kernels.F32, o.Live.Len(), o.Live, o.Saved), holds(kernels.F32, kernels.LedgerLen, o.Ledger))
}

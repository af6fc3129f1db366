package reference

import (
	"math"
	"slices"

	"pith/kernels"
	"pith/kernels/host"
)

func accumulate(o *kernels.Accumulate) {
	sums, ledger := load(o.Sum), load(o.Ledger)
	if ledger[kernels.LedgerImages] == 0 {
		clear(sums)
	}
	for i, grad := range load(o.Grad) {
		sums[i] += grad * float64(o.Images) / ledger[kernels.LedgerScale]
	}
	ledger[kernels.LedgerSquares] += sumOfSquares(sums)
	store(o.Sum, sums)
	store(o.Ledger, ledger)
}

func judge(o *kernels.Judge) {
	Judge(o, host.View[float32](o.Ledger), host.View[float32](o.Scores), host.View[float32](o.Logged))
}

// Judge runs that op on its tensors' values. It is a few steps of bookkeeping, so the CPU device uses it too.
func Judge(o *kernels.Judge, ledger, scores, logged []float32) {
	overflowed := func(v float32) bool { return o.Guard && (math.IsNaN(float64(v)) || math.IsInf(float64(v), 0)) }
	if ledger[kernels.LedgerImages] == 0 {
		ledger[kernels.LedgerSkip] = 0
	}
	if overflowed(ledger[kernels.LedgerSquares]) {
		ledger[kernels.LedgerSkip] = 1
	}
	copy(logged, scores)
	for score := range slices.Chunk(logged, kernels.ScoreLen) {
		ledger[kernels.LedgerImages]++
		if overflowed(score[kernels.ScoreLoss]) {
			ledger[kernels.LedgerSkip], score[kernels.ScoreLoss], score[kernels.ScoreCorrect] = 1, o.Guess, 0
		}
	}

	images, kept := float64(ledger[kernels.LedgerImages]), 1.0
	if length := math.Sqrt(float64(ledger[kernels.LedgerSquares])) / images; o.Clip > 0 {
		kept = min(1, float64(o.Clip)/(length+1e-6))
	}
	ledger[kernels.LedgerFactor], ledger[kernels.LedgerSquares] = float32(kept/images), 0
	if o.Final {
		ledger[kernels.LedgerImages] = 0
		rescale(o, ledger)
	}
}

// rescale counts an update as good or bad, and moves the loss scale.
func rescale(o *kernels.Judge, ledger []float32) {
	scale, good, bad, stuck := &ledger[kernels.LedgerScale], &ledger[kernels.LedgerGood], &ledger[kernels.LedgerBad], &ledger[kernels.LedgerStuck]
	if ledger[kernels.LedgerSkip] == 0 {
		*good, *bad, *stuck = *good+1, 0, 0
		if o.Interval > 0 && *good >= float32(o.Interval) {
			*scale, *good = min(*scale*o.Growth, kernels.MostScale), 0
		}
		return
	}
	*good, *bad = 0, *bad+1
	ledger[kernels.LedgerSkipped]++
	if o.Interval == 0 || *scale <= kernels.LeastScale {
		*stuck++
	} else if *bad >= float32(o.Patience) {
		*scale, *bad = max(*scale*o.Backoff, kernels.LeastScale), 0
	}
}

func rollback(o *kernels.Rollback) {
	if _, skip := verdict(o.Ledger); skip {
		store(o.Live, load(o.Saved))
	} else {
		store(o.Saved, load(o.Live))
	}
}

package devicetest

import (
	"fmt"
	"math"

	"pith/kernels"
)

func optimCases() (cases []Case) {
	for _, n := range []int{3, 64, 20_003} {
		for _, name := range []string{"sgd", "lars", "rmsprop", "adam"} {
			cases = append(cases, Case{fmt.Sprint(name, "/", n), func(b *Builder) []kernels.Op { return descend(b, n, optimizers[name]) }})
		}
		cases = append(cases, Case{fmt.Sprint("accumulate/", n), func(b *Builder) []kernels.Op { return accumulate(b, n) }})
	}
	return append(append(cases, constraintCases()...),
		Case{"lars/zero lengths", zeroLengths}, Case{"judge", judge}, Case{"rollback", rollback},
		Case{"centralize", centralize}, Case{"covariance", covariance}, Case{"precondition", precondition},
	)
}

// optimizers build each on the operands of SGD, in its usual form or its other one.
var optimizers = map[string]func(b *Builder, o kernels.SGD, other bool) kernels.Op{
	"sgd": func(_ *Builder, o kernels.SGD, _ bool) kernels.Op { return &o },
	"lars": func(b *Builder, o kernels.SGD, other bool) kernels.Op {
		o.Grad = b.Normal(kernels.F32, o.Grad.Len())
		return &kernels.LARS{SGD: o, Trust: 0.3, Epsilon: 0.5, Cap: other}
	},
	"rmsprop": func(b *Builder, o kernels.SGD, other bool) kernels.Op {
		return &kernels.RMSProp{SGD: o, Memory: 0.9, Epsilon: 0.1, Inside: other, Squares: b.Between(kernels.F32, 0, 2, o.Grad.Len())}
	},
	"adam": func(b *Builder, o kernels.SGD, other bool) kernels.Op {
		return &kernels.Adam{
			SGD: o, Memory: 0.999, Epsilon: 0.1, Shrink: 0.2, Uncorrected: other,
			Squares: b.Between(kernels.F32, 0, 0.01, o.Grad.Len()), Count: b.Whole(kernels.I32, 0, 2, 1),
		}
	},
}

// books is a ledger's entries. Those that it lacks are zero.
type books map[int]float64

func ledger(b *Builder, entries books) *kernels.Tensor {
	return b.Fill(kernels.F32, func(i int) float64 { return entries[i] }, kernels.LedgerLen)
}

// descend ends in a tick, so that the second run takes the next rate.
func descend(b *Builder, n int, optimizer func(*Builder, kernels.SGD, bool) kernels.Op) []kernels.Op {
	rates, clock := b.List(kernels.F32, 9, 0.5, 0.125, 9), b.List(kernels.I32, 40, 1)
	update := func(grad, rounded kernels.DType, other bool, ledger *kernels.Tensor) kernels.Op {
		o := kernels.SGD{
			Momentum: 0.9, Decay: 0.25, Nesterov: other, Grad: b.Normal(grad, n), Rates: rates, Clock: clock, Ledger: ledger,
			Weights: b.Normal(kernels.F32, n), Velocity: b.Normal(kernels.F32, n),
		}
		if rounded.Half() {
			o.Rounded = b.Empty(rounded, n)
		}
		return optimizer(b, o, other)
	}
	return []kernels.Op{
		update(b.Float, b.Float, false, nil), update(b.Float, b.Float, true, nil), update(kernels.F32, kernels.F32, false, nil),
		update(kernels.F32, b.Float, false, ledger(b, books{kernels.LedgerFactor: 0.3})),
		update(kernels.F32, b.Float, false, ledger(b, books{kernels.LedgerFactor: math.NaN(), kernels.LedgerSkip: 1})),
		tick(b, clock, 1500),
	}
}

func zeroLengths(b *Builder) (ops []kernels.Op) {
	for _, sizes := range [][2]float64{{0, 1}, {1, 0}, {0, 0}} {
		ops = append(ops, &kernels.LARS{Trust: 0.01, SGD: kernels.SGD{
			Decay: 0.5, Rates: b.List(kernels.F32, 0.5), Clock: b.List(kernels.I32, 0, 0),
			Weights: b.Between(kernels.F32, 0, sizes[0], 8), Grad: b.Between(kernels.F32, 0, sizes[1], 8), Velocity: b.Normal(kernels.F32, 8),
		}})
	}
	return ops
}

func accumulate(b *Builder, n int) []kernels.Op {
	overflowing := b.Fill(b.Float, func(i int) float64 { return 1 / float64(n-1-i) }, n)
	fresh, begun := books{kernels.LedgerScale: 8}, books{kernels.LedgerScale: 8, kernels.LedgerImages: 7, kernels.LedgerSquares: 3}
	return []kernels.Op{
		&kernels.Accumulate{Images: 5, Grad: b.Normal(b.Float, n), Sum: b.Empty(kernels.F32, n), Ledger: ledger(b, fresh)},
		&kernels.Accumulate{Images: 5, Grad: b.Normal(b.Float, n), Sum: b.Normal(kernels.F32, n), Ledger: ledger(b, begun)},
		&kernels.Accumulate{Images: 5, Grad: overflowing, Sum: b.Normal(kernels.F32, n), Ledger: ledger(b, begun)},
	}
}

// judge meets every kind of batch with every kind of ledger. Each second run goes on from what the first left.
func judge(b *Builder) (ops []kernels.Op) {
	dynamic := kernels.Judge{Guard: true, Final: true, Clip: 0.25, Guess: 2.5, Growth: 2, Backoff: 0.8, Interval: 2, Patience: 2}
	for _, o := range []kernels.Judge{dynamic, {Guard: true, Guess: 2.5}, {Guard: true, Final: true, Clip: 90}, {Final: true, Clip: 1}} {
		for i, entries := range []books{
			{kernels.LedgerScale: 4, kernels.LedgerSquares: 50, kernels.LedgerSkip: 1, kernels.LedgerStuck: 3},
			{kernels.LedgerScale: 4, kernels.LedgerSquares: 50, kernels.LedgerSkip: 1, kernels.LedgerImages: 6},
			{kernels.LedgerScale: 1.125, kernels.LedgerSquares: math.Inf(1), kernels.LedgerBad: 1},
			{kernels.LedgerScale: kernels.LeastScale, kernels.LedgerSquares: math.NaN(), kernels.LedgerGood: 1},
			{kernels.LedgerScale: kernels.MostScale, kernels.LedgerGood: 1},
		} {
			for _, last := range []float64{1, math.NaN()} {
				images := []int{3, 300}[i%2]
				scores := b.Fill(kernels.F32, func(i int) float64 {
					if i == (images-1)*kernels.ScoreLen+kernels.ScoreLoss {
						return last
					}
					return b.Rand.Float64()
				}, images, kernels.ScoreLen)
				o := o
				o.Scores, o.Logged, o.Ledger = scores, b.Like(scores), ledger(b, entries)
				ops = append(ops, &o)
			}
		}
	}
	return ops
}

func rollback(b *Builder) (ops []kernels.Op) {
	for i, n := range []int{5, 5, 1024, 1024} {
		ops = append(ops, &kernels.Rollback{Ledger: ledger(b, books{kernels.LedgerSkip: float64(i % 2)}), Live: b.Normal(kernels.F32, n), Saved: b.Normal(kernels.F32, n)})
	}
	return ops
}

func centralize(b *Builder) []kernels.Op {
	return []kernels.Op{
		&kernels.Centralize{Inputs: 3, Grad: b.Between(kernels.F32, 0, 1, 5, 3, 2, 8)},
		&kernels.Centralize{Inputs: 700, Grad: b.Between(kernels.F32, 0, 1, 30, 1, 1, 700)},
	}
}

func covariance(b *Builder) []kernels.Op {
	one := kernels.Size{H: 1, W: 1}
	odd := kernels.Window{Size: kernels.Size{H: 3, W: 2}, Stride: kernels.Size{H: 1, W: 2}, Pad: kernels.Insets{Top: 2, Left: 1, Bottom: 1}, Gap: kernels.Size{H: 1}}
	return []kernels.Op{
		&kernels.Covariance{Window: odd, Inputs: 7, X: b.Normal(kernels.F32, 2, 9, 12, 8), Blocks: b.Empty(kernels.F32, 3, 19, 19)},
		&kernels.Covariance{Window: kernels.Window{Size: one, Stride: one}, Inputs: 32, X: b.Normal(kernels.F32, 5, 1, 1, 32), Blocks: b.Empty(kernels.F32, 1, 32, 32)},
	}
}

func precondition(b *Builder) []kernels.Op {
	symmetric := func(count, side int) *kernels.Tensor {
		return b.Fill(kernels.F32, func(at int) float64 {
			block, i, j := at/side/side, at/side%side, at%side
			return math.Sin(float64(block + (i+1)*(j+1)))
		}, count, side, side)
	}
	return []kernels.Op{
		&kernels.Precondition{Outputs: 13, Inputs: 7, Left: symmetric(3, 5), Right: symmetric(3, 19), Grad: b.Normal(kernels.F32, 16, 3, 2, 8)},
		&kernels.Precondition{Outputs: 32, Inputs: 64, Left: symmetric(1, 32), Right: symmetric(2, 32), Grad: b.Normal(kernels.F32, 32, 1, 1, 64)},
	}
}

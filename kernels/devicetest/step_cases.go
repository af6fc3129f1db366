package devicetest

import (
	"fmt"

	"pith/kernels"
)

func stepCases() []Case {
	var cases []Case
	for _, channels := range [][2]int{{1, 1}, {1, 8}, {3, 3}, {3, 4}, {3, 16}} {
		cases = append(cases, Case{fmt.Sprint("gather/", channels), func(b *Builder) []kernels.Op {
			return gather(b, b.Normal(b.Float, channels[0], 256), channels[1])
		}})
	}
	for _, size := range [][3]int{{7, 10, 10}, {7, 10, 16}, {1, 2, 8}, {3, 1000, 1008}, {300, 3, 3}} {
		cases = append(cases, Case{fmt.Sprint("loss/", size), func(b *Builder) []kernels.Op { return loss(b, size[0], size[1], size[2]) }})
	}
	for _, n := range []int{3, 64, 40_003} {
		cases = append(cases, Case{fmt.Sprint("sgd/", n), func(b *Builder) []kernels.Op { return descend(b, n) }})
	}
	return cases
}

// gather ends in a tick, so that the second run takes the next batch.
func gather(b *Builder, table *kernels.Tensor, padded int) []kernels.Op {
	const count, batch, height, width = 6, 3, 5, 9
	picks := []float64{
		0, 0, 0, 0, // before the cursor
		5, 0, 0, 0, 2, 0, 0, 1, 2, -2, 3, 0,
		0, 1, -2, 1, 4, 7, 0, 0, 1, 0, 0, 0,
	}
	plain := kernels.Gather{
		Images: b.Whole(kernels.U8, 0, 255, count, height, width, table.Shape[0]),
		Picks:  b.Fill(kernels.I32, func(i int) float64 { return picks[i] }, len(picks)/kernels.PickLen, kernels.PickLen),
		Clock:  b.List(kernels.I32, 1, 0),
		Table:  constant(table),
		X:      b.Empty(table.Type, batch, height, width, padded),
	}
	labelled := plain
	labelled.X, labelled.Labels, labelled.Targets = b.Like(plain.X), b.Whole(kernels.I32, 0, 999, count), b.Empty(kernels.I32, batch)
	return []kernels.Op{&plain, &labelled, tick(b, plain.Clock, batch)}
}

func tick(b *Builder, clock *kernels.Tensor, batch int) kernels.Op {
	return &kernels.Tick{
		Scores: b.Between(kernels.F32, 0, 3, batch, kernels.ScoreLen),
		Clock:  clock,
		Log:    b.Normal(kernels.F32, 4, kernels.ScoreLen),
	}
}

func loss(b *Builder, batch, classes, padded int) []kernels.Op {
	targets := b.Whole(kernels.I32, 0, classes-1, batch)
	var ops []kernels.Op
	for i, logits := range []*kernels.Tensor{
		b.Normal(b.Float, batch, 1, 1, padded),
		b.Between(b.Float, -200, 200, batch, 1, 1, padded), // exp of these overflows
		b.Whole(b.Float, 0, 1, batch, 1, 1, padded),        // ties
	} {
		scores := b.Empty(kernels.F32, batch, kernels.ScoreLen)
		ops = append(ops,
			&kernels.SoftmaxLoss{Classes: classes, Smoothing: 0.1, Logits: logits, Targets: targets, Scores: scores, DLogits: b.Like(logits)},
			&kernels.SoftmaxLoss{Classes: classes, Logits: logits, Targets: targets, Scores: b.Like(scores)},
		)
		if i == 0 {
			ops = append(ops, &kernels.SoftmaxLoss{Classes: classes, Logits: logits, Targets: targets, Scores: b.Like(scores), DLogits: b.Like(logits)})
		}
	}
	return ops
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

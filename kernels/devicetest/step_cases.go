package devicetest

import (
	"fmt"

	"pith/kernels"
)

func stepCases() []Case {
	var cases []Case
	for _, size := range [][3]int{{7, 10, 10}, {7, 10, 16}, {1, 2, 8}, {3, 1000, 1008}, {300, 3, 3}} {
		cases = append(cases, Case{fmt.Sprint("loss/", size), func(b *Builder) []kernels.Op { return loss(b, size[0], size[1], size[2]) }})
	}
	return cases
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

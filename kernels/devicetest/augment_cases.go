package devicetest

import (
	"fmt"

	"pith/kernels"
)

func augmentCases() (cases []Case) {
	for _, channels := range [][2]int{{1, 1}, {1, 8}, {3, 3}, {3, 4}, {3, 16}} {
		cases = append(cases, Case{fmt.Sprint("gather/", channels), func(b *Builder) []kernels.Op {
			return gather(b, b.Normal(b.Float, channels[0], 256), channels[1])
		}})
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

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
	for _, c := range []struct {
		channels, padded, height, width int
		bgr                             bool
	}{{1, 1, 5, 9, false}, {1, 8, 20, 31, false}, {3, 3, 4, 3, false}, {3, 4, 19, 30, false}, {3, 8, 11, 13, true}} {
		cases = append(cases, Case{fmt.Sprint("augment/", c), func(b *Builder) []kernels.Op {
			return augment(b, c.channels, c.bgr, b.Empty(b.Float, 4, c.height, c.width, c.padded))
		}})
	}
	for _, c := range [][3]int{{3, 2, 1}, {70, 10, 5}, {40, 77, 30}} {
		cases = append(cases, Case{fmt.Sprint("hits/", c), func(b *Builder) []kernels.Op {
			batch, classes, k := c[0], c[1], c[2]
			return []kernels.Op{&kernels.Hits{ // Whole logits are often equal.
				K: k, Classes: classes, Logits: b.Whole(b.Float, -4, 4, batch, 1, 1, classes+3),
				Targets: b.Whole(kernels.I32, 0, classes-1, batch), Clock: b.List(kernels.I32, 0, 1), Log: b.List(kernels.I32, 7, 7, 7),
			}}
		}})
	}
	return cases
}

// augment takes two batches of four. Its rows make no change, then each kind alone, and then all in several orders.
func augment(b *Builder, channels int, bgr bool, x *kernels.Tensor) []kernels.Op {
	const count, height, width = 5, 11, 13
	rows := [][kernels.PickLen + kernels.ChangeLen]float64{
		{0, 0, 0, 0, 0, 0, height, width, 1, 0, 1, 1, 1, 0, 0b11100100, 0, 0, 0}, // before the cursor
		{4, 0, 0, 0, 0, 0, height, width, 1, 0, 1, 1, 1, 0, 0b11100100, 0, 0, 0},
		{1, 2, -1, 1, 3, 2, 6, 11, 1, 0, 1, 1, 1, 0, 0b11100100, 0, 0, 0},
		{2, 0, 0, 0, 0, 0, height, width, 0.8, 0.6, 1, 1, 1, 0, 0b11100100, -1, 1, 3},
		{2, 0, 0, 0, 0, 0, height, width, 1, 0, 1.3, 0.6, 1.4, 0.2, 0b11100100, 0, 0, 0},
		{3, -1, 1, 0, 10, 12, 1, 1, 0.6, -0.8, 0.7, 1.5, 0, -0.5, 0b00011011, 2, 2, 40},
		{0, 1, 0, 1, 1, 0, 10, 4, 0, 1, 1.1, 1.2, 0.5, -0.1, 0b01110010, 1, 0, 2},
		{4, 0, 0, 1, 0, 5, 3, 8, -0.96, 0.28, 0, 1, 1, 0.4, 0b10001101, 0, 0, 0},
		{1, 99, 0, 0, 2, 2, 7, 7, 1, 0, 1, 0.5, 1, 0.3, 0b11100100, 0, 0, 0},
	}
	columns := func(t kernels.DType, first, n int) *kernels.Tensor {
		return b.Fill(t, func(i int) float64 { return rows[i/n][first+i%n] }, len(rows), n)
	}
	o := &kernels.Augment{
		BGR: bgr, Images: b.Whole(kernels.U8, 0, 255, count, height, width, channels),
		Picks: columns(kernels.I32, 0, kernels.PickLen), Changes: columns(kernels.F32, kernels.PickLen, kernels.ChangeLen),
		Clock: b.List(kernels.I32, 1, 0), Standard: constant(b.Between(kernels.F32, 0.2, 0.6, 2, channels)), X: x,
	}
	if !bgr {
		o.Labels, o.Targets = b.Whole(kernels.I32, 0, 999, count), b.Empty(kernels.I32, x.Shape[0])
	}
	return []kernels.Op{o, tick(b, o.Clock, x.Shape[0])}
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

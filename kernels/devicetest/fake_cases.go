package devicetest

import (
	"fmt"
	"math"

	"pith/kernels"
)

func fakeCases() []Case {
	cases := []Case{
		{"fake/ties go to even", func(b *Builder) []kernels.Op {
			x := b.Fill(b.Float, func(i int) float64 { return float64(i-20) / 4 }, 43)
			return []kernels.Op{&kernels.FakeQuantize{Limit: 7, X: x, Range: b.List(kernels.F32, 3.5), Y: b.Like(x)}}
		}},
		{"fake/values that are not finite", notFinite},
		{"fake/the window", slidingWindow},
	}
	// The last shape takes several tasks, or blocks.
	for _, shape := range [][]int{{1, 1, 1, 1}, {5, 3, 3, 1}, {3, 5, 7, 3}, {4, 3, 3, 16}, {3, 9, 8, 96}} {
		cases = append(cases, Case{fmt.Sprint("fake/", shape), func(b *Builder) []kernels.Op {
			x, other, w, ranges := b.Normal(b.Float, shape...), b.Normal(b.Float, shape...), b.Normal(kernels.F32, shape...), [3]*kernels.Tensor{}
			for i := range ranges {
				ranges[i] = b.Empty(kernels.F32, 1)
			}
			// Among these filters are a dead one and one below the least range.
			uneven := b.Fill(kernels.F32, func(i int) float64 { return b.Rand.NormFloat64() * []float64{1, 0, 1e-12, 30, 0.1}[i*shape[0]/x.Len()] }, shape...)
			return []kernels.Op{
				&kernels.Observe{X: w, Range: ranges[0]},
				&kernels.Observe{X: x, State: b.List(kernels.F32, 3.5, 1, 1, 9), Range: ranges[1]},
				&kernels.Observe{Rule: kernels.AveragePeak, X: x, State: b.List(kernels.F32, 0.001, 1, 1, 0), Range: ranges[2]},
				&kernels.Observe{Rule: kernels.AveragePeak, Dry: true, X: x, State: b.List(kernels.F32, 2, 10, 20, 50), Range: b.Empty(kernels.F32, 1)},
				&kernels.FakeQuantize{Limit: 127, X: w, Range: ranges[0], Y: b.Like(x)},
				&kernels.FakeQuantize{Limit: 1, X: x, Range: ranges[1], Y: b.Like(x)},
				&kernels.FakeQuantize{Limit: 127, X: x, Range: b.List(kernels.F32, 0, 1, 1, 1), Y: b.Like(x)},
				&kernels.FakeQuantize{Limit: 7, X: other, Range: ranges[2], Y: b.alias(other)},
				&kernels.FakeFilters{Limit: 127, W: w, Y: b.Like(x)},
				&kernels.FakeFilters{Limit: 3, W: uneven, Y: b.Like(x)},
			}
		}})
	}
	return cases
}

// notFinite checks that such a value moves no range, that infinity is clipped, and that NaN stays NaN.
func notFinite(b *Builder) (ops []kernels.Op) {
	for _, bad := range []float64{math.Inf(-1), math.NaN()} {
		holding := func(t kernels.DType) *kernels.Tensor {
			return b.Fill(t, func(i int) float64 { return map[bool]float64{true: bad, false: 0.25}[i == 3] }, 2, 16)
		}
		x := holding(b.Float)
		for _, rule := range []kernels.RangeRule{kernels.BatchPeak, kernels.WindowPeak, kernels.AveragePeak} {
			ops = append(ops, &kernels.Observe{
				Rule: rule, X: x, State: b.List(kernels.F32, 2, 10, 20, 4), Window: b.List(kernels.F32, 1, 2, 1), Range: b.Empty(kernels.F32, 1),
			})
		}
		ops = append(ops,
			&kernels.FakeQuantize{Limit: 127, X: x, Range: b.List(kernels.F32, 2), Y: b.Like(x)},
			&kernels.FakeFilters{Limit: 127, W: holding(kernels.F32), Y: b.Like(x)},
		)
	}
	return ops
}

// slidingWindow overwrites a window's highest peak, its second highest and others, with lower peaks and a higher one.
func slidingWindow(b *Builder) (ops []kernels.Op) {
	const places = 700
	for i, c := range []struct{ steps, peak float64 }{{places + 4, 1}, {places + 4, 1}, {4, 3.5}, {3 * places, 1}, {places - 1, 5}, {600, 2}} {
		window := b.Fill(kernels.F32, func(i int) float64 { return 0.5 + map[int]float64{4: 3.5, 600: 2.5}[i] }, places)
		ops = append(ops, &kernels.Observe{
			Rule: kernels.WindowPeak, Dry: i == 0, X: b.List(b.Float, 0.5, -c.peak, 0),
			State: b.List(kernels.F32, 4, 1, 1, c.steps), Window: window, Range: b.Empty(kernels.F32, 1),
		})
	}
	return ops
}

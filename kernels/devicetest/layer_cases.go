package devicetest

import (
	"fmt"
	"math"

	"pith/kernels"
)

// maps are shapes for the ops that work on each value or each channel: wide and narrow, aligned and not.
var maps = [][]int{{2, 4, 4, 16}, {3, 5, 7, 13}, {9, 16, 16, 8}, {2, 1, 1, 200}, {5, 3, 3, 1}, {2, 3, 3, 2064}}

type pool struct {
	window kernels.Window
	x      []int
}

var pools = []pool{
	{Square(2, 2, 0), []int{2, 8, 8, 16}},
	{Square(2, 2, 0), []int{2, 7, 7, 6}}, // the last row and column lie under no window
	{Square(3, 2, 1), []int{2, 9, 10, 32}},
	{Square(3, 1, 1), []int{1, 5, 5, 11}},
	{Square(7, 1, 0), []int{3, 7, 7, 64}}, // global
	{lopsided, []int{2, 7, 11, 8}},
}

func (p pool) String() string { return fmt.Sprintf("%v_%v", p.x, p.window) }

func (p pool) y() []int {
	out := p.window.Positions(kernels.Size{H: p.x[1], W: p.x[2]})
	return []int{p.x[0], out.H, out.W, p.x[3]}
}

func poolCases() []Case {
	cases := []Case{{"pool/dilated", func(b *Builder) []kernels.Op {
		p := pool{dilated(Square(3, 2, 1), 1, 2), []int{2, 9, 12, 16}}
		x, dy, argmax := b.Normal(b.Float, p.x...), b.Normal(b.Float, p.y()...), b.Empty(kernels.U8, p.y()...)
		return []kernels.Op{
			&kernels.MaxPool{Window: p.window, X: x, Y: b.Like(dy), Argmax: argmax},
			&kernels.MaxPoolGrad{Window: p.window, DY: dy, Argmax: argmax, DX: b.Like(x)},
			&kernels.MaxPool{Window: p.window, X: anyInt8(b, p.x), Y: b.Empty(kernels.I8, p.y()...)},
		}
	}}}
	for _, p := range pools {
		cases = append(cases, Case{"pool/" + p.String(), func(b *Builder) []kernels.Op {
			// Few and negative values make ties, and would lose to padding.
			x, dy := b.Whole(b.Float, -5, -1, p.x...), b.Normal(b.Float, p.y()...)
			argmax := b.Empty(kernels.U8, p.y()...)
			return []kernels.Op{
				&kernels.MaxPool{Window: p.window, X: x, Y: b.Like(dy), Argmax: argmax},
				&kernels.MaxPoolGrad{Window: p.window, DY: dy, Argmax: argmax, DX: b.Like(x)},
				&kernels.MaxPool{Window: p.window, X: b.Normal(b.Float, p.x...), Y: b.Like(dy)},
				&kernels.AvgPool{Window: p.window, X: x, Y: b.Like(dy)},
				&kernels.AvgPoolGrad{Window: p.window, DY: dy, DX: b.Like(x)},
			}
		}})
	}
	return cases
}

func normCases() []Case {
	cases := []Case{{"moments/far from zero", func(b *Builder) []kernels.Op {
		x := b.Fill(b.Float, func(int) float64 { return 0.1 + b.Rand.NormFloat64()/1000 }, 8, 16, 16, 16)
		return []kernels.Op{&kernels.Moments{Epsilon: 1e-9, X: x, Stats: b.Empty(kernels.F32, 2, 16)}}
	}}, {"moments/one value a channel", func(b *Builder) []kernels.Op {
		return []kernels.Op{&kernels.Moments{
			Epsilon: 1e-5, Momentum: 0.1, X: b.Normal(b.Float, 1, 1, 1, 16),
			Stats: b.Empty(kernels.F32, 2, 16), Running: b.Between(kernels.F32, 0.5, 2, 2, 16),
		}}
	}}}
	for _, shape := range maps {
		cases = append(cases, Case{fmt.Sprint("norm/", shape), func(b *Builder) []kernels.Op {
			value := func() *kernels.Tensor { return b.Normal(b.Float, shape...) }
			pair := func() *kernels.Tensor { return b.Between(kernels.F32, 0.5, 2, 2, shape[3]) }
			x, dy, stats, affine := value(), value(), pair(), b.Normal(kernels.F32, 2, shape[3])
			own := []*kernels.Tensor{value(), value(), value(), value(), value()}
			return []kernels.Op{
				&kernels.Moments{Epsilon: 1e-3, Momentum: 0.25, X: x, Stats: b.Like(stats), Running: pair()},
				&kernels.Normalize{X: x, Stats: stats, Affine: affine, Y: b.Like(x)},
				&kernels.Normalize{Activation: kernels.ReLU, X: own[0], Stats: stats, Affine: affine, Y: b.alias(own[0])},
				&kernels.Normalize{Activation: kernels.ReLU, X: x, Stats: stats, Affine: affine, Residual: own[1], Y: b.alias(own[1])},
				&kernels.NormalizeGradSums{X: x, Stats: stats, DY: dy, DAffine: b.Like(stats)},
				&kernels.NormalizeGradSums{X: x, Stats: stats, DY: dy, Y: rectified(b, shape), G: b.Like(x), DAffine: b.Like(stats)},
				&kernels.NormalizeGradSums{X: x, Stats: stats, DY: own[2], Y: rectified(b, shape), G: b.alias(own[2]), DAffine: b.Like(stats)},
				&kernels.NormalizeGradInput{X: x, Stats: stats, Affine: affine, DY: own[3], DAffine: pair(), DX: b.alias(own[3])},
				&kernels.NormalizeGradInput{X: own[4], Stats: stats, Affine: affine, DY: dy, DAffine: pair(), DX: b.alias(own[4])},
			}
		}})
	}
	return cases
}

func rectified(b *Builder, shape []int) *kernels.Tensor {
	return b.Fill(b.Float, func(int) float64 { return max(b.Rand.NormFloat64(), 0) }, shape...)
}

func elementCases() []Case {
	cases := []Case{{"NaN is never lost", notANumber}}
	for _, shape := range maps {
		cases = append(cases, Case{fmt.Sprint("elements/", shape), func(b *Builder) []kernels.Op {
			x, y, dy := b.Normal(b.Float, shape...), b.Normal(b.Float, shape...), b.Normal(b.Float, shape...)
			return []kernels.Op{
				&kernels.ChannelSum{X: x, Sum: b.Empty(kernels.F32, shape[3])},
				&kernels.Add{A: x, B: y, Y: b.Like(x)},
				&kernels.Add{A: x, B: x, Y: b.Like(x)},
				&kernels.Add{Activation: kernels.ReLU, A: x, Y: b.Like(x)},
				&kernels.Add{Activation: kernels.ReLU, A: x, B: y, Y: b.alias(y)},
				&kernels.ReLUGrad{Y: rectified(b, shape), DY: x, DX: b.Like(x)},
				&kernels.ReLUGrad{Y: rectified(b, shape), DY: dy, DX: b.alias(dy)},
			}
		}})
	}
	return cases
}

// notANumber sends NaN through the ops that could hide it: a run that has gone wrong must show it in its loss.
func notANumber(b *Builder) []kernels.Op {
	x := b.Fill(b.Float, func(i int) float64 {
		if i%97 == 5 {
			return math.NaN()
		}
		return b.Rand.NormFloat64()
	}, 2, 6, 6, 16)
	pair, pointwise := b.Between(kernels.F32, 0.5, 2, 2, 16), conv(2, 6, 16, 16, Square(1, 1, 0), 1)
	return []kernels.Op{
		&kernels.Add{Activation: kernels.ReLU, A: x, Y: b.Like(x)},
		&kernels.Normalize{Activation: kernels.ReLU, X: x, Stats: pair, Affine: pair, Y: b.Like(x)},
		&kernels.Conv{Geometry: pointwise.Geometry, Activation: kernels.ReLU, X: x, W: pointwise.filters(b), Y: b.Like(x)},
		&kernels.MaxPool{Window: Square(2, 2, 0), X: x, Y: b.Empty(b.Float, 2, 3, 3, 16)},
	}
}

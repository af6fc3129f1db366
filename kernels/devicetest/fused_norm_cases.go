package devicetest

import (
	"fmt"
	"math"

	"pith/kernels"
)

// bundled are shapes whose pixels are whole bundles at every precision.
var bundled = [][]int{{2, 4, 4, 16}, {5, 16, 15, 8}, {2, 1, 3, 200}}

// exactNorm returns a batch norm whose arithmetic is exact in float32, so that no bit of a mask and no rounding to a step
// hangs on the last place. Its results include zero and 6 themselves, and some of its scales are negative or zero.
func exactNorm(b *Builder, activation kernels.Activation, shape []int) *kernels.Normalize {
	eighths := func(t kernels.DType, most int, shape ...int) *kernels.Tensor {
		return b.Fill(t, func(int) float64 { return float64(b.Rand.IntN(2*most+1)-most) / 8 }, shape...)
	}
	channels := shape[3]
	stats := b.Fill(kernels.F32, func(i int) float64 { return float64(1+b.Rand.IntN(4)) / float64(1+i/channels) }, 2, channels)
	return &kernels.Normalize{
		Activation: activation, X: eighths(b.Float, 64, shape...), Stats: stats, Affine: eighths(kernels.F32, 12, 2, channels), Y: b.Empty(b.Float, shape...),
	}
}

func bundlesOf(t *kernels.Tensor) int { return t.Channels() * t.Type.Size() / kernels.BundleBytes }

func withMask(b *Builder, n *kernels.Normalize) *kernels.Normalize {
	n.Mask = b.Empty(kernels.U8, n.Y.Len()/n.Y.Channels(), bundlesOf(n.Y))
	return n
}

func withResidual(b *Builder, n *kernels.Normalize) *kernels.Normalize {
	n.Residual = b.Whole(b.Float, -4, 4, n.X.Shape...)
	return n
}

// Masks returns a batch norm with masks, forward and backward.
func Masks(shape ...int) Case {
	return Case{fmt.Sprint("masks/", shape), func(b *Builder) []kernels.Op {
		n, capped := withMask(b, exactNorm(b, kernels.ReLU, shape)), withMask(b, withResidual(b, exactNorm(b, kernels.ReLU6, shape)))
		capped.Y = b.alias(capped.Residual)
		dy, own, other := b.Normal(b.Float, shape...), b.Normal(b.Float, shape...), b.Normal(b.Float, shape...)
		return []kernels.Op{
			n, capped,
			&kernels.NormalizeGradSums{X: n.X, Stats: n.Stats, DY: dy, Mask: n.Mask, DAffine: b.Like(n.Stats)},
			&kernels.NormalizeGradSums{X: n.X, Stats: n.Stats, DY: own, Mask: capped.Mask, G: b.alias(own), DAffine: b.Like(n.Stats)},
			&kernels.NormalizeGradInput{X: n.X, Stats: n.Stats, Affine: n.Affine, DY: other, Mask: n.Mask, DAffine: n.Affine, DX: b.alias(other)},
		}
	}}
}

func maskCases() []Case {
	cases := []Case{{"masks/NaN passes, and gets no gradient", func(b *Builder) []kernels.Op {
		n := withMask(b, exactNorm(b, kernels.ReLU6, bundled[0]))
		n.X = b.Fill(b.Float, func(i int) float64 { return []float64{math.NaN(), 2, -1}[i%3] }, bundled[0]...)
		return []kernels.Op{n}
	}}}
	for _, shape := range bundled {
		cases = append(cases, Masks(shape...))
	}
	return cases
}

func normPoolCases() (cases []Case) {
	for _, p := range append([]pool{{dilated(Square(3, 2, 1), 1, 2), []int{2, 9, 12, 16}}}, pools...) {
		cases = append(cases, Case{"norm and pool/" + p.String(), func(b *Builder) []kernels.Op {
			n, dy, argmax := exactNorm(b, kernels.ReLU, p.x), b.Normal(b.Float, p.y()...), b.Empty(kernels.U8, p.y()...)
			x := b.Normal(b.Float, p.x...)
			return []kernels.Op{
				&kernels.NormalizePool{Window: p.window, X: n.X, Stats: n.Stats, Affine: n.Affine, Y: b.Like(dy), Argmax: argmax, Winners: b.Like(dy)},
				&kernels.NormalizePool{
					Window: p.window, X: spread(b, true, p.x...), Stats: n.Stats, Affine: n.Affine, Y: b.Like(dy), Argmax: b.Like(argmax), Winners: b.Like(dy),
				},
				&kernels.NormalizePoolGrad{Window: p.window, X: x, Stats: n.Stats, Affine: n.Affine, DY: dy, Argmax: argmax, DAffine: n.Affine, DX: b.alias(x)},
			}
		}})
	}
	return cases
}

// FakeNorms returns batch norms that find extremes and peaks, and round their results.
func FakeNorms(shape ...int) Case {
	return Case{fmt.Sprint("fake norm/", shape), func(b *Builder) (ops []kernels.Op) {
		rounding := func(n *kernels.Normalize) *kernels.Normalize {
			n.Limit, n.Range = 7, b.List(kernels.F32, 7.3)
			return n
		}
		plain := rounding(exactNorm(b, kernels.Linear, shape))
		plain.Y = b.alias(plain.X)
		for _, x := range []*kernels.Tensor{b.Normal(b.Float, shape...), b.Between(b.Float, 1, 2, shape...), spread(b, true, shape...)} {
			ops = append(ops, &kernels.Moments{Epsilon: 1e-3, X: x, Stats: b.Like(plain.Stats), Extremes: b.Empty(b.Float, 2, 1, 1, shape[3])})
		}
		if ops = append(ops, rounding(exactNorm(b, kernels.ReLU, shape)), plain); shape[3]%8 != 0 {
			return ops
		}
		for _, n := range []*kernels.Normalize{
			withMask(b, rounding(exactNorm(b, kernels.ReLU6, shape))),
			withMask(b, rounding(withResidual(b, exactNorm(b, kernels.ReLU, shape)))),
			withResidual(b, exactNorm(b, kernels.Linear, shape)),
			{X: spread(b, true, shape...), Stats: plain.Stats, Affine: plain.Affine, Y: b.Like(plain.X)},
		} {
			n.Peaks, ops = b.Empty(kernels.F32, bundlesOf(n.Y)), append(ops, n)
		}
		return ops
	}}
}

func fakeNormCases() []Case {
	cases := []Case{FakeNorms(3, 5, 7, 13), {"fake/several layers", func(b *Builder) []kernels.Op {
		all := &kernels.FakeLayers{}
		for i, shape := range [][]int{{3, 7, 7, 4}, {5, 3, 3, 1}, {2, 3, 3, 320}, {1, 1, 1, 8}} {
			all.Layers = append(all.Layers, &kernels.FakeFilters{Limit: 127 >> i, W: b.Normal(kernels.F32, shape...), Y: b.Empty(b.Float, shape...)})
		}
		return []kernels.Op{all}
	}}}
	for _, shape := range bundled {
		cases = append(cases, FakeNorms(shape...))
	}
	return cases
}

// IntegerAdd returns the integer convolution with an add after it.
func (c Conv) IntegerAdd() Case {
	return Case{"add/" + c.String(), func(b *Builder) []kernels.Op {
		plain, rectified := c.intConv(b, kernels.Linear, -128, 7, kernels.I8), c.intConv(b, kernels.ReLU, 21, -30, kernels.I8)
		// Half of the first one's sums are ties.
		plain.Then = &kernels.IntAdd{Activation: kernels.ReLU, AZero: 7, BZero: -128, YZero: -101, AMultiplier: 0.5, BMultiplier: 1}
		rectified.Then = &kernels.IntAdd{AZero: -30, BZero: 9, YZero: 12, AMultiplier: 0.613, BMultiplier: 1.171}
		for _, o := range []*kernels.IntConv{plain, rectified} {
			o.Then.A, o.Then.B, o.Then.Y = o.Y, anyInt8(b, o.Y.Shape), o.Y
		}
		return []kernels.Op{plain, rectified}
	}}
}

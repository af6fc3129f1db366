package devicetest

import (
	"fmt"
	"math"

	"pith/kernels"
)

func anyInt8(b *Builder, shape []int) *kernels.Tensor {
	return b.Whole(kernels.I8, math.MinInt8, math.MaxInt8, shape...)
}

func (c Conv) intConv(b *Builder, activation kernels.Activation, xZero, yZero int32, out kernels.DType) *kernels.IntConv {
	x, w, y := c.shapes()
	// A sum is about 8,000·√fanIn, so these multipliers use the output's range, and overrun it a little.
	unit := 1 / math.Sqrt(c.fanIn())
	return &kernels.IntConv{
		Geometry: c.Geometry, Activation: activation, XZero: xZero, YZero: yZero,
		X:          anyInt8(b, x),
		W:          constant(b.Whole(kernels.I8, -127, 127, w...)),
		Bias:       constant(b.Whole(kernels.I32, -20_000, 20_000, c.K)),
		Multiplier: constant(b.Between(kernels.F32, 0.002*unit, 0.012*unit, c.K)),
		Y:          b.Empty(out, y...),
	}
}

// Integer returns the integer convolution with several zero points, and with each type of output.
func (c Conv) Integer() Case {
	return Case{"conv/" + c.String(), func(b *Builder) []kernels.Op {
		return []kernels.Op{
			c.intConv(b, kernels.ReLU, -128, -128, kernels.I8),
			c.intConv(b, kernels.Linear, -128, 7, kernels.I8),
			c.intConv(b, kernels.ReLU, 21, -30, kernels.I8),
			c.intConv(b, kernels.Linear, 0, 0, kernels.F32),
			c.intConv(b, kernels.ReLU, -128, 0, kernels.F32),
		}
	}}
}

func integerCases() []Case {
	cases := []Case{
		{"conv/the largest sums", largestSums},
		{"ties go to even", ties},
		{"gather", func(b *Builder) []kernels.Op { return gather(b, anyInt8(b, []int{3, 256}), 4) }},
	}
	for _, c := range convs {
		cases = append(cases, c.Integer())
	}
	for _, p := range pools {
		cases = append(cases, Case{"pool/" + p.String(), func(b *Builder) []kernels.Op {
			x, area := anyInt8(b, p.x), float32(p.window.Size.H*p.window.Size.W)
			return []kernels.Op{
				&kernels.MaxPool{Window: p.window, X: b.Whole(kernels.I8, -128, 3, p.x...), Y: b.Empty(kernels.I8, p.y()...)},
				&kernels.IntAvgPool{Window: p.window, XZero: -128, YZero: -101, Multiplier: 1.37 / area, X: x, Y: b.Empty(kernels.I8, p.y()...)},
			}
		}})
	}
	for _, shape := range maps {
		cases = append(cases, Case{fmt.Sprint("elements/", shape), func(b *Builder) []kernels.Op {
			x, y := anyInt8(b, shape), anyInt8(b, shape)
			return []kernels.Op{
				&kernels.IntAdd{AZero: -128, BZero: 9, YZero: -40, AMultiplier: 0.613, BMultiplier: 1.171, A: x, B: y, Y: b.Like(x)},
				&kernels.IntAdd{Activation: kernels.ReLU, AZero: 3, YZero: -100, AMultiplier: 1.913, A: x, Y: b.Like(x)},
				&kernels.IntAdd{Activation: kernels.ReLU, AZero: 3, BZero: -5, YZero: -128, AMultiplier: 0.93, BMultiplier: 0.41, A: x, B: y, Y: b.alias(y)},
				&kernels.Quantize{Scale: 0.013, Zero: -17, X: b.Normal(kernels.F32, shape...), Y: b.Like(x)},
				&kernels.Quantize{Scale: 1e-12, Zero: 5, X: b.Normal(kernels.F32, shape...), Y: b.Like(x)}, // beyond int32
				&kernels.Dequantize{Scale: 0.013, Zero: -17, X: x, Y: b.Empty(kernels.F32, shape...)},
			}
		}})
	}
	return cases
}

// largestSums multiplies 255 by ±127 all through a 3×3×512 window, which overflows any 16-bit partial sum.
func largestSums(b *Builder) []kernels.Op {
	const k, fanIn = 16, 3 * 3 * 512
	return []kernels.Op{&kernels.IntConv{
		Geometry:   kernels.Geometry{Window: Square(3, 1, 1), Groups: 1},
		XZero:      -128,
		X:          b.Whole(kernels.I8, 127, 127, 1, 4, 4, 512),
		W:          constant(b.Fill(kernels.I8, func(i int) float64 { return float64(127 - 254*(i/fanIn%2)) }, k, 3, 3, 512)),
		Bias:       constant(b.Whole(kernels.I32, -1000, 1000, k)),
		Multiplier: constant(b.Between(kernels.F32, 5e-7, 8e-7, k)),
		Y:          b.Empty(kernels.I8, 1, 4, 4, k),
	}}
}

// ties puts half of all results exactly between two steps. The odd zero points must be added after rounding.
func ties(b *Builder) []kernels.Op {
	shape := []int{2, 8, 8, 16}
	x := b.Whole(kernels.I8, -20, 20, shape...)
	return []kernels.Op{
		&kernels.IntConv{
			Geometry: kernels.Geometry{Window: Square(1, 1, 0), Groups: 1}, XZero: 1, YZero: 3, X: x,
			W:    constant(b.Whole(kernels.I8, -1, 1, 16, 1, 1, 16)),
			Bias: constant(b.Whole(kernels.I32, -9, 9, 16)), Multiplier: constant(b.Between(kernels.F32, 0.5, 0.5, 16)), Y: b.Like(x),
		},
		&kernels.IntAdd{YZero: 3, AMultiplier: 0.5, BMultiplier: 1, A: x, B: x, Y: b.Like(x)},
		&kernels.IntAvgPool{Window: Square(2, 2, 0), YZero: -1, Multiplier: 0.5, X: x, Y: b.Empty(kernels.I8, 2, 4, 4, 16)},
		&kernels.Quantize{Scale: 2, Zero: 1, X: b.Whole(kernels.F32, -20, 20, shape...), Y: b.Like(x)},
	}
}

package devicetest

import (
	"fmt"
	"math"

	"pith/kernels"
)

// fusedCases returns the cases for the optional forms of float ops that a device offers.
func fusedCases(offered kernels.Fusions) (cases []Case) {
	for _, f := range []struct {
		fusion kernels.Fusions
		cases  func() []Case
	}{
		{kernels.FuseReLU6, relu6Cases}, {kernels.FuseMasks, maskCases}, {kernels.FusePools, normPoolCases},
		{kernels.FuseFake | kernels.FuseMasks, fakeNormCases}, {kernels.FuseCapped, cappedCases},
	} {
		if offered.Has(f.fusion) {
			cases = append(cases, f.cases()...)
		}
	}
	return cases
}

// spread returns values of which many lie on either side of a ReLU6's range, and a few are NaN if that is asked for.
func spread(b *Builder, withNaN bool, shape ...int) *kernels.Tensor {
	return b.Fill(b.Float, func(i int) float64 {
		if withNaN && i%97 == 5 {
			return math.NaN()
		}
		return 3 + 4*b.Rand.NormFloat64()
	}, shape...)
}

// Capped returns the convolution with a ReLU6.
func (c Conv) Capped() Case {
	return Case{"relu6/" + c.String(), func(b *Builder) []kernels.Op {
		xShape, _, yShape := c.shapes()
		x, residual, bias := spread(b, false, xShape...), spread(b, true, yShape...), b.Between(kernels.F32, 0, 6, c.K)
		return []kernels.Op{
			&kernels.Conv{Geometry: c.Geometry, Activation: kernels.ReLU6, X: x, W: constant(c.filters(b)), Bias: constant(bias), Y: b.Like(residual)},
			&kernels.Conv{Geometry: c.Geometry, Activation: kernels.ReLU6, X: x, W: c.filters(b), Residual: residual, Y: b.Like(residual)},
		}
	}}
}

func relu6Cases() (cases []Case) {
	for _, c := range convs {
		cases = append(cases, c.Capped())
	}
	for _, shape := range maps {
		cases = append(cases, Case{fmt.Sprint("relu6/", shape), func(b *Builder) []kernels.Op {
			x, other, pair := spread(b, true, shape...), spread(b, false, shape...), b.Between(kernels.F32, 0.5, 2, 2, shape[3])
			return []kernels.Op{
				&kernels.Add{Activation: kernels.ReLU6, A: x, Y: b.Like(x)},
				&kernels.Add{Activation: kernels.ReLU6, A: x, B: other, Y: b.Like(x)},
				&kernels.Normalize{Activation: kernels.ReLU6, X: x, Stats: pair, Affine: pair, Y: b.Like(x)},
				&kernels.Normalize{Activation: kernels.ReLU6, X: x, Stats: pair, Affine: pair, Residual: other, Y: b.Like(x)},
			}
		}})
	}
	return cases
}

func cappedCases() (cases []Case) {
	for _, shape := range maps {
		cases = append(cases, Case{fmt.Sprint("capped/", shape), func(b *Builder) []kernels.Op {
			x, dy, own := b.Normal(b.Float, shape...), b.Normal(b.Float, shape...), b.Normal(b.Float, shape...)
			y, stats := b.Whole(b.Float, 0, 6, shape...), b.Between(kernels.F32, 0.5, 2, 2, shape[3])
			return []kernels.Op{
				&kernels.NormalizeGradSums{X: x, Stats: stats, DY: dy, Y: y, Capped: true, G: b.Like(x), DAffine: b.Like(stats)},
				&kernels.NormalizeGradSums{X: x, Stats: stats, DY: own, Y: y, Capped: true, G: b.alias(own), DAffine: b.Like(stats)},
			}
		}})
	}
	return cases
}

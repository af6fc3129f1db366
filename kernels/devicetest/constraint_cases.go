package devicetest

import (
	"fmt"
	"math"

	"pith/kernels"
)

func constraintCases() (cases []Case) {
	for _, n := range []int{7, 64, 20_003} {
		cases = append(cases,
			Case{fmt.Sprint("mask/", n), func(b *Builder) []kernels.Op { return mask(b, n) }},
			Case{fmt.Sprint("tie/", n), func(b *Builder) []kernels.Op { return tie(b, n) }},
		)
	}
	return cases
}

// roundedCopy returns a stale 16-bit copy of n weights, if the precision has such.
func roundedCopy(b *Builder, n int) *kernels.Tensor {
	if !b.Float.Half() {
		return nil
	}
	return b.Normal(b.Float, n)
}

func mask(b *Builder, n int) []kernels.Op {
	keep := constant(b.Whole(kernels.I8, 0, 1, n))
	return []kernels.Op{
		&kernels.Mask{Keep: keep, X: b.Normal(b.Float, n)},
		&kernels.Mask{Keep: keep, X: b.Fill(b.Float, func(int) float64 { return math.NaN() }, n)},
		&kernels.Mask{Keep: keep, X: b.Normal(kernels.F32, n), Rounded: roundedCopy(b, n)},
	}
}

// tie has a set of one, a large set and a smaller one, and leaves some elements out.
func tie(b *Builder, n int) []kernels.Op {
	order, listed := b.Rand.Perm(n), n-n/5
	starts := constant(b.List(kernels.I32, 0, 1, float64(n*2/3), float64(listed)))
	members := constant(b.Fill(kernels.I32, func(i int) float64 { return float64(order[i]) }, listed))
	return []kernels.Op{
		&kernels.Tie{Starts: starts, Members: members, X: b.Normal(b.Float, n)},
		&kernels.Tie{Starts: starts, Members: members, X: b.Normal(kernels.F32, n), Rounded: roundedCopy(b, n)},
	}
}

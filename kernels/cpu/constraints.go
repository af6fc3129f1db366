package cpu

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"pith/kernels"
)

func init() {
	register((*compiler).mask)
	register((*compiler).tie)
}

func (c *compiler) mask(o *kernels.Mask) error {
	keep, x, rounded := int8s(o.Keep), floats(o.X), floats(o.Rounded)
	c.spans(len(x), grain, func(_ *worker, lo, hi int) {
		if zeroUnless(keep[lo:hi], x[lo:hi]); rounded != nil {
			zeroUnless(keep[lo:hi], rounded[lo:hi])
		}
	})
	return errors.Join(holds(kernels.I8, o.X.Len(), o.Keep), holds(kernels.F32, o.X.Len(), o.X, o.Rounded))
}

// zeroUnless works on the bits, because a branch on a mask would be guessed wrongly half of the time.
func zeroUnless(keep []int8, x []float32) {
	x = x[:len(keep)]
	for i, k := range keep {
		ones := uint32((int32(k) | -int32(k)) >> 31)
		x[i] = math.Float32frombits(math.Float32bits(x[i]) & ones)
	}
}

// tie sums in float64, which adds up equal values exactly.
func (c *compiler) tie(o *kernels.Tie) error {
	if err := errors.Join(holds(kernels.I32, o.Starts.Len(), o.Starts), holds(kernels.I32, o.Members.Len(), o.Members),
		holds(kernels.F32, o.X.Len(), o.X, o.Rounded)); err != nil {
		return err
	}
	starts, members, x, rounded := int32s(o.Starts), int32s(o.Members), floats(o.X), floats(o.Rounded)
	if !slices.IsSorted(starts) || starts[0] < 0 || int(starts[len(starts)-1]) > len(members) || slices.Min(members) < 0 || int(slices.Max(members)) >= len(x) {
		return fmt.Errorf("the sets do not lie within %v", o.X)
	}
	pieces := slices.Collect(slices.Chunk(kernels.Pieces(starts, grain/4), kernels.PieceLen))
	sums := make([]float64, len(pieces))
	perTask := grain / 4 * len(pieces) / len(members)
	c.spans(len(pieces), perTask, func(_ *worker, lo, hi int) {
		for p := lo; p < hi; p++ {
			sum := 0.0
			for _, i := range members[pieces[p][kernels.PieceFrom]:pieces[p][kernels.PieceTo]] {
				sum += float64(x[i])
			}
			sums[p] = sum
		}
	})
	c.spans(len(pieces), perTask, func(_ *worker, lo, hi int) {
		for _, piece := range pieces[lo:hi] {
			first, last, sum := piece[kernels.PieceFirst], piece[kernels.PieceLast], 0.0
			for _, part := range sums[first : last+1] {
				sum += part
			}
			mean := float32(sum / float64(pieces[last][kernels.PieceTo]-pieces[first][kernels.PieceFrom]))
			for _, i := range members[piece[kernels.PieceFrom]:piece[kernels.PieceTo]] {
				if x[i] = mean; rounded != nil {
					rounded[i] = mean
				}
			}
		}
	})
	return nil
}

package cpu

import (
	"errors"
	"math/bits"

	"pith/kernels"
	"pith/kernels/cpu/internal/micro"
)

// The gradient of the filters is a sum over the whole batch. The blocks are dealt to a number of shares that depends
// on the shapes alone. Each share sums its blocks in order into a matrix of its own, and a last stage adds those up.
const (
	mostShares = 32
	// shareValues bounds the size of all the shares together. Filters so large have columns enough for every thread.
	shareValues = 1 << 20
)

// countShares returns a power of two, which most teams can divide evenly.
func countShares(blocks, values int) int {
	return 1 << (bits.Len(uint(max(1, min(mostShares, blocks/2, shareValues/values)))) - 1)
}

func (c *compiler) convGradFilter(o *kernels.ConvGradFilter) error {
	if err := errors.Join(convolves(o.Geometry, kernels.F32, o.X, o.DW, o.DY), holds(kernels.F32, o.DY.Len(), o.DY)); err != nil {
		return err
	}
	if s := newSweep(o.Window, o.X); suitsWinograd(s, forwardFilters(floats(o.DW), o.DW, o.Groups), s.images) {
		c.winogradGradFilter(o)
	} else {
		c.directGradFilter(o)
	}
	return nil
}

// directGradFilter uses the forward product with rows and taps exchanged: a row for each value under the window, a tap
// for each position, and dy in the place of the filters.
func (c *compiler) directGradFilter(o *kernels.ConvGradFilter) {
	f, dy, dyLayout := forwardFilters(floats(o.DW), o.DW, o.Groups), floats(o.DY), layoutOf(o.DY)
	band := newBand(c, newSweep(o.Window, o.X).cut(blockPositions), floatSource(o.X))
	rows, _ := f.rows(o.Size, band.layout, 1)
	k, size := o.DY.Channels(), o.DW.Len()
	places, product := multiples(len(rows), k), c.floatArithmetic().product(f.depthwise)
	shares := countShares(band.count, size)
	partial := reserve[float32](&c.sharedPlan, shares*size)

	width := micro.Panel * c.panelsPerTask(shares, f.columns, band.positions()/shares*len(rows))
	parts := ceilDiv(f.columns, width)
	c.parallel(shares*parts, func(w *worker, task int) {
		share, lo := task/parts, task%parts*width
		sums := micro.FloatOutput{Y: partial.in(&c.shared)[share*size:][:size], Floor: linear}
		for i := share * band.count / shares; i < (share+1)*band.count/shares; i++ {
			part := band.block(i)
			pixels, gradients := band.fetch(w, part), dy[dyLayout.at(part.image, part.row, 0):]
			for g := range f.groups {
				product(micro.Product[float32, micro.FloatOutput]{
					A: pixels[g*f.depth:], Rows: rows, Taps: band.corners[:band.len(part)],
					B: gradients[g*f.columns:], TapStep: k, PanelStep: micro.Panel,
					Places: places, Output: sums.From(g*f.columns, 0),
				}, lo, min(lo+width, f.columns))
			}
			sums.Addend = sums.Y
		}
	})

	c.spans(len(rows), roundUp(ceilDiv(grain, k*shares), micro.Panel), func(_ *worker, lo, hi int) {
		sums := partial.in(&c.shared)
		c.addShares(sums, size, lo*k, hi*k)
		c.micro.Transpose(micro.Transpose{From: sums[lo*k:], FromStep: k, To: f.values[lo:], ToStep: len(rows), Rows: hi - lo}, 0, k)
	})
}

// addShares adds elements lo to hi of every later share to those of the first.
func (c *compiler) addShares(shares []float32, size, lo, hi int) {
	for other := size; other < len(shares); other += size {
		c.micro.Add(micro.Add{A: shares, B: shares[other:], Y: shares, Floor: linear}, lo, hi)
	}
}

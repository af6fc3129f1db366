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

// winogradGradFilter runs the method backward. The gradient of each plane of the filters is the product of that plane
// of the patches with that plane of dy, summed over the tiles, and Gᵀ then takes the planes back to nine cells.
func (c *compiler) winogradGradFilter(o *kernels.ConvGradFilter) {
	depth, k, dw := o.X.Channels(), o.DY.Channels(), floats(o.DW)
	xBand := newBand(c, tilesOf(newSweep(o.Window, o.X)).cut(blockTiles), floatSource(o.X))
	squares := xBand.blocks
	squares.in, squares.channels, squares.size, squares.top, squares.left = sides(o.DY), k, squares.stride, 0, 0
	dyBand := newBand(c, squares, floatSource(o.DY))
	most, plane := len(xBand.corners), depth*k+micro.Panel
	patches, gradients := newPlanes(c, most, depth), newPlanes(c, most, k)
	rows, taps, places := multiples(depth, 1), multiples(most, patches.tileStep), multiples(depth, k)
	size := micro.Planes * plane
	shares := countShares(xBand.count, size)
	partial := reserve[float32](&c.sharedPlan, shares*size)

	width := micro.Panel * c.panelsPerTask(shares, k, xBand.positions()/shares*micro.Planes*depth)
	parts := ceilDiv(k, width)
	c.parallel(shares*parts, func(w *worker, task int) {
		share, lo := task/parts, task%parts*width
		hi, sums := min(lo+width, k), micro.FloatOutput{Y: partial.in(&c.shared)[share*size:][:size], Floor: linear}
		for i := share * xBand.count / shares; i < (share+1)*xBand.count/shares; i++ {
			part := xBand.block(i)
			a := transform(w, c.micro.Patches, xBand, part, patches, 0, depth)
			b := transform(w, c.micro.Gradients, dyBand, part, gradients, lo, hi)
			p := micro.Product[float32, micro.FloatOutput]{
				Rows: rows, Taps: taps[:xBand.len(part)], TapStep: gradients.tileStep, PanelStep: micro.Panel, Places: places,
			}
			soon := forecast{xBand.memory(i + 1), dyBand.memory(i + 1)}
			for j := range micro.Planes {
				p.A, p.B, p.Output = a[j*patches.planeStep:], b[j*gradients.planeStep:], sums.From(j*plane, 0)
				c.micro.Dense(p, lo, hi)
				soon.prefetch(j)
			}
			sums.Addend = sums.Y
		}
	})

	c.localPlan.used = 0
	span := micro.Lanes * k
	cells := reserve[float32](&c.localPlan, 9*span)
	back := micro.Product[float32, micro.FloatOutput]{
		A: kronecker(&micro.FloatG), Rows: multiples(9, 1), Taps: multiples(micro.Planes, 9),
		TapStep: plane, PanelStep: micro.Panel, Places: multiples(9, span),
	}
	c.spans(depth, micro.Lanes, func(w *worker, lo, hi int) {
		sums, p := partial.in(&c.shared), back
		for j := range micro.Planes {
			c.addShares(sums, size, j*plane+lo*k, j*plane+hi*k)
		}
		p.B, p.Output = sums[lo*k:], micro.FloatOutput{Y: cells.in(&w.local), Floor: linear}
		c.micro.Dense(p, 0, span)
		for cell := range 9 {
			c.micro.Transpose(micro.Transpose{From: p.Output.Y[cell*span:], FromStep: k, To: dw[cell*depth+lo:], ToStep: 9 * depth, Rows: hi - lo}, 0, k)
		}
	})
}

package cpu

import (
	"errors"
	"math/bits"

	"pith/kernels"
	"pith/kernels/cpu/internal/micro"
)

const (
	mostShares = 32
	// shareValues bounds the size of all the shares together. Filters so large have columns enough for every thread.
	shareValues = 1 << 20

	// A product of this many taps and rows keeps both of its operands in the cache.
	blockTaps, productRows = 128, 96
)

func (c *compiler) convGradFilter(o *kernels.ConvGradFilter) error {
	if err := errors.Join(convolves(o.Geometry, kernels.F32, o.X, o.DW, o.DY), holds(kernels.F32, o.DY.Len(), o.DY)); err != nil {
		return err
	}
	switch s, f := newSweep(o.Window, o.X), forwardFilters(floats(o.DW), o.DW, o.Groups); {
	case suitsWinograd(s, f, s.images):
		c.winogradGradFilter(o)
	case suitsStencil(s, f):
		c.stencilGradFilter(o)
	default:
		c.directGradFilter(o)
	}
	return nil
}

// sumBlocks appends a stage that sums a matrix of the given size over all the blocks. add adds columns lo to hi of
// block i to sums, at a cost of rows products for each position and column.
//
// The blocks are dealt to a number of shares that depends on the shapes alone: a power of two, which most teams can
// divide evenly. Each share sums its blocks in order into a matrix of its own. The caller must add those up.
func (c *compiler) sumBlocks(b blocks, size, columns, rows int, add func(w *worker, i, lo, hi int, sums micro.FloatOutput)) room[float32] {
	shares := 1 << (bits.Len(uint(max(1, min(mostShares, b.count/2, shareValues/size)))) - 1)
	partial := reserve[float32](&c.sharedPlan, shares*size)
	c.byColumns(shares, columns, b.positions()/shares*rows, func(w *worker, share, lo, hi int) {
		sums := micro.FloatOutput{Y: partial.in(&c.shared)[share*size:][:size], Floor: linear}
		for i := share * b.count / shares; i < (share+1)*b.count/shares; i++ {
			add(w, i, lo, hi, sums)
			sums.Addend = sums.Y
		}
	})
	return partial
}

// gapAfter spaces out wide pixels. These products read one cache line of pixel after pixel, and lines that lie a large
// power of two apart compete for a few places in the cache.
func gapAfter(channels int) int {
	if channels%128 == 0 {
		return cacheLine / 4
	}
	return 0
}

// outputs returns the same blocks in y, where each position makes a square of pixels.
func (b blocks) outputs(y *kernels.Tensor, side int) blocks {
	square := kernels.Size{H: side, W: side}
	b.in, b.channels, b.size, b.stride, b.top, b.left = sides(y), y.Channels(), square, square, 0, 0
	b.gap = kernels.Size{}
	return b
}

// directGradFilter uses the forward product with rows and taps exchanged: a row for each value under the window, a tap
// for each position, and dy in the place of the filters.
func (c *compiler) directGradFilter(o *kernels.ConvGradFilter) {
	f, k, size := forwardFilters(floats(o.DW), o.DW, o.Groups), o.DY.Channels(), o.DW.Len()
	xBand := newSpacedBand(c, newSweep(o.Window, o.X).cut(blockTaps), floatSource(o.X), gapAfter(o.X.Channels()))
	dyBand := newSpacedBand(c, xBand.outputs(o.DY, 1), floatSource(o.DY), gapAfter(k))
	rows, _ := f.rows(o.Size, xBand.layout.cells(o.Gap), 1)
	places, product := multiples(len(rows), k), c.floatArithmetic().product(f.depthwise)

	partial := c.sumBlocks(xBand.blocks, size, f.columns, len(rows), func(w *worker, i, lo, hi int, sums micro.FloatOutput) {
		part := xBand.block(i)
		x, dy := xBand.fetch(w, part), dyBand.fetch(w, part)
		p := micro.Product[float32, micro.FloatOutput]{
			Taps: xBand.corners[:xBand.len(part)], TapStep: dyBand.layout.pixel, PanelStep: micro.Panel,
		}
		soon := forecast{xBand.memory(i + 1), dyBand.memory(i + 1)}
		for g := range f.groups {
			p.A, p.B, p.Output = x[g*f.depth:], dy[g*f.columns:], sums.From(g*f.columns, 0)
			for first := 0; first < len(rows); first += productRows {
				end := min(first+productRows, len(rows))
				p.Rows, p.Places = rows[first:end], places[first:]
				if f.groups == 1 {
					for j, ahead := range [...]*micro.Ahead{&p.Reads, &p.Writes} {
						*ahead = micro.AheadOf(soon[j][len(soon[j])*first/len(rows):len(soon[j])*end/len(rows)], end-first, hi-lo)
					}
				}
				product(p, lo, hi)
			}
		}
	})
	c.finishFilters(partial, o.DW)
}

// finishFilters adds up the shares, which have a column for each filter, and turns them round into dw.
func (c *compiler) finishFilters(partial room[float32], dw *kernels.Tensor) {
	values, k, size := floats(dw), dw.Shape[0], dw.Len()
	rows := size / k
	c.spans(rows, roundUp(ceilDiv(grain*rows, partial.len), micro.Panel), func(_ *worker, lo, hi int) {
		sums := partial.in(&c.shared)
		c.addShares(sums, size, lo*k, hi*k)
		c.micro.Transpose(micro.Transpose{From: sums[lo*k:], FromStep: k, To: values[lo:], ToStep: rows, Rows: hi - lo}, 0, k)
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
	dyBand := newBand(c, xBand.outputs(o.DY, micro.TileSide), floatSource(o.DY))
	most, plane := len(xBand.corners), depth*k+micro.Panel
	patches, gradients := newPlanes(c, most, depth), newPlanes(c, most, k)
	rows, taps, places := multiples(depth, 1), multiples(most, patches.tileStep), multiples(depth, k)
	size := micro.Planes * plane

	partial := c.sumBlocks(xBand.blocks, size, k, micro.Planes*depth, func(w *worker, i, lo, hi int, sums micro.FloatOutput) {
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

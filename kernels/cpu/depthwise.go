package cpu

import (
	"slices"

	"pith/kernels"
	"pith/kernels/cpu/internal/micro"
)

// A depthwise convolution does nine products or so for each value that it reads. The general product, with its copies
// and tables, takes several times as long as those, so the usual windows have plans of their own.

// stencilRows gives a stencil kernel its window, one row of positions at a time.
type stencilRows[T float32 | int8] struct {
	blocks
	x, blank []T
}

// suitsStencil reports whether the filters are depthwise, and their window is one that micro.Window can describe.
func suitsStencil[W weight](s sweep, f filters[W]) bool {
	right := s.reach(1).W - s.left - s.in.W
	return f.depthwise && len(f.cells) == micro.StencilCells && s.size == kernels.Size{H: 3, W: 3} && s.gap == kernels.Size{} &&
		(s.stride.W == 1 || s.stride.W == 2) && s.out.W >= 2 && (s.left == 0 || s.left == 1) && right <= 1
}

// newStencilRows makes small blocks, which share even a lone image evenly among the threads.
func newStencilRows[T float32 | int8](s sweep, x []T, padding T) *stencilRows[T] {
	return &stencilRows[T]{blocks: s.cut(grain / 4 / s.channels), x: x, blank: slices.Repeat([]T{padding}, s.in.W*s.channels)}
}

// span returns the rows of positions in block i, numbered through the whole batch.
func (r *stencilRows[T]) span(i int) (first, end int) {
	part := r.block(i)
	first = part.image*r.out.H + part.row
	return first, first + part.images*part.rows
}

// window returns the window of one of those rows, and where the row starts in the output.
func (r *stencilRows[T]) window(row int) (w micro.Window[T], place int) {
	image, top := row/r.out.H, row%r.out.H*r.stride.H-r.top
	under := func(i int) []T {
		if i < 0 || i >= r.in.H {
			return r.blank
		}
		return r.x[(image*r.in.H+i)*len(r.blank):][:len(r.blank)]
	}
	return micro.Window[T]{
		Above: under(top), Middle: under(top + 1), Below: under(top + 2), Step: r.channels, Stride: r.stride.W, Pixels: r.out.W,
		Left: r.left, Right: max(0, (r.out.W-1)*r.stride.W+3-r.left-r.in.W),
	}, row * r.out.W * r.channels
}

// each appends a stage that visits every row.
func (r *stencilRows[T]) each(c *compiler, visit func(thread *worker, w micro.Window[T], place int)) {
	c.parallel(r.count, func(thread *worker, i int) {
		for row, end := r.span(i); row < end; row++ {
			w, place := r.window(row)
			visit(thread, w, place)
		}
	})
}

// stencil takes an addend too, in a pass of its own over each row. Leaving those convolutions to the product, which
// rounds differently, would make a result depend on whether its add was fused.
func (c *compiler) stencil(v floatConvolution) {
	matrix := pack[float32](c, v.filters, v.filters.cells)
	sums := reserve[float32](&c.localPlan, v.places.row)
	newStencilRows(v.sweep, v.source.values, 0).each(c, func(thread *worker, w micro.Window[float32], place int) {
		out := v.output.From(place, 0)
		p := micro.Stencil{Window: w, Weights: matrix.group(0), Output: out}
		if out.Addend == nil {
			c.micro.Stencil(p, 0, v.filters.columns)
			return
		}
		p.Output = micro.FloatOutput{Y: sums.in(&thread.local), Bias: out.Bias, Floor: linear}
		c.micro.Stencil(p, 0, v.filters.columns)
		c.addUpTo(micro.Add{A: p.Output.Y, B: out.Addend, Y: out.Y, Floor: out.Floor}, out.Ceiling, 0, sums.len)
	})
}

func (c *compiler) stencilGradFilter(o *kernels.ConvGradFilter) {
	rows, dy, k := newStencilRows(newSweep(o.Window, o.X), floats(o.X), 0), floats(o.DY), o.DY.Channels()
	partial := c.sumBlocks(rows.blocks, o.DW.Len(), k, micro.StencilCells, func(_ *worker, i, lo, hi int, sums micro.FloatOutput) {
		if sums.Addend == nil {
			for cell := range micro.StencilCells {
				clear(sums.Y[cell*k:][lo:hi])
			}
		}
		for row, end := rows.span(i); row < end; row++ {
			w, place := rows.window(row)
			c.micro.StencilGrad(micro.StencilGrad{Window: w, DY: dy[place:], Sums: sums.Y}, lo, hi)
		}
	})
	c.finishFilters(partial, o.DW)
}

// byteDepthwise plans an integer depthwise convolution with constant filters. It reads the bytes of x as they are,
// since widening them first would take as long as the products, and takes their zero point out through the bias.
func (c *compiler) byteDepthwise(v intConvolution, x *kernels.Tensor, zero int32) {
	f := v.filters
	v.output.Bias = slices.Clone(v.output.Bias)
	for j := range f.columns {
		for _, cell := range f.cells {
			v.output.Bias[j] -= zero * int32(f.values[j*f.columnStep+cell])
		}
	}
	if suitsStencil(v.sweep, f) && v.output.Y != nil {
		c.intStencil(v, int8s(x), zero)
	} else {
		c.byteProduct(v, int8s(x), zero)
	}
}

func (c *compiler) intStencil(v intConvolution, x []int8, zero int32) {
	f, out := v.filters, v.output
	home, panels := prepare(c, true, ceilDiv(f.columns, micro.Panel), 1, func(_ *worker, to []micro.StencilPanel, _ int) {
		clear(to)
		for j := range f.columns {
			to[j/micro.Panel].Set(j%micro.Panel, f.values[j*f.columnStep:], out.Bias[j], out.Multiplier[j])
		}
	})
	newStencilRows(v.sweep, x, int8(zero)).each(c, func(_ *worker, w micro.Window[int8], place int) {
		c.micro.IntStencil(micro.IntStencil{Window: w, Zero: zero, Panels: panels.in(home), Y: out.Y[place:], Rounding: out.Rounding}, 0, f.columns)
	})
}

func (c *compiler) byteProduct(v intConvolution, x []int8, zero int32) {
	f := v.filters
	band := newBand(c, c.cutDepthwise(v.sweep, 1), source[int8]{
		values: x, blank: slices.Repeat([]int8{int8(zero)}, 4<<10),
		load: func(to []int8, from int) { copy(to, x[from:]) },
	})
	taps, weights := f.rows(v.sweep.size, band.layout.cells(v.sweep.gap), 1)
	if len(taps)%2 == 1 {
		taps, weights = append(taps, taps[0]), append(weights, absent)
	}
	matrix, places := pack[int16](c, f, weights), band.offsets(v.places)
	c.byColumns(band.count, f.columns, len(places)*len(taps), func(w *worker, i, lo, hi int) {
		part := band.block(i)
		c.micro.ByteDepthwise(micro.ByteProduct{
			A: band.fetch(w, part), Rows: band.corners[:band.len(part)], Taps: taps,
			B: matrix.group(0), TapStep: matrix.tapStep, PanelStep: matrix.panelStep,
			Places: places, Output: v.output.From(v.places.at(part.image, part.row, 0), 0),
		}, lo, hi)
	})
}

// bandBytes is well within the second cache.
const bandBytes = 128 << 10

// cutDepthwise makes blocks of as many rows as fit a band, for values of the given size. Neighbouring blocks both copy
// the rows between them, and there is little work to hide that behind.
func (c *compiler) cutDepthwise(s sweep, size int) blocks {
	fit := bandBytes / (s.channels * size * max(1, s.stride.H*s.stride.W))
	return s.cut(min(fit, max(ceilDiv(s.positions(), 2*len(c.team.workers)), grain/s.channels)))
}

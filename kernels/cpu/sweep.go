package cpu

import (
	"pith/kernels"
	"pith/kernels/cpu/internal/micro"
)

// A layout says where the pixels of some images start in a list.
type layout struct{ first, image, row, pixel int }

// packedLayout is that of a tensor (N,H,W,C).
func packedLayout(size kernels.Size, channels int) layout {
	return layout{image: size.H * size.W * channels, row: size.W * channels, pixel: channels}
}

func layoutOf(t *kernels.Tensor) layout { return packedLayout(sides(t), t.Channels()) }

func (l layout) at(image, row, column int) int {
	return l.first + image*l.image + row*l.row + column*l.pixel
}

// every leaves only the pixels that lie a multiple of a stride from the first.
func (l layout) every(stride kernels.Size) layout {
	l.row, l.pixel = l.row*stride.H, l.pixel*stride.W
	return l
}

// cells leaves only the pixels that a window with the given gaps has its cells on.
func (l layout) cells(gap kernels.Size) layout {
	return l.every(kernels.Size{H: gap.H + 1, W: gap.W + 1})
}

// A sample is a value under a window: an operand of a product, or an integer that is still a byte.
type sample interface{ micro.Operand | int8 }

// A source is the values that a window slides over.
type source[T sample] struct {
	// values is nil if they must be converted before use.
	values []T
	// load fills a list with the values from an offset on.
	load func(to []T, from int)
	// memory returns the bytes behind some values.
	memory func(lo, hi int) []byte
	// blank is a run of the value that padding has, or nil if that is zero.
	blank []T
}

func (s *source[T]) pad(to []T) {
	if s.blank == nil {
		clear(to)
		return
	}
	for len(to) > 0 {
		to = to[copy(to, s.blank):]
	}
}

func floatSource(t *kernels.Tensor) source[float32] {
	values := floats(t)
	return source[float32]{
		values: values,
		load:   func(to []float32, from int) { copy(to, values[from:]) },
		memory: func(lo, hi int) []byte { return micro.Bytes(values, lo, hi) },
	}
}

// intSource takes the zero point out as it widens each value, so that padding is zero as it is for floats.
func (c *compiler) intSource(t *kernels.Tensor, zero int32) source[int16] {
	values := int8s(t)
	return source[int16]{
		load: func(to []int16, from int) {
			c.micro.Widen(micro.Widen{X: values[from:][:len(to)], Y: to, Zero: zero}, 0, len(to))
		},
		memory: func(lo, hi int) []byte { return micro.Bytes(values, lo, hi) },
	}
}

// A sweep is a window's way over a batch of images.
type sweep struct {
	images, channels int
	// in is the size of an image, and out the number of the window's positions.
	in, out      kernels.Size
	size, stride kernels.Size
	// gap is the number of pixels between neighbouring cells of the window.
	gap kernels.Size
	// top and left are the padding before the first pixel. If negative, the window starts inside the image.
	top, left int
}

func newSweep(w kernels.Window, x *kernels.Tensor) sweep {
	return sweep{
		images: x.Shape[0], channels: x.Channels(), in: sides(x), out: w.Positions(sides(x)),
		size: w.Size, stride: w.Stride, gap: w.Gap, top: w.Pad.Top, left: w.Pad.Left,
	}
}

func (s sweep) positions() int { return s.images * s.out.H * s.out.W }

// reach returns the size of the area that the window covers in some rows of positions.
func (s sweep) reach(rows int) kernels.Size {
	span := kernels.Window{Size: s.size, Gap: s.gap}.Span()
	return kernels.Size{H: (rows-1)*s.stride.H + span.H, W: (s.out.W-1)*s.stride.W + span.W}
}

// A block is the positions of a sweep that one task takes: some rows of one image, or several whole images.
type block struct{ image, images, row, rows int }

// blocks is a sweep cut into blocks. All are like the first, except that some stop early, so one table of offsets
// serves them all.
type blocks struct {
	sweep
	first block
	count int
}

// cut makes blocks of at most the given number of positions, but no less than a row.
func (s sweep) cut(positions int) blocks {
	first := block{images: evenly(s.images, positions/(s.out.H*s.out.W)), rows: evenly(s.out.H, positions/s.out.W)}
	return blocks{sweep: s, first: first, count: ceilDiv(s.images, first.images) * ceilDiv(s.out.H, first.rows)}
}

func (b *blocks) block(i int) block {
	perImage := ceilDiv(b.out.H, b.first.rows)
	image, row := i/perImage*b.first.images, i%perImage*b.first.rows
	return block{image: image, images: min(b.first.images, b.images-image), row: row, rows: min(b.first.rows, b.out.H-row)}
}

// len returns the number of positions in a block.
func (b *blocks) len(part block) int { return part.images * part.rows * b.out.W }

// offsets lists how far each position of a block lies from its first.
func (b *blocks) offsets(l layout) []int {
	table := make([]int, b.len(b.first))
	for i := range table {
		table[i] = l.at(i/b.out.W/b.first.rows, i/b.out.W%b.first.rows, i%b.out.W) - l.first
	}
	return table
}

// A band gives each block the pixels under its windows, with the padding in place, so that no kernel has to think
// about edges. It is a copy small enough to stay in the cache, or the source itself where that will do.
type band[T sample] struct {
	blocks
	source source[T]
	copied bool
	room   room[T]
	layout layout
	// corners holds the offset of the window at each position of a block.
	corners []int
}

func newBand[T sample](c *compiler, b blocks, from source[T]) *band[T] {
	return newSpacedBand(c, b, from, 0)
}

// newSpacedBand leaves a gap after each pixel.
func newSpacedBand[T sample](c *compiler, b blocks, from source[T], gap int) *band[T] {
	whole := b.reach(b.out.H)
	padded := b.top > 0 || b.left > 0 || whole.H-b.top > b.in.H || whole.W-b.left > b.in.W
	n := &band[T]{blocks: b, source: from, copied: padded || gap > 0 || from.values == nil, layout: packedLayout(b.in, b.channels)}
	if n.copied {
		n.layout = packedLayout(b.reach(b.first.rows), b.channels+gap)
		// An integer kernel reads pairs. It may take one value beyond the last, and multiplies that by zero.
		n.room = reserve[T](&c.localPlan, b.first.images*n.layout.image+1)
	}
	n.corners = b.offsets(n.layout.every(b.stride))
	return n
}

// memory returns the part of the source that block i reads, or nothing beyond the last block.
func (b *band[T]) memory(i int) []byte {
	if i >= b.count {
		return nil
	}
	part, from := b.block(i), packedLayout(b.in, b.channels)
	row := func(below int) int { return min(max(part.row*b.stride.H-b.top+below, 0), b.in.H) }
	return b.source.memory(from.at(part.image, row(0), 0), from.at(part.image+part.images-1, row(b.reach(part.rows).H), 0))
}

// fetch returns the pixels of a block, from the corner of its first window on.
func (b *band[T]) fetch(w *worker, part block) []T {
	top := part.row*b.stride.H - b.top
	if !b.copied {
		return b.source.values[b.layout.at(part.image, top, -b.left):]
	}
	values, reach, from := b.room.in(&w.local), b.reach(part.rows), packedLayout(b.in, b.channels)
	// The image's own columns lie from lo to hi in each row of the copy.
	lo, hi := max(b.left, 0)*b.layout.pixel, min(b.left+b.in.W, reach.W)*b.layout.pixel
	blank := 0 // where the padding that is not yet cleared begins
	for image := range part.images {
		for row := max(-top, 0); row < min(reach.H, b.in.H-top) && lo < hi; row++ {
			start := b.layout.at(image, row, 0)
			b.source.pad(values[blank : start+lo])
			b.loadRow(values[start+lo:start+hi], from.at(part.image+image, top+row, max(-b.left, 0)))
			blank = start + hi
		}
	}
	b.source.pad(values[blank:b.layout.at(part.images-1, reach.H, 0)])
	return values
}

func (b *band[T]) loadRow(to []T, from int) {
	if b.layout.pixel == b.channels {
		b.source.load(to, from)
		return
	}
	for i := 0; i < len(to); i, from = i+b.layout.pixel, from+b.channels {
		b.source.load(to[i:i+b.channels], from)
	}
}

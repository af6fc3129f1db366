package cpu

import (
	"pith/kernels"
	"pith/kernels/cpu/internal/micro"
)

// A 3×3 convolution without a stride takes a quarter of the products by Winograd's method, which package micro
// explains. A task transforms the patches of a block of tiles, multiplies plane by plane, and transforms back.

// blockTiles is enough rows to pay for each plane's product, and few enough to keep narrow layers in the cache.
const blockTiles = 64

// suitsWinograd reports whether the method pays. The transforms cost the same however many channels share them, and
// they make the filters four times as large, which needs tiles enough to spread that over. Only those of the given
// number of images count.
func suitsWinograd[W weight](s sweep, f filters[W], images int) bool {
	tiles := tilesOf(s).out.H * tilesOf(s).out.W
	return s.size == kernels.Size{H: 3, W: 3} && s.stride == kernels.Size{H: 1, W: 1} && s.gap == kernels.Size{} && len(f.cells) == 9 &&
		f.groups == 1 && f.depth%micro.Lanes == 0 && f.columns%micro.Lanes == 0 && f.depth*f.columns >= 8*16 &&
		2*s.out.H*s.out.W >= tiles*micro.TileSide*micro.TileSide && images*tiles*64*64 >= f.depth*f.columns
}

// tilesOf returns the sweep whose window is the patch under a tile of the positions of s.
func tilesOf(s sweep) sweep {
	s.out = kernels.Size{H: ceilDiv(s.out.H, micro.TileSide), W: ceilDiv(s.out.W, micro.TileSide)}
	s.size = kernels.Size{H: micro.PatchSide, W: micro.PatchSide}
	s.stride = kernels.Size{H: micro.TileSide, W: micro.TileSide}
	return s
}

// cutTiles makes blocks of tiles. A lone image is shared out among the threads too, unless its filters are so large
// that each thread had better read only its own columns of them.
func (c *compiler) cutTiles(tiles sweep, filterValues int) blocks {
	least := max(8, filterValues/256)
	return tiles.cut(min(blockTiles, max(least, ceilDiv(tiles.positions(), len(c.team.workers)))))
}

// planes is local scratch memory for the transformed tiles of a block.
type planes[T any] struct {
	room                room[T]
	tileStep, planeStep int
}

func newPlanes(c *compiler, tiles, channels int) planes[float32] {
	tileStep := channels + gapAfter(channels)
	step := planeBytes(tiles*tileStep*4) / 4
	return planes[float32]{room: reserve[float32](&c.localPlan, micro.Planes*step), tileStep: tileStep, planeStep: step}
}

// overlappingPlanes puts each plane of sums in the place of the previous plane of patches, which is no longer needed
// and is still in the nearest cache.
func overlappingPlanes[T any](c *compiler, tiles, depth, columns int) (patches planes[T], sums planes[float32]) {
	step := planeBytes(tiles * max(depth*sizeOf[T](), columns*4))
	all := reserve[byte](&c.localPlan, (micro.Planes+1)*step)
	patches = planes[T]{room: room[T]{all.offset + step, micro.Planes * step / sizeOf[T]()}, tileStep: depth, planeStep: step / sizeOf[T]()}
	sums = planes[float32]{room: room[float32]{all.offset, micro.Planes * step / 4}, tileStep: columns, planeStep: step / 4}
	return patches, sums
}

// planeBytes makes a plane an odd number of cache lines, or those of a tile would fall in the same few sets of the cache.
func planeBytes(needed int) int { return (ceilDiv(needed, cacheLine) | 1) * cacheLine }

// A forecast is memory that the transforms will need next. They would wait for it with nothing else to do, so it is
// asked for a little at a time during the products, which leave the memory idle.
type forecast [3][]byte

func (f *forecast) prefetch(plane int) {
	for _, bytes := range f {
		micro.Prefetch(bytes[len(bytes)*plane/micro.Planes : len(bytes)*(plane+1)/micro.Planes])
	}
}

// transform fetches a block and fills the planes with the channels from lo to hi of its squares.
func transform[T micro.Operand](w *worker, kernel micro.Kernel[micro.ToPlanes[T]], b *band[T], part block, to planes[T], lo, hi int) []T {
	values := to.room.in(&w.local)
	kernel(micro.ToPlanes[T]{
		X: b.fetch(w, part), Corners: b.corners[:b.len(part)], RowStep: b.layout.row, PixelStep: b.layout.pixel,
		Y: values, TileStep: to.tileStep, PlaneStep: to.planeStep,
	}, lo, hi)
	return values
}

func (v convolution[T, W, O]) winograd(c *compiler) {
	f, a := v.filters, v.arithmetic
	matrix := packPlanes(c, a, f)
	c.localPlan.used = 0
	band := newBand(c, c.cutTiles(tilesOf(v.sweep), f.depth*f.columns), v.source)
	most, tilePlaces := len(band.corners), v.places.every(band.stride)
	patches, sums := overlappingPlanes[T](c, most, f.depth, f.columns)
	rows, taps := multiples(most, patches.tileStep), multiples(f.depth/lanesOf[T](), lanesOf[T]())
	sumPlaces, places := multiples(most, sums.tileStep), band.offsets(tilePlaces)
	var heights, widths []int
	for i := range band.first.images * band.out.H * band.out.W {
		heights = append(heights, min(micro.TileSide, v.sweep.out.H-i/band.out.W%band.out.H*micro.TileSide))
		widths = append(widths, min(micro.TileSide, v.sweep.out.W-i%band.out.W*micro.TileSide))
	}
	// Tensors that stay in the cache need no forecast, and then all the planes go at once.
	far, together := !inCache[T](v.sweep, f.columns), 1
	if !far && a.stack != nil {
		together = micro.Planes
	}

	c.byColumns(band.count, f.columns, most*micro.Planes*f.depth, func(w *worker, i, lo, hi int) {
		part := band.block(i)
		n, skipped := band.len(part), part.row*band.out.W
		values, raw := transform(w, a.patches, band, part, patches, 0, f.depth), a.raw(sums.room.in(&w.local))
		var soon forecast
		if hi-lo == f.columns && far {
			first := tilePlaces.at(part.image, part.row, 0)
			soon[0], soon[1] = v.output.Memory(first, tilePlaces.at(part.image+part.images-1, part.row+part.rows, 0))
			soon[2] = band.memory(i + 1)
		}
		p := micro.Product[T, O]{Rows: rows[:n], Taps: taps, TapStep: matrix.tapStep, PanelStep: matrix.panelStep, Places: sumPlaces[:n]}
		stack := micro.Stack[T]{
			Rows: n, Depth: f.depth, Columns: f.columns, Planes: together, AStep: patches.planeStep, BStep: matrix.groupStep, SumsStep: sums.planeStep,
		}
		for plane := 0; plane < micro.Planes; plane += together {
			if a.stack != nil {
				stack.A, stack.B, stack.Sums = values[plane*stack.AStep:], matrix.group(plane), sums.room.in(&w.local)[plane*stack.SumsStep:]
				a.stack(stack, lo, hi)
			} else {
				p.A, p.B, p.Output = values[plane*patches.planeStep:], matrix.group(plane), raw.From(plane*sums.planeStep, 0)
				a.dense(p, lo, hi)
			}
			if far {
				soon.prefetch(plane)
			}
		}
		a.tiles(micro.FromPlanes[O]{
			Sums: raw, TileStep: sums.tileStep, PlaneStep: sums.planeStep,
			Places: places[:n], Heights: heights[skipped:], Widths: widths[skipped:], RowStep: v.places.row, PixelStep: v.places.pixel,
			Output: v.output.From(tilePlaces.at(part.image, part.row, 0), 0),
		}, lo, hi)
	})
}

// kronecker returns the 36×9 matrix that takes the nine cells of a filter g to the planes of G·g·Gᵀ.
func kronecker(g *[micro.PatchSide][3]float64) []float32 {
	matrix := make([]float32, micro.Planes*9)
	for i := range matrix {
		plane, cell := i/9, i%9
		matrix[i] = float32(g[plane/micro.PatchSide][cell/3] * g[plane%micro.PatchSide][cell%3])
	}
	return matrix
}

// packPlanes packs transformed filters, with a plane in the place of each group. The transform is itself a product,
// in floats, which hold the integers' values exactly.
func packPlanes[T micro.Operand, W weight, O any](c *compiler, a arithmetic[T, O], f filters[W]) packed[T] {
	const slab = micro.Lanes * micro.Panel // the values of one cell, for a vector's worth of depth
	_, weights := f.rows(kernels.Size{H: 3, W: 3}, packedLayout(kernels.Size{H: 3, W: 3}, f.depth), lanesOf[T]())
	fill := packer[float32](c, f, weights, lanesOf[T]())
	panels := ceilDiv(f.columns, micro.Panel)
	p := packed[T]{tapStep: micro.Panel * lanesOf[T](), panelStep: micro.Panel * f.depth, groupStep: micro.Panel * f.depth * panels}
	before, after := reserve[float32](&c.localPlan, 9*p.panelStep), reserve[float32](&c.localPlan, micro.Planes*slab)
	change := micro.Product[float32, micro.FloatOutput]{
		A: kronecker(a.g), Rows: multiples(micro.Planes, 9), Taps: multiples(9, 1),
		TapStep: p.panelStep, PanelStep: micro.Panel, Places: multiples(micro.Planes, slab),
	}
	p.arena, p.room = prepare(c, f.constant, micro.Planes*p.groupStep, panels, func(w *worker, to []T, panel int) {
		cells, transformed, product := before.in(&w.local), after.in(&w.local), change
		fill(cells, 0, panel*micro.Panel)
		for i := 0; i < p.panelStep; i += slab {
			product.B, product.Output = cells[i:], micro.FloatOutput{Y: transformed, Floor: linear}
			c.micro.Dense(product, 0, slab)
			for plane := range micro.Planes {
				a.convert(to[plane*p.groupStep+panel*p.panelStep+i:], transformed[plane*slab:][:slab])
			}
		}
	})
	return p
}

// staysExact reports whether every sum that the filters can make lies within the integer method's limit.
func staysExact(f filters[int8], zero int32) bool {
	above, below := int(127-zero), int(zero+128)
	for column := range f.columns {
		positive, negative := 0, 0
		for _, w := range f.values[column*f.columnStep:][:f.columnStep] {
			positive, negative = positive+max(int(w), 0), negative+max(-int(w), 0)
		}
		if max(positive*above+negative*below, positive*below+negative*above) > micro.IntWinogradLimit {
			return false
		}
	}
	return true
}

package cpu

import (
	"pith/kernels"
	"pith/kernels/cpu/internal/micro"
)

// output is micro.FloatOutput or micro.IntOutput.
type output[O any] interface {
	From(element, column int) O
	Memory(lo, hi int) (written, read []byte)
}

// arithmetic is what differs between a convolution of floats and one of integers.
type arithmetic[T micro.Operand, O any] struct {
	dense, depthwise micro.Kernel[micro.Product[T, O]]

	// The rest serves Winograd's method.
	patches micro.Kernel[micro.ToPlanes[T]]
	tiles   micro.Kernel[micro.FromPlanes[O]]
	stack   micro.Kernel[micro.Stack[T]]
	g       *[micro.PatchSide][3]float64
	// raw returns an output that leaves sums as they are, in the given memory.
	raw     func(memory []float32) O
	convert func(to []T, from []float32)
}

func (c *compiler) floatArithmetic() arithmetic[float32, micro.FloatOutput] {
	return arithmetic[float32, micro.FloatOutput]{
		dense: c.micro.Dense, depthwise: c.micro.Depthwise, patches: c.micro.Patches, tiles: c.micro.Tiles, g: &micro.FloatG,
		stack:   c.micro.Stack,
		raw:     func(memory []float32) micro.FloatOutput { return micro.FloatOutput{Y: memory, Floor: linear} },
		convert: func(to, from []float32) { copy(to, from) },
	}
}

func (c *compiler) intArithmetic() arithmetic[int16, micro.IntOutput] {
	return arithmetic[int16, micro.IntOutput]{
		dense: c.micro.IntDense, depthwise: c.micro.IntDepthwise, patches: c.micro.IntPatches, tiles: c.micro.IntTiles, g: &micro.IntG,
		stack: c.micro.IntStack,
		raw:   func(memory []float32) micro.IntOutput { return micro.IntOutput{Raw: kernels.Cast[int32](memory)} },
		convert: func(to []int16, from []float32) {
			for i, v := range from {
				to[i] = int16(v)
			}
		},
	}
}

func (a arithmetic[T, O]) product(depthwise bool) micro.Kernel[micro.Product[T, O]] {
	if depthwise {
		return a.depthwise
	}
	return a.dense
}

// A convolution applies filters at each position of a sweep. Forward convolutions, the gradients of their inputs and
// average pooling all take this form.
type convolution[T micro.Operand, W weight, O output[O]] struct {
	arithmetic arithmetic[T, O]
	sweep      sweep
	source     source[T]
	filters    filters[W]
	output     O
	// places says where in the output each position goes.
	places layout
}

type (
	floatConvolution = convolution[float32, float32, micro.FloatOutput]
	intConvolution   = convolution[int16, int8, micro.IntOutput]
)

const (
	// blockPositions is enough rows to pay for bringing a panel of filters into the cache.
	blockPositions = 192
	// taskProducts is the fewest multiplications that are worth handing to another thread.
	taskProducts = 128 << 10
)

// byColumns appends a stage with a task for each block, in which each column costs the given number of products.
// If the blocks are too few to give the threads equal work, it cuts their columns into runs of panels as well.
func (c *compiler) byColumns(blocks, columns, products int, run func(w *worker, block, lo, hi int)) {
	parts, threads := 1, len(c.team.workers)
	for blocks*parts < 4*threads && blocks*parts%threads != 0 && (parts+1)*taskProducts <= columns*products {
		parts++
	}
	width := roundUp(ceilDiv(columns, parts), micro.Panel)
	parts = ceilDiv(columns, width)
	c.parallel(blocks*parts, func(w *worker, task int) {
		lo := task % parts * width
		run(w, task/parts, lo, min(lo+width, columns))
	})
}

// inCache reports whether the values that a convolution reads and writes are few enough to stay near the processor.
func inCache[T any](s sweep, columns int) bool {
	return (s.images*s.in.H*s.in.W*s.channels+s.positions()*columns)*sizeOf[T]() <= 2*sliceBytes
}

// direct plans the convolution as one product for each block, whose rows are the block's positions.
func (v convolution[T, W, O]) direct(c *compiler) {
	f, threads := v.filters, len(c.team.workers)
	depth := max(1, len(f.cells)*f.depth*f.groups)
	least := max(blockPositions, taskProducts/(depth*f.columns))
	most := max(least, min(4*blockPositions, v.sweep.positions()/(8*threads), grain/v.sweep.channels))
	cut := v.sweep.cut(most)
	if f.depthwise {
		cut = c.cutDepthwise(v.sweep, sizeOf[T]())
	}
	band := newBand(c, cut, v.source)
	places := band.offsets(v.places)
	taps, weights := f.rows(v.sweep.size, band.layout.cells(v.sweep.gap), lanesOf[T]())
	matrix, product := pack[T](c, f, weights), v.arithmetic.product(f.depthwise)
	far := f.groups == 1 && !inCache[T](v.sweep, f.columns)

	c.byColumns(band.count, f.columns, len(places)*depth, func(w *worker, i, lo, hi int) {
		part := band.block(i)
		pixels, n, first := band.fetch(w, part), band.len(part), v.places.at(part.image, part.row, 0)
		var reads, writes micro.Ahead
		if far && hi-lo == f.columns && i+1 < band.count {
			next := band.block(i + 1)
			written, _ := v.output.Memory(v.places.at(next.image, next.row, 0), v.places.at(next.image+next.images-1, next.row+next.rows, 0))
			reads, writes = micro.AheadOf(band.memory(i+1), n, f.columns), micro.AheadOf(written, n, f.columns)
		}
		for g := range f.groups {
			product(micro.Product[T, O]{
				A: pixels[g*f.depth:], Rows: band.corners[:n], Taps: taps,
				B: matrix.group(g), TapStep: matrix.tapStep, PanelStep: matrix.panelStep,
				Places: places[:n], Output: v.output.From(first+g*f.columns, g*f.columns), Reads: reads, Writes: writes,
			}, lo, hi)
		}
	})
}

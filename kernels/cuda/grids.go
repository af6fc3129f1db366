//go:build pith_cuda

package cuda

import (
	"cmp"
	"fmt"
	"math/bits"

	"pith/kernels"
	"pith/kernels/cuda/internal/source"
)

const (
	warp = 32
	// lineThreads is the size of a block for kernels whose threads do not cooperate.
	lineThreads = 256
	// tableThreads is THREADS of table.cuh, and tableResidents how many such blocks a multiprocessor holds.
	tableThreads, tableResidents = 512, 2
	// tableColumns bounds the width of such a block. At 16 it reads 256 bytes in a row, which memory serves well,
	// and wider ones would leave more partial sums to the one block that finishes them.
	tableColumns = 16
)

// grid is how many blocks a launch has, and how many threads each of those.
type grid struct{ blocks, threads struct{ x, y int } }

func newGrid(blocksX, blocksY, threadsX, threadsY int) (g grid) {
	g.blocks.x, g.blocks.y, g.threads.x, g.threads.y = blocksX, blocksY, threadsX, threadsY
	return g
}

// line returns a grid of at least this many threads.
func line(threads int) grid { return newGrid(divideUp(threads, lineThreads), 1, lineThreads, 1) }

func scalar(family string, t kernels.DType) source.Module {
	return source.Module{Family: family, Type: t, Width: 1}
}

// eachValue launches a thread for each vector of t, taken as a flat list. The kernel's first argument is their count.
func (b *builder) eachValue(family, name string, t *kernels.Tensor, arguments ...any) {
	m := source.For(family, t.Type, t.Len())
	count := t.Len() / m.Width
	b.launch(m, name, line(count), append([]any{count}, arguments...)...)
}

// eachPixel launches a thread for each vector of t, where no vector spans two pixels. The kernel's first arguments
// are the count of vectors, and how many a pixel has.
func (b *builder) eachPixel(family, name string, t *kernels.Tensor, arguments ...any) {
	m := source.For(family, t.Type, t.Channels())
	count := t.Len() / m.Width
	b.launch(m, name, line(count), append([]any{count, t.Channels() / m.Width}, arguments...)...)
}

// tableBlocks is how many blocks of table.cuh the GPU runs at once.
func (g gpu) tableBlocks() int { return g.multiprocessors * tableResidents }

// table lays a kernel of table.cuh over x.
func (g gpu) table(x *kernels.Tensor) (m source.Module, layout grid, rows, depth int) {
	m = source.For(source.BatchNorm, x.Type, x.Channels())
	rows, depth = x.Len()/x.Channels(), x.Channels()/m.Width
	return m, g.tableGrid(rows, depth), rows, depth
}

// tableGrid has as many blocks as run at once, if there is work for them.
func (g gpu) tableGrid(rows, depth int) grid {
	width := min(1<<bits.Len(uint(depth-1)), tableColumns)
	height, across := tableThreads/width, divideUp(depth, width)
	down := min(divideUp(rows, height), max(g.tableBlocks()/across, 1))
	return newGrid(across, down, width, height)
}

// eachRow launches a kernel that maps the table x to another tensor.
func (b *builder) eachRow(family, name string, x *kernels.Tensor, arguments ...any) {
	m, g, rows, depth := b.device.table(x)
	m.Family = family
	b.launch(m, name, g, append([]any{rows, depth, x}, arguments...)...)
}

// sumRows launches a kernel that folds each channel of the table x up to twice, into up to two numbers each time.
//
// They all run on the main stream, and so can share the tickets. There are enough for two folds: tickets are drawn only
// in a grid that is at least two blocks high, and so at most half of tableBlocks wide.
func (b *builder) sumRows(family, name string, x *kernels.Tensor, arguments ...any) {
	m, g, rows, depth := b.device.table(x)
	m.Family = family
	partials := b.temporary(kernels.F32, 2, g.blocks.x, g.blocks.y, 2*m.Width, g.threads.x)
	b.launch(m, name, g, append([]any{rows, depth, partials, b.device.tickets, x}, arguments...)...)
}

func (b *builder) moments(o *kernels.Moments) {
	family, name := source.BatchNorm, "moments"
	if o.Extremes != nil {
		family, name = source.FakeNorm, "moments_and_extremes"
	}
	b.sumRows(family, name, o.X, o.Epsilon, o.Momentum, o.Stats, o.Running, o.Extremes)
}

func (b *builder) normalize(o *kernels.Normalize) {
	b.bundled(o.X, cmp.Or(o.Mask, o.Peaks))
	arguments := []any{o.Stats, o.Affine, o.Residual, o.Activation, o.Y, o.Mask}
	if o.Range == nil && o.Peaks == nil {
		b.eachRow(source.BatchNorm, "normalize", o.X, arguments...)
		return
	}
	b.sumRows(source.FakeNorm, "normalize_fake", o.X, append(arguments, float32(kernels.LeastRange), float32(o.Limit), o.Range, o.Peaks)...)
}

// bundled checks that the pixels of x are whole bundles, if there is an operand that needs them to be.
func (b *builder) bundled(x, operand *kernels.Tensor) {
	if operand != nil && x.Channels()*x.Type.Size()%kernels.BundleBytes != 0 {
		b.fail(fmt.Errorf("%v can have no mask and no peaks, since its pixels are not whole bundles", x))
	}
}

// add computes y = activation(x + other + bias), where other and bias are optional.
func (b *builder) add(x, other, bias *kernels.Tensor, activation kernels.Activation, y *kernels.Tensor) {
	if bias == nil {
		y = &kernels.Tensor{Type: y.Type, Shape: []int{y.Len()}, Buffer: y.Buffer, Offset: y.Offset} // vectors may span pixels
	}
	b.eachPixel(source.Elementwise, "add", y, x, other, bias, activation, y)
}

func (b *builder) softmaxLoss(o *kernels.SoftmaxLoss) {
	images := o.Logits.Shape[0]
	b.launch(scalar(source.Step, o.Logits.Type), "softmax_loss", line(images*warp),
		images, o.Logits.Channels(), o.Classes, o.Smoothing, o.Logits, o.Targets, o.Scores, o.DLogits)
}

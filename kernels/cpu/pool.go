package cpu

import (
	"errors"
	"fmt"
	"image"
	"math"
	"slices"

	"pith/kernels"
	"pith/kernels/cpu/internal/micro"
	"pith/kernels/host"
)

func (c *compiler) avgPool(o *kernels.AvgPool) error {
	if err := averages(o.Window, kernels.F32, o.X, o.Y); err != nil {
		return err
	}
	floatConvolution{
		arithmetic: c.floatArithmetic(), sweep: newSweep(o.Window, o.X), source: floatSource(o.X),
		filters: meanFilters(1/float32(o.Size.H*o.Size.W), o.Size, o.X.Channels()),
		output:  micro.FloatOutput{Y: floats(o.Y), Floor: linear}, places: layoutOf(o.Y),
	}.direct(c)
	return nil
}

func (c *compiler) avgPoolGrad(o *kernels.AvgPoolGrad) error {
	if err := averages(o.Window, kernels.F32, o.DX, o.DY); err != nil {
		return err
	}
	share, channels := 1/float32(o.Size.H*o.Size.W), o.DX.Channels()
	if o.Size != sides(o.DX) || o.Pad != (kernels.Insets{}) {
		c.backward(o.Window, meanFilters(share, o.Size, channels), o.DY, nil, o.DX)
		return nil
	}
	// Global pooling has one value for each image and channel. A window of one cell that never moves spreads it.
	one := kernels.Size{H: 1, W: 1}
	floatConvolution{
		arithmetic: c.floatArithmetic(), source: floatSource(o.DY), filters: meanFilters(share, one, channels),
		sweep:  sweep{images: o.DX.Shape[0], channels: channels, in: one, out: o.Size, size: one},
		output: micro.FloatOutput{Y: floats(o.DX), Floor: linear}, places: layoutOf(o.DX),
	}.direct(c)
	return nil
}

func (c *compiler) intAvgPool(o *kernels.IntAvgPool) error {
	if err := errors.Join(averages(o.Window, kernels.I8, o.X, o.Y), zeroPoints(o.XZero, o.YZero)); err != nil {
		return err
	}
	channels := o.X.Channels()
	intConvolution{
		arithmetic: c.intArithmetic(), sweep: newSweep(o.Window, o.X), source: c.intSource(o.X, o.XZero),
		filters: meanFilters[int8](1, o.Size, channels), places: layoutOf(o.Y),
		output: micro.IntOutput{
			Y: int8s(o.Y), Bias: make([]int32, channels), Multiplier: slices.Repeat([]float32{o.Multiplier}, channels),
			Rounding: rounding(kernels.Linear, o.YZero),
		},
	}.direct(c)
	return nil
}

func (c *compiler) maxPool(o *kernels.MaxPool) error {
	if o.X.Type == kernels.I8 {
		return planMaxPool(c, o, c.micro.IntMaxPool)
	}
	return planMaxPool(c, o, c.micro.MaxPool)
}

func planMaxPool[T float32 | int8](c *compiler, o *kernels.MaxPool, kernel micro.Kernel[micro.Pool[T]]) error {
	t := kernels.F32
	if o.X.Type == kernels.I8 {
		t = kernels.I8
	}
	if err := maxPools(o.Window, t, o.X, o.Y, o.Argmax); err != nil {
		return err
	}
	x, y, argmax := host.View[T](o.X), host.View[T](o.Y), host.View[uint8](o.Argmax)
	images, height, width, channels := o.Y.NHWC()
	from, to := layoutOf(o.X), layoutOf(o.Y)
	rows := evenly(height, 2*grain/(width*channels*o.Size.H*o.Size.W))
	strips := make([][]micro.Pool[T], ceilDiv(height, rows))
	for i := range strips {
		strips[i] = clip[T](o.Window, o.X, o.Y, i*rows, min(height, (i+1)*rows))
	}
	c.spans(images*len(strips), 2*grain/from.image, func(_ *worker, lo, hi int) {
		for i := lo; i < hi; i++ {
			image := i / len(strips)
			for _, p := range strips[i%len(strips)] {
				p.X, p.Y, p.Argmax = x[image*from.image:], y[image*to.image:], micro.Skip(argmax, image*to.image)
				kernel(p, 0, channels)
			}
		}
	})
	return nil
}

// maxPoolGrad gives each task whole images, since windows may overlap.
func (c *compiler) maxPoolGrad(o *kernels.MaxPoolGrad) error {
	if err := maxPools(o.Window, kernels.F32, o.DX, o.DY, o.Argmax); err != nil {
		return err
	}
	dx, dy, argmax := floats(o.DX), floats(o.DY), host.View[uint8](o.Argmax)
	images, height, _, channels := o.DY.NHWC()
	from, to, kinds := layoutOf(o.DX), layoutOf(o.DY), clip[float32](o.Window, o.DX, o.DY, 0, height)
	c.spans(images, grain/from.image, func(_ *worker, lo, hi int) {
		for image := lo; image < hi; image++ {
			clear(dx[image*from.image:][:from.image])
			for _, p := range kinds {
				p.X, p.Y, p.Argmax = dx[image*from.image:], dy[image*to.image:], argmax[image*to.image:]
				c.micro.MaxPoolGrad(p, 0, channels)
			}
		}
	})
	return nil
}

func maxPools(w kernels.Window, t kernels.DType, x, y, argmax *kernels.Tensor) error {
	if err := errors.Join(pools(w, t, x, y), holds(kernels.U8, y.Len(), argmax)); err != nil {
		return err
	}
	for i := range max(y.Shape[1], y.Shape[2]) {
		if _, cells := inside(w, x, min(i, y.Shape[1]-1), min(i, y.Shape[2]-1)); cells.Empty() {
			return fmt.Errorf("the window %+v can lie wholly in the padding, where nothing is largest; use less padding", w)
		}
	}
	if argmax != nil && w.Size.H*w.Size.W > math.MaxUint8+1 {
		return fmt.Errorf("a byte cannot number the cells of a %d×%d window; use one of at most 256 cells", w.Size.H, w.Size.W)
	}
	return nil
}

// inside returns the corner of the window at a position, and those of its cells that lie in an image of x.
func inside(w kernels.Window, x *kernels.Tensor, row, column int) (corner image.Point, cells image.Rectangle) {
	corner = image.Pt(column*w.Stride.W-w.Pad.Left, row*w.Stride.H-w.Pad.Top)
	before := func(p image.Point) image.Point { // counts the cells that lie before a pixel
		p = p.Sub(corner)
		return image.Pt(min(ceilDiv(max(p.X, 0), w.Gap.W+1), w.Size.W), min(ceilDiv(max(p.Y, 0), w.Gap.H+1), w.Size.H))
	}
	return corner, image.Rectangle{Min: before(image.Point{}), Max: before(image.Pt(x.Shape[2], x.Shape[1]))}
}

// clip sorts some rows of an image of y by how the edges of x cut their windows, and returns tables for each kind.
func clip[T float32 | int8](w kernels.Window, x, y *kernels.Tensor, firstRow, endRow int) []micro.Pool[T] {
	var kinds []micro.Pool[T]
	index := map[image.Rectangle]int{}
	from, to := layoutOf(x), layoutOf(y)
	for row := firstRow; row < endRow; row++ {
		for column := range y.Shape[2] {
			corner, cells := inside(w, x, row, column)
			if _, ok := index[cells]; !ok {
				var p micro.Pool[T]
				for r := cells.Min.Y; r < cells.Max.Y; r++ {
					for s := cells.Min.X; s < cells.Max.X; s++ {
						p.Taps, p.Cells = append(p.Taps, from.cells(w.Gap).at(0, r, s)), append(p.Cells, int32(r*w.Size.W+s))
					}
				}
				index[cells], kinds = len(kinds), append(kinds, p)
			}
			p := &kinds[index[cells]]
			p.Rows, p.Places = append(p.Rows, from.at(0, corner.Y, corner.X)), append(p.Places, to.at(0, row, column))
		}
	}
	return kinds
}

package cpu

import (
	"errors"
	"slices"

	"pith/kernels"
	"pith/kernels/cpu/internal/micro"
	"pith/kernels/host"
)

func (c *compiler) conv(o *kernels.Conv) error {
	if err := errors.Join(
		convolves(o.Geometry, kernels.F32, o.X, o.W, o.Y),
		holds(kernels.F32, o.Y.Len(), o.Y, o.Residual), holds(kernels.F32, o.Y.Channels(), o.Bias),
	); err != nil {
		return err
	}
	c.planFloats(floatConvolution{
		arithmetic: c.floatArithmetic(), sweep: newSweep(o.Window, o.X), source: floatSource(o.X),
		filters: forwardFilters(floats(o.W), o.W, o.Groups), places: layoutOf(o.Y),
		output: micro.FloatOutput{
			Y: floats(o.Y), Bias: floats(o.Bias), Addend: floats(o.Residual), Floor: floor(o.Activation), Ceiling: ceiling(o.Activation),
		},
	}, 1) // an image's result must not depend on its batch
	return nil
}

// planFloats appends the stages of the best method, judged as if the batch had the given number of images.
// The methods round differently.
func (c *compiler) planFloats(v floatConvolution, images int) {
	switch s := v.sweep; {
	case suitsWinograd(s, v.filters, images):
		v.winograd(c)
	case suitsStencil(s, v.filters) && v.places == packedLayout(s.out, s.channels):
		c.stencil(v)
	default:
		v.direct(c)
	}
}

func (c *compiler) intConv(o *kernels.IntConv) error {
	out := micro.IntOutput{Bias: host.View[int32](o.Bias), Multiplier: floats(o.Multiplier)}
	yType := kernels.I8
	if o.Y.Type == kernels.F32 {
		yType, out.Floats, out.Rounding.Low = kernels.F32, floats(o.Y), floor(o.Activation)
	} else {
		out.Y, out.Rounding = int8s(o.Y), rounding(o.Activation, o.YZero)
	}
	if err := errors.Join(
		convolves(o.Geometry, kernels.I8, o.X, o.W, o.Y), holds(yType, o.Y.Len(), o.Y), zeroPoints(o.XZero, o.YZero),
		holds(kernels.I32, o.Y.Channels(), o.Bias), holds(kernels.F32, o.Y.Channels(), o.Multiplier),
	); err != nil {
		return err
	}
	v := intConvolution{
		arithmetic: c.intArithmetic(), sweep: newSweep(o.Window, o.X), source: c.intSource(o.X, o.XZero),
		filters: forwardFilters(int8s(o.W), o.W, o.Groups), output: out, places: layoutOf(o.Y),
	}
	switch {
	case !o.W.Constant || !o.Bias.Constant || !o.Multiplier.Constant:
		v.direct(c)
	case v.filters.depthwise:
		c.byteDepthwise(v, o.X, o.XZero)
	case suitsWinograd(v.sweep, v.filters, v.sweep.images) && staysExact(v.filters, o.XZero):
		v.winograd(c)
	case o.Groups == 1 && o.Y.Channels() == micro.Lanes && o.Stride.W == 1 && o.Gap.W == 0 && o.Size.W > 1 && v.sweep.out.W%2 == 0:
		inPairs(v).direct(c)
	default:
		v.direct(c)
	}
	return nil
}

// inPairs fills a panel with a convolution that has half a panel of filters. It takes two neighbouring pixels as one
// with twice the channels, under a window one cell wider. Floats cannot do this, since zero times NaN is not zero.
func inPairs(v intConvolution) intConvolution {
	size, depth := v.sweep.size, v.filters.depth
	var values []int8
	for shift := range 2 {
		for row := range slices.Chunk(v.filters.values, size.W*depth) {
			wider := make([]int8, len(row)+depth)
			copy(wider[shift*depth:], row)
			values = append(values, wider...)
		}
	}
	v.filters = forwardFilters(values, &kernels.Tensor{Shape: []int{micro.Panel, size.H, size.W + 1, depth}, Constant: true}, 1)
	v.sweep.size.W, v.sweep.stride.W, v.sweep.out.W, v.places.pixel = size.W+1, 2, v.sweep.out.W/2, micro.Panel
	v.output.Bias, v.output.Multiplier = slices.Repeat(v.output.Bias, 2), slices.Repeat(v.output.Multiplier, 2)
	return v
}

func (c *compiler) convGradInput(o *kernels.ConvGradInput) error {
	if err := errors.Join(
		convolves(o.Geometry, kernels.F32, o.DX, o.W, o.DY),
		holds(kernels.F32, o.DY.Len(), o.DY), holds(kernels.F32, o.DX.Len(), o.Addend),
	); err != nil {
		return err
	}
	window, w, dx := o.Window, *o.W, *o.DX
	if o.Groups == 1 && window.Size == sides(o.DX) && window.Pad == (kernels.Insets{}) {
		// A dense layer's input is one long pixel. Seen as an image, nearly all of its products would be with padding.
		one, inputs := kernels.Size{H: 1, W: 1}, dx.Len()/dx.Shape[0]
		window = kernels.Window{Size: one, Stride: one}
		w.Shape, dx.Shape = []int{w.Shape[0], 1, 1, inputs}, []int{dx.Shape[0], 1, 1, inputs}
	}
	c.backward(window, forwardFilters(floats(&w), &w, o.Groups), o.DY, o.Addend, &dx)
	return nil
}

// backward plans the gradient of a convolution's input, which is a convolution of dy with the filters turned round.
//
// With a stride, a pixel of dx meets only every stride-th cell of the window, and which ones depends on its phase:
// its position modulo the stride. So each phase is a convolution of its own, with a smaller window and no stride.
func (c *compiler) backward(w kernels.Window, f filters[float32], dy, addend, dx *kernels.Tensor) {
	size, all := sides(dx), layoutOf(dx)
	for i := range min(w.Stride.H, size.H) {
		rows, top, gapH := phase(i, w.Size.H, w.Gap.H+1, w.Stride.H, w.Pad.Top)
		for j := range min(w.Stride.W, size.W) {
			columns, left, gapW := phase(j, w.Size.W, w.Gap.W+1, w.Stride.W, w.Pad.Left)
			v := floatConvolution{
				arithmetic: c.floatArithmetic(), source: floatSource(dy), filters: f.transposed(), places: all.every(w.Stride),
				output: micro.FloatOutput{Y: floats(dx), Addend: floats(addend), Floor: linear},
				sweep: sweep{
					images: dy.Shape[0], channels: dy.Channels(), in: sides(dy), top: top, left: left, gap: kernels.Size{H: gapH, W: gapW},
					out:  kernels.Size{H: ceilDiv(size.H-i, w.Stride.H), W: ceilDiv(size.W-j, w.Stride.W)},
					size: kernels.Size{H: max(len(rows), 1), W: max(len(columns), 1)}, stride: kernels.Size{H: 1, W: 1},
				},
			}
			v.places.first, v.filters.cells = all.at(0, i, j), nil
			for _, r := range rows {
				for _, s := range columns {
					v.filters.cells = append(v.filters.cells, f.cells[r*w.Size.W+s])
				}
			}
			c.sharedPlan.used, c.localPlan.used = 0, 0
			c.planFloats(v, v.sweep.images)
		}
	}
}

// phase works along one side. It returns the cells of the window that meet input pixel i, in the order of the outputs
// that they meet it for, how far before output 0 the first of those lies, and the gap between them.
func phase(i, size, dilation, stride, pad int) (cells []int, before, gap int) {
	for cell := size - 1; cell >= 0; cell-- {
		if (i+pad-cell*dilation)%stride == 0 {
			cells = append(cells, cell)
		}
	}
	if cells == nil {
		return nil, 0, 0
	}
	if len(cells) > 1 {
		gap = (cells[0]-cells[1])*dilation/stride - 1
	}
	return cells, (cells[0]*dilation - i - pad) / stride, gap
}

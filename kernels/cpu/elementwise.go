package cpu

import (
	"errors"
	"fmt"
	"math"

	"pith/kernels"
	"pith/kernels/cpu/internal/micro"
)

// flat appends a stage that applies a kernel to n elements, and passes on any problems with its tensors.
func flat[P any](c *compiler, kernel micro.Kernel[P], p P, n int, problems ...error) error {
	c.spans(n, grain, func(_ *worker, lo, hi int) { kernel(p, lo, hi) })
	return errors.Join(problems...)
}

func (c *compiler) add(o *kernels.Add) error {
	p := micro.Add{A: floats(o.A), B: floats(o.B), Y: floats(o.Y), Floor: floor(o.Activation)}
	most := ceiling(o.Activation)
	c.spans(o.Y.Len(), grain, func(_ *worker, lo, hi int) { c.addUpTo(p, most, lo, hi) })
	return holds(kernels.F32, o.Y.Len(), o.A, o.B, o.Y)
}

// addUpTo adds, and keeps the sums to a ceiling unless that is zero.
func (d *device) addUpTo(p micro.Add, ceiling float32, lo, hi int) {
	d.micro.Add(p, lo, hi)
	if ceiling != 0 {
		d.micro.Functions[kernels.Clip](micro.Function{X: p.Y, Y: p.Y, Alpha: p.Floor, Beta: ceiling}, lo, hi)
	}
}

func (c *compiler) reluGrad(o *kernels.ReLUGrad) error {
	p := micro.ReLUGrad{Y: floats(o.Y), DY: floats(o.DY), DX: floats(o.DX)}
	return flat(c, c.micro.ReLUGrad, p, o.Y.Len(), holds(kernels.F32, o.Y.Len(), o.Y, o.DY, o.DX))
}

func (c *compiler) intAdd(o *kernels.IntAdd) error {
	p := micro.IntAdd{
		A: int8s(o.A), AZero: o.AZero, AMultiplier: o.AMultiplier,
		B: int8s(o.B), BZero: o.BZero, BMultiplier: o.BMultiplier,
		Y: int8s(o.Y), Rounding: rounding(o.Activation, o.YZero),
	}
	return flat(c, c.micro.IntAdd, p, o.Y.Len(), holds(kernels.I8, o.Y.Len(), o.A, o.B, o.Y), zeroPoints(o.YZero))
}

func (c *compiler) quantize(o *kernels.Quantize) error {
	p := micro.Quantize{X: floats(o.X), Y: int8s(o.Y), Scale: o.Scale, Rounding: rounding(kernels.Linear, o.Zero)}
	n := o.Y.Len()
	return flat(c, c.micro.Quantize, p, n, holds(kernels.F32, n, o.X), holds(kernels.I8, n, o.Y), zeroPoints(o.Zero))
}

func (c *compiler) dequantize(o *kernels.Dequantize) error {
	p := micro.Dequantize{X: int8s(o.X), Y: floats(o.Y), Scale: o.Scale, Zero: o.Zero}
	n := o.Y.Len()
	return flat(c, c.micro.Dequantize, p, n, holds(kernels.I8, n, o.X), holds(kernels.F32, n, o.Y))
}

// rounding folds an activation into the bounds of an int8 result.
func rounding(a kernels.Activation, zero int32) micro.Rounding {
	return micro.Rounding{Low: max(float32(math.MinInt8-zero), floor(a)), High: float32(math.MaxInt8 - zero), Zero: zero}
}

func zeroPoints(zeros ...int32) error {
	for _, zero := range zeros {
		if zero < math.MinInt8 || zero > math.MaxInt8 {
			return fmt.Errorf("the zero point %d is not an int8", zero)
		}
	}
	return nil
}

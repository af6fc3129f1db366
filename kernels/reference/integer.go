package reference

import (
	"math"

	"pith/kernels"
	"pith/kernels/host"
)

// Round is the last step of every integer op. v is the result, counted in steps of the output's grid.
func Round(v float32, zero int32) int8 {
	return int8(min(max(math.RoundToEven(float64(v))+float64(zero), math.MinInt8), math.MaxInt8))
}

func activate32(a kernels.Activation, v float32) float32 { return float32(activate(a, float64(v))) }

// intConv is a float convolution with the scales taken outside the sum:
//
//	Σ xScale·(x - xZero) · wScale·w  =  xScale·wScale · Σ (x - xZero)·w
//
// The sum is then all integers, and one multiplier, xScale·wScale/yScale, carries it to the output's grid.
func intConv(o *kernels.IntConv) {
	x, w := host.View[int8](o.X), host.View[int8](o.W)
	bias, multiplier := host.View[int32](o.Bias), host.View[float32](o.Multiplier)
	sums := make([]int32, o.Y.Len())
	products(o.Geometry, o.X, o.Y, func(i, j, k int) { sums[k] += (int32(x[i]) - o.XZero) * int32(w[j]) })

	y := make([]float64, len(sums))
	for k, sum := range sums {
		filter := k % len(bias)
		v := activate32(o.Activation, float32(sum+bias[filter])*multiplier[filter])
		if y[k] = float64(v); o.Y.Type == kernels.I8 {
			y[k] = float64(Round(v, o.YZero))
		}
	}
	if store(o.Y, y); o.Then != nil {
		intAdd(o.Then)
	}
}

func intAdd(o *kernels.IntAdd) {
	a, b, y := host.View[int8](o.A), host.View[int8](o.B), host.View[int8](o.Y)
	for i := range y {
		// The outer conversions round each product, which forbids the compiler a fused multiply-add.
		v := float32(float32(int32(a[i])-o.AZero) * o.AMultiplier)
		if b != nil {
			v += float32(float32(int32(b[i])-o.BZero) * o.BMultiplier)
		}
		y[i] = Round(activate32(o.Activation, v), o.YZero)
	}
}

func intAvgPool(o *kernels.IntAvgPool) {
	x, y := host.View[int8](o.X), host.View[int8](o.Y)
	sums := make([]int32, len(y))
	pooled(o.Window, o.X, o.Y, func(i, k, _ int) { sums[k] += int32(x[i]) - o.XZero })
	for k, sum := range sums {
		y[k] = Round(float32(sum)*o.Multiplier, o.YZero)
	}
}

func quantize(o *kernels.Quantize) {
	y := host.View[int8](o.Y)
	for i, v := range host.View[float32](o.X) {
		y[i] = Round(v/o.Scale, o.Zero)
	}
}

func dequantize(o *kernels.Dequantize) {
	y := host.View[float32](o.Y)
	for i, q := range host.View[int8](o.X) {
		y[i] = o.Scale * float32(int32(q)-o.Zero)
	}
}

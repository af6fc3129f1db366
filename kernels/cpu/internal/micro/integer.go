package micro

import "math"

// Rounding takes a float to an int8: it clamps to [Low, High], rounds half to even and adds Zero. The bounds are
// whole numbers, so clamping first changes no result, and keeps the conversion in range. NaN becomes Low.
type Rounding struct {
	Low, High float32
	Zero      int32
}

func (r Rounding) round(v float32) int8 {
	if !(v > r.Low) {
		v = r.Low
	}
	return int8(int32(math.RoundToEven(float64(min(v, r.High)))) + r.Zero)
}

// Widen computes Y = X - Zero.
type Widen struct {
	X    []int8
	Y    []int16
	Zero int32
}

func widen(p Widen, lo, hi int) {
	for i := lo; i < hi; i++ {
		p.Y[i] = int16(int32(p.X[i]) - p.Zero)
	}
}

// IntAdd rounds (A - AZero)·AMultiplier + (B - BZero)·BMultiplier to Y. B is optional.
type IntAdd struct {
	A, B, Y                  []int8
	AZero, BZero             int32
	AMultiplier, BMultiplier float32
	Rounding                 Rounding
}

func intAdd(p IntAdd, lo, hi int) {
	for i := lo; i < hi; i++ {
		// The outer conversions keep the compiler from fusing a product with the sum, which would round differently.
		v := float32(float32(int32(p.A[i])-p.AZero) * p.AMultiplier)
		if p.B != nil {
			v += float32(float32(int32(p.B[i])-p.BZero) * p.BMultiplier)
		}
		p.Y[i] = p.Rounding.round(v)
	}
}

// Quantize rounds X/Scale to Y.
type Quantize struct {
	X        []float32
	Y        []int8
	Scale    float32
	Rounding Rounding
}

func quantize(p Quantize, lo, hi int) {
	for i := lo; i < hi; i++ {
		p.Y[i] = p.Rounding.round(p.X[i] / p.Scale)
	}
}

// Dequantize computes Y = Scale·(X - Zero).
type Dequantize struct {
	X     []int8
	Y     []float32
	Scale float32
	Zero  int32
}

func dequantize(p Dequantize, lo, hi int) {
	for i := lo; i < hi; i++ {
		p.Y[i] = p.Scale * float32(int32(p.X[i])-p.Zero)
	}
}

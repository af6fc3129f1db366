package kernels

import (
	"math"
	"testing"
)

func TestKnownHalves(t *testing.T) {
	for bits, want := range map[uint16]float32{0x3c00: 1, 0xc100: -2.5, 0x7bff: 65504, 0x0400: 0x1p-14, 0x0001: 0x1p-24, 0xfc00: float32(math.Inf(-1))} {
		if got := FromF16(bits); got != want {
			t.Errorf("%#x is %g, want %g", bits, got, want)
		}
	}
	if got := FromBF16(0xc020); got != -2.5 {
		t.Errorf("0xc020 is %g", got)
	}
}

func TestRoundingIsToTheNearestAndTiesToEven(t *testing.T) {
	for dtype, infinity := range map[DType]uint16{F16: 0x7c00, BF16: 0x7f80} {
		for bits := range infinity - 1 {
			low, high := dtype.Widen(bits), dtype.Widen(bits+1)
			middle := low + (high-low)/2
			for v, want := range map[float32]uint16{
				low: bits, math.Nextafter32(middle, low): bits, middle: bits + bits&1, math.Nextafter32(middle, high): bits + 1,
			} {
				if dtype.Round(v) != want || dtype.Round(-v) != want|0x8000 {
					t.Fatalf("%v: %g rounds to %#x, want %#x", dtype, v, dtype.Round(v), want)
				}
			}
		}
		if dtype.Round(math.MaxFloat32) != infinity || !math.IsNaN(float64(dtype.Widen(dtype.Round(float32(math.NaN()))))) {
			t.Errorf("%v loses infinity or NaN", dtype)
		}
	}
}

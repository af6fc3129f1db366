package kernels

import "math"

// Round returns the bits of the 16-bit float of this type that is nearest to v, ties to even.
func (t DType) Round(v float32) uint16 {
	if t == F16 {
		return ToF16(v)
	}
	return ToBF16(v)
}

// Widen returns the value of a 16-bit float of this type.
func (t DType) Widen(bits uint16) float32 {
	if t == F16 {
		return FromF16(bits)
	}
	return FromBF16(bits)
}

// ToBF16 rounds v to the nearest bfloat16, ties to even, and returns its bits.
func ToBF16(v float32) uint16 {
	bits := math.Float32bits(v)
	if math.IsNaN(float64(v)) {
		return uint16(bits>>16) | 0x40
	}
	return uint16((bits + 0x7fff + bits>>16&1) >> 16)
}

// FromBF16 returns the value of a bfloat16's bits.
func FromBF16(bits uint16) float32 { return math.Float32frombits(uint32(bits) << 16) }

// ToF16 rounds v to the nearest IEEE half, ties to even, and returns its bits. From 65,520 upwards that is infinity.
func ToF16(v float32) uint16 {
	sign, size := uint16(math.Float32bits(v)>>16)&0x8000, math.Abs(float64(v))
	switch {
	case math.IsNaN(size):
		return sign | 0x7e00
	case size >= 65520:
		return sign | 0x7c00
	case size < 0x1p-14: // below the normal numbers, halves are the multiples of 2⁻²⁴
		return sign | uint16(math.RoundToEven(size*0x1p24))
	}
	bits := math.Float32bits(float32(size)) - (127-15)<<23
	return sign | uint16((bits+0xfff+bits>>13&1)>>13)
}

// FromF16 returns the value of an IEEE half's bits.
func FromF16(bits uint16) float32 {
	sign, rest := uint32(bits&0x8000)<<16, uint32(bits&0x7fff)
	switch {
	case rest >= 0x7c00:
		return math.Float32frombits(sign | 0x7f800000 | rest<<13)
	case rest < 0x400:
		return math.Float32frombits(sign | math.Float32bits(float32(rest)*0x1p-24))
	}
	return math.Float32frombits(sign | (rest<<13 + (127-15)<<23))
}

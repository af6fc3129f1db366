package main

import (
	"math"

	x "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func generalKernels() {
	function("clip", clip)
	function("sigmoid", func() curve { return sigmoid })
	function("hardSwish", func() curve { return gated(hardGate) })
	function("silu", func() curve { return gated(sigmoid) })
	kernel("plus", func() { combine(x.VADDPS) })
	kernel("minus", func() { combine(x.VSUBPS) })
	kernel("times", func() { combine(x.VMULPS) })
	kernel("over", func() { combine(x.VDIVPS) })
	kernel("copyRows", copyRows)
	kernel("sumRows", func() { either("Factor", sumRows) })
	kernel("dropout", dropout)
	halfKernels()
}

// A curve writes a function of a vector. Its slope is written only if the caller asks for it.
type curve func(v reg.VecVirtual) (y reg.VecVirtual, slope func() reg.VecVirtual)

// function writes the kernel of a micro.Function. prepare runs before the loop.
func function(name string, prepare func() curve) {
	kernel(name, func() {
		either("DY", func(gradient bool) {
			values, dy, out, f := floats("X"), floats("DY"), floats("Y"), prepare()
			sweep(func(here cursor) {
				y, slope := f(vector(here(values)))
				lookAhead(here(values), here(out))
				if gradient {
					lookAhead(here(dy))
					y = apply(x.VMULPS, here(dy), slope())
				}
				x.VMOVUPS(y, here(out))
			})
		})
	})
}

// lookAhead asks for what lies a little further on in some lists. A loop with long chains of arithmetic otherwise
// keeps too few reads in flight to use the memory's speed.
func lookAhead(places ...operand.Mem) {
	for _, place := range places {
		x.PREFETCHT0(place.Offset(32 * cacheLine))
	}
}

func all(v float64) reg.VecVirtual { return vector(floatConstant(v)) }

// clamp keeps v from low to high. As in raise, the order of the operands lets NaN through.
func clamp(v, low, high reg.VecVirtual) reg.VecVirtual {
	return apply(x.VMINPS, apply(x.VMAXPS, v, low), high)
}

// between returns value where v lies strictly between low and high, and zero elsewhere.
func between(v, low, high reg.VecVirtual, value float64) reg.VecVirtual {
	inside := apply(x.VANDPS, apply(x.VCMPPS, greater, low, v), apply(x.VCMPPS, greater, v, high))
	return apply(x.VANDPS, all(value), inside)
}

func clip() curve {
	low, high := spread(number("Alpha")), spread(number("Beta"))
	return func(v reg.VecVirtual) (reg.VecVirtual, func() reg.VecVirtual) {
		return clamp(v, low, high), func() reg.VecVirtual { return between(v, low, high, 1) }
	}
}

func hardGate(v reg.VecVirtual) (reg.VecVirtual, func() reg.VecVirtual) {
	low, high := all(-3), all(3)
	y := apply(x.VMULPS, all(1.0/6), apply(x.VADDPS, high, clamp(v, low, high)))
	return y, func() reg.VecVirtual { return between(v, low, high, 1.0/6) }
}

func sigmoid(v reg.VecVirtual) (reg.VecVirtual, func() reg.VecVirtual) {
	power, one := exp(apply(x.VSUBPS, v, zeros())), all(1)
	y := apply(x.VDIVPS, apply(x.VADDPS, power, one), one)
	return y, func() reg.VecVirtual { return apply(x.VMULPS, y, apply(x.VSUBPS, y, one)) }
}

// gated returns x·gate(x), with its slope by the product rule.
func gated(gate curve) curve {
	return func(v reg.VecVirtual) (reg.VecVirtual, func() reg.VecVirtual) {
		g, slope := gate(v)
		return apply(x.VMULPS, g, v), func() reg.VecVirtual {
			s := slope()
			x.VFMADD213PS(g, v, s)
			return s
		}
	}
}

// exp splits v as n·ln 2 + r, so that eᵛ = 2ⁿ·eʳ. The first factor is an exponent's bits, and r is so small that seven
// terms of Taylor's series give the second. The result is at least e⁻⁸⁷, and is infinite from 88.4 upwards.
func exp(v reg.VecVirtual) reg.VecVirtual {
	const ln2Head = 0.693359375 // has so few bits that n times it is exact
	r := clamp(v, all(-87), all(89))
	whole := apply(x.VCVTPS2DQ, apply(x.VMULPS, all(math.Log2E), r))
	n := apply(x.VCVTDQ2PS, whole)
	x.VFNMADD231PS(floatConstant(ln2Head), n, r)
	x.VFNMADD231PS(floatConstant(math.Ln2-ln2Head), n, r)
	series := all(1.0 / 720)
	for _, factorial := range []float64{120, 24, 6, 2, 1, 1} {
		x.VFMADD213PS(floatConstant(1/factorial), r, series)
	}
	return apply(x.VMULPS, series, apply(x.VPSLLD, operand.U8(23), apply(x.VPADDD, constant(127), whole)))
}

// nextRow moves a list on by a step that p holds.
func (l list) nextRow(step string) { advance(l.first, load(number(step)), l.size) }

func combine(instruction func(...operand.Op)) {
	a, b, y := floats("A"), floats("B"), floats("Y")
	count(number("Rows"), func(reg.GPVirtual) {
		sweep(func(here cursor) { x.VMOVUPS(apply(instruction, here(b), vector(here(a))), here(y)) })
		a.nextRow("AStep")
		b.nextRow("BStep")
		y.nextRow("YStep")
	})
}

func copyRows() {
	from, to := floats("From"), floats("To")
	count(number("Rows"), func(reg.GPVirtual) {
		sweep(func(here cursor) { x.VMOVUPS(vector(here(from)), here(to)) })
		from.nextRow("FromStep")
		to.nextRow("ToStep")
	})
}

func sumRows(hasFactor bool) {
	values, factor, sum := floats("X"), floats("Factor"), floats("Sum")
	count(number("Rows"), func(reg.GPVirtual) {
		sweep(func(here cursor) {
			lookAhead(here(values))
			if hasFactor {
				addProductTo(here(sum), vector(here(values)), vector(here(factor)))
			} else {
				addTo(here(sum), vector(here(values)))
			}
		})
		values.nextRow("Step")
		factor.nextRow("Step")
	})
}

func dropout() {
	values, y := floats("X"), floats("Y")
	scale, key, threshold := spread(number("Scale")), spread(number("Key")), spread(number("Threshold"))
	counting, packed := x.GP64(), x.XMM()
	x.MOVQ(operand.U64(0x0706050403020100), counting)
	x.VMOVQ(counting, packed)
	indices := apply(x.VPMOVZXBD, packed)
	x.VMOVQ(param("lo"), packed)
	x.VPADDD(apply(x.VPBROADCASTD, packed), indices, indices)
	fold := func(v reg.VecVirtual, bits uint8) reg.VecVirtual {
		return apply(x.VXORPS, v, apply(x.VPSRLD, operand.U8(bits), v))
	}
	sweep(func(here cursor) {
		hash := apply(x.VPMULLD, constant(0x85ebca6b), fold(apply(x.VXORPS, key, indices), 16))
		hash = fold(apply(x.VPMULLD, constant(0xc2b2ae35), fold(hash, 13)), 16)
		dropped := apply(x.VPCMPGTD, apply(x.VPSRLD, operand.U8(8), hash), threshold)
		x.VMOVUPS(apply(x.VANDNPS, apply(x.VMULPS, here(values), scale), dropped), here(y))
		x.VPADDD(constant(uint32(lanes)), indices, indices)
	})
}

// halfKernels writes the kernels of micro.Halves.
func halfKernels() {
	convert := func(name string, body func(bits, values operand.Mem)) {
		kernel(name, func() {
			bits, values := list{pointer("Bits"), 2}, floats("Values")
			sweep(func(here cursor) { body(here(bits), here(values)) })
		})
	}
	const toEven, half = operand.U8(0), operand.U8(16)
	convert("fromF16", func(bits, values operand.Mem) { x.VMOVUPS(apply(x.VCVTPH2PS, bits), values) })
	convert("toF16", func(bits, values operand.Mem) { x.VCVTPS2PH(toEven, vector(values), bits) })
	convert("fromBF16", func(bits, values operand.Mem) { x.VMOVUPS(apply(x.VPSLLD, half, apply(x.VPMOVZXWD, bits)), values) })
	convert("toBF16", func(bits, values operand.Mem) {
		v := vector(values)
		odd := apply(x.VANDPS, constant(1), apply(x.VPSRLD, half, v))
		rounded := apply(x.VPADDD, constant(0x7fff), apply(x.VPADDD, odd, v))
		quiet := apply(x.VORPS, constant(0x400000), v) // rounding could turn a NaN into a number
		x.VBLENDVPS(apply(x.VCMPPS, unordered, v, v), quiet, rounded, rounded)
		words, upper := apply(x.VPSRLD, half, rounded), x.XMM()
		x.VEXTRACTI128(operand.U8(1), words, upper)
		x.VPACKUSDW(upper, words.AsX(), upper)
		x.VMOVDQU(upper, bits)
	})
}

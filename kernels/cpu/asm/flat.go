package main

import (
	x "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// list is one operand of a kernel that works on flat lists.
type list struct {
	first reg.GPVirtual
	size  uint8
}

func floats(path string) list { return list{pointer(path), 4} }
func int8s(path string) list  { return list{pointer(path), 1} }

// cursor finds a list's current vector.
type cursor func(list) operand.Mem

// sweep runs body on each vector from lo up to hi.
func sweep(body func(here cursor)) {
	i := load(param("lo"))
	loop(i, load(param("hi")), lanes, func() { body(func(l list) operand.Mem { return at(l.first, i, l.size) }) })
}

// gate returns dy where y is above zero.
func gate(dy, y operand.Mem) reg.VecVirtual {
	return apply(x.VANDPS, dy, apply(x.VCMPPS, greater, zeros(), vector(y)))
}

func addTo(sum operand.Mem, v reg.VecVirtual) { x.VMOVUPS(apply(x.VADDPS, sum, v), sum) }

func addProductTo(sum operand.Mem, a, b reg.VecVirtual) {
	x.VFMADD213PS(sum, b, a)
	x.VMOVUPS(a, sum)
}

func floatKernels() {
	kernel("add", func() { either("B", add) })
	kernel("reluGrad", func() {
		y, dy, dx := floats("Y"), floats("DY"), floats("DX")
		sweep(func(here cursor) { x.VMOVUPS(gate(here(dy), here(y)), here(dx)) })
	})
	kernel("affine", func() { either("Other", affine) })
	kernel("moments", func() {
		values, pivot, sum, squares := floats("X"), floats("Pivot"), floats("Sum"), floats("Squares")
		sweep(func(here cursor) {
			d := apply(x.VSUBPS, here(pivot), vector(here(values)))
			addTo(here(sum), d)
			addProductTo(here(squares), d, d)
		})
	})
	kernel("gradSums", func() { either("Y", gradSums) })
	kernel("sgd", sgd)
}

func add(hasB bool) {
	a, b, y, floor := floats("A"), floats("B"), floats("Y"), spread(number("Floor"))
	sweep(func(here cursor) {
		v := vector(here(a))
		if hasB {
			x.VADDPS(here(b), v, v)
		}
		raise(v, floor)
		x.VMOVUPS(v, here(y))
	})
}

func affine(hasOther bool) {
	values, other, y, floor := floats("X"), floats("Other"), floats("Y"), spread(number("Floor"))
	mean, scale, shift, gain := floats("Mean"), floats("Scale"), floats("Shift"), floats("Gain")
	ceiling := ceilingOf("Ceiling")
	sweep(func(here cursor) {
		v := vector(here(shift))
		x.VFMADD231PS(here(scale), apply(x.VSUBPS, here(mean), vector(here(values))), v)
		if hasOther {
			x.VFMADD231PS(here(gain), vector(here(other)), v)
		}
		lower(v, ceiling)
		raise(v, floor)
		x.VMOVUPS(v, here(y))
	})
}

func gradSums(gated bool) {
	values, dy, y, out := floats("X"), floats("DY"), floats("Y"), floats("G")
	mean, sum, products := floats("Mean"), floats("Sum"), floats("Products")
	sweep(func(here cursor) {
		centred := apply(x.VSUBPS, here(mean), vector(here(values)))
		var g reg.VecVirtual
		if gated {
			g = gate(here(dy), here(y))
			x.VMOVUPS(g, here(out))
		} else {
			g = vector(here(dy))
		}
		addTo(here(sum), g)
		addProductTo(here(products), centred, g)
	})
}

func sgd() {
	grad, weights, velocity := floats("Grad"), floats("Weights"), floats("Velocity")
	rate, momentum, decay := spread(number("Rate")), spread(number("Momentum")), spread(number("Decay"))
	sweep(func(here cursor) {
		g, w, step := vector(here(grad)), vector(here(weights)), vector(here(velocity))
		x.VFMADD231PS(decay, w, g)
		x.VFMADD213PS(g, momentum, step)
		x.VMOVUPS(step, here(velocity))
		plain := newLabel("plain")
		x.CMPB(number("Nesterov"), operand.U8(0))
		x.JEQ(plain)
		x.VFMADD213PS(g, momentum, step)
		mark(plain)
		x.VFNMADD231PS(rate, step, w)
		x.VMOVUPS(w, here(weights))
	})
}

// scaled returns (q - zero)·scale for a vector of bytes.
func scaled(q operand.Mem, zero, scale reg.VecVirtual) reg.VecVirtual {
	return apply(x.VMULPS, scale, apply(x.VCVTDQ2PS, apply(x.VPSUBD, zero, apply(x.VPMOVSXBD, q))))
}

// sweep rounds each vector's value to y. It takes four at a time while it can, which pack into one register.
func (r rounding) sweep(y list, value func(here cursor) reg.VecVirtual) {
	i, hi := load(param("lo")), load(param("hi"))
	for _, vectors := range []int{4, 1} {
		loop(i, hi, vectors*lanes, func() {
			values, places := make([]reg.VecVirtual, vectors), make([]operand.Mem, vectors)
			for v := range vectors {
				here := func(l list) operand.Mem { return at(l.first, i, l.size).Offset(v * lanes * int(l.size)) }
				values[v], places[v] = value(here), here(y)
			}
			r.store(values, places)
		})
	}
}

func integerKernels() {
	kernel("widen", func() {
		from, to, zero, i := pointer("X"), pointer("Y"), spread(number("Zero")), load(param("lo"))
		x.VPACKSSDW(zero, zero, zero)
		for _, width := range []int{2 * lanes, lanes} {
			loop(i, param("hi"), width, func() {
				v := part(x.YMM(), width == lanes)
				x.VPMOVSXBW(at(from, i, 1), v)
				x.VPSUBW(part(zero, width == lanes), v, v)
				x.VMOVDQU(v, at(to, i, int16Size))
			})
		}
	})
	kernel("intAdd", func() { either("B", intAdd) })
	kernel("quantize", func() {
		from, to, scale, r := floats("X"), int8s("Y"), spread(number("Scale")), newRounding("Rounding")
		r.sweep(to, func(here cursor) reg.VecVirtual { return apply(x.VDIVPS, scale, vector(here(from))) })
	})
	kernel("dequantize", func() {
		from, to, zero, scale := int8s("X"), floats("Y"), spread(number("Zero")), spread(number("Scale"))
		sweep(func(here cursor) { x.VMOVUPS(scaled(here(from), zero, scale), here(to)) })
	})
}

func intAdd(hasB bool) {
	a, aZero, aMultiplier := int8s("A"), spread(number("AZero")), spread(number("AMultiplier"))
	b, bZero, bMultiplier := int8s("B"), spread(number("BZero")), spread(number("BMultiplier"))
	y, r := int8s("Y"), newRounding("Rounding")
	r.sweep(y, func(here cursor) reg.VecVirtual {
		v := scaled(here(a), aZero, aMultiplier)
		if hasB {
			x.VADDPS(scaled(here(b), bZero, bMultiplier), v, v)
		}
		return v
	})
}

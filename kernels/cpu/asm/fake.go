package main

import (
	x "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
)

// toEven is the mode of VROUNDPS that rounds to the nearest whole number, and ties to the even one.
const toEven = operand.U8(0x08)

func fakeKernels() {
	kernel("peak", func() {
		values, peaks, sign := floats("X"), through(pointer("Peaks")), all(-1)
		x.VXORPS(all(1), sign, sign)
		largest := vector(peaks)
		sweep(func(here cursor) { x.VPMAXUD(apply(x.VANDNPS, here(values), sign), largest, largest) })
		x.VMOVUPS(largest, peaks)
	})
	kernel("fakeQuantize", func() {
		from, to, perStep, step, high := floats("X"), floats("Y"), spread(number("PerStep")), spread(number("Step")), spread(number("Limit"))
		low := apply(x.VSUBPS, high, zeros())
		sweep(func(here cursor) {
			q := clamp(apply(x.VMULPS, here(from), perStep), low, high)
			x.VROUNDPS(toEven, q, q)
			x.VMOVUPS(apply(x.VMULPS, q, step), here(to))
		})
	})
}

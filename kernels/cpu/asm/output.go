package main

import (
	x "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// tile is sums in registers on their way to p.Output. Those of row m belong from places[m] + column on.
type tile struct {
	sums   [][]reg.VecVirtual
	places []reg.GPVirtual
	column reg.GPVirtual
}

// byColumn visits each sum with its part of a slice that has 32 bits for each column.
func (t tile) byColumn(path string, visit func(sum, operand reg.VecVirtual)) {
	array := pointer(path)
	for v := range t.sums[0] {
		values := vector(at(array, t.column, 4).Offset(v * vectorBytes))
		for _, row := range t.sums {
			visit(row[v], values)
		}
	}
}

// byPlace visits each sum with its place in a slice that is laid out as the output.
func (t tile) byPlace(path string, size uint8, visit func(sum reg.VecVirtual, place operand.Mem)) {
	array := advance(pointer(path), t.column, size)
	for m, row := range t.sums {
		for v, sum := range row {
			visit(sum, at(array, t.places[m], size).Offset(v*lanes*int(size)))
		}
	}
}

func (t tile) storeFloats(path, floorPath string) {
	floor := spread(number(floorPath))
	t.byPlace(path, 4, func(sum reg.VecVirtual, place operand.Mem) {
		raise(sum, floor)
		x.VMOVUPS(sum, place)
	})
}

// finishFloats reads every addend before it stores a result, since a repeated row may be its own addend.
func (t tile) finishFloats() {
	ifPresent("Output.Bias", func() {
		t.byColumn("Output.Bias", func(sum, bias reg.VecVirtual) { x.VADDPS(bias, sum, sum) })
	})
	ifPresent("Output.Addend", func() {
		t.byPlace("Output.Addend", 4, func(sum reg.VecVirtual, addend operand.Mem) { x.VADDPS(addend, sum, sum) })
	})
	t.storeFloats("Output.Y", "Output.Floor")
}

func (t tile) finishIntegers() {
	t.byColumn("Output.Bias", func(sum, bias reg.VecVirtual) { x.VPADDD(bias, sum, sum) })
	t.byColumn("Output.Multiplier", func(sum, multiplier reg.VecVirtual) {
		x.VCVTDQ2PS(sum, sum)
		x.VMULPS(multiplier, sum, sum)
	})
	either("Output.Y", func(present bool) {
		if !present {
			t.storeFloats("Output.Floats", "Output.Rounding.Low")
			return
		}
		r, y := newRounding("Output.Rounding"), advance(pointer("Output.Y"), t.column, 1)
		for m, row := range t.sums {
			r.store(row, at(y, t.places[m], 1))
		}
	})
}

// rounding is a micro.Rounding in registers.
type rounding struct{ low, high, zero reg.VecVirtual }

func newRounding(path string) rounding {
	r := rounding{spread(number(path + ".Low")), spread(number(path + ".High")), spread(number(path + ".Zero"))}
	x.VPACKSSDW(r.zero, r.zero, r.zero)
	return r
}

// store rounds one or two vectors of floats to bytes. It spoils the vectors.
func (r rounding) store(values []reg.VecVirtual, to operand.Mem) {
	for _, v := range values {
		x.VMAXPS(r.low, v, v)
		x.VMINPS(r.high, v, v)
		x.VCVTPS2DQ(v, v)
	}
	v, upper := values[0], x.XMM()
	x.VPACKSSDW(values[len(values)-1], v, v)
	x.VPADDW(r.zero, v, v)
	x.VPACKSSWB(v, v, v)
	// Packing works within each half of a register, which leaves groups of four bytes to interleave.
	x.VEXTRACTI128(operand.U8(1), v, upper)
	x.VPUNPCKLDQ(upper, v.AsX(), upper)
	if len(values) == 1 {
		x.VMOVQ(upper, to)
	} else {
		x.VMOVDQU(upper, to)
	}
}

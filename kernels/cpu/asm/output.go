package main

import (
	"slices"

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
	ifLimited("Output.Ceiling", func() {
		ceiling := spread(number("Output.Ceiling"))
		for _, sum := range slices.Concat(t.sums...) {
			lower(sum, ceiling)
		}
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
		var values []reg.VecVirtual
		var places []operand.Mem
		t.byPlace("Output.Y", 1, func(sum reg.VecVirtual, place operand.Mem) {
			values, places = append(values, sum), append(places, place)
		})
		newRounding("Output.Rounding").store(values, places)
	})
}

// rounding is a micro.Rounding in registers: high as floats, zero as int16s, and low, with zero added, as bytes.
type rounding struct{ low, high, zero reg.VecVirtual }

func newRounding(path string) rounding {
	if target.zmm {
		return newWideRounding(path)
	}
	r := rounding{spread(number(path + ".Low")), spread(number(path + ".High")), spread(number(path + ".Zero"))}
	x.VCVTPS2DQ(r.low, r.low)
	x.VPADDD(r.zero, r.low, r.low)
	x.VPBROADCASTB(r.low.AsX(), r.low)
	x.VPACKSSDW(r.zero, r.zero, r.zero)
	return r
}

// store rounds each vector of floats to eight bytes, and stores them in order. It spoils the vectors.
//
// NaN and any float below the range of int32 convert to the least int32, so the lower bound can wait for the bytes.
func (r rounding) store(values []reg.VecVirtual, places []operand.Mem) {
	if target.zmm {
		r.storeWide(values, places)
		return
	}
	for four := range slices.Chunk(values, 4) {
		for _, v := range four {
			x.VMINPS(v, r.high, v)
			x.VCVTPS2DQ(v, v)
		}
		var words []reg.VecVirtual
		for two := range slices.Chunk(four, 2) {
			x.VPACKSSDW(two[len(two)-1], two[0], two[0])
			x.VPADDSW(r.zero, two[0], two[0])
			words = append(words, two[0])
		}
		bytes, upper := words[0], x.XMM()
		x.VPACKSSWB(words[len(words)-1], bytes, bytes)
		x.VPMAXSB(r.low, bytes, bytes)
		// Packing works within each half of a register, which leaves groups of four bytes to interleave.
		x.VEXTRACTI128(operand.U8(1), bytes, upper)
		for i, interleave := range []func(...operand.Op){x.VPUNPCKLDQ, x.VPUNPCKHDQ}[:len(words)] {
			pair := x.XMM()
			interleave(upper, bytes.AsX(), pair)
			storePair(pair, places[2*i:min(2*i+2, len(four))])
		}
		places = places[len(four):]
	}
}

// storePair stores the first eight bytes of a register, and the second eight if there is a place for them.
func storePair(pair reg.VecVirtual, places []operand.Mem) {
	if len(places) == 2 && places[1] == places[0].Offset(lanes) {
		x.VMOVDQU(pair, places[0])
		return
	}
	x.VMOVQ(pair, places[0])
	if len(places) == 2 {
		x.VMOVHPS(pair, places[1])
	}
}

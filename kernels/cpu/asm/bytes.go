package main

import (
	x "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// byteHeights leaves registers for interleaving two taps.
var byteHeights = []int{4, 2}

// VPERM2I128 takes these halves of its two operands.
const lowerHalves, upperHalves = operand.U8(0x20), operand.U8(0x31)

// byteTile is the tile of a micro.ByteProduct.
//
// Interleaving works within each half of a register, so of 16 columns one vector of sums gets 0 to 3 and 8 to 11, and
// the other the rest. The weights are brought into that order as they are loaded, and the sums out of it at the end.
func (p product) byteTile(height, width, surely int) {
	x.Commentf("%d rows by %d columns", height, width*lanes)
	rows, sums := p.rowsAndSums(height, width, surely, 1)
	b, step := p.panelOfB(), inBytes("TapStep", int16Size)
	k := load(length("Taps"))
	taps, again := advance(pointer("Taps"), k, 8), newLabel("taps")
	x.NEGQ(k)
	mark(again)
	first, second := load(at(taps, k, 8)), load(at(taps, k, 8).Offset(8))
	weights := line{vector(through(b))}
	if width == 2 {
		weights = exchangeHalves(weights[0], through(b).Offset(vectorBytes))
	}
	for m, row := range rows {
		for v, pairs := range interleave(at(row, first, 1), at(row, second, 1), width) {
			x.VPADDD(apply(x.VPMADDWD, weights[v], pairs), sums[m][v], sums[m][v])
		}
	}
	x.ADDQ(step, b)
	x.ADDQ(operand.U8(2), k)
	x.JNE(again)

	if width == 2 {
		for m, row := range sums {
			sums[m] = exchangeHalves(row[0], row[1])
		}
	}
	tile{sums: sums, places: p.entries("Places", height, surely), column: p.column}.finishIntegers()
}

func exchangeHalves(a reg.VecVirtual, b operand.Op) line {
	lower, upper := x.YMM(), x.YMM()
	x.VPERM2I128(lowerHalves, b, a, lower)
	x.VPERM2I128(upperHalves, b, a, upper)
	return line{lower, upper}
}

// interleave widens the bytes at two places to pairs of int16s.
func interleave(first, second operand.Mem, width int) line {
	if width == 2 {
		a, b := apply(x.VPMOVSXBW, first), apply(x.VPMOVSXBW, second)
		return line{apply(x.VPUNPCKLWD, b, a), apply(x.VPUNPCKHWD, b, a)}
	}
	a, b := x.XMM(), x.XMM()
	x.VMOVQ(first, a)
	x.VMOVQ(second, b)
	x.VPUNPCKLBW(b, a, a)
	return line{apply(x.VPMOVSXBW, a)}
}

package main

import (
	x "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// transpose takes eight columns at a time: eight rows of them at once, and then the rows that are left one by one.
func transpose() {
	fromStep, toStep, column := inBytes("FromStep", 4), inBytes("ToStep", 4), load(param("lo"))
	loop(column, param("hi"), lanes, func() {
		from, to, row := advance(pointer("From"), column, 4), load(column), load(operand.U32(0))
		x.IMULQ(toStep, to)
		x.ADDQ(start("To"), to)
		down := func(store func(j int, place operand.Mem)) {
			place := advance(load(to), row, 4)
			for j := range lanes {
				store(j, through(place))
				x.ADDQ(toStep, place)
			}
		}
		loop(row, number("Rows"), lanes, func() {
			var rows line
			for range lanes {
				rows = append(rows, vector(through(from)))
				x.ADDQ(fromStep, from)
			}
			columns := transposed(rows)
			down(func(j int, place operand.Mem) { x.VMOVUPS(columns[j], place) })
		})
		loop(row, number("Rows"), 1, func() {
			down(func(j int, place operand.Mem) {
				v := x.GP32()
				x.MOVL(through(from).Offset(4*j), v)
				x.MOVL(v, place)
			})
			x.ADDQ(fromStep, from)
		})
	})
}

// transposed interleaves single values, then pairs, then halves.
func transposed(r line) line {
	var fours, columns [8]reg.VecVirtual
	for i := 0; i < lanes; i += 4 {
		for j, interleave := range []func(...operand.Op){x.VUNPCKLPS, x.VUNPCKHPS} {
			upper, lower := apply(interleave, r[i+1], r[i]), apply(interleave, r[i+3], r[i+2])
			fours[i+2*j], fours[i+2*j+1] = apply(x.VUNPCKLPD, lower, upper), apply(x.VUNPCKHPD, lower, upper)
		}
	}
	for j := range 4 {
		columns[j], columns[j+4] = x.YMM(), x.YMM()
		x.VPERM2F128(operand.U8(0x20), fours[j+4], fours[j], columns[j])
		x.VPERM2F128(operand.U8(0x31), fours[j+4], fours[j], columns[j+4])
	}
	return columns[:]
}

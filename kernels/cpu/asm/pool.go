package main

import (
	x "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func poolKernels() {
	kernel("maxPool", func() { either("Argmax", maxPool) })
	kernel("maxPoolGrad", maxPoolGrad)
	kernel("intMaxPool", intMaxPool)
}

// window is some channels of one pixel of a micro.Pool.
type window struct {
	size        uint8
	taps, cells reg.GPVirtual
	// source points to the channels in X, less the tap. place is their index in Y and Argmax.
	source, place reg.GPVirtual
}

// windows visits every pixel's channels, in steps of each of the widths in turn.
func windows(size uint8, widths []int, visit func(w window, width int)) {
	w := window{size: size, taps: pointer("Taps"), cells: pointer("Cells")}
	count(length("Rows"), func(m reg.GPVirtual) {
		row, place := load(at(pointer("Rows"), m, 8)), load(at(pointer("Places"), m, 8))
		pixel, column := advance(pointer("X"), row, size), load(param("lo"))
		for _, width := range widths {
			loop(column, param("hi"), width, func() {
				w.source, w.place = advance(load(pixel), column, size), advance(load(place), column, 1)
				visit(w, width)
			})
		}
	})
}

func (w window) first() operand.Mem { return at(w.source, load(through(w.taps)), w.size) }

// each visits the window's cells from the given one on, with their values in X and their numbers.
func (w window) each(from int, visit func(value, cell operand.Mem)) {
	k := load(operand.U32(from))
	loop(k, length("Taps"), 1, func() { visit(at(w.source, load(at(w.taps, k, 8)), w.size), at(w.cells, k, 4)) })
}

func maxPool(argmax bool) {
	windows(4, []int{lanes}, func(w window, _ int) {
		best, winner := vector(w.first()), spread(through(w.cells))
		w.each(1, func(value, cell operand.Mem) {
			v := vector(value)
			wins := apply(x.VORPS, apply(x.VCMPPS, greater, best, v), apply(x.VCMPPS, unordered, v, v))
			x.VBLENDVPS(wins, v, best, best)
			if argmax {
				x.VBLENDVPS(wins, spread(cell), winner, winner)
			}
		})
		x.VMOVUPS(best, at(pointer("Y"), w.place, 4))
		if argmax {
			packed := x.XMM()
			x.VEXTRACTI128(operand.U8(1), winner, packed)
			x.VPACKUSDW(packed, winner.AsX(), packed)
			x.VPACKUSWB(packed, packed, packed)
			x.VMOVQ(packed, at(pointer("Argmax"), w.place, 1))
		}
	})
}

func maxPoolGrad() {
	windows(4, []int{lanes}, func(w window, _ int) {
		dy, winner := vector(at(pointer("Y"), w.place, 4)), x.YMM()
		x.VPMOVZXBD(at(pointer("Argmax"), w.place, 1), winner)
		w.each(0, func(dx, cell operand.Mem) {
			won := x.YMM()
			x.VPCMPEQD(spread(cell), winner, won)
			x.VMOVUPS(apply(x.VADDPS, dx, apply(x.VANDPS, won, dy)), dx)
		})
	})
}

func intMaxPool() {
	windows(1, []int{2 * lanes, lanes}, func(w window, width int) {
		move := x.VMOVDQU
		if width == lanes {
			move = x.VMOVQ
		}
		best, v := x.XMM(), x.XMM()
		move(w.first(), best)
		w.each(1, func(value, _ operand.Mem) {
			move(value, v)
			x.VPMAXSB(v, best, best)
		})
		move(best, at(pointer("Y"), w.place, 1))
	})
}

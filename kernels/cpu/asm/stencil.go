package main

import (
	x "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The kernels of stencil.go in package micro. Each goes along the row with one vector of columns at a time.

const stencilCells = 9

func depthwiseKernels() {
	kernel("byteDepthwise", product{size: int16Size, depthwise: true, bytes: true}.write)
	kernel("stencil", stencil)
	kernel("stencilGrad", stencilGrad)
	kernel("intStencil", func() {
		column, r := load(param("lo")), newRounding("Rounding")
		for _, width := range []int{2 * lanes, lanes} {
			loop(column, param("hi"), width, func() {
				ifOne("Window.Stride", func(one bool) { intStencil(column, r, one, width == lanes) })
			})
		}
	})
}

// ifOne writes body twice, for a field that is 1 and for one that is not.
func ifOne(path string, body func(one bool)) {
	other, done := newLabel("other"), newLabel("done")
	x.CMPQ(number(path), operand.U8(1))
	x.JNE(other)
	body(true)
	x.JMP(done)
	mark(other)
	body(false)
	mark(done)
}

// repeat runs body as many times as a register says, which may be none.
func repeat(times reg.GPVirtual, body func()) {
	again, test := newLabel("again"), newLabel("test")
	x.JMP(test)
	mark(again)
	body()
	mark(test)
	x.DECQ(times)
	x.JGE(again)
}

// rowsUnder points to a column of each row of the window.
func rowsUnder(column reg.GPVirtual, size uint8) (rows []reg.GPVirtual) {
	for _, name := range []string{"Above", "Middle", "Below"} {
		rows = append(rows, advance(pointer("Window."+name), column, size))
	}
	return rows
}

// slide visits each place of a window of floats, with the cells that are not padding and with a column of another row.
//
// The processor cannot foresee steps of a whole pixel well. So the rows after these two are asked for meanwhile, in
// the order in which they lie: by the last column, all of them have been.
func slide(column reg.GPVirtual, other string, visit func(cells map[int]operand.Mem, other operand.Mem)) {
	rows, pixel := rowsUnder(column, floatSize), advance(pointer(other), column, floatSize)
	step, hop := inBytes("Window.Step", floatSize), inBytes("Window.Step", floatSize)
	x.IMULQ(number("Window.Stride"), hop)
	done, pace := load(column), inBytes("Window.Stride", uint8(vectorBytes))
	x.ADDQ(number("Window.Step"), done)
	x.IMULQ(number("Window.Pixels"), done)
	nextPixel := advance(pointer(other), done, floatSize)
	x.IMULQ(number("Window.Stride"), done)
	next, rowBytes := advance(pointer("Window.Below"), done, floatSize), load(hop)
	x.IMULQ(number("Window.Pixels"), rowBytes)

	place := func(first, end int) {
		cells := map[int]operand.Mem{}
		for r, row := range rows {
			for s := first; s < end; s++ {
				cells[3*r+s] = []operand.Mem{through(row), at(row, step, 1), at(row, step, 2)}[s]
			}
		}
		visit(cells, through(pixel))
		for _, row := range rows {
			x.ADDQ(hop, row)
		}
		x.ADDQ(step, pixel)
		x.PREFETCHT1(through(next))
		x.PREFETCHT1(at(next, rowBytes, 1))
		x.PREFETCHT1(through(nextPixel))
		x.ADDQ(pace, next)
		x.ADDQ(operand.U8(vectorBytes), nextPixel)
	}
	ifOne("Window.Left", func(padded bool) {
		if padded {
			for _, row := range rows {
				x.SUBQ(step, row)
			}
			place(1, 3)
		}
	})
	inside := load(number("Window.Pixels"))
	x.SUBQ(number("Window.Left"), inside)
	x.SUBQ(number("Window.Right"), inside)
	repeat(inside, func() { place(0, 3) })
	ifOne("Window.Right", func(padded bool) {
		if padded {
			place(0, 2)
		}
	})
}

func stencil() {
	column, floor, ceiling := load(param("lo")), spread(number("Output.Floor")), ceilingOf("Output.Ceiling")
	loop(column, param("hi"), lanes, func() {
		// Column j is j%16 into a panel that starts at (j - j%16)·9, which makes j + (j - j%16)·8.
		offset := load(column)
		x.ANDQ(operand.I8(-2*lanes), offset)
		x.LEAQ(at(column, offset, 8), offset)
		first, weights, bias := advance(pointer("Weights"), offset, floatSize), make(line, stencilCells), zeros()
		for k := range weights {
			weights[k] = vector(through(first).Offset(2 * k * vectorBytes))
		}
		ifPresent("Output.Bias", func() { x.VMOVUPS(at(pointer("Output.Bias"), column, floatSize), bias) })
		slide(column, "Output.Y", func(cells map[int]operand.Mem, y operand.Mem) {
			// Two sums halve the wait for one product after another.
			sums := line{apply(x.VMOVAPS, bias), apply(x.VMULPS, cells[1], weights[1])}
			for k, w := range weights {
				if cell, ok := cells[k]; ok && k != 1 {
					x.VFMADD231PS(cell, w, sums[k%2])
				}
			}
			x.VADDPS(sums[1], sums[0], sums[0])
			lower(sums[0], ceiling)
			raise(sums[0], floor)
			x.VMOVUPS(sums[0], y)
		})
	})
}

func stencilGrad() {
	column, sums := load(param("lo")), make(line, stencilCells)
	each := func(visit func(k int, sum operand.Mem)) {
		place, step := advance(pointer("Sums"), column, floatSize), inBytes("Window.Step", floatSize)
		for k := range sums {
			visit(k, through(place))
			x.ADDQ(step, place)
		}
	}
	loop(column, param("hi"), lanes, func() {
		each(func(k int, sum operand.Mem) { sums[k] = vector(sum) })
		slide(column, "DY", func(cells map[int]operand.Mem, place operand.Mem) {
			dy := vector(place)
			for k, sum := range sums {
				if cell, ok := cells[k]; ok {
					x.VFMADD231PS(cell, dy, sum)
				}
			}
		})
		each(func(k int, sum operand.Mem) { x.VMOVUPS(sums[k], sum) })
	})
}

// The parts of a micro.StencilPanel, each of two vectors.
const biasPart, multiplierPart, panelParts = 5, 6, 7

// byteWindow is the last two pixels under a window of integers, as pairs of int16 in the order of a StencilPanel.
// With half, only the first eight columns are loaded and stored.
type byteWindow struct {
	rows        []reg.GPVirtual
	step, panel reg.GPVirtual
	half        bool
	// older and newer pair the upper two rows of a pixel. third pairs the two pixels' third row, of which last is the newer.
	older, newer, third line
	last                reg.VecVirtual
}

// feed takes in the next pixel, or one of padding.
func (w byteWindow) feed(padding bool) {
	value := func(r int) reg.VecVirtual {
		v := x.YMM()
		if padding {
			x.VBROADCASTSS(number("Zero"), v)
			x.VPACKSSDW(v, v, v)
			return v
		}
		x.VPMOVSXBW(through(w.rows[r]), part(v, w.half))
		x.ADDQ(w.step, w.rows[r])
		return v
	}
	pair := func(a, b reg.VecVirtual, to line) {
		x.VPUNPCKLWD(b, a, to[0])
		x.VPUNPCKHWD(b, a, to[1])
	}
	for v := range w.older {
		x.VMOVDQA(w.newer[v], w.older[v])
	}
	pair(value(0), value(1), w.newer)
	below := value(2)
	pair(w.last, below, w.third)
	x.VMOVDQA(below, w.last)
}

func (w byteWindow) constant(i, v int) operand.Mem {
	return through(w.panel).Offset((2*i + v) * vectorBytes)
}

// multiply adds the products of some pairs with the weights of a part.
func (w byteWindow) multiply(sums, pairs line, i int) {
	for v, sum := range sums {
		x.VPADDD(apply(x.VPMADDWD, w.constant(i, v), pairs[v]), sum, sum)
	}
}

// finish rounds the sums as rounding.store does. Packing them undoes the interleaving.
func (w byteWindow) finish(sums line, r rounding, y operand.Mem) {
	for v, sum := range sums {
		x.VCVTDQ2PS(sum, sum)
		x.VMULPS(w.constant(multiplierPart, v), sum, sum)
		x.VMINPS(sum, r.high, sum)
		x.VCVTPS2DQ(sum, sum)
	}
	words, bytes := sums[0], x.XMM()
	x.VPACKSSDW(sums[1], words, words)
	x.VPADDSW(r.zero, words, words)
	x.VEXTRACTI128(operand.U8(1), words, bytes)
	x.VPACKSSWB(bytes, words.AsX(), bytes)
	x.VPMAXSB(r.low.AsX(), bytes, bytes)
	if w.half {
		x.VMOVQ(bytes, y)
	} else {
		x.VMOVDQU(bytes, y)
	}
}

func intStencil(column reg.GPVirtual, r rounding, everyPixel, half bool) {
	two := func() line { return line{zeros(), zeros()} }
	w := byteWindow{
		rows: rowsUnder(column, 1), step: load(number("Window.Step")), panel: load(column), half: half,
		older: two(), newer: two(), third: two(), last: zeros(),
	}
	x.IMUL3Q(operand.U8(panelParts*4), w.panel, w.panel)
	x.ADDQ(start("Panels"), w.panel)
	y := advance(pointer("Y"), column, 1)
	place := func(padded bool) {
		if !everyPixel {
			w.feed(false)
		}
		sums := line{vector(w.constant(biasPart, 0)), vector(w.constant(biasPart, 1))}
		w.multiply(sums, w.older, 0)
		w.multiply(sums, w.newer, 1)
		w.multiply(sums, w.third, 3)
		w.feed(padded)
		w.multiply(sums, w.newer, 2)
		w.multiply(sums, w.third, 4)
		w.finish(sums, r, through(y))
		x.ADDQ(w.step, y)
	}
	ifOne("Window.Left", w.feed)
	if everyPixel {
		w.feed(false)
	}
	inside := load(number("Window.Pixels"))
	x.SUBQ(number("Window.Right"), inside)
	repeat(inside, func() { place(false) })
	ifOne("Window.Right", func(padded bool) {
		if padded {
			place(true)
		}
	})
}

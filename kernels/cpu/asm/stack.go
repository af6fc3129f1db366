package main

import (
	x "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// stack writes a micro.Stack. Its rows are evenly spaced, so two pointers reach twelve of them, and a tile of any
// width can have twelve sums.
type stack struct {
	size uint8 // bytes in an element of A and B
	// a and sums point to the tile's first row, and b to its columns.
	a, b, sums reg.GPVirtual
	rows       stride
}

// stackHeights lists the heights of the tiles by their width in vectors.
var stackHeights = [...][]int{1: {12, 4, 1}, 2: {6, 4, 2, 1}, 3: {4, 1}}

// stackTaps is how many taps one turn of the loop takes. Every depth is a multiple of it.
const stackTaps = 4

func stackKernels() {
	kernel("stack", stack{size: floatSize}.write)
	kernel("intStack", stack{size: int16Size}.write)
}

func (s stack) write() {
	s.rows = newStride("Depth", s.size)
	count(number("Planes"), func(plane reg.GPVirtual) {
		column := load(param("lo"))
		if target.zmm { // every vector is a whole panel
			for _, width := range tileWidths {
				loop(column, param("hi"), width*lanes, func() { s.panel(plane, column, width) })
			}
			return
		}
		next, done := newLabel("panel"), newLabel("done")
		mark(next)
		left := load(param("hi"))
		x.SUBQ(column, left)
		x.JLE(done)
		widths := []int{3, 1, 2} // a last, lone vector joins the panel before it
		if s.size != floatSize {
			widths = widths[1:] // integers have no register to spare for that
		}
		for _, width := range widths {
			other := newLabel("other")
			if width != 2 {
				x.CMPQ(left, operand.U8(width*lanes))
				x.JNE(other)
			}
			s.panel(plane, column, width)
			x.ADDQ(operand.U8(width*lanes), column)
			x.JMP(next)
			if width != 2 {
				mark(other)
			}
		}
		mark(done)
	})
}

func (s stack) panel(plane, column reg.GPVirtual, width int) {
	inPlane := func(path, step string, size uint8) reg.GPVirtual {
		offset := load(plane)
		x.IMULQ(number(step), offset)
		return advance(pointer(path), offset, size)
	}
	s.a, s.sums = inPlane("A", "AStep", s.size), advance(inPlane("Sums", "SumsStep", 4), column, 4)
	offset := load(column)
	x.IMULQ(number("Depth"), offset)
	s.b = advance(inPlane("B", "BStep", s.size), offset, s.size)
	left := load(number("Rows"))
	for _, height := range stackHeights[width] {
		again, test := newLabel("tile"), newLabel("test")
		x.JMP(test)
		mark(again)
		s.tile(height, width)
		x.SUBQ(operand.U8(height), left)
		mark(test)
		x.CMPQ(left, operand.U8(height))
		x.JGE(again)
	}
}

// tile computes some rows, and moves a and sums past them.
func (s stack) tile(height, width int) {
	x.Commentf("%d rows by %d columns", height, width*lanes)
	sums := make([]line, height)
	for m := range sums {
		for range width {
			sums[m] = append(sums[m], zeros())
		}
	}
	starts, rows := []reg.GPVirtual{s.a}, s.rows.from(s.a)
	if height > len(rows) {
		starts = append(starts, advance(load(s.a), s.rows.three, 2))
		rows = append(rows, s.rows.from(starts[1])...)
	}
	b, left, again := load(s.b), load(s.rows.one), newLabel("taps")
	rowOfB := []operand.Mem{through(b), through(b).Offset(vectorBytes)}
	if width == 3 {
		rowOfB = append(rowOfB, at(b, inBytes("Depth", 2*uint8(lanes)*s.size), 1))
	}
	if target.zmm && width == 2 {
		rowOfB[1] = at(b, inBytes("Depth", uint8(lanes)*s.size), 1)
	}
	mark(again)
	for k := range stackTaps {
		weights := make(line, width)
		for v := range weights {
			weights[v] = vector(rowOfB[v].Offset(k * panelBytes))
		}
		for m, row := range sums {
			s.accumulate(row, spread(rows[m].Offset(4*k)), weights)
		}
	}
	for _, start := range starts {
		x.ADDQ(operand.U8(4*stackTaps), start)
	}
	x.ADDQ(operand.U32(stackTaps*panelBytes), b)
	x.SUBQ(operand.U8(4*stackTaps), left)
	x.JNE(again)

	x.IMUL3Q(operand.U8(height-1), s.rows.one, left) // the loop has gone along the first row
	x.ADDQ(left, s.a)
	step := inBytes("Columns", 4)
	for _, row := range sums {
		for v, sum := range row {
			x.VMOVUPS(sum, through(s.sums).Offset(v*vectorBytes))
		}
		x.ADDQ(step, s.sums)
	}
}

func (s stack) accumulate(sums line, a reg.VecVirtual, weights line) {
	var products line
	for v, w := range weights {
		switch {
		case s.size == floatSize:
			x.VFMADD231PS(a, w, sums[v])
		case target.vnni:
			x.VPDPWSSD(a, w, sums[v])
		default:
			products = append(products, apply(x.VPMADDWD, a, w))
		}
	}
	for v, product := range products {
		x.VPADDD(product, sums[v], sums[v])
	}
}

package main

import (
	x "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// A product is computed in tiles of up to 6 rows by 2 vectors. Twelve registers hold the sums, two a row of B, one
// a value of A and one an integer product, which is all sixteen.
var (
	tileHeights = []int{6, 4, 2}
	tileWidths  = []int{2, 1}
)

type product struct {
	size      uint8 // bytes in an element of A and B
	depthwise bool
	bytes     bool // A is bytes, as in a micro.ByteProduct
	// column and row locate the tile.
	column, row reg.GPVirtual
}

const floatSize, int16Size = 4, 2

func productKernels() {
	kernel("dense", product{size: floatSize}.write)
	kernel("depthwise", product{size: floatSize, depthwise: true}.write)
	kernel("intDense", product{size: int16Size}.write)
	kernel("intDepthwise", product{size: int16Size, depthwise: true}.write)
}

// write goes down one panel of B at a time, so that the panel stays in the cache.
func (p product) write() {
	p.column = load(param("lo"))
	for _, width := range p.widths() {
		loop(p.column, param("hi"), width*lanes, func() { p.panel(width) })
	}
}

// panel takes the lowest tile that covers the remaining rows, or else the tallest.
func (p product) panel(width int) {
	heights, tile := tileHeights, product.tile
	if p.bytes {
		heights, tile = byteHeights, product.byteTile
	}
	p.row = load(operand.U32(0))
	next, done := newLabel("tile"), newLabel("done")
	mark(next)
	left := load(length("Rows"))
	x.SUBQ(p.row, left)
	x.JLE(done)
	for i, height := range heights {
		lower, surely := newLabel("lower"), 1
		if i+1 < len(heights) {
			surely = heights[i+1] + 1
			x.CMPQ(left, operand.U8(surely))
			x.JLT(lower)
		}
		tile(p, height, width, surely)
		x.ADDQ(operand.U8(height), p.row)
		x.JMP(next)
		if surely > 1 {
			mark(lower)
		}
	}
	mark(done)
}

// entries reads the tile's part of a table with an entry for each row. Only the first few rows surely exist, and one
// that does not repeats the last: it is computed and stored twice, to the same effect.
func (p product) entries(table string, height, surely int) []reg.GPVirtual {
	entries, first := make([]reg.GPVirtual, height), pointer(table)
	for m := range entries {
		if m < surely {
			entries[m] = load(at(first, p.row, 8).Offset(8 * m))
			continue
		}
		entries[m] = x.GP64()
		x.LEAQ(through(p.row).Offset(m+1), entries[m])
		x.CMPQ(entries[m], length("Rows"))
		x.CMOVQGT(length("Rows"), entries[m])
		x.MOVQ(at(first, entries[m], 8).Offset(-8), entries[m])
	}
	return entries
}

func (p product) tile(height, width, surely int) {
	x.Commentf("%d rows by %d columns", height, width*lanes)
	if p.size == floatSize {
		// The addends can come from memory while the sums are made.
		ifPresent("Output.Addend", func() {
			addends := advance(pointer("Output.Addend"), p.column, floatSize)
			for _, place := range p.entries("Places", height, surely) {
				for line := 0; line < width*vectorBytes; line += cacheLine {
					x.PREFETCHT0(at(addends, place, floatSize).Offset(line))
				}
			}
		})
	}
	if p.size == floatSize && !p.depthwise {
		askAhead("Reads")
		askAhead("Writes")
	}
	rows, sums := p.rowsAndSums(height, width, surely, p.size)
	b := p.panelOfB()
	step, rowOfB := inBytes("TapStep", p.size), p.rowOfB(b, width)

	// k counts up to zero from the end of the taps, which saves a comparison.
	k := load(length("Taps"))
	taps, again, done := advance(pointer("Taps"), k, 8), newLabel("tap"), newLabel("summed")
	x.NEGQ(k)
	x.JEQ(done)
	mark(again)
	p.accumulate(sums, rows, load(at(taps, k, 8)), rowOfB)
	x.ADDQ(step, b)
	x.INCQ(k)
	x.JNE(again)
	mark(done)

	out := tile{sums: sums, places: p.entries("Places", height, surely), column: p.column}
	if p.size == floatSize {
		out.finishFloats()
		return
	}
	either("Output.Raw", func(present bool) {
		if present {
			out.byPlace("Output.Raw", 4, func(sum reg.VecVirtual, place operand.Mem) { x.VMOVUPS(sum, place) })
		} else {
			out.finishIntegers()
		}
	})
}

// askAhead asks for the next step of a micro.Ahead, and moves the kernel's own copy of it on.
func askAhead(path string) {
	again, done := newLabel("ahead"), newLabel("asked")
	left := load(number(path + ".Step"))
	x.TESTQ(left, left)
	x.JEQ(done)
	x.SUBQ(left, length(path+".Memory"))
	x.JLT(done)
	line := pointer(path + ".Memory")
	mark(again)
	x.PREFETCHT1(through(line))
	x.ADDQ(operand.U8(cacheLine), line)
	x.SUBQ(operand.U8(cacheLine), left)
	x.JGT(again)
	x.MOVQ(line, start(path+".Memory"))
	mark(done)
}

// rowsAndSums points to the tile's rows in A, whose elements have the given size, and starts their sums at zero.
func (p product) rowsAndSums(height, width, surely int, size uint8) (rows []reg.GPVirtual, sums [][]reg.VecVirtual) {
	rows, sums = p.entries("Rows", height, surely), make([][]reg.VecVirtual, height)
	a := pointer("A")
	if p.depthwise {
		advance(a, p.column, size)
	}
	for m, row := range rows {
		x.LEAQ(at(a, row, size), row)
		for range width {
			sums[m] = append(sums[m], zeros())
		}
	}
	return rows, sums
}

// panelOfB points to the tile's columns of B.
func (p product) panelOfB() reg.GPVirtual {
	b := load(p.column)
	x.SHRQ(operand.U8(4), b)
	x.IMULQ(number("PanelStep"), b)
	x.LEAQ(at(pointer("B"), b, p.size), b)
	return b
}

// accumulate adds one tap's products to the sums.
func (p product) accumulate(sums [][]reg.VecVirtual, rows []reg.GPVirtual, tap reg.GPVirtual, rowOfB []operand.Mem) {
	weights := make([]reg.VecVirtual, len(sums[0]))
	for v := range weights {
		weights[v] = vector(rowOfB[v])
	}
	for m, row := range rows {
		var a operand.Op
		if !p.depthwise {
			a = spread(at(row, tap, p.size))
		}
		var products []reg.VecVirtual
		for v, w := range weights {
			if p.depthwise {
				a = at(row, tap, p.size).Offset(v * lanes * int(p.size))
			}
			if p.size == floatSize {
				x.VFMADD231PS(a, w, sums[m][v])
				continue
			}
			if p.depthwise {
				a = apply(x.VPMOVZXWD, a)
			}
			if target.vnni {
				x.VPDPWSSD(a, w, sums[m][v])
				continue
			}
			products = append(products, apply(x.VPMADDWD, a, w))
		}
		for v, product := range products {
			x.VPADDD(product, sums[m][v], sums[m][v])
		}
	}
}

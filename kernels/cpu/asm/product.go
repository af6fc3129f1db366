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
	for _, width := range tileWidths {
		loop(p.column, param("hi"), width*lanes, func() { p.panel(width) })
	}
}

// panel takes the lowest tile that covers the remaining rows, or else the tallest.
func (p product) panel(width int) {
	p.row = load(operand.U32(0))
	next, done := newLabel("tile"), newLabel("done")
	mark(next)
	left := load(length("Rows"))
	x.SUBQ(p.row, left)
	x.JLE(done)
	for i, height := range tileHeights {
		lower, surely := newLabel("lower"), 1
		if i+1 < len(tileHeights) {
			surely = tileHeights[i+1] + 1
			x.CMPQ(left, operand.U8(surely))
			x.JLT(lower)
		}
		p.tile(height, width, surely)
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
				x.PREFETCHT0(at(addends, place, floatSize))
			}
		})
	}
	rows, a := p.entries("Rows", height, surely), pointer("A")
	if p.depthwise {
		advance(a, p.column, p.size)
	}
	sums := make([][]reg.VecVirtual, height)
	for m, row := range rows {
		x.LEAQ(at(a, row, p.size), row)
		for range width {
			sums[m] = append(sums[m], zeros())
		}
	}

	b := load(p.column)
	x.SHRQ(operand.U8(4), b)
	x.IMULQ(number("PanelStep"), b)
	x.LEAQ(at(pointer("B"), b, p.size), b)
	step := inBytes("TapStep", p.size)

	// k counts up to zero from the end of the taps, which saves a comparison.
	k := load(length("Taps"))
	taps, again, done := advance(pointer("Taps"), k, 8), newLabel("tap"), newLabel("summed")
	x.NEGQ(k)
	x.JEQ(done)
	mark(again)
	p.accumulate(sums, rows, load(at(taps, k, 8)), b)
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
			out.byPlace("Output.Raw", 4, func(sum reg.VecVirtual, place operand.Mem) { x.VMOVDQU(sum, place) })
		} else {
			out.finishIntegers()
		}
	})
}

// accumulate adds one tap's products to the sums.
func (p product) accumulate(sums [][]reg.VecVirtual, rows []reg.GPVirtual, tap, b reg.GPVirtual) {
	weights := make([]reg.VecVirtual, len(sums[0]))
	for v := range weights {
		weights[v] = vector(through(b).Offset(v * vectorBytes))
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
			products = append(products, apply(x.VPMADDWD, a, w))
		}
		for v, product := range products {
			x.VPADDD(product, sums[m][v], sums[m][v])
		}
	}
}

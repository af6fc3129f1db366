package main

import (
	"slices"

	"pith/kernels/cpu/internal/micro"
)

// A product is computed in tiles of up to 6 rows by 16 columns. Twenty-four registers hold the sums, four a row of B,
// and the others values of A.
var (
	tileHeights = []int{6, 4, 2, 1}
	tileWidths  = []int{micro.Panel, lanes}
)

type product struct {
	size      int // bytes in an element of A
	depthwise bool
	// column and row locate the tile.
	column, row *register
}

func productKernels() {
	type (
		floats   = micro.Product[float32, micro.FloatOutput]
		integers = micro.Product[int16, micro.IntOutput]
	)
	kernel[floats]("dense", product{size: floatSize}.write)
	kernel[floats]("depthwise", product{size: floatSize, depthwise: true}.write)
	kernel[integers]("intDense", product{size: int16Size}.write)
	kernel[integers]("intDepthwise", product{size: int16Size, depthwise: true}.write)
	kernel[micro.ByteProduct]("byteDepthwise", product{size: byteSize, depthwise: true}.write)
}

// write goes down one panel of B at a time, so that the panel stays in the cache.
func (p product) write() {
	p.column = lo()
	for _, width := range tileWidths {
		loop(p.column, hi(), width, func() {
			p.row = load("ZR")
			for _, height := range tileHeights {
				loop(p.row, length("Rows"), height, func() { p.tile(height, width) })
			}
		})
	}
}

// entries reads the tile's part of a table with an entry for each row.
func (p product) entries(table string, height int) (entries []*register) {
	first := at(pointer(table), p.row, intSize)
	for m := range height {
		entries = append(entries, compute("MOVD %d(%v)", m*intSize, first))
	}
	return entries
}

func (p product) tile(height, width int) {
	emit("// %d by %d", height, width)
	rows, a := p.entries("Rows", height), pointer("A")
	if p.depthwise {
		a = at(a, p.column, p.size)
	}
	sums := make([]vector, height)
	for m, row := range rows {
		rows[m], sums[m] = at(a, row, p.size), zeros(width*floatSize/registerBytes)
	}

	panel, weightSize := compute("LSR $%d, %v", shift(micro.Panel), p.column), max(p.size, int16Size)
	b := at(pointer("B"), compute("MUL %v, %v", number("PanelStep"), panel), weightSize)
	step, taps, k := inBytes("TapStep", weightSize), pointer("Taps"), load("ZR")
	tap := func() *register { return compute("LSL $%d, %v", shift(p.size), entry(taps, k)) }
	loop(k, length("Taps"), 1, func() {
		weights := read(b, 0, sums[0].bytes())
		advance(b, step)
		if p.size == floatSize {
			p.addFloats(sums, rows, tap(), weights)
			return
		}
		firsts, seconds := p.part(weights)
		switch {
		case p.size == byteSize:
			p.addChannels(sums, rows, tap(), firsts)
			emit("ADD $1, %v", k)
			p.addChannels(sums, rows, tap(), seconds)
		case p.depthwise:
			p.addChannels(sums, rows, tap(), firsts)
		default:
			addPairs(sums, rows, tap(), firsts, seconds)
		}
	})

	out := tile{sums: sums, places: p.entries("Places", height), column: p.column}
	if p.size == floatSize {
		out.finishFloats()
	} else {
		out.finishIntegers()
	}
}

// first loads the 32 bits at row + tap into the first lane of one of the low sixteen registers.
func first(row, tap *register) vector {
	v := newVector(1)
	v[0].choices = vectors[16:]
	emit("FMOVS (%v)(%v), F%d", row, tap, v[0])
	return v
}

// addFloats adds one tap's products to the sums.
func (p product) addFloats(sums []vector, rows []*register, tap *register, weights vector) {
	for m, row := range rows {
		if p.depthwise {
			fmla.into(sums[m], weights, read(at(row, tap, byteSize), 0, weights.bytes()))
		} else {
			fmlaFirst.into(sums[m], weights, first(row, tap))
		}
	}
}

// part separates pairs of integer weights. A depthwise product of int16s has no use for the second of each.
func (p product) part(weights vector) (firsts, seconds vector) {
	for pairs := range slices.Chunk(weights, 2) {
		firsts = append(firsts, uzp1H.narrow(pairs)...)
		if !p.depthwise || p.size == byteSize {
			seconds = append(seconds, uzp2H.narrow(pairs)...)
		}
	}
	return firsts, seconds
}

// addPairs adds the products of one pair of integers in each row.
func addPairs(sums []vector, rows []*register, tap *register, firsts, seconds vector) {
	for m, row := range rows {
		pair := first(row, tap)
		smlalLane(0).into(sums[m], firsts, pair)
		smlalLane(1).into(sums[m], seconds, pair)
	}
}

// addChannels adds the product of each column's own integer and its weight.
func (p product) addChannels(sums []vector, rows []*register, tap *register, weights vector) {
	for m, row := range rows {
		pixel := at(row, tap, byteSize)
		for i := range weights {
			a := read(pixel, i*lanes*p.size, lanes*p.size)
			if p.size == byteSize {
				a = sxtlB.of(a)
			}
			smlal.into(sums[m][2*i:][:2], weights[i:i+1], a)
		}
	}
}

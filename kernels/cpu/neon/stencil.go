package main

import (
	"unsafe"

	"pith/kernels/cpu/internal/micro"
)

// A stencil takes eight columns at a time along the whole row, with their nine weights, or their nine sums, in registers.

func stencilKernels() {
	kernel[micro.Stencil]("stencil", func() { byColumns(stencil) })
	kernel[micro.StencilGrad]("stencilGrad", func() { byColumns(stencilGrad) })
	kernel[micro.IntStencil]("intStencil", func() { byColumns(intStencil) })
}

func byColumns(body func(column *register)) {
	column := lo()
	loop(column, hi(), lanes, func() { body(column) })
}

// slide moves p.Window along its row. At each place, visit gets a function that reads the values in cell k, and the
// address of that pixel in the slice at path.
func slide(column *register, size int, padding vector, path string, visit func(cell func(k int) vector, pixel *register)) {
	step, left, right := inBytes("Window.Step", size), number("Window.Left"), number("Window.Right")
	stride, pixel := compute("MUL %v, %v", number("Window.Stride"), step), at(pointer(path), column, size)
	var rows []*register
	for _, row := range []string{"Window.Above", "Window.Middle", "Window.Below"} {
		rows = append(rows, compute("SUB %v, %v", compute("MUL %v, %v", left, step), at(pointer(row), column, size)))
	}
	// place takes a place of the window, at which one of its three columns may be padding.
	place := func(padded int) {
		visit(func(k int) vector {
			address := rows[k/3]
			if k%3 == padded {
				return padding
			} else if k%3 > 0 {
				address = at(address, step, k%3)
			}
			return read(address, 0, lanes*size)
		}, pixel)
		for _, row := range rows {
			advance(row, stride)
		}
		advance(pixel, step)
	}
	unlessZero(left, func() { place(0) })
	loop(load(left), compute("SUB %v, %v", right, number("Window.Pixels")), 1, func() { place(-1) })
	unlessZero(right, func() { place(2) })
}

// inPanel returns the address of a column's part of an array of panels, in which each column moves on by some bytes.
func inPanel(path string, column *register, panelBytes, columnBytes int) *register {
	panel := compute("MUL %v, %v", compute("MOVD $%d", panelBytes), compute("LSR $%d, %v", shift(micro.Panel), column))
	return at(at(pointer(path), panel, byteSize), compute("AND $%d, %v", micro.Panel-1, column), columnBytes)
}

func stencil(column *register) {
	const cellBytes, bytes = micro.Panel * floatSize, lanes * floatSize
	var weights [micro.StencilCells]vector
	panel := inPanel("Weights", column, len(weights)*cellBytes, floatSize)
	for k := range weights {
		weights[k] = read(panel, k*cellBytes, bytes)
	}
	bias, floor, high := zeros(2), spread("Output.Floor"), ceiling("Output.Ceiling")
	ifPresent("Output.Bias", func() { orr.into(bias, bias, read(at(pointer("Output.Bias"), column, floatSize), 0, bytes)) })
	slide(column, floatSize, zeros(1), "Output.Y", func(cell func(int) vector, y *register) {
		sum := zeros(2)
		for k, w := range weights {
			fmla.into(sum, w, cell(k))
		}
		fmax.of(fmin.of(fadd.of(sum, bias), high), floor).store(y)
	})
}

func stencilGrad(column *register) {
	var sums [micro.StencilCells]vector
	each := func(visit func(k int, address *register)) {
		address, step := at(pointer("Sums"), column, floatSize), inBytes("Window.Step", floatSize)
		for k := range sums {
			visit(k, address)
			advance(address, step)
		}
	}
	each(func(k int, address *register) { sums[k] = read(address, 0, lanes*floatSize) })
	slide(column, floatSize, zeros(1), "DY", func(cell func(int) vector, address *register) {
		dy := read(address, 0, lanes*floatSize)
		for k, sum := range sums {
			fmla.into(sum, dy, cell(k))
		}
	})
	each(func(k int, address *register) { sums[k].store(address) })
}

func intStencil(column *register) {
	// In each list of a micro.StencilPanel, eight columns are two registers with one between them.
	var probe micro.StencilPanel
	panel := inPanel("Panels", column, int(unsafe.Sizeof(probe)), registerBytes/lanes)
	constants := func(offset uintptr) vector {
		return append(read(panel, int(offset), registerBytes), read(panel, int(offset)+2*registerBytes, registerBytes)...)
	}
	// Numbering the cells of a panel shows where each is kept.
	var weights [micro.StencilCells]vector
	probe.Set(0, []int8{1, 2, 3, 4, 5, 6, 7, 8, 9}, 0, 0)
	for i, pairs := range probe.Weights {
		both := constants(unsafe.Offsetof(probe.Weights) + uintptr(i)*unsafe.Sizeof(pairs))
		for side, cell := range pairs[0] {
			if cell > 0 {
				weights[cell-1] = []op{uzp1H, uzp2H}[side].narrow(both)
			}
		}
	}
	bias, multiplier, r := constants(unsafe.Offsetof(probe.Bias)), constants(unsafe.Offsetof(probe.Multiplier)), newRounding("Rounding")
	slide(column, byteSize, uzp1B.narrow(uzp1H.narrow(spread("Zero"))), "Y", func(cell func(int) vector, y *register) {
		sum := clone(bias)
		for k, w := range weights {
			smlal.into(sum, w, sxtlB.of(cell(k)))
		}
		r.store(fmul.of(scvtf.of(sum), multiplier), y)
	})
}

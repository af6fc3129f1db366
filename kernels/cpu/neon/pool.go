package main

import "pith/kernels/cpu/internal/micro"

func poolKernels() {
	kernel[micro.Pool[float32]]("maxPool", func() { either("Argmax", maxPool) })
	kernel[micro.Pool[float32]]("maxPoolGrad", maxPoolGrad)
	kernel[micro.Pool[int8]]("intMaxPool", intMaxPool)
}

// window is some channels of one pixel of a micro.Pool.
type window struct {
	size, bytes int
	taps, cells *register
	// source points to the channels in X, less the tap. place is their index in Y and Argmax.
	source, place *register
}

// windows visits every pixel's channels, in steps of each of the widths in turn.
func windows(size int, widths []int, visit func(window)) {
	w := window{size: size, taps: pointer("Taps"), cells: pointer("Cells")}
	count(length("Rows"), func(m *register) {
		pixel, place, column := at(pointer("X"), entry(pointer("Rows"), m), size), entry(pointer("Places"), m), lo()
		for _, width := range widths {
			loop(column, hi(), width, func() {
				w.bytes, w.source, w.place = width*size, at(pixel, column, size), at(place, column, byteSize)
				visit(w)
			})
		}
	})
}

// These find the address, the values and the number of the window's cell k.
func (w window) address(k *register) *register { return at(w.source, entry(w.taps, k), w.size) }
func (w window) values(k *register) vector     { return read(w.address(k), 0, w.bytes) }
func (w window) cell(k *register) vector {
	return dup.of(read(at(w.cells, k, floatSize), 0, floatSize))
}

func (w window) y() *register      { return at(pointer("Y"), w.place, w.size) }
func (w window) argmax() *register { return at(pointer("Argmax"), w.place, byteSize) }

// others visits every cell but the first.
func (w window) others(visit func(k *register)) {
	k := load("$1")
	loop(k, length("Taps"), 1, func() { visit(k) })
}

func maxPool(argmax bool) {
	windows(floatSize, []int{lanes}, func(w window) {
		best := w.values(load("ZR"))
		if !argmax {
			w.others(func(k *register) { fmax.into(best, best, w.values(k)) })
			best.store(w.y())
			return
		}
		winner := dup.into(newVector(len(best)), read(w.cells, 0, floatSize))
		w.others(func(k *register) {
			v := w.values(k)
			wins := orn.of(fcmgt.of(v, best), fcmeq.of(v, v)) // NaN wins too
			bit.into(best, v, wins)
			bit.into(winner, w.cell(k), wins)
		})
		best.store(w.y())
		write(uzp1B.narrow(uzp1H.narrow(winner)), w.argmax(), 0, lanes)
	})
}

func maxPoolGrad() {
	windows(floatSize, []int{lanes}, func(w window) {
		dy, winner := read(w.y(), 0, w.bytes), uxtl.of(uxtlB.of(read(w.argmax(), 0, lanes)))
		count(length("Taps"), func(k *register) {
			dx := w.address(k)
			fadd.of(read(dx, 0, w.bytes), and.of(dy, cmeq.of(winner, w.cell(k)))).store(dx)
		})
	})
}

func intMaxPool() {
	windows(byteSize, []int{2 * lanes, lanes}, func(w window) {
		best := w.values(load("ZR"))
		w.others(func(k *register) { smaxB.into(best, best, w.values(k)) })
		write(best, w.y(), 0, w.bytes)
	})
}

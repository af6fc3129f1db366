package main

import (
	"fmt"
	"math/bits"
)

// compute writes an instruction whose last operand is a new integer register, and returns that.
func compute(format string, sources ...any) *register {
	r := &register{choices: general}
	emit(format+", %v", append(sources, r)...)
	return r
}

// load copies 64 bits to a new register.
func load(from any) *register { return compute("MOVD %v", from) }

func shift(size int) int { return bits.TrailingZeros(uint(size)) }

// at returns the address of element i of an array whose elements have the given size.
func at(array, i *register, size int) *register {
	return compute("ADD %v<<%d, %v", i, shift(size), array)
}

// entry reads element i of a table of ints.
func entry(table, i *register) *register { return compute("MOVD (%v)(%v<<3)", table, i) }

// inBytes loads a field that counts elements.
func inBytes(path string, size int) *register {
	return compute("LSL $%d, %v", shift(size), number(path))
}

func advance(r, by *register) { emit("ADD %v, %v", by, r) }

type label string

const labelFormat = "%v:"

func newLabel(name string) label {
	current.labels++
	return label(fmt.Sprint(name, current.labels))
}

func mark(l label) { emit(labelFormat, l) }

// loop repeats body and adds step to i, for as long as a whole step fits below end.
func loop(i, end *register, step int, body func()) {
	again, done, last := newLabel("loop"), newLabel("done"), compute("SUB $%d, %v", step, end)
	emit("CMP %v, %v", last, i)
	emit("BGT %v", done)
	mark(again)
	body()
	emit("ADD $%d, %v", step, i)
	emit("CMP %v, %v", last, i)
	emit("BLE %v", again)
	mark(done)
}

// count runs body with each i from 0 up to end.
func count(end *register, body func(i *register)) {
	i := load("ZR")
	loop(i, end, 1, func() { body(i) })
}

// unlessZero runs body unless a register is zero.
func unlessZero(r *register, body func()) {
	skip := newLabel("skip")
	emit("CBZ %v, %v", r, skip)
	body()
	mark(skip)
}

// ifPresent runs body unless an optional slice is nil.
func ifPresent(path string, body func()) { unlessZero(pointer(path), body) }

// either writes body twice, for an optional slice that is there and for one that is nil.
func either(path string, body func(present bool)) {
	done := newLabel("done")
	ifPresent(path, func() {
		body(true)
		emit("B %v", done)
	})
	body(false)
	mark(done)
}

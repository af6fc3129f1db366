package main

import (
	"math"
	"slices"
)

// A vector is some registers side by side. Eight floats take two. Where vectors of different lengths meet in an
// instruction, the shorter repeats.
type vector []*register

func newVector(registers int) vector {
	v := make(vector, registers)
	for i := range v {
		v[i] = &register{vector: true, choices: vectors}
	}
	return v
}

// into writes the op for each register of a destination, which it returns.
func (o op) into(destination vector, sources ...vector) vector {
	for i, r := range destination {
		operands := []any{r}
		for _, source := range sources {
			operands = append(operands, source[i%len(source)])
		}
		current.body = append(current.body, instruction{o.syntax, operands, o.word})
	}
	return destination
}

// of returns the op's result in a new vector.
func (o op) of(sources ...vector) vector {
	longest := slices.MaxFunc(sources, func(a, b vector) int { return len(a) - len(b) })
	return o.into(newVector(len(longest)), sources...)
}

// narrow applies the op to each two neighbouring registers, or to a lone one and itself.
func (o op) narrow(v vector) (narrower vector) {
	for two := range slices.Chunk(v, 2) {
		narrower = append(narrower, o.of(two[:1], two[len(two)-1:])...)
	}
	return narrower
}

// A widening is the ops that make a register of 32-bit lanes from the lower half, and from the upper, of 16-bit ones.
type widening [2]op

func (w widening) into(destination vector, sources ...vector) vector {
	for i := range destination {
		parts := make([]vector, len(sources))
		for j, source := range sources {
			parts[j] = vector{source[i/2%len(source)]}
		}
		w[i%2].into(destination[i:i+1], parts...)
	}
	return destination
}

func (w widening) of(v vector) vector { return w.into(newVector(2*len(v)), v) }

func zeros(registers int) vector { return movi0.into(newVector(registers)) }
func clone(v vector) vector      { return orr.of(v, v) }

// clamp keeps v from low to high, and lets NaN through.
func clamp(v, low, high vector) vector { return fmin.of(fmax.of(v, low), high) }

// constant returns a register that repeats 32 bits. It is filled when the kernel starts, and must not be written.
func constant(bits uint32) vector {
	if current.constants[bits] == nil {
		r, v := &register{choices: general}, newVector(1)
		current.prologue = append(current.prologue,
			instruction{format: "MOVD $%#x, %v", operands: []any{bits, r}},
			instruction{format: "VDUP %v, V%d.S4", operands: []any{r, v[0]}})
		current.constants[bits] = v
	}
	return current.constants[bits]
}

func all(v float64) vector { return constant(math.Float32bits(float32(v))) }

// moves has the instruction that loads or stores each number of bytes in one register.
var moves = map[int]string{4: "FMOVS", 8: "FMOVD", 16: "FMOVQ"}

// read loads bytes from an offset after an address. They fill whole pairs of registers, or the start of one.
func read(address *register, offset, bytes int) vector {
	v := newVector((bytes + registerBytes - 1) / registerBytes)
	if len(v) == 1 {
		emit(moves[bytes]+" %d(%v), F%d", offset, address, v[0])
	}
	for i := 0; i+1 < len(v); i += 2 {
		emit("FLDPQ %d(%v), (F%d, F%d)", offset+i*registerBytes, address, v[i], v[i+1])
	}
	return v
}

// write is the opposite of read.
func write(v vector, address *register, offset, bytes int) {
	if len(v) == 1 {
		emit(moves[bytes]+" F%d, %d(%v)", v[0], offset, address)
	}
	for i := 0; i+1 < len(v); i += 2 {
		emit("FSTPQ (F%d, F%d), %d(%v)", v[i], v[i+1], offset+i*registerBytes, address)
	}
}

func (v vector) bytes() int { return len(v) * registerBytes }

// store writes whole registers.
func (v vector) store(address *register) { write(v, address, 0, v.bytes()) }

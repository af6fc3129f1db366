package main

import (
	"fmt"
	"math"
	"slices"

	x "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The transforms of winograd.go in package micro, with a channel in each lane.

const tileSide, patchSide = 4, 6

// A ring is a type of lane, with the points a and b that it uses.
type ring struct {
	size               uint8
	add, sub, multiply func(...operand.Op)
	a, b               float64
}

var (
	float32Ring = ring{4, x.VADDPS, x.VSUBPS, nil, 1 / math.Sqrt2, math.Sqrt2}
	int16Ring   = ring{2, x.VPADDW, x.VPSUBW, x.VPMULLW, 1, 2}
	int32Ring   = ring{4, x.VPADDD, x.VPSUBD, x.VPMULLD, 1, 2}
)

type line = []reg.VecVirtual

func winogradKernels() {
	kernel("patches", func() { toPlanes(float32Ring, patchSide, float32Ring.patch, lanes) })
	kernel("intPatches", func() { toPlanes(int16Ring, patchSide, int16Ring.patch, 2*lanes, lanes) })
	kernel("gradients", func() { toPlanes(float32Ring, tileSide, float32Ring.gradient, lanes) })
	kernel("tiles", func() { fromPlanes(float32Ring, "Sums.Y", 1, tile.finishFloats) })
	kernel("intTiles", func() {
		fromPlanes(int32Ring, "Sums.Raw", 4, func(t tile) {
			for _, row := range t.sums {
				x.VPMULLD(constant(0x38e38e39), row[0], row[0]) // divides by 9, modulo 2³²
				x.VPSRAD(operand.U8(6), row[0], row[0])
			}
			t.finishIntegers()
		})
	})
}

var constants = map[uint32]operand.Mem{}

// constant returns a vector in memory that repeats 32 bits.
func constant(bits uint32) operand.Mem {
	if _, ok := constants[bits]; !ok {
		constants[bits] = x.GLOBL(fmt.Sprintf("all%08x", bits), x.RODATA|x.NOPTR)
		for offset := 0; offset < vectorBytes; offset += 8 {
			x.DATA(offset, operand.U64(uint64(bits)<<32|uint64(bits)))
		}
	}
	return constants[bits]
}

func floatConstant(k float64) operand.Mem { return constant(math.Float32bits(float32(k))) }

// times returns k·v.
func (r ring) times(k float64, v reg.VecVirtual) reg.VecVirtual {
	fraction, exponent := math.Frexp(k)
	switch {
	case float32(k) == 1:
		return v
	case r.multiply == nil:
		return apply(x.VMULPS, floatConstant(k), v)
	case r.size == 2:
		return apply(r.multiply, constant(uint32(uint16(int16(k)))*0x10001), v)
	case fraction == 0.5:
		return apply(x.VPSLLD, operand.U8(exponent-1), v)
	}
	return apply(r.multiply, constant(uint32(int32(k))), v)
}

// plus returns u + k·v.
func (r ring) plus(u reg.VecVirtual, k float64, v reg.VecVirtual) reg.VecVirtual {
	if r.multiply == nil && float32(math.Abs(k)) != 1 {
		sum := vector(floatConstant(k))
		x.VFMADD213PS(u, v, sum)
		return sum
	}
	if k < 0 {
		return apply(r.sub, r.times(-k, v), u)
	}
	return apply(r.add, r.times(k, v), u)
}

// butterfly returns even + k·odd and even - k·odd.
func (r ring) butterfly(even reg.VecVirtual, k float64, odd reg.VecVirtual) line {
	odd = r.times(k, odd)
	return line{r.plus(even, 1, odd), r.plus(even, -1, odd)}
}

func (r ring) patch(d line) line {
	aa, bb := r.a*r.a, r.b*r.b
	end := func(d line) line { return line{r.plus(r.plus(d[4], aa*bb, d[0]), -(aa + bb), d[2])} }
	return slices.Concat(
		end(d),
		r.butterfly(r.plus(d[4], -bb, d[2]), r.a, r.plus(d[3], -bb, d[1])),
		r.butterfly(r.plus(d[4], -aa, d[2]), r.b, r.plus(d[3], -aa, d[1])),
		end(d[1:]),
	)
}

func (r ring) gradient(y line) line {
	at := func(p float64) line { return r.butterfly(r.plus(y[0], p*p, y[2]), p, r.plus(y[1], p*p, y[3])) }
	return slices.Concat(y[:1], at(r.a), at(r.b), y[3:])
}

func (r ring) output(m line, last float64) line {
	a, b := r.butterfly(m[1], 1, m[2]), r.butterfly(m[3], 1, m[4])
	power := func(n int) reg.VecVirtual {
		return r.plus(r.times(math.Pow(r.a, float64(n)), a[n%2]), math.Pow(r.b, float64(n)), b[n%2])
	}
	return line{r.plus(power(0), 1, m[0]), power(1), power(2), r.plus(power(3), last, m[5])}
}

// A stride reaches six evenly spaced places from one pointer.
type stride struct{ one, three, five reg.GPVirtual }

// inBytes loads a field that counts elements.
func inBytes(path string, size uint8) reg.GPVirtual {
	step := load(number(path))
	x.IMUL3Q(operand.U8(size), step, step)
	return step
}

func newStride(path string, size uint8) stride {
	return stride{inBytes(path, size), inBytes(path, 3*size), inBytes(path, 5*size)}
}

func (s stride) from(p reg.GPVirtual) []operand.Mem {
	return []operand.Mem{through(p), at(p, s.one, 1), at(p, s.one, 2), at(p, s.three, 1), at(p, s.one, 4), at(p, s.five, 1)}
}

// halfway is the square between the transform of its rows and that of its columns, in an aligned part of the stack.
type halfway struct{ first reg.GPVirtual }

func newHalfway() halfway {
	h := halfway{x.GP64()}
	x.LEAQ(x.AllocLocal((patchSide*patchSide+1)*vectorBytes).Offset(vectorBytes-1), h.first)
	x.ANDQ(operand.I8(-vectorBytes), h.first)
	return h
}

func (h halfway) at(i, j int) operand.Mem {
	return through(h.first).Offset((i*patchSide + j) * vectorBytes)
}

// fill transforms side lines into the square's columns. Each lies a step further from p than the one before.
func (h halfway) fill(p, step reg.GPVirtual, along stride, side int, half bool, transform func(line) line) {
	for j := range side {
		var l line
		for _, place := range along.from(p)[:side] {
			l = append(l, newVector())
			x.VMOVUPS(place, part(l[len(l)-1], half))
		}
		for i, v := range transform(l) {
			x.VMOVUPS(v, h.at(i, j))
		}
		x.ADDQ(step, p)
	}
}

func (h halfway) row(i, side int) (l line) {
	for j := range side {
		l = append(l, vector(h.at(i, j)))
	}
	return l
}

// part is a register, or its lower half.
func part(v reg.VecVirtual, half bool) operand.Op {
	if half && target.zmm {
		return v.AsY()
	}
	if half {
		return v.AsX()
	}
	return v
}

// firstPlane points to plane 0 of tile m.
func firstPlane(path string, m reg.GPVirtual, size uint8) reg.GPVirtual {
	offset := load(m)
	x.IMULQ(number("TileStep"), offset)
	return advance(pointer(path), offset, size)
}

func toPlanes(r ring, side int, transform func(line) line, widths ...int) {
	h, down, right, plane := newHalfway(), newStride("RowStep", r.size), inBytes("PixelStep", r.size), inBytes("PlaneStep", r.size)
	count(length("Corners"), func(m reg.GPVirtual) {
		corner, column := load(at(pointer("Corners"), m, 8)), load(param("lo"))
		from, to := advance(pointer("X"), corner, r.size), firstPlane("Y", m, r.size)
		for _, width := range widths {
			half := width*int(r.size) < vectorBytes
			loop(column, param("hi"), width, func() {
				h.fill(advance(load(from), column, r.size), right, down, side, half, transform)
				out := advance(load(to), column, r.size)
				for i := range patchSide {
					for _, v := range transform(h.row(i, side)) {
						x.VMOVUPS(part(v, half), through(out))
						x.ADDQ(plane, out)
					}
				}
			})
		}
	})
}

func fromPlanes(r ring, sums string, last float64, finish func(tile)) {
	h, transform := newHalfway(), func(l line) line { return r.output(l, last) }
	count(length("Places"), func(m reg.GPVirtual) {
		column := load(param("lo"))
		loop(column, param("hi"), lanes, func() {
			down := stride{inBytes("PlaneStep", 4*patchSide), inBytes("PlaneStep", 3*4*patchSide), inBytes("PlaneStep", 5*4*patchSide)}
			h.fill(advance(firstPlane(sums, m, 4), column, 4), inBytes("PlaneStep", 4), down, patchSide, false, transform)

			// A pixel beyond the edge takes the place of the last one within it. The pixels of a row are stored from
			// right to left, so that one is written last.
			width, places := load(at(pointer("Widths"), m, 8)), []reg.GPVirtual{load(at(pointer("Places"), m, 8))}
			for j := 1; j < tileSide; j++ {
				place := load(places[0])
				x.ADDQ(number("PixelStep"), place)
				x.CMPQ(width, operand.U8(j))
				x.CMOVQLE(places[0], place)
				places = slices.Insert(places, 0, place)
			}
			row, left, again := halfway{load(h.first)}, load(at(pointer("Heights"), m, 8)), newLabel("row")
			mark(again)
			t := tile{places: places, column: column}
			for _, v := range slices.Backward(transform(row.row(0, patchSide))) {
				t.sums = append(t.sums, line{v})
			}
			finish(t)
			for _, place := range places {
				x.ADDQ(number("RowStep"), place)
			}
			x.ADDQ(operand.U32(patchSide*vectorBytes), row.first)
			x.DECQ(left)
			x.JNE(again)
		})
	})
}

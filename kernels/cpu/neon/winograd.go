package main

import (
	"math"
	"slices"

	"pith/kernels/cpu/internal/micro"
)

// The transforms of winograd.go in package micro, one register of channels at a time.

const tileSide, patchSide = micro.TileSide, micro.PatchSide

// A ring is a type of lane, with the points a and b that it uses.
type ring struct {
	size                            int
	add, sub, multiply, multiplyAdd op
	all                             func(k float64) vector
	a, b                            float64
}

var (
	float32Ring = ring{floatSize, fadd, fsub, fmul, fmla, all, 1 / math.Sqrt2, math.Sqrt2}
	int16Ring   = ring{int16Size, addH, subH, mulH, mlaH, func(k float64) vector { return constant(uint32(uint16(int16(k))) * 0x10001) }, 1, 2}
	int32Ring   = ring{floatSize, add, sub, mul, mla, func(k float64) vector { return constant(uint32(int32(k))) }, 1, 2}
)

// A line is a row or a column of a square.
type line = []vector

func winogradKernels() {
	kernel[micro.ToPlanes[float32]]("patches", func() { float32Ring.toPlanes(patchSide, float32Ring.patch) })
	kernel[micro.ToPlanes[int16]]("intPatches", func() { int16Ring.toPlanes(patchSide, int16Ring.patch) })
	kernel[micro.ToPlanes[float32]]("gradients", func() { float32Ring.toPlanes(tileSide, float32Ring.gradient) })
	kernel[micro.FromPlanes[micro.FloatOutput]]("tiles", func() { float32Ring.fromPlanes("Sums.Y", 1, tile.finishFloats) })
	kernel[micro.FromPlanes[micro.IntOutput]]("intTiles", func() {
		int32Ring.fromPlanes("Sums.Raw", 4, func(t tile) {
			for _, sum := range t.sums {
				sshr(6).into(sum, mul.of(sum, constant(0x38e38e39))) // divides by 9, modulo 2³², and by 64
			}
			t.finishIntegers()
		})
	})
}

// times returns k·v.
func (r ring) times(k float64, v vector) vector {
	if float32(k) == 1 {
		return v
	}
	return r.multiply.of(v, r.all(k))
}

// plus returns u + k·v.
func (r ring) plus(u vector, k float64, v vector) vector {
	switch float32(k) {
	case 1:
		return r.add.of(u, v)
	case -1:
		return r.sub.of(u, v)
	}
	return r.multiplyAdd.into(clone(u), v, r.all(k))
}

// mirrored returns even + odd and even - odd: a polynomial's values at a point and at its negative.
func (r ring) mirrored(even, odd vector) line { return line{r.add.of(even, odd), r.sub.of(even, odd)} }

func (r ring) patch(d line) line {
	aa, bb := r.a*r.a, r.b*r.b
	outer := func(i int) line { return line{r.plus(r.plus(d[i+4], aa*bb, d[i]), -aa-bb, d[i+2])} }
	inner := func(point, square float64) line {
		return r.mirrored(r.plus(d[4], -square, d[2]), r.times(point, r.plus(d[3], -square, d[1])))
	}
	return slices.Concat(outer(0), inner(r.a, bb), inner(r.b, aa), outer(1))
}

func (r ring) gradient(y line) line {
	inner := func(p float64) line { return r.mirrored(r.plus(y[0], p*p, y[2]), r.times(p, r.plus(y[1], p*p, y[3]))) }
	return slices.Concat(y[:1], inner(r.a), inner(r.b), y[3:])
}

func (r ring) output(m line, last float64) (y line) {
	a, b, powerA, powerB := r.mirrored(m[1], m[2]), r.mirrored(m[3], m[4]), 1.0, 1.0
	for n := range tileSide {
		y = append(y, r.plus(r.times(powerA, a[n%2]), powerB, b[n%2]))
		powerA, powerB = powerA*r.a, powerB*r.b
	}
	y[0], y[3] = r.plus(y[0], 1, m[0]), r.plus(y[3], last, m[5])
	return y
}

// halfway is the square between the transform of its columns and that of its rows, on the stack.
type halfway struct{ first *register }

const halfwayRowBytes = patchSide * registerBytes

func newHalfway() halfway {
	current.frame = patchSide * halfwayRowBytes
	return halfway{compute("MOVD $square-%d(SP)", current.frame)}
}

// fill transforms the columns of a square that starts at corner, which it spoils.
func (h halfway) fill(corner, down, right *register, side int, transform func(line) line) {
	for j := range side {
		column, next := line{read(corner, 0, registerBytes)}, corner
		for range side - 1 {
			next = at(next, down, byteSize)
			column = append(column, read(next, 0, registerBytes))
		}
		for i, v := range transform(column) {
			write(v, h.first, i*halfwayRowBytes+j*registerBytes, registerBytes)
		}
		advance(corner, right)
	}
}

// rows visits the first n rows.
func (h halfway) rows(n *register, side int, visit func(line)) {
	next := load(h.first)
	count(n, func(*register) {
		visit(slices.Collect(slices.Chunk(read(next, 0, side*registerBytes), 1)))
		emit("ADD $%d, %v", halfwayRowBytes, next)
	})
}

// firstPlane points to plane 0 of tile m.
func (r ring) firstPlane(path string, m *register) *register {
	return at(pointer(path), compute("MUL %v, %v", number("TileStep"), m), r.size)
}

func (r ring) toPlanes(side int, transform func(line) line) {
	h, down, right, plane := newHalfway(), inBytes("RowStep", r.size), inBytes("PixelStep", r.size), inBytes("PlaneStep", r.size)
	count(length("Corners"), func(m *register) {
		from, to, column := at(pointer("X"), entry(pointer("Corners"), m), r.size), r.firstPlane("Y", m), lo()
		loop(column, hi(), registerBytes/r.size, func() {
			h.fill(at(from, column, r.size), down, right, side, transform)
			out := at(to, column, r.size)
			h.rows(compute("MOVD $%d", patchSide), side, func(row line) {
				for _, v := range transform(row) {
					v.store(out)
					advance(out, plane)
				}
			})
		})
	})
}

func (r ring) fromPlanes(sums string, last float64, finish func(tile)) {
	h, transform := newHalfway(), func(l line) line { return r.output(l, last) }
	right := inBytes("PlaneStep", r.size)
	down := compute("MUL %v, %v", compute("MOVD $%d", patchSide), right)
	count(length("Places"), func(m *register) {
		from, column := r.firstPlane(sums, m), lo()
		loop(column, hi(), registerBytes/r.size, func() {
			h.fill(at(from, column, r.size), down, right, patchSide, transform)

			// Pixels beyond the image's edge go to the first one's place, where that is stored last and covers them.
			width, corner := entry(pointer("Widths"), m), entry(pointer("Places"), m)
			places := []*register{corner}
			for j := 1; j < tileSide; j++ {
				beside := at(places[j-1], number("PixelStep"), byteSize)
				emit("CMP $%d, %v", j, width)
				places = append(places, compute("CSEL GT, %v, %v", beside, corner))
			}
			slices.Reverse(places)
			rowStep := number("RowStep")
			h.rows(entry(pointer("Heights"), m), patchSide, func(row line) {
				pixels := transform(row)
				slices.Reverse(pixels)
				finish(tile{pixels, places, column})
				for _, place := range places {
					advance(place, rowStep)
				}
			})
		})
	})
}

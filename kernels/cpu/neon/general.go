package main

import (
	"math"

	"pith/kernels/cpu/internal/micro"
)

func generalKernels() {
	function("clip", func() curve { return clip(spread("Alpha"), spread("Beta")) })
	function("sigmoid", func() curve { return sigmoid })
	function("hardSwish", func() curve { return gated(hardGate) })
	function("silu", func() curve { return gated(sigmoid) })
	combine("plus", fadd)
	combine("minus", fsub)
	combine("times", fmul)
	combine("over", fdiv)
	kernel[micro.CopyRows]("copyRows", func() {
		byRows([][2]string{{"From", "FromStep"}, {"To", "ToStep"}}, func(s *sweep, l []list) { s.each(func() { l[1].write(l[0].read()) }) })
	})
	kernel[micro.SumRows]("sumRows", func() { either("Factor", sumRows) })
	kernel[micro.Transpose]("transpose", transpose)
	flat[micro.Dropout]("dropout", dropout)
	halfKernels()
}

// A curve writes a function of a vector. Its slope is written only if the caller asks for it.
type curve func(x vector) (y vector, slope func() vector)

// function writes the kernel of a micro.Function. prepare runs before the loop.
func function(name string, prepare func() curve) {
	flatEither[micro.Function](name, "DY", func(s *sweep, gradient bool) {
		x, dy, out, f := s.floats("X"), s.optional("DY", gradient), s.floats("Y"), prepare()
		s.each(func() {
			y, slope := f(x.read())
			if gradient {
				y = fmul.of(slope(), dy.read())
			}
			out.write(y)
		})
	})
}

// between returns value where x lies strictly between low and high, and zero elsewhere.
func between(x, low, high vector, value float64) vector {
	return and.of(and.of(fcmgt.of(x, low), fcmgt.of(high, x)), all(value))
}

func clip(low, high vector) curve {
	return func(x vector) (vector, func() vector) {
		return clamp(x, low, high), func() vector { return between(x, low, high, 1) }
	}
}

func hardGate(x vector) (vector, func() vector) {
	low, high := all(-3), all(3)
	return fmul.of(fadd.of(clamp(x, low, high), high), all(1.0/6)), func() vector { return between(x, low, high, 1.0/6) }
}

func sigmoid(x vector) (vector, func() vector) {
	y := fdiv.of(all(1), fadd.of(exp(fneg.of(x)), all(1)))
	return y, func() vector { return fmul.of(y, fsub.of(all(1), y)) }
}

// gated returns x·gate(x), with its slope by the product rule.
func gated(gate curve) curve {
	return func(x vector) (vector, func() vector) {
		g, slope := gate(x)
		return fmul.of(x, g), func() vector { return fmla.into(clone(g), x, slope()) }
	}
}

// exp is 2ⁿ·eʳ, where n is the whole number nearest x/ln 2 and r is what remains of x. The result is at least e⁻⁸⁷,
// and is infinite from 88.4 upwards.
func exp(x vector) vector {
	const ln2Head = 0.693359375 // has so few bits that n times it is exact
	r := clamp(x, all(-87), all(89))
	n := frintn.of(fmul.of(r, all(math.Log2E)))
	fmls.into(fmls.into(r, n, all(ln2Head)), n, all(math.Ln2-ln2Head))
	series := all(1.0 / 720)
	for _, factorial := range []float64{120, 24, 6, 2, 1, 1} {
		term := all(1 / factorial)
		series = fmla.into(orr.into(newVector(len(r)), term, term), r, series)
	}
	return fmul.of(series, add.of(shl(23).of(fcvtns.of(n)), all(1)))
}

// byRows sweeps each of p.Rows rows of some operands, which are each the path of a slice and that of its step.
func byRows(operands [][2]string, body func(s *sweep, lists []list)) {
	count(number("Rows"), func(row *register) {
		s := &sweep{}
		for _, operand := range operands {
			s.from(at(pointer(operand[0]), compute("MUL %v, %v", number(operand[1]), row), floatSize), floatSize)
		}
		body(s, s.lists)
	})
}

func combine(name string, o op) {
	kernel[micro.Combine](name, func() {
		byRows([][2]string{{"A", "AStep"}, {"B", "BStep"}, {"Y", "YStep"}}, func(s *sweep, l []list) {
			s.each(func() { l[2].write(o.of(l[0].read(), l[1].read())) })
		})
	})
}

func sumRows(hasFactor bool) {
	operands, accumulate := [][2]string{{"X", "Step"}}, func(sum vector, l []list) vector { return fadd.of(sum, l[0].read()) }
	if hasFactor {
		operands = append(operands, [2]string{"Factor", "Step"})
		accumulate = func(sum vector, l []list) vector { return fmla.into(sum, l[0].read(), l[1].read()) }
	}
	byRows(operands, func(s *sweep, l []list) {
		sum := s.floats("Sum")
		s.each(func() { sum.write(accumulate(sum.read(), l)) })
	})
}

// transpose takes four columns at a time: four rows of them at once, and then the rows that are left one by one.
func transpose() {
	const side = registerBytes / floatSize
	fromStep, toStep, column := inBytes("FromStep", floatSize), inBytes("ToStep", floatSize), lo()
	loop(column, hi(), side, func() {
		from, row := at(pointer("From"), column, floatSize), load("ZR")
		to := at(pointer("To"), compute("MUL %v, %v", toStep, column), byteSize)
		scatter := func(bytes int, values func(j int) vector) {
			place := at(to, row, floatSize)
			for j := range side {
				write(values(j), place, 0, bytes)
				advance(place, toStep)
			}
		}
		loop(row, number("Rows"), side, func() {
			var v vector
			for range side {
				v = append(v, read(from, 0, registerBytes)...)
				advance(from, fromStep)
			}
			for range 2 { // Two perfect shuffles of sixteen values transpose them.
				lower, upper := zip1.of(v[:2], v[2:]), zip2.of(v[:2], v[2:])
				v = vector{lower[0], upper[0], lower[1], upper[1]}
			}
			scatter(registerBytes, func(j int) vector { return v[j : j+1] })
		})
		loop(row, number("Rows"), 1, func() {
			scatter(floatSize, func(j int) vector { return read(from, j*floatSize, floatSize) })
			advance(from, fromStep)
		})
	})
}

// dropout follows kernels.Scramble.
func dropout(s *sweep) {
	x, y, scale, key, threshold := s.floats("X"), s.floats("Y"), spread("Scale"), spread("Key"), spread("Threshold")
	counting, start := newVector(1), newVector(1)
	emit("FMOVD %v, F%d", load("$0x0706050403020100"), counting[0])
	emit("VDUP %v, V%d.S4", lo(), start[0])
	indices := add.of(uxtl.of(uxtlB.of(counting)), start)
	fold := func(v vector, bits uint32) vector { return eor.of(v, ushr(bits).of(v)) }
	s.each(func() {
		hash := mul.of(fold(eor.of(indices, key), 16), constant(0x85ebca6b))
		hash = fold(mul.of(fold(hash, 13), constant(0xc2b2ae35)), 16)
		y.write(bic.of(fmul.of(x.read(), scale), cmhi.of(threshold, ushr(8).of(hash))))
		add.into(indices, indices, constant(lanes))
	})
}

// halfKernels writes the kernels of micro.Halves.
func halfKernels() {
	widen := func(name string, w widening) {
		flat[micro.Halves](name, func(s *sweep) {
			bits, values := s.int16s("Bits"), s.floats("Values")
			s.each(func() { values.write(w.of(bits.read())) })
		})
	}
	narrow := func(name string, round func(vector) vector) {
		flat[micro.Halves](name, func(s *sweep) {
			bits, values := s.int16s("Bits"), s.floats("Values")
			s.each(func() { bits.write(round(values.read())) })
		})
	}
	widen("fromF16", fcvtl)
	widen("fromBF16", shll)
	narrow("toF16", func(v vector) vector { return fcvtn2.into(fcvtn.of(v[:1]), v[1:]) })
	narrow("toBF16", func(v vector) vector {
		rounded := add.of(add.of(v, and.of(ushr(16).of(v), constant(1))), constant(0x7fff))
		quiet := orr.of(v, constant(0x400000)) // rounding could turn a NaN into a number
		return uzp2H.narrow(bit.into(quiet, rounded, fcmeq.of(v, v)))
	})
}

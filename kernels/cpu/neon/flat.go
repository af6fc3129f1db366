package main

import (
	"math"

	"pith/kernels/cpu/internal/micro"
)

// A list is an operand of a kernel that works on flat lists. It points to the eight elements whose turn it is.
type list struct {
	here *register
	size int
}

func (l list) read() vector   { return read(l.here, 0, lanes*l.size) }
func (l list) write(v vector) { write(v, l.here, 0, lanes*l.size) }

// A sweep moves lists from lo up to hi together.
type sweep struct{ lists []list }

// from adds the list whose element 0 is at an address.
func (s *sweep) from(address *register, size int) list {
	s.lists = append(s.lists, list{at(address, lo(), size), size})
	return s.lists[len(s.lists)-1]
}

func (s *sweep) floats(path string) list { return s.from(pointer(path), floatSize) }
func (s *sweep) int16s(path string) list { return s.from(pointer(path), int16Size) }
func (s *sweep) int8s(path string) list  { return s.from(pointer(path), byteSize) }

// optional adds a list of floats if it is present.
func (s *sweep) optional(path string, present bool) list {
	if !present {
		return list{}
	}
	return s.floats(path)
}

func (s *sweep) each(body func()) {
	loop(lo(), hi(), lanes, func() {
		body()
		for _, l := range s.lists {
			emit("ADD $%d, %v", lanes*l.size, l.here)
		}
	})
}

// flat writes a kernel that is one sweep.
func flat[P any](name string, body func(s *sweep)) { kernel[P](name, func() { body(&sweep{}) }) }

// flatEither writes a kernel that is one of two sweeps, as an optional slice is present or not.
func flatEither[P any](name, optional string, body func(s *sweep, present bool)) {
	kernel[P](name, func() { either(optional, func(present bool) { body(&sweep{}, present) }) })
}

// gate returns dy where y is above zero.
func gate(dy, y vector) vector { return and.of(dy, positive.of(y)) }

// ceiling spreads an upper limit. Zero stands for none, and becomes infinity.
func ceiling(path string) vector {
	v := spread(path)
	return bit.into(v, all(math.Inf(1)), fcmeq.of(v, zeros(1)))
}

func floatKernels() {
	flatEither[micro.Add]("add", "B", func(s *sweep, hasB bool) {
		a, b, y, floor := s.floats("A"), s.optional("B", hasB), s.floats("Y"), spread("Floor")
		s.each(func() {
			v := a.read()
			if hasB {
				v = fadd.of(v, b.read())
			}
			y.write(fmax.of(v, floor))
		})
	})
	flat[micro.ReLUGrad]("reluGrad", func(s *sweep) {
		y, dy, dx := s.floats("Y"), s.floats("DY"), s.floats("DX")
		s.each(func() { dx.write(gate(dy.read(), y.read())) })
	})
	flatEither[micro.Affine]("affine", "Other", affine)
	flat[micro.Moments]("moments", func(s *sweep) {
		x, pivot, sum, squares := s.floats("X"), s.floats("Pivot"), s.floats("Sum"), s.floats("Squares")
		s.each(func() {
			d := fsub.of(x.read(), pivot.read())
			sum.write(fadd.of(sum.read(), d))
			squares.write(fmla.into(squares.read(), d, d))
		})
	})
	flatEither[micro.GradSums]("gradSums", "Y", gradSums)
	flat[micro.SGD]("sgd", sgd)
	flat[micro.Peak]("peak", func(s *sweep) {
		x, peaks := s.floats("X"), list{pointer("Peaks"), floatSize}
		largest := peaks.read()
		s.each(func() { umax.into(largest, largest, fabs.of(x.read())) })
		peaks.write(largest)
	})
	flat[micro.FakeQuantize]("fakeQuantize", func(s *sweep) {
		x, y, perStep, step, high := s.floats("X"), s.floats("Y"), spread("PerStep"), spread("Step"), spread("Limit")
		low := fneg.of(high)
		s.each(func() { y.write(fmul.of(frintn.of(clamp(fmul.of(x.read(), perStep), low, high)), step)) })
	})
}

func affine(s *sweep, hasOther bool) {
	x, mean, scale, shift := s.floats("X"), s.floats("Mean"), s.floats("Scale"), s.floats("Shift")
	other, gain, y, floor := s.optional("Other", hasOther), s.optional("Gain", hasOther), s.floats("Y"), spread("Floor")
	high := ceiling("Ceiling")
	s.each(func() {
		v := fmla.into(shift.read(), fsub.of(x.read(), mean.read()), scale.read())
		if hasOther {
			fmla.into(v, other.read(), gain.read())
		}
		y.write(fmax.of(fmin.of(v, high), floor))
	})
}

func gradSums(s *sweep, gated bool) {
	x, dy, y, out := s.floats("X"), s.floats("DY"), s.optional("Y", gated), s.optional("G", gated)
	mean, sum, products := s.floats("Mean"), s.floats("Sum"), s.floats("Products")
	s.each(func() {
		g, centred := dy.read(), fsub.of(x.read(), mean.read())
		if gated {
			g = gate(g, y.read())
			out.write(g)
		}
		sum.write(fadd.of(sum.read(), g))
		products.write(fmla.into(products.read(), g, centred))
	})
}

func sgd(s *sweep) {
	grad, weights, velocity := s.floats("Grad"), s.floats("Weights"), s.floats("Velocity")
	rate, momentum, decay, nesterov := spread("Rate"), spread("Momentum"), spread("Decay"), compute("MOVBU %v", field("Nesterov", "", 0))
	s.each(func() {
		w := weights.read()
		g := fmla.into(grad.read(), w, decay)
		step := fmla.into(clone(g), velocity.read(), momentum)
		velocity.write(step)
		unlessZero(nesterov, func() { orr.into(step, fmla.into(g, step, momentum), g) })
		weights.write(fmls.into(w, step, rate))
	})
}

// scaled returns what reads (q - zero)·scale from a list of bytes.
func scaled(q list, zeroPath, scalePath string) func() vector {
	zero, scale := uzp1H.narrow(spread(zeroPath)), spread(scalePath)
	return func() vector { return fmul.of(scvtf.of(sxtl.of(subH.of(sxtlB.of(q.read()), zero))), scale) }
}

func integerKernels() {
	flat[micro.Widen]("widen", func(s *sweep) {
		x, y, zero := s.int8s("X"), s.int16s("Y"), uzp1H.narrow(spread("Zero"))
		s.each(func() { y.write(subH.of(sxtlB.of(x.read()), zero)) })
	})
	flatEither[micro.IntAdd]("intAdd", "B", func(s *sweep, hasB bool) {
		value, y, r := scaled(s.int8s("A"), "AZero", "AMultiplier"), s.int8s("Y"), newRounding("Rounding")
		if a := value; hasB {
			b := scaled(s.int8s("B"), "BZero", "BMultiplier")
			value = func() vector { return fadd.of(a(), b()) }
		}
		s.each(func() { r.store(value(), y.here) })
	})
	flat[micro.Quantize]("quantize", func(s *sweep) {
		x, y, scale, r := s.floats("X"), s.int8s("Y"), spread("Scale"), newRounding("Rounding")
		s.each(func() { r.store(fdiv.of(x.read(), scale), y.here) })
	})
	flat[micro.Dequantize]("dequantize", func(s *sweep) {
		value, y := scaled(s.int8s("X"), "Zero", "Scale"), s.floats("Y")
		s.each(func() { y.write(value()) })
	})
}

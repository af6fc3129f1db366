package onnx

import (
	"math"

	"pith/backend/internal/model"
	"pith/kernels"
)

// window returns the attributes of a window. ONNX orders the padding as Pith does. A file never has ceil_mode, on
// which opsets and runtimes disagree: the far padding grows instead.
func window(w model.Window) []message {
	attributes := []message{intsAttribute("kernel_shape", w.Size[:]), intsAttribute("strides", w.Stride[:]), intsAttribute("pads", w.Pad[:])}
	if w.Gap != [2]int{} {
		attributes = append(attributes, intsAttribute("dilations", []int{w.Gap[0] + 1, w.Gap[1] + 1}))
	}
	return attributes
}

// padded adds a Pad node that gives the input a window's padding.
func (s site) padded(pad [4]int, with float32) string {
	return s.step(op("Pad", s.x[0], s.list(0, 0, pad[0], pad[1], 0, 0, pad[2], pad[3]), s.number(with)))
}

func maxPool(s site) call {
	x, w := s.x[0], s.Window.WithoutCeil(s.in.Shape)
	// ONNX Runtime wants less padding than the window has cells, even if they are spread out.
	if max(w.Pad[0], w.Pad[2]) >= w.Size[0] || max(w.Pad[1], w.Pad[3]) >= w.Size[1] {
		x, w.Pad = s.padded(w.Pad, -math.MaxFloat32), [4]int{}
	}
	return op("MaxPool", x).with(window(w)...)
}

func averagePool(s site) call {
	x, w, counted := s.x[0], s.Window.WithoutCeil(s.in.Shape), 0
	switch stated := s.Window.Pad; {
	case s.ExcludePad:
	case w.Pad == stated:
		counted = 1
	case stated != [4]int{}: // the stated padding counts, and what hangs over it does not
		x, w.Pad = s.padded(stated, 0), [4]int{2: w.Pad[2] - stated[2], 3: w.Pad[3] - stated[3]}
	}
	return op("AveragePool", x).with(window(w)...).with(intAttribute("count_include_pad", counted))
}

// adaptivePool writes an ordinary pool where the windows are all alike, and otherwise a matrix for each axis.
func adaptivePool(s site) call {
	in, to := s.in.Shape, s.To
	if in.H%to.H == 0 && in.W%to.W == 0 {
		size := [2]int{in.H / to.H, in.W / to.W}
		return op("AveragePool", s.x...).with(window(model.Window{Size: size, Stride: size})...)
	}
	matrix := func(axis, from, to int, shape []int, at func(i, j int) int) string {
		shares := make([]float32, from*to)
		for i := range to {
			first, end := s.Sources(axis, i, from, to)
			for j := first; j < end; j++ {
				shares[at(i, j)] = 1 / float32(end-first)
			}
		}
		return s.g.literal(s.Name+".shares", typeFloat, shape, kernels.Cast[uint8](shares))
	}
	across := matrix(2, in.W, to.W, []int{in.W, to.W}, func(i, j int) int { return j*to.W + i })
	down := matrix(1, in.H, to.H, []int{to.H, in.H}, func(i, j int) int { return i*in.H + j })
	return op("MatMul", down, s.step(op("MatMul", s.x[0], across)))
}

package model

import (
	"math"
	"slices"
)

// CosineEpsilon is added to a squared length before a cosine layer divides by its root.
const CosineEpsilon = 1e-6

// ForInference returns a model that gives the same logits with less work. It has no auxiliary heads, no dropout and no
// cosine layers, and its batch norms are folded.
func ForInference(m *Model) *Model {
	out, needed := m.Clone(), m.leadingTo(m.Output())
	for _, l := range m.Layers {
		switch {
		case !needed[l.Name]:
			out.remove(l)
		case l.Kind == Dropout && l.Grid == nil:
			out.Bypass(l.Name)
		case l.Cosine:
			out.Layer(l.Name).Cosine, out.Weights[l.Name+Weight] = false, unitRows(m.Weights[l.Name+Weight])
		}
	}
	for i := range out.Layers {
		out.Layers[i].Loss = 0
	}
	return FoldBatchNorm(out)
}

// leadingTo returns the names of a value and of all that it is computed from.
func (m *Model) leadingTo(name string) map[string]bool {
	needed := map[string]bool{name: true}
	for _, l := range slices.Backward(m.Layers) {
		for _, input := range l.Inputs {
			needed[input] = needed[input] || needed[l.Name]
		}
	}
	return needed
}

func unitRows(t *Tensor) *Tensor {
	unit := &Tensor{Shape: t.Shape, F32: slices.Clone(t.F32)}
	for row := range slices.Chunk(unit.F32, t.Shape[1]) {
		squares := CosineEpsilon
		for _, w := range row {
			squares += float64(w) * float64(w)
		}
		for i := range row {
			row[i] /= float32(math.Sqrt(squares))
		}
	}
	return unit
}

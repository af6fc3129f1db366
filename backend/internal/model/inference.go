package model

import (
	"math"
	"slices"
)

// CosineEpsilon is added to a squared length before a cosine layer divides by its root.
const CosineEpsilon = 1e-6

// ForInference returns a model that gives the same logits with less work. It has no auxiliary heads, no dropout and no
// cosine layers, its fake-quantized weights are rounded for good, and its batch norms are folded.
func ForInference(m *Model) *Model {
	out := m.Clone()
	for i := range out.Layers {
		out.Layers[i].Shared = 0
	}
	return ForExport(out)
}

// ForExport is like ForInference, but shared weights stay shared, so the batch norms after them are not folded.
func ForExport(m *Model) *Model {
	out, needed := m.Clone(), m.LeadingTo(m.Output())
	for _, l := range m.Layers {
		switch {
		case !needed[l.Name]:
			out.remove(l)
		case l.Kind == Dropout && l.Grid == nil:
			out.Bypass(l.Name)
		case l.Cosine:
			plain := out.Layer(l.Name)
			plain.Cosine, plain.Shared, out.Weights[l.Name+Weight] = false, 0, unitRows(m.Weights[l.Name+Weight])
		case l.HasFilters() && l.Rule != "":
			plain := out.Layer(l.Name)
			plain.Rule, plain.Bits, plain.Shared, out.Weights[l.Name+Weight] = "", 0, 0, m.RealWeights(&l)
		}
	}
	for i := range out.Layers {
		out.Layers[i].Loss = 0
	}
	return roundBiases(FoldBatchNorm(out), m)
}

// LeadingTo returns the names of a value and of all that it is computed from.
func (m *Model) LeadingTo(name string) map[string]bool {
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

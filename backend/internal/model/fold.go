package model

import (
	"math"
	"slices"
)

// FoldBatchNorm merges each batch norm of a valid model into the float conv or dense layer that feeds it.
// A layer with a second reader is left alone: that reader needs the unscaled output. So is one whose weights are
// shared or fake-quantized, which a scale for each filter would undo.
func FoldBatchNorm(m *Model) *Model {
	values, err := m.Values()
	if err != nil {
		return m
	}
	folded := m.Clone()
	for i := range m.Layers {
		norm := &m.Layers[i]
		if norm.Kind != BatchNorm {
			continue
		}
		l := folded.Layer(norm.Inputs[0])
		if l == nil || !l.HasFilters() || l.Cosine || l.Loss != 0 || l.Integer || l.ReLU || l.Grid != nil || l.Shared != 0 || l.Rule != "" ||
			len(values[l.Name].Readers) > 1 {
			continue
		}
		scale, shift := m.ScaleAndShift(norm)
		old := m.Weights[l.Name+Weight]
		filters, perFilter := Floats(old.Shape...), old.Len()/l.Channels
		for j, w := range old.F32 {
			filters.F32[j] = w * scale.F32[j/perFilter]
		}
		if l.Bias {
			for k, b := range m.Weights[l.Name+Bias].F32 {
				shift.F32[k] += b * scale.F32[k]
			}
		}
		folded.Weights[l.Name+Weight], folded.Weights[l.Name+Bias] = filters, shift
		l.Bias, l.Grid = true, norm.Grid
		folded.Bypass(norm.Name)
	}
	return folded
}

// ScaleAndShift returns what a batch norm comes to at inference: y = scale·x + shift in each channel.
func (m *Model) ScaleAndShift(norm *Layer) (scale, shift *Tensor) {
	get := func(suffix string) []float32 { return m.Weights[norm.Name+suffix].F32 }
	gamma, beta, mean, variance := get(Weight), get(Bias), get(RunningMean), get(RunningVar)
	scale, shift = Floats(len(gamma)), Floats(len(gamma))
	for c := range gamma {
		s := float64(gamma[c]) / math.Sqrt(float64(variance[c])+float64(norm.Epsilon))
		scale.F32[c], shift.F32[c] = float32(s), float32(float64(beta[c])-s*float64(mean[c]))
	}
	return scale, shift
}

// Layer returns the layer of that name, or nil.
func (m *Model) Layer(name string) *Layer {
	if i := slices.IndexFunc(m.Layers, func(l Layer) bool { return l.Name == name }); i >= 0 {
		return &m.Layers[i]
	}
	return nil
}

// Bypass removes a layer and its tensors from a clone, and hands its input to its readers.
func (m *Model) Bypass(name string) {
	gone := *m.Layer(name)
	m.remove(gone)
	if before := m.Layer(gone.Inputs[0]); before != nil {
		before.Loss += gone.Loss
	}
	for _, l := range m.Layers {
		for i, input := range l.Inputs {
			if input == name {
				l.Inputs[i] = gone.Inputs[0]
			}
		}
	}
}

func (m *Model) remove(gone Layer) {
	for _, p := range gone.Params(Shape{}) {
		delete(m.Weights, p.Name)
	}
	m.Layers = slices.DeleteFunc(m.Layers, func(l Layer) bool { return l.Name == gone.Name })
}

package model

import "math"

// roundBiases gives the fake-quantized layers of m the biases of their frozen forms, in folded: whole multiples of the
// input's step times the filter's. With few bits those steps are coarse, and inference should show what they cost.
func roundBiases(folded, m *Model) *Model {
	for i := range m.Layers {
		l := &m.Layers[i]
		if own := folded.Layer(l.Name); !l.HasFilters() || l.Rule == "" || own == nil || !own.Bias {
			continue
		}
		in := m.Layer(l.Inputs[0])
		for in != nil && (in.KeepsGrid() || in.Kind == Dropout) {
			in = m.Layer(in.Inputs[0])
		}
		if in == nil || in.Kind != Quantizer || !m.Observed(in) {
			continue
		}
		inputStep := float64(max(m.Weights[in.Name+RangeState].F32[RangeScale], LeastRange)) / float64(in.Limit())
		steps, _ := m.RoundedWeights(l)
		bias, perFilter := Floats(l.Channels), steps.Len()/l.Channels
		copy(bias.F32, folded.Weights[l.Name+Bias].F32)
		for k, b := range bias.F32 {
			// Any weight that is not zero tells what a step of its filter stands for, now that the batch norm is in it.
			for j, q := range steps.I8[k*perFilter:][:perFilter] {
				if step := inputStep * float64(folded.Weights[l.Name+Weight].F32[k*perFilter+j]) / float64(q); q != 0 && step != 0 {
					bias.F32[k] = float32(step * math.RoundToEven(float64(b)/step))
					break
				}
			}
		}
		folded.Weights[l.Name+Bias] = bias
	}
	return folded
}

package quantize

import (
	"math"

	"pith/backend/internal/model"
)

const (
	// minScale keeps scales, and products of two, well inside float32 for a dead channel or layer.
	minScale = 1e-12
	// maxBias leaves half of int32 for the sum of products.
	maxBias = 1 << 30
)

// span is a range of real numbers that holds zero.
type span struct{ low, high float64 }

// gridFor spreads 256 steps over a span, shifted so that one of them is exactly zero. Padding and ReLU need that.
func gridFor(s span) *model.Grid {
	scale := max((s.high-s.low)/255, minScale)
	return &model.Grid{Scale: float32(scale), Zero: math.MinInt8 + int32(math.RoundToEven(-s.low/scale))}
}

// roundWeights replaces a layer's float weights with integers. Each filter has its own scale, so a small filter
// keeps as many significant bits as a large one.
func roundWeights(m *model.Model, l *model.Layer, inputScale float32) {
	weights, bias := m.Weights[l.Name+model.Weight], model.Floats(l.Channels)
	if l.Bias {
		bias = m.Weights[l.Name+model.Bias]
	}
	intWeights := &model.Tensor{Shape: weights.Shape, I8: make([]int8, weights.Len())}
	intBias := &model.Tensor{Shape: bias.Shape, I32: make([]int32, l.Channels)}
	scales, perFilter := model.Floats(l.Channels), weights.Len()/l.Channels
	for k := range l.Channels {
		filter, largest := weights.F32[k*perFilter:][:perFilter], 0.0
		for _, w := range filter {
			largest = max(largest, math.Abs(float64(w)))
		}
		// The bias is counted in steps of inputScale·scale, so a tiny filter's scale is raised until its bias fits.
		b := float64(bias.F32[k]) / float64(inputScale)
		scales.F32[k] = float32(max(largest/math.MaxInt8, math.Abs(b)/maxBias, minScale))
		scale := float64(scales.F32[k])
		for i, w := range filter {
			intWeights.I8[k*perFilter+i] = int8(math.RoundToEven(float64(w) / scale))
		}
		intBias.I32[k] = int32(math.RoundToEven(b / scale))
	}
	l.Bias = true
	m.Weights[l.Name+model.Weight], m.Weights[l.Name+model.Bias], m.Weights[l.Name+model.WeightScale] = intWeights, intBias, scales
}

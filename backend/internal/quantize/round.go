package quantize

import (
	"math"
	"slices"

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

// gridBelow returns the grid of a span that starts at zero, for a layer that must clip at a ceiling.
func gridBelow(s span, ceiling float32) *model.Grid {
	g := gridFor(span{0, min(s.high, float64(ceiling))})
	for g.Scale*255 > ceiling {
		g.Scale = math.Nextafter32(g.Scale, 0)
	}
	return g
}

// filters is a layer's weights and bias, still as floats, with the steps that the weights are to be rounded to.
type filters struct {
	bits int
	// weights has a row for each filter. scales and bias have a number for each.
	weights      [][]float32
	scales, bias []float32
}

// newFilters gives each filter of a float layer the scale at which its largest weight just fits, so a small filter
// keeps as many significant bits as a large one. With oneScale, all get that of the largest.
func newFilters(m *model.Model, l *model.Layer, bits int, oneScale bool) *filters {
	w := m.Weights[l.Name+model.Weight]
	f := &filters{bits: bits, weights: slices.Collect(slices.Chunk(w.F32, w.Len()/l.Channels)), bias: make([]float32, l.Channels)}
	if l.Bias {
		copy(f.bias, m.Weights[l.Name+model.Bias].F32)
	}
	for _, filter := range f.weights {
		f.scales = append(f.scales, float32(max(float64(largest(filter))/limitOf(f.bits), minScale)))
	}
	if oneScale {
		f.scales = slices.Repeat([]float32{slices.Max(f.scales)}, l.Channels)
	}
	return f
}

func largest(values []float32) float32 { return max(slices.Max(values), -slices.Min(values)) }

func limitOf(bits int) float64 { return float64(int(1)<<(bits-1) - 1) }

// rounded returns what a weight of filter k becomes.
func (f *filters) rounded(k int, w float32) float64 {
	return float64(f.scales[k]) * nearest(float64(w)/float64(f.scales[k]), limitOf(f.bits))
}

// nearest rounds a number of steps to a whole one within a limit.
func nearest(steps, limit float64) float64 { return max(-limit, min(math.RoundToEven(steps), limit)) }

// store makes the filters those of an integer layer of a clone.
func (f *filters) store(m *model.Model, l *model.Layer, inputScale float32) {
	steps := &model.Tensor{Shape: m.Weights[l.Name+model.Weight].Shape, I8: make([]int8, 0, len(f.weights)*len(f.weights[0]))}
	bias, scales := &model.Tensor{Shape: []int{l.Channels}, I32: make([]int32, l.Channels)}, model.Floats(l.Channels)
	for k, filter := range f.weights {
		// The bias is counted in steps of inputScale·scale, so a tiny filter's scale is raised until its bias fits.
		b := float64(f.bias[k]) / float64(inputScale)
		scales.F32[k] = max(f.scales[k], float32(math.Abs(b)/maxBias))
		scale := float64(scales.F32[k])
		for _, w := range filter {
			steps.I8 = append(steps.I8, int8(nearest(float64(w)/scale, limitOf(f.bits))))
		}
		bias.I32[k] = int32(math.RoundToEven(b / scale))
	}
	l.Bias, l.Bits = true, f.bits%8
	m.Weights[l.Name+model.Weight], m.Weights[l.Name+model.Bias], m.Weights[l.Name+model.WeightScale] = steps, bias, scales
}

package model

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"pith/kernels"
)

// The rules by which quantization-aware training chooses a clipping range.
const (
	// AbsMax takes the largest magnitude: of all a layer's weights, or of a batch's activations.
	AbsMax = "abs_max"
	// ChannelAbsMax takes that of each filter of a convolution. A dense layer still has one range.
	ChannelAbsMax = "channel_wise_abs_max"
	// RangeAbsMax takes the largest magnitude of the last RangeWindowLen batches.
	RangeAbsMax = "range_abs_max"
	// MovingAbsMax takes a moving average of the batches' largest magnitudes.
	MovingAbsMax = "moving_average_abs_max"
)

// The rules for weights, and those for activations.
var (
	WeightRules     = []string{ChannelAbsMax, AbsMax}
	ActivationRules = []string{MovingAbsMax, AbsMax, RangeAbsMax}
)

// The elements of a quantizer's RangeState.
const (
	RangeScale  = kernels.RangeScale  // the clipping range that evaluation uses
	RangeWeight = kernels.RangeWeight // the moving average's divisor
	RangeSum    = kernels.RangeSum    // its dividend
	RangeSteps  = kernels.RangeSteps  // how many batches it has seen
	RangeLen    = kernels.RangeLen
)

// RangeWindowLen is how many batches RangeAbsMax remembers.
const RangeWindowLen = 10000

// Width returns the bits of an integer or fake-quantized layer's weights, or of a quantizer's values.
func (l *Layer) Width() int { return cmp.Or(l.Bits, 8) }

// Limit returns the largest magnitude of a symmetric integer of that width.
func (l *Layer) Limit() int { return 1<<(l.Width()-1) - 1 }

// FakeQuantized reports whether the model is one for quantization-aware training.
func (m *Model) FakeQuantized() bool {
	return slices.ContainsFunc(m.Layers, func(l Layer) bool { return l.Kind == Quantizer || l.Rule != "" })
}

// RoundedWeights returns what a fake-quantized layer's weights are rounded to: whole numbers within its Limit, and what
// one step stands for in each filter. A weight becomes w·(Limit/range), rounded half to even, all in float32.
func (m *Model) RoundedWeights(l *Layer) (steps, scales *Tensor) {
	w := m.Weights[l.Name+Weight]
	steps, scales = &Tensor{Shape: w.Shape, I8: make([]int8, w.Len())}, Floats(l.Channels)
	perFilter, perRange, limit := w.Len()/l.Channels, w.Len(), float32(l.Limit())
	if l.Rule == ChannelAbsMax && l.Kind == Conv {
		perRange = perFilter
	}
	for first := 0; first < w.Len(); first += perRange {
		part := w.F32[first:][:perRange]
		reach := max(slices.Max(part), -slices.Min(part), LeastRange)
		for i, x := range part {
			steps.I8[first+i] = int8(math.RoundToEven(float64(float32(x * (limit / reach)))))
			scales.F32[(first+i)/perFilter] = reach / limit
		}
	}
	return steps, scales
}

// LeastRange is the floor of every clipping range, which keeps the steps of dead filters and layers finite.
const LeastRange = kernels.LeastRange

// RealWeights returns the numbers that a conv or dense layer multiplies by, whether it is float, fake-quantized or integer.
func (m *Model) RealWeights(l *Layer) *Tensor {
	steps, scales := m.Weights[l.Name+Weight], m.Weights[l.Name+WeightScale]
	if l.Rule != "" {
		steps, scales = m.RoundedWeights(l)
	} else if !l.Integer {
		return steps
	}
	weights, perFilter := Floats(steps.Shape...), steps.Len()/l.Channels
	for i, q := range steps.I8 {
		weights.F32[i] = float32(q) * scales.F32[i/perFilter]
	}
	return weights
}

// validateCompression checks the settings that compression gives a layer.
func (l *Layer) validateCompression() error {
	rounds := l.Integer || l.Rule != ""
	switch {
	case l.Bits != 0 && (l.Bits < 2 || l.Bits > 7 || !rounds):
		return fmt.Errorf("only a quantized layer can have fewer than 8 bits, and then from 2 to 7, not %d", l.Bits)
	case l.Kind == Quantizer && !slices.Contains(ActivationRules, l.Rule),
		l.Kind != Quantizer && l.Rule != "" && (!l.HasFilters() || l.Integer || l.Cosine || !slices.Contains(WeightRules, l.Rule)):
		return fmt.Errorf("it cannot be fake-quantized by the rule %q", l.Rule)
	case l.Watch && l.Kind != Quantizer:
		return errors.New("only a quantizer can watch")
	case l.Masked && !l.HasFilters():
		return errors.New("only a conv or dense layer can have a mask")
	case l.Shared != 0 && (l.Shared < 1 || l.Shared > 8 || !l.HasFilters() || l.Integer):
		return fmt.Errorf("only a float conv or dense layer can share its weights, and then by 1 to 8 bits, not %d", l.Shared)
	}
	return l.Reach.validate()
}

// validateWeights checks that a layer's weights, which are sound otherwise, keep to its width, its mask and its sharing.
func (m *Model) validateWeights(l *Layer) error {
	w := m.Weights[l.Name+Weight]
	if l.Integer && max(int(slices.Max(w.I8)), -int(slices.Min(w.I8))) > l.Limit() {
		return fmt.Errorf("its weights have %d bits, so they must lie within ±%d", l.Width(), l.Limit())
	}
	if l.Masked {
		for i, kept := range m.Weights[l.Name+Mask].I8 {
			if kept != 1 && (kept != 0 || l.Integer && w.I8[i] != 0 || !l.Integer && w.F32[i] != 0) {
				return errors.New("its mask must hold 0 and 1, and its weights must be zero where the mask is")
			}
		}
	}
	if l.Shared != 0 && len(w.Distinct()) > 1<<l.Shared {
		return fmt.Errorf("its weights share %d centres, but have %d different values", 1<<l.Shared, len(w.Distinct()))
	}
	if l.Kind == Quantizer && slices.Min(m.Weights[l.Name+RangeState].F32) < 0 {
		return errors.New("its range is negative")
	}
	return nil
}

package reference

import (
	"math"
	"slices"
	"testing"

	"pith/kernels"
)

func TestRangesFollowTheirRules(t *testing.T) {
	nan := float32(math.NaN())
	for _, c := range []struct {
		name                  string
		rule                  kernels.RangeRule
		peaks, ranges, scales []float32
	}{
		{"PaddlePaddle's moving average", kernels.AveragePeak, []float32{2, 4, nan, 1}, []float32{1.526316, 2.439114, 2.439114, 2.020646}, nil},
		{"the batch's own", kernels.BatchPeak, []float32{2, 4, nan, 1}, []float32{2, 4, 4, 1}, []float32{2, 4, 4, 4}},
		{"a window of three", kernels.WindowPeak, []float32{1e-4, 5, 3, nan, 2, 1, 1, 4, 1}, []float32{0.001, 5, 5, 5, 5, 3, 2, 4, 4}, nil},
	} {
		if c.scales == nil {
			c.scales = c.ranges
		}
		state, window := []float32{0.001, 1, 1, 0}, make([]float32, 3)
		for i, peak := range c.peaks {
			before := slices.Concat(state, window)
			dry := Observe(&kernels.Observe{Rule: c.rule, Dry: true}, peak, state, window)
			if !slices.Equal(before, slices.Concat(state, window)) {
				t.Errorf("%s, batch %d: a dry run changed the state", c.name, i)
			}
			got := Observe(&kernels.Observe{Rule: c.rule}, peak, state, window)
			if scale := state[kernels.RangeScale]; got != dry || !(max(got-c.ranges[i], c.ranges[i]-got, scale-c.scales[i], c.scales[i]-scale) < 1e-6) {
				t.Errorf("%s, batch %d: the range is %g (dry, %g) and the scale %g; want %g and %g", c.name, i, got, dry, scale, c.ranges[i], c.scales[i])
			}
		}
		if got := int(state[kernels.RangeSteps]); got != len(c.peaks)-1 {
			t.Errorf("%s counted %d batches", c.name, got)
		}
	}
}

func TestFakeQuantizationRoundsHalfToEvenAndClips(t *testing.T) {
	values := []float64{0.25, 0.75, 1.25, -0.25, -0.75, 1.3, 9, math.Inf(-1)}
	if fakeQuantize(values, 3.5, 7); !slices.Equal(values, []float64{0, 1, 1, 0, -1, 1.5, 3.5, -3.5}) {
		t.Errorf("in steps of a half, the values are %v", values)
	}
}

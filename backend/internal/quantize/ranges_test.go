package quantize

import (
	"math"
	"testing"

	"pith/backend/internal/model"
	"pith/backend/internal/runner"
)

func TestGridFor(t *testing.T) {
	for s, want := range map[span]model.Grid{
		{0, 51}:      {Scale: 0.2, Zero: -128},
		{-51, 0}:     {Scale: 0.2, Zero: 127},
		{-10, 117.5}: {Scale: 0.5, Zero: -108},
		{0, 0}:       {Scale: minScale, Zero: -128},
	} {
		if got := gridFor(s); *got != want {
			t.Errorf("%v: got %+v, want %+v", s, *got, want)
		}
	}
}

// laplace returns a hundred million values of the density exp(-|x|)/2, and a single one at each of ±40.
func laplace() *runner.Histogram {
	h := &runner.Histogram{Min: -40, Max: 40, Counts: make([]float64, 4096)}
	const width = 80.0 / 4096
	for i := range h.Counts {
		h.Counts[i] = math.Round(1e8 * width * math.Exp(-math.Abs(h.Min+(float64(i)+0.5)*width)) / 2)
	}
	h.Counts[0], h.Counts[4095] = 1, 1
	return h
}

func TestMethodsClipWhereTheorySays(t *testing.T) {
	want := map[string][2]float64{
		"minmax": {40, 40},
		// exp(-t)/2 = 1e-5 at t = 10.82.
		"percentile": {10.7, 10.9},
		// Clipping at t costs 2·exp(-t), and rounding (2t/255)²/12. The sum is least at t = 9.89.
		"mse": {9.7, 10.1},
		// This has no closed form, but must drop the outliers and keep the bulk.
		"entropy": {6, 20},
	}
	for _, m := range methods {
		s := m.choose(laplace())
		if s.low != -s.high || s.high < want[m.name][0] || s.high > want[m.name][1] {
			t.Errorf("%s chose %v, want its ends within ±%v", m.name, s, want[m.name])
		}
	}
}

package quantize

import (
	"math"
	"slices"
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

// nvidiaCut is the entropy search of NVIDIA's pytorch-quantization, on a histogram of magnitudes. It returns a count of bins.
func nvidiaCut(counts []float64) (best int) {
	counts = slices.Clone(counts)
	counts[0] = counts[1]
	least := math.Inf(1)
	for cut := 128; cut <= len(counts); cut++ {
		var mass, occupied [128]float64
		for i, count := range counts[:cut] {
			mass[i*128/cut], occupied[i*128/cut] = mass[i*128/cut]+count, occupied[i*128/cut]+min(count, 1)
		}
		divergence, all, kept := 0.0, sum(counts), sum(counts[:cut])
		for i, count := range counts[:cut] {
			r := min(count, 1) * mass[i*128/cut] / max(occupied[i*128/cut], 1) / kept
			if i == cut-1 {
				count += all - kept
			}
			if p := count / all; p > 0 {
				divergence += p * math.Log(p/r)
			}
		}
		if divergence <= least {
			best, least = cut, divergence
		}
	}
	return best
}

// A value that is spread evenly about zero has 128 levels on each side, so the two searches have the same task.
func TestEntropyAgreesWithNVIDIAsSearch(t *testing.T) {
	for name, density := range map[string]func(x float64) float64{
		"Laplace": func(x float64) float64 { return math.Exp(-x) },
		"normal":  func(x float64) float64 { return math.Exp(-x * x / 18) },
		"Student": func(x float64) float64 { return math.Pow(1+x*x/5, -3) },
	} {
		magnitudes := make([]float64, 2048)
		for i := range magnitudes {
			magnitudes[i] = math.Ceil(1e7 * density((float64(i)+0.5)*40/2048))
		}
		mirror := slices.Clone(magnitudes)
		slices.Reverse(mirror)
		got := cheapest(&runner.Histogram{Min: -40, Max: 40, Counts: append(mirror, magnitudes...)}, lostInformation).high
		// Pith tries every 16th cut, and deals the odd bins to other levels. The divergence is flat around its least.
		if want := float64(nvidiaCut(magnitudes)) * 40 / 2048; math.Abs(got-want) > 0.03*want {
			t.Errorf("%s: the range is %g, and NVIDIA's %g", name, got, want)
		}
	}
}

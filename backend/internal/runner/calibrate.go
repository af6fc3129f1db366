package runner

import (
	"context"
	"slices"

	"pith/backend/internal/data"
	"pith/backend/internal/model"
	"pith/kernels"
)

// Calibrate measures how some of a float model's values are spread over a list of images.
type Calibrate struct {
	Model  *model.Model
	Images *data.Images
	// Values names layers, or the input.
	Values []string
}

// Histogram counts values in equal bins from Min to Max, a range that always holds zero. Exact zeros are left out:
// every grid holds them exactly, and after a ReLU they would swamp the rest.
type Histogram struct {
	Min, Max float64
	Counts   []float64
}

const (
	histogramBins = 4096
	// calibrationBatch is small because every measured value of a batch stays in memory.
	calibrationBatch = 32
)

func (Calibrate) result() map[string]*Histogram { return nil }

// do makes two sweeps: the first finds the ranges, and the second fills the bins.
func (j Calibrate) do(ctx context.Context, device kernels.Device, report Report) (any, error) {
	s, err := newSweeper(ctx, device, j.Model, j.Images, calibrationBatch, j.Values)
	if err != nil {
		return nil, err
	}
	defer s.Close()

	histograms := map[string]*Histogram{}
	for _, name := range j.Values {
		histograms[name] = &Histogram{Counts: make([]float64, histogramBins)}
	}
	for i, visit := range []func(*Histogram, []float32){(*Histogram).widen, (*Histogram).count} {
		half := func(e Event) { report(Event{Done: i*e.Total + e.Done, Total: 2 * e.Total}) }
		if err := s.sweep(ctx, half, func(name string, values []float32) { visit(histograms[name], values) }); err != nil {
			return nil, err
		}
	}
	return histograms, nil
}

func (h *Histogram) widen(values []float32) {
	h.Min, h.Max = min(h.Min, float64(slices.Min(values))), max(h.Max, float64(slices.Max(values)))
}

func (h *Histogram) count(values []float32) {
	perUnit := histogramBins / (h.Max - h.Min)
	for _, v := range values {
		if v != 0 {
			h.Counts[max(0, min(int((float64(v)-h.Min)*perUnit), histogramBins-1))]++
		}
	}
}

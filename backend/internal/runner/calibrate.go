package runner

import (
	"context"
	"slices"
	"sync"

	"pith/backend/internal/data"
	"pith/backend/internal/model"
	"pith/kernels"
)

// Survey measures each channel of some of a float model's values over a list of images.
type Survey struct {
	Model  *model.Model
	Images *data.Images
	// Values names layers, or the input.
	Values []string
}

// Channels has a number for each channel of a value. For a flattened map, those may be the channels of the map.
type Channels struct {
	// Min and Max are widened to hold zero.
	Min, Max []float32
	// Power is the mean of the squares.
	Power []float64
}

// Calibrate measures how some of a float model's values are spread over a list of images.
type Calibrate struct {
	Model  *model.Model
	Images *data.Images
	// Values names layers, or the input.
	Values []string
	// Survey, if set, holds the ranges of the values, which saves a sweep.
	Survey map[string]*Channels
}

// Histogram counts values in equal bins from Min to Max, a range that always holds zero. Exact zeros are left out:
// every grid holds them exactly, and after a ReLU they would swamp the rest.
type Histogram struct {
	Min, Max float64
	Counts   []float64
}

const (
	histogramBins = 4096
	// mostCounted bounds the numbers that one histogram counts. Of a value that has more, it takes evenly spaced pixels.
	mostCounted = 1 << 24
	// A batch is small, because every measured value of it stays in memory.
	measuredBatch, measuredBytes = 32, 256 << 20
)

func (Survey) result() map[string]*Channels     { return nil }
func (Calibrate) result() map[string]*Histogram { return nil }

// newMeasurer returns a sweeper that keeps many values.
func newMeasurer(ctx context.Context, device kernels.Device, m *model.Model, images *data.Images, keep []string) (*sweeper, error) {
	values, err := m.Values()
	if err != nil {
		return nil, err
	}
	keep, bytes := slices.Compact(slices.Sorted(slices.Values(keep))), 1
	for _, name := range keep {
		bytes += values[name].Shape.Len() * kernels.F32.Size()
	}
	return newSweeper(ctx, device, m, images, max(1, min(measuredBytes/bytes, measuredBatch)), keep)
}

// sweepAhead is like sweep, but visits on another goroutine, so that the next values are fetched meanwhile.
func (s *sweeper) sweepAhead(ctx context.Context, report Report, visit func(name string, values []float32)) error {
	var visiting sync.WaitGroup
	defer visiting.Wait()
	return s.sweep(ctx, report, func(name string, values []float32) {
		visiting.Wait()
		visiting.Go(func() { visit(name, values) })
	})
}

func (j Survey) do(ctx context.Context, device kernels.Device, report Report) (any, error) {
	s, err := newMeasurer(ctx, device, j.Model, j.Images, j.Values)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	return s.survey(ctx, report)
}

func (s *sweeper) survey(ctx context.Context, report Report) (map[string]*Channels, error) {
	all := map[string]*Channels{}
	for _, name := range s.keep {
		n := s.Shape(name).C
		all[name] = &Channels{Min: make([]float32, n), Max: make([]float32, n), Power: make([]float64, n)}
	}
	err := s.sweepAhead(ctx, report, func(name string, values []float32) { all[name].add(values) })
	for name, c := range all {
		for i := range c.Power {
			c.Power[i] /= float64(s.count * s.Shape(name).H * s.Shape(name).W)
		}
	}
	return all, err
}

func (c *Channels) add(values []float32) {
	for pixel := range slices.Chunk(values, len(c.Min)) {
		low, high, power := c.Min[:len(pixel)], c.Max[:len(pixel)], c.Power[:len(pixel)]
		for i, v := range pixel {
			if power[i] += float64(v) * float64(v); v < low[i] {
				low[i] = v
			} else if v > high[i] {
				high[i] = v
			}
		}
	}
}

// Histogram returns one that has the range of all the channels, and no counts yet.
func (c *Channels) Histogram() *Histogram {
	return &Histogram{Min: float64(slices.Min(c.Min)), Max: float64(slices.Max(c.Max)), Counts: make([]float64, histogramBins)}
}

// do makes two sweeps: the first finds the ranges, and the second fills the bins.
func (j Calibrate) do(ctx context.Context, device kernels.Device, report Report) (any, error) {
	s, err := newMeasurer(ctx, device, j.Model, j.Images, j.Values)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	if whole := report; j.Survey == nil {
		if j.Survey, err = s.survey(ctx, func(e Event) { whole(Event{Done: e.Done, Total: 2 * e.Total}) }); err != nil {
			return nil, err
		}
		report = func(e Event) { whole(Event{Done: e.Total + e.Done, Total: 2 * e.Total}) }
	}

	histograms, next := map[string]*Histogram{}, map[string]int{}
	for _, name := range s.keep {
		histograms[name] = j.Survey[name].Histogram()
	}
	err = s.sweepAhead(ctx, report, func(name string, values []float32) {
		shape, at := s.Shape(name), next[name]
		for step := shape.C * spacing(s.count*shape.Len()/mostCounted+1, shape.H*shape.W); at < len(values); at += step {
			histograms[name].count(values[at:][:shape.C])
		}
		next[name] = at - len(values)
	})
	return histograms, err
}

// spacing returns the first step from the least on that has no factor in common with the number of an image's pixels.
// Such steps through image after image come to every place equally often.
func spacing(least, pixels int) int {
	for a, b := least, pixels; a != 1; a, b = b, a%b {
		if b == 0 {
			return spacing(least+1, pixels)
		}
	}
	return least
}

func (h *Histogram) count(values []float32) {
	if h.Max == h.Min {
		return
	}
	perUnit := histogramBins / (h.Max - h.Min)
	for _, v := range values {
		if v != 0 {
			h.Counts[max(0, min(int((float64(v)-h.Min)*perUnit), histogramBins-1))]++
		}
	}
}

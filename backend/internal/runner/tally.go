package runner

import (
	"context"
	"encoding/gob"
	"maps"
	"math"
	"slices"

	"pith/backend/internal/data"
	"pith/backend/internal/model"
	"pith/kernels"
)

// Tap returns one value of a model as (images,H,W,C). It runs the layers as they are.
type Tap struct {
	Model  *model.Model
	Images *data.Images
	// Value names a layer, or the input.
	Value string
}

// Count tallies every number of some of a model's values over a list of images. It runs the layers as they are.
type Count struct {
	Model  *model.Model
	Images *data.Images
	// Ranges names the values, each with the range of its quantizer or the zero Range.
	Ranges map[string]Range
	Bins   int
}

func init() {
	for _, v := range []any{Tap{}, Count{}, Count{}.result()} {
		gob.Register(v)
	}
}

// Range is what a quantizer keeps: the numbers from Low to High, in steps of Step. The zero Range is no quantizer.
type Range struct{ Low, High, Step float64 }

// Tally is a histogram for people to look at. Unlike a Histogram, it accounts for every number.
type Tally struct {
	Range Range
	// Counts has equal bins from From to To. Exact zeros are in none of them: after a ReLU they would swamp the rest.
	From, To float64
	Counts   []float64
	// Min and Max are the extremes. Clipped counts the numbers that would have been rounded to a step outside Range.
	Min, Max              float64
	Total, Zeros, Clipped float64
}

// NewTally returns an empty tally whose bins cover zero, the numbers from low to high, and the range.
func NewTally(low, high float64, r Range, bins int) *Tally {
	t := &Tally{Range: r, From: min(low, r.Low, 0), To: max(high, r.High, 0), Counts: make([]float64, bins), Min: math.MaxFloat32, Max: -math.MaxFloat32}
	if t.From == t.To {
		t.From, t.To = -1, 1
	}
	return t
}

// Add counts some more numbers.
func (t *Tally) Add(values []float32) {
	perUnit, r := float64(len(t.Counts))/(t.To-t.From), t.Range
	floor, ceiling := r.Low-r.Step/2, r.High+r.Step/2
	for _, v := range values {
		x := float64(v)
		if t.Min, t.Max = min(t.Min, x), max(t.Max, x); x == 0 {
			t.Zeros++
			continue
		}
		t.Counts[max(0, min(int((x-t.From)*perUnit), len(t.Counts)-1))]++
		if r.Step > 0 && (x < floor || x > ceiling) {
			t.Clipped++
		}
	}
	t.Total += float64(len(values))
}

// Centre returns the middle of a bin.
func (t *Tally) Centre(bin int) float64 {
	return t.From + (float64(bin)+0.5)*(t.To-t.From)/float64(len(t.Counts))
}

func (Tap) result() *model.Tensor       { return nil }
func (Count) result() map[string]*Tally { return nil }

func (j Tap) do(ctx context.Context, device kernels.Device, report Report) (any, error) {
	s, err := newMeasurer(ctx, device, j.Model, j.Images, []string{j.Value})
	if err != nil {
		return nil, err
	}
	defer s.Close()
	shape := s.Shape(j.Value)
	t := &model.Tensor{Shape: []int{s.count, shape.H, shape.W, shape.C}}
	err = s.sweep(ctx, report, func(_ string, values []float32) { t.F32 = append(t.F32, values...) })
	return t, err
}

// do makes two sweeps: the first finds the extremes, and the second fills the bins.
func (j Count) do(ctx context.Context, device kernels.Device, report Report) (any, error) {
	s, err := newMeasurer(ctx, device, j.Model, j.Images, slices.Collect(maps.Keys(j.Ranges)))
	if err != nil {
		return nil, err
	}
	defer s.Close()
	survey, err := s.survey(ctx, func(e Event) { report(Event{Done: e.Done, Total: 2 * e.Total}) })
	if err != nil {
		return nil, err
	}
	tallies := map[string]*Tally{}
	for name, c := range survey {
		tallies[name] = NewTally(float64(slices.Min(c.Min)), float64(slices.Max(c.Max)), j.Ranges[name], j.Bins)
	}
	err = s.sweepAhead(ctx, func(e Event) { report(Event{Done: e.Total + e.Done, Total: 2 * e.Total}) }, func(name string, values []float32) {
		tallies[name].Add(values)
	})
	return tallies, err
}

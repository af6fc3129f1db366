package runner

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"pith/backend/internal/data"
	"pith/backend/internal/model"
	"pith/kernels"
)

// Differ measures how far some values of a changed model lie from those of its original. It runs the layers as they are.
type Differ struct {
	Original, Changed *model.Model
	Images            *data.Images
	// Values gives, for each value of Changed that is measured, its name in Original.
	Values map[string]string
}

// Noise holds the summed squares of some values, and of the errors in their copies.
type Noise struct{ Signal, Error float64 }

// Add counts some more values.
func (n *Noise) Add(original, changed []float32) {
	for i, x := range original {
		miss := float64(changed[i] - x)
		n.Signal, n.Error = n.Signal+float64(x)*float64(x), n.Error+miss*miss
	}
}

// Decibels returns the signal-to-noise ratio. It is NaN where there is no noise, or no signal.
func (n Noise) Decibels() float64 {
	if n.Signal == 0 || n.Error == 0 {
		return math.NaN()
	}
	return 10 * math.Log10(n.Signal/n.Error)
}

func (Differ) result() map[string]Noise { return nil }

func (j Differ) do(ctx context.Context, device kernels.Device, report Report) (any, error) {
	const batch = 16
	original, err := newSweeper(ctx, device, j.Original, j.Images, batch, slices.Compact(slices.Sorted(maps.Values(j.Values))))
	if err != nil {
		return nil, err
	}
	defer original.Close()
	changed, err := newSweeper(ctx, device, j.Changed, j.Images, batch, slices.Sorted(maps.Keys(j.Values)))
	if err != nil {
		return nil, err
	}
	defer changed.Close()

	noise := map[string]Noise{}
	for first := 0; first < original.count; first += original.batch {
		size := min(original.batch, original.count-first)
		for _, s := range []*sweeper{original, changed} {
			if err := cmp.Or(ctx.Err(), s.reach(first), s.Run(size)); err != nil {
				return nil, err
			}
		}
		for name, source := range j.Values {
			want, err := original.Values(size, source)
			got, other := changed.Values(size, name)
			if err := cmp.Or(err, other); err != nil {
				return nil, err
			}
			n := noise[name]
			n.Add(want, got)
			noise[name] = n
		}
		report(Event{Done: first + size, Total: original.count})
	}
	return noise, nil
}

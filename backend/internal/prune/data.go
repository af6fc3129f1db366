package prune

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"pith/backend/internal/data"
	"pith/backend/internal/model"
	"pith/backend/internal/runner"
)

// Slopes is the result of a runner.Slopes.
type Slopes = map[string]*model.Tensor

const (
	// slopeBatch is small because each batch gives one sample of a slope, however many images it has.
	slopeBatch = 16
	// normBatch is also the fewest images from which statistics are better than the old ones.
	normBatch = 32
)

// Measure returns Options.Slopes for a model, from labelled images that are fitted to it. One result serves any
// number of calls on that model.
func Measure(ctx context.Context, r runner.Runner, m *model.Model, images *data.Images, seed int64, report runner.Report) (Slopes, error) {
	return runner.Do(ctx, r, runner.Slopes{Model: m, Images: images, Batch: slopeBatch, Seed: seed}, report)
}

// WithData is like Model, but has labelled images that are fitted to the model. It measures the slopes, if the method
// needs them and the options have none. Afterwards it measures the batch norms' statistics again, since the old ones
// count on the channels that are gone.
func WithData(ctx context.Context, r runner.Runner, m *model.Model, images *data.Images, o Options, report runner.Report) (*model.Model, []string, error) {
	if err := o.Check(m); err != nil {
		return nil, nil, err
	}
	var used []string
	if o.Score == nil && o.Slopes == nil && slices.Contains([]string{"", Auto, "taylor"}, o.Method) {
		// A goal that cannot be met is refused before the long work.
		trial := o
		trial.Method = Auto
		_, _, err := Model(ctx, m, trial)
		if err == nil {
			o.Slopes, err = Measure(ctx, r, m, images, o.Seed, report)
		}
		if err != nil {
			return nil, nil, err
		}
		used = append(used, fmt.Sprintf("the gradients are from %d training images", images.Count()))
	}
	pruned, notes, err := Model(ctx, m, o)
	if err != nil {
		return nil, nil, err
	}
	_, before := m.Costs()
	switch _, after := pruned.Costs(); {
	case after == before || !slices.ContainsFunc(m.Layers, func(l model.Layer) bool { return l.Kind == model.BatchNorm }):
	case images.Count() < normBatch:
		used = append(used, fmt.Sprintf("the batch norms keep their statistics, since measuring them takes at least %d images", normBatch))
	default:
		statistics, err := runner.Do(ctx, r, runner.Statistics{Model: pruned, Images: images, Batch: normBatch, Seed: o.Seed}, report)
		if err != nil {
			return nil, nil, err
		}
		maps.Copy(pruned.Weights, statistics)
		used = append(used, fmt.Sprintf("the batch norms' statistics were measured again, on %d training images", images.Count()))
	}
	return pruned, append(notes, used...), pruned.Validate()
}

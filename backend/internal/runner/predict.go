package runner

import (
	"context"
	"fmt"
	"slices"
	"time"

	"pith/backend/internal/engine"
	"pith/backend/internal/model"
	"pith/kernels"
)

// reportEvery is the least time between a job's reports of its progress.
const reportEvery = 100 * time.Millisecond

func (j Predict) do(ctx context.Context, device kernels.Device, report Report) (any, error) {
	images, err := upload(device, j.Images)
	if err != nil {
		return nil, err
	}
	defer images.Close()
	return predict(ctx, device, j.Model, images, j.Batch, report)
}

// predict returns the logits (images, classes).
func predict(ctx context.Context, device kernels.Device, m *model.Model, images *engine.Images, batch int, report Report) (*model.Tensor, error) {
	m = model.ForInference(m)
	s, err := newSweeper(device, m, images, batch, []string{m.Output()})
	if err != nil {
		return nil, err
	}
	defer s.Close()
	logits := &model.Tensor{Shape: []int{images.Count(), m.Outputs()}}
	err = s.sweep(ctx, report, func(_ string, values []float32) { logits.F32 = append(logits.F32, values...) })
	return logits, err
}

// sweeper runs a model over all of a list of images, in order.
type sweeper struct {
	*engine.Predictor
	count, batch int
	keep         []string
}

func newSweeper(device kernels.Device, m *model.Model, images *engine.Images, batch int, keep []string) (*sweeper, error) {
	if batch < 1 {
		return nil, fmt.Errorf("a batch cannot have %d images", batch)
	}
	s := &sweeper{count: images.Count(), batch: min(batch, images.Count()), keep: keep}
	batches := slices.Compact([]int{s.batch, (s.count-1)%s.batch + 1})
	var err error
	s.Predictor, err = engine.NewPredictor(device, m, images, engine.PredictOptions{Batches: batches, Precision: kernels.FP32, Keep: keep})
	return s, err
}

// sweep shows each kept value of each batch to visit. It fails on a value that is not finite.
func (s *sweeper) sweep(ctx context.Context, report Report, visit func(name string, values []float32)) error {
	reported := time.Now()
	for first := 0; first < s.count; first += s.batch {
		if err := ctx.Err(); err != nil {
			return err
		}
		batch := min(s.batch, s.count-first)
		if err := s.Seek(first, 0); err != nil {
			return err
		}
		if err := s.Run(batch); err != nil {
			return err
		}
		for _, name := range s.keep {
			values, err := s.Values(batch, name)
			if err != nil {
				return err
			}
			if slices.ContainsFunc(values, model.NotFinite) {
				return fmt.Errorf("layer %s gives NaN or infinity: the model's weights are too large, as after training at too high a rate", name)
			}
			visit(name, values)
		}
		if time.Since(reported) >= reportEvery {
			report(Event{Done: first + batch, Total: s.count})
			reported = time.Now()
		}
	}
	return nil
}

package runner

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"pith/backend/internal/data"
	"pith/backend/internal/engine"
	"pith/backend/internal/model"
	"pith/kernels"
)

// reportEvery is the least time between a job's reports of its progress.
const reportEvery = 100 * time.Millisecond

func (j Predict) do(ctx context.Context, device kernels.Device, report Report) (any, error) {
	return j.share(ctx, device, nil, report)
}

func (j Predict) share(ctx context.Context, device kernels.Device, c *crew, report Report) (any, error) {
	return c.predict(ctx, device, j.Model, j.Images, j.Batch, report)
}

// predict returns the logits (images, classes).
func predict(ctx context.Context, device kernels.Device, m *model.Model, images *data.Images, batch int, report Report) (*model.Tensor, error) {
	m = model.ForInference(m)
	s, err := newSweeper(ctx, device, m, images, batch, []string{m.Output()})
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
	feed         *feed
	count, batch int
	keep         []string
}

func newSweeper(ctx context.Context, device kernels.Device, m *model.Model, images *data.Images, batch int, keep []string) (*sweeper, error) {
	s := &sweeper{count: images.Count(), batch: min(batch, images.Count()), keep: keep}
	var err error
	if s.feed, err = newFeed(ctx, device, images, s.batch, oneChunk); err != nil {
		return nil, err
	}
	batches := slices.Compact([]int{s.batch, (s.count-1)%s.batch + 1})
	if s.Predictor, err = engine.NewPredictor(device, m, s.feed.Images, engine.PredictOptions{Batches: batches, Precision: kernels.FP32, Keep: keep}); err != nil {
		s.feed.Close()
		return nil, err
	}
	return s, nil
}

// Close frees the device's memory.
func (s *sweeper) Close() {
	s.Predictor.Close()
	s.feed.Close()
}

// reach makes the batch that starts at an image the next to run. It is called for each batch in turn.
func (s *sweeper) reach(first int) error {
	chunk := s.feed.batches * s.batch
	prepare := func(from int) {
		if from < s.count {
			s.feed.prepare(func() hand { return inOrder(from, min(from+chunk, s.count)) })
		}
	}
	if first == 0 {
		prepare(0)
	}
	if first%chunk == 0 {
		if _, err := s.feed.take(); err != nil {
			return err
		}
		prepare(first + chunk)
	}
	return s.Seek(first%chunk, 0)
}

// sweep shows each kept value of each batch to visit. It fails on a value that is not finite.
func (s *sweeper) sweep(ctx context.Context, report Report, visit func(name string, values []float32)) error {
	reported := time.Now()
	for first := 0; first < s.count; first += s.batch {
		if err := ctx.Err(); err != nil {
			return err
		}
		batch := min(s.batch, s.count-first)
		if err := s.reach(first); err != nil {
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
			if !finite(values) {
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

// finite reports whether no value has the exponent of NaN and the infinities. It sees billions of them.
func finite(values []float32) bool {
	const exponent = 0xff << 23
	for _, v := range values {
		if math.Float32bits(v)&exponent == exponent {
			return false
		}
	}
	return true
}

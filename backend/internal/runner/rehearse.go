package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"pith/backend/internal/data"
	"pith/backend/internal/engine"
	"pith/backend/internal/model"
	"pith/kernels"
)

// rehearsal runs training steps in float32 at a rate of zero, so the weights stay as they are. It shuffles the images,
// and leaves out those that do not fill a last batch.
type rehearsal struct {
	Model  *model.Model
	Images *data.Images
	Batch  int
	Seed   int64
}

// Slopes measures how the loss depends on each channel that a conv or dense layer reads. It gives a tensor (batches,
// input channels) by the name of each such layer: the derivative of a batch's loss by a factor on that channel.
type Slopes rehearsal

// Statistics measures the mean and the variance at each batch norm. It gives the tensors that hold them, by name.
type Statistics rehearsal

func (Slopes) result() map[string]*model.Tensor     { return nil }
func (Statistics) result() map[string]*model.Tensor { return nil }

func (j Slopes) do(ctx context.Context, device kernels.Device, report Report) (any, error) {
	slopes := map[string]*model.Tensor{}
	return slopes, rehearsal(j).run(ctx, device, report, func(t *engine.Trainer, batch, batches int) error {
		grads, err := t.Gradients()
		if err != nil {
			return err
		}
		for _, l := range j.Model.Layers {
			if !l.HasFilters() {
				continue
			}
			// A factor on a channel is a factor on the weights that read it.
			sums := l.SumByInput(j.Model.Weights[l.Name+model.Weight], grads[l.Name+model.Weight])
			if batch == 0 {
				slopes[l.Name] = model.Floats(batches, len(sums))
			}
			for c, sum := range sums {
				if slopes[l.Name].F32[batch*len(sums)+c] = float32(sum); model.NotFinite(float32(sum)) {
					return fmt.Errorf("the gradient of layer %s is NaN or infinite: the model's weights are too large, as after training at too high a rate", l.Name)
				}
			}
		}
		return nil
	})
}

func (j Statistics) do(ctx context.Context, device kernels.Device, report Report) (any, error) {
	means := map[string]*model.Tensor{}
	j.Model = j.Model.Clone()
	for i := range j.Model.Layers {
		if l := &j.Model.Layers[i]; l.Kind == model.BatchNorm {
			l.Momentum = 1 // so the running statistics are those of the last batch
			for _, name := range []string{l.Name + model.RunningMean, l.Name + model.RunningVar} {
				means[name] = model.Floats(j.Model.Weights[name].Shape...)
			}
		}
	}
	return means, rehearsal(j).run(ctx, device, report, func(t *engine.Trainer, _, batches int) error {
		weights, err := t.Weights()
		if err != nil {
			return err
		}
		for name, mean := range means {
			for c, x := range weights[name].F32 {
				mean.F32[c] += x / float32(batches)
			}
		}
		return nil
	})
}

// run calls visit after each step.
func (j rehearsal) run(ctx context.Context, device kernels.Device, report Report, visit func(t *engine.Trainer, batch, batches int) error) error {
	size, outputs := min(j.Batch, j.Images.Count()), int32(j.Model.Outputs())
	f, err := newFeed(ctx, device, j.Images, size, oneChunk)
	if err != nil {
		return err
	}
	defer f.Close()
	if slices.ContainsFunc(j.Images.Labels, func(label int32) bool { return label < 0 || label >= outputs }) {
		return errors.New("the data has labels beyond the model's outputs")
	}
	m, batches := j.Model.Clone(), j.Images.Count()/size
	for i := range m.Layers {
		m.Layers[i].Shared = 0 // each weight has a gradient of its own
	}
	t, err := engine.NewTrainer(device, m, f.Images, engine.TrainOptions{
		Batches: []int{size}, Precision: kernels.FP32, Picks: f.rows, Rates: make([]float32, batches), StepsPerEpoch: batches, Seed: uint32(j.Seed),
	})
	if err != nil {
		return err
	}
	defer t.Close()
	cards, reported := newDeck(j.Images, false, j.Seed, 0), time.Now()
	for batch := range batches {
		f.prepare(func() hand { return cards.deal(batch*size, (batch+1)*size, Augment{}, m.Input.Shape) })
		h, err := f.take()
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return err
		}
		if err := cmp.Or(t.SetPicks(h.picks), t.Seek(0, batch), t.Run(size), visit(t, batch, batches)); err != nil {
			return err
		}
		if time.Since(reported) >= reportEvery {
			report(Event{Done: (batch + 1) * size, Total: batches * size})
			reported = time.Now()
		}
	}
	return nil
}

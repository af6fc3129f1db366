package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"pith/backend/internal/engine"
	"pith/backend/internal/model"
	"pith/backend/internal/score"
	"pith/kernels"
)

// training is a Train in progress.
type training struct {
	Train
	device  kernels.Device
	report  Report
	trainer *engine.Trainer
	val     *engine.Images
	record  *record

	// burst is how many steps are started before the host waits for them. A GPU runs ahead of the host, so this
	// bounds both the delay of an interrupt and the cost of waiting.
	burst int
	saved time.Time
}

func (j Train) check(device kernels.Device) error {
	if j.Epochs < 1 || j.Batch < 1 {
		return fmt.Errorf("cannot train for %d epochs in batches of %d", j.Epochs, j.Batch)
	}
	if steps := j.Epochs * StepsPerEpoch(j.Train.Count(), j.Batch); len(j.Rates) != steps {
		return fmt.Errorf("there are %d learning rates for %d steps", len(j.Rates), steps)
	}
	outputs := int32(j.Model.Outputs())
	outside := func(label int32) bool { return label < 0 || label >= outputs }
	if j.Train.Count() == 0 || j.Val.Count() == 0 {
		return errors.New("training needs both training and validation images")
	} else if slices.ContainsFunc(j.Train.Labels, outside) || slices.ContainsFunc(j.Val.Labels, outside) {
		return fmt.Errorf("the data has labels beyond the model's %d outputs", outputs)
	}
	return checkPrecision(device, j.Precision)
}

func (j Train) do(ctx context.Context, device kernels.Device, report Report) (any, error) {
	if err := j.check(device); err != nil {
		return nil, err
	}
	t := &training{Train: j, device: device, report: report, record: newRecord(j), burst: 1, saved: time.Now()}
	start, options := j.Model, engine.TrainOptions{Update: j.Optimizer, StepsPerEpoch: t.record.perEpoch}
	if j.Resume != nil {
		var err error
		if options.State, err = t.record.restore(j.Resume); err != nil {
			return nil, err
		}
		start = j.Resume.Model
	}
	options.Batches = slices.Compact([]int{t.record.batchAt(0), t.record.batchAt(t.record.perEpoch - 1)})
	options.Precision, options.Picks, options.Rates, options.Smoothing = j.Precision, j.Train.Count(), j.Rates, j.Smoothing

	images, err := upload(device, j.Train)
	if err != nil {
		return nil, err
	}
	defer images.Close()
	if t.val, err = upload(device, j.Val); err != nil {
		return nil, err
	}
	defer t.val.Close()
	if t.trainer, err = engine.NewTrainer(device, start, images, options); errors.Is(err, engine.ErrState) {
		return nil, ErrCheckpoint
	} else if err != nil {
		return nil, err
	}
	defer t.trainer.Close()
	return t.run(ctx)
}

func (t *training) run(ctx context.Context) (Trained, error) {
	t.report(t.record.news())
	for len(t.record.epochs) < t.Epochs {
		if err := t.epoch(ctx); err != nil {
			if errors.Is(err, ctx.Err()) {
				// If the state cannot be saved, the interrupt is still the news, and an older checkpoint stands.
				_ = t.checkpoint()
			}
			return Trained{}, err
		}
	}
	m, err := t.model()
	return Trained{Model: m, Curve: t.record.points(0, t.record.steps())}, err
}

// epoch finishes the epoch in hand, and validates it.
func (t *training) epoch(ctx context.Context) error {
	r := t.record
	epoch := len(r.epochs)
	if err := t.trainer.SetPicks(picks(t.Train.Train.Count(), t.Augment, t.Seed, len(t.Model.History)+epoch)); err != nil {
		return err
	}
	if err := t.trainer.Seek((r.steps()-epoch*r.perEpoch)*t.Batch, r.steps()); err != nil {
		return err
	}
	for end := (epoch + 1) * r.perEpoch; r.steps() < end; {
		if err := t.steps(ctx, min(t.burst, end-r.steps())); err != nil {
			return err
		}
		if time.Since(t.saved) >= t.CheckpointEvery {
			if err := t.checkpoint(); err != nil {
				return err
			}
		}
	}

	began := time.Now()
	m, err := t.model()
	if err != nil {
		return err
	}
	logits, err := predict(ctx, t.device, m, t.val, t.Batch, func(Event) {})
	if err != nil {
		return err
	}
	r.seconds += time.Since(began).Seconds()
	r.endEpoch(score.Evaluate(logits, t.Val.Labels, 1))
	t.report(r.news())
	return nil
}

// steps runs up to n steps, and records them.
func (t *training) steps(ctx context.Context, n int) error {
	began, first := time.Now(), t.record.steps()
	next := first
	for ; next < first+n && ctx.Err() == nil; next++ {
		if err := t.trainer.Run(t.record.batchAt(next)); err != nil {
			return err
		}
	}
	log, err := t.trainer.Log(first, next)
	if err != nil {
		return err
	}
	took := time.Since(began)
	t.burst = max(1, min(int(float64(n)*float64(reportEvery)/float64(took+1)), 8*t.burst, 4096))
	t.record.seconds += took.Seconds()
	err = t.record.add(log)
	t.report(t.record.news())
	if err != nil {
		return err
	}
	return ctx.Err()
}

// model returns the model as it is now.
func (t *training) model() (*model.Model, error) {
	m := t.Model.Clone()
	m.Trained, m.History = true, append(m.History, t.record.epochs...)
	var err error
	if m.Weights, err = t.trainer.Weights(); err != nil {
		return nil, err
	}
	if err := m.Validate(); err != nil {
		return nil, t.record.diverged(t.record.steps()-1, err.Error())
	}
	return m, nil
}

func (t *training) checkpoint() error {
	if t.CheckpointEvery == 0 || t.record.steps() == 0 {
		return nil
	}
	m, err := t.model()
	if err != nil {
		return err
	}
	state, err := t.trainer.State()
	if err != nil {
		return err
	}
	event := t.record.news()
	event.Checkpoint = t.record.checkpoint(m, state)
	t.report(event)
	t.saved = time.Now()
	return nil
}

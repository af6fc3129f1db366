package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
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
	feed    *feed
	record  *record
	// crew is nil unless several ranks share the job.
	crew *crew
	// shape is what the trainer's model takes.
	shape model.Shape
	// deck is that of the last chunk that was prepared. Only the feed's goroutine uses it.
	deck *deck
	// prepared is the step after the last chunk that the feed has started on.
	prepared int
	// next is the chunk that is on the device and has not begun, if there is one.
	next *hand
	// kept is what the next checkpoint, or the result, hands over.
	kept Kept

	// burst is how many steps are started before the host waits for them. A GPU runs ahead of the host, so this
	// bounds both the delay of an interrupt and the cost of waiting.
	burst int
	// saved is the time of the last checkpoint, and savedSteps the steps that it holds.
	saved      time.Time
	savedSteps int
}

func (j Train) check(device kernels.Device) error {
	if j.Start < 0 || j.Last() <= j.Start || j.Last() > j.Epochs || j.Batch < 1 {
		return fmt.Errorf("cannot train epochs %d to %d of %d in batches of %d", j.Start+1, j.Last(), j.Epochs, j.Batch)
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
	if want := j.Model.Input.Shape; j.Train.Shape != want && j.Augment.Crop == (Crop{}) {
		return fmt.Errorf("the model takes images of the shape %v, not %v", want, j.Train.Shape)
	}
	return checkPrecision(device, j.Precision)
}

func (j Train) do(ctx context.Context, device kernels.Device, report Report) (any, error) {
	return j.share(ctx, device, nil, report)
}

func (j Train) share(ctx context.Context, device kernels.Device, c *crew, report Report) (any, error) {
	if err := j.check(device); err != nil {
		return nil, err
	}
	if err := c.join(ctx, device); err != nil {
		return nil, err
	}
	t := &training{Train: j, device: device, report: report, record: newRecord(j), crew: c, burst: 1, saved: c.now()}
	from, state := j.Model, j.State
	if j.Resume != nil {
		var err error
		if state, err = t.record.restore(j.Resume); err != nil {
			return nil, err
		}
		from = j.Resume.Model
	}
	keep := twoChunks
	if staysOn(device, j.Train) {
		keep = wholeList
	}
	err := t.open(ctx, from, state, keep)
	if errors.Is(err, kernels.ErrOutOfMemory) && keep == wholeList {
		err = t.open(ctx, from, state, twoChunks)
	}
	switch {
	case errors.Is(err, engine.ErrState) && j.Resume != nil:
		return nil, ErrCheckpoint
	case err != nil:
		return nil, err
	}
	free := sync.OnceFunc(func() {
		t.trainer.Close()
		t.feed.Close()
	})
	defer free()
	if err := t.checkExchanges(); err != nil {
		return nil, err
	}
	trained, err := t.run(ctx)
	if errors.Is(err, kernels.ErrHalted) || err != nil && errors.Is(err, ctx.Err()) {
		// The memory does not wait for the disk. If the state cannot be saved, the interrupt is still the news, and
		// an older checkpoint stands.
		_ = t.checkpoint(free)
	}
	return trained, err
}

// open makes the feed and the trainer, or neither.
func (t *training) open(ctx context.Context, from *model.Model, state map[string]*model.Tensor, keep keeping) (err error) {
	if t.feed, err = newFeed(ctx, t.device, t.Train.Train, t.crew.largestShare(t.Batch), keep); err != nil {
		return err
	}
	r, m := t.record, Resized(from, t.Size)
	t.shape = m.Input.Shape
	t.feed.Augmented = t.Augment.Resamples(t.Train.Train.Shape, t.shape)
	var teacher *Teacher
	if t.Teacher != nil {
		teacher = new(*t.Teacher)
		teacher.Model = Resized(teacher.Model, t.Size)
	}
	t.trainer, err = engine.NewTrainer(t.device, m, t.feed.Images, engine.TrainOptions{
		Batches: slices.Compact([]int{r.batchAt(0), r.batchAt(r.perEpoch - 1)}), Precision: t.Precision, Picks: t.feed.rows,
		Rates: t.Rates, StepsPerEpoch: r.perEpoch, Update: t.Optimizer, Smoothing: t.Smoothing, Teacher: teacher, State: state, TopK: t.TopK,
		// The step is part of what dropout draws from, so the epochs count only up to the start of the schedule.
		Seed:  uint32(epochKey(t.Seed, len(t.Model.History)-t.Start) >> 32),
		Group: t.crew.ranks(), Parallel: t.Parallel,
	})
	if err != nil {
		t.feed.Close()
	}
	return err
}

// Resized returns a model that takes images of another height and width, or m itself for a size of zero.
func Resized(m *model.Model, size [2]int) *model.Model {
	if size != [2]int{} {
		m = m.Clone()
		m.Input.Shape.H, m.Input.Shape.W = size[0], size[1]
	}
	return m
}

func (t *training) run(ctx context.Context) (Trained, error) {
	r := t.record
	t.report(r.news())
	t.prepare(r.steps())
	for len(r.epochs)*r.perEpoch < r.total {
		var err error
		if r.steps() < (len(r.epochs)+1)*r.perEpoch {
			err = t.chunk(ctx)
		} else {
			err = t.endEpoch(ctx)
		}
		if err != nil {
			return Trained{}, err
		}
	}
	m, err := t.model()
	return Trained{Model: m, Curve: r.points(0, r.steps()), Kept: t.kept}, err
}

// chunkEnd returns the step after the last of the chunk that starts at a step. No chunk spans two epochs.
func (t *training) chunkEnd(step int) int {
	return min(step+t.feed.batches, (step/t.record.perEpoch+1)*t.record.perEpoch)
}

// prepare has the feed start on the chunk that starts at a step, if there is one.
func (t *training) prepare(step int) {
	r := t.record
	if step == r.total {
		return
	}
	t.prepared = t.chunkEnd(step)
	epoch, end := len(t.Model.History)+step/r.perEpoch, t.prepared
	t.feed.prepare(func() hand {
		if t.deck == nil || step%r.perEpoch == 0 {
			t.deck = newDeck(t.Train.Train, t.Balanced, t.Seed, epoch)
		}
		return t.deal(step, end)
	})
}

// fetch puts the next chunk on the device, unless it is there or the last has gone, and starts on the one after it.
func (t *training) fetch() error {
	if t.next != nil || t.feed.ready == nil {
		return nil
	}
	h, err := t.feed.take()
	if err == nil {
		t.next = &h
		t.prepare(t.prepared)
	}
	return err
}

// chunk trains on the next chunk.
func (t *training) chunk(ctx context.Context) error {
	r, began := t.record, time.Now()
	if err := t.fetch(); err != nil {
		return err
	}
	h, end := t.next, t.chunkEnd(r.steps())
	t.next = nil
	if err := cmp.Or(t.trainer.SetPicks(h.picks), t.trainer.SetChanges(h.changes), t.trainer.Seek(0, r.skipped+r.steps())); err != nil {
		return err
	}
	waited := time.Since(began).Seconds()
	r.now.Seconds, r.now.DataSeconds = r.now.Seconds+waited, r.now.DataSeconds+waited
	for r.steps() < end {
		if err := t.steps(ctx, min(t.burst, end-r.steps())); err != nil {
			return err
		}
		if err := t.checkpointIfDue(); err != nil {
			return err
		}
	}
	return nil
}

// steps runs up to n steps, and records them.
func (t *training) steps(ctx context.Context, n int) error {
	r := t.record
	began, first := time.Now(), r.steps()
	n, err := t.crew.least(n)
	if err != nil {
		return err
	}
	next := first
	for ; next < first+n && ctx.Err() == nil; next++ {
		if err := t.trainer.Run(r.batchAt(next)); errors.Is(err, kernels.ErrHalted) {
			break
		} else if err != nil {
			return t.crew.lose(err)
		}
	}
	// The device is busy, and every earlier chunk has been waited for: this is the time for a staged feed to send the next.
	if t.feed.stage != nil && ctx.Err() == nil {
		asked := time.Now()
		err = t.fetch()
		r.now.DataSeconds += time.Since(asked).Seconds()
	}
	if t.crew != nil { // If the steps have failed, the others are still in them, and no vote would reach them.
		err = cmp.Or(t.crew.lose(t.device.Wait()), err)
	}
	if err != nil {
		return err
	}
	log, err := t.trainer.Log(r.skipped+first, r.skipped+next)
	if err != nil {
		return err
	}
	took := time.Since(began)
	t.burst = max(1, min(int(float64(n)*float64(reportEvery)/float64(took+1)), 8*t.burst, 4096))
	r.now.Seconds += took.Seconds()
	hits, err := t.crew.total(t.trainer.Hits(r.skipped+first, r.skipped+next))
	if err != nil {
		return err
	}
	r.hits += hits
	err = r.add(log)
	t.report(r.news())
	if err != nil {
		return err
	}
	return ctx.Err()
}

// endEpoch validates the epoch in hand if that is due, and keeps what is asked for of it.
func (t *training) endEpoch(ctx context.Context) error {
	r, began := t.record, time.Now()
	epoch := t.Start + len(r.epochs) + 1
	validate := epoch == t.Last() || epoch >= t.ValFrom && epoch%max(t.ValEvery, 1) == 0
	keep := slices.Contains(t.Keep, epoch)
	var m *model.Model
	var err error
	if validate || keep {
		if m, err = t.model(); err != nil {
			return err
		}
	}
	k := min(t.TopK, t.Model.Outputs())
	if validate {
		var failed error
		logits, err := t.crew.predict(ctx, t.device, m, t.Val, t.Batch, func(Event) { failed = cmp.Or(failed, t.checkpointIfDue()) })
		if err = cmp.Or(err, failed); err != nil {
			return err
		}
		val := score.Evaluate(logits, t.Val.Labels, k)
		r.now.ValLoss, r.now.ValTop1, r.now.ValTopK, r.now.ValImages = val.Loss, val.Top1, val.TopK, val.Count
		r.now.ValSteps, r.now.ValSeconds = (val.Count+t.Batch-1)/t.Batch, time.Since(began).Seconds()
	}
	r.now.K, r.now.Unvalidated, r.now.Seconds = k, !validate, r.now.Seconds+r.now.ValSeconds
	r.endEpoch()
	if m != nil {
		m.History = append(m.History, r.epochs[len(r.epochs)-1])
	}
	if BestEpoch(r.epochs) == len(r.epochs)-1 {
		t.kept.Best = m
	}
	if keep {
		state, err := t.state()
		if err != nil {
			return err
		}
		t.kept.Epochs = append(t.kept.Epochs, Snapshot{Epoch: epoch, Model: m, State: state})
	}
	t.report(r.news())
	return nil
}

// model returns the model as it is now, if it is sound.
func (t *training) model() (m *model.Model, err error) {
	m = t.Model.Clone()
	m.Trained, m.History = true, append(m.History, t.record.epochs...)
	if m.Weights, err = t.trainer.Weights(); err != nil {
		return nil, err
	}
	if err := m.Validate(); err != nil {
		return nil, t.record.diverged(t.record.steps()-1, err.Error())
	}
	return m, nil
}

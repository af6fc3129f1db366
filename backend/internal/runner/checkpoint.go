package runner

import (
	"errors"
	"slices"
	"strings"

	"pith/backend/internal/model"
	"pith/kernels"
)

// The names in a checkpoint's state.
const (
	stateLog       = "log"
	stateSeconds   = "seconds"
	stateWaited    = "data_seconds"
	stateHits      = "hits"
	stateOptimizer = "velocity." // before each name in the optimizer's state
)

// ErrCheckpoint is the error of a Train whose checkpoint is not one of its own. The job can run without it.
var ErrCheckpoint = errors.New("the checkpoint does not belong to this training run")

// checkpointIfDue reports a checkpoint if the last one is old enough, and there are steps that it lacks.
func (t *training) checkpointIfDue() error {
	if t.crew.now().Sub(t.saved) < t.CheckpointEvery || t.record.steps() == t.savedSteps {
		return nil
	}
	return t.checkpoint(func() {})
}

// checkpoint reports a checkpoint. It calls read in between, when it has all that it needs from the device.
func (t *training) checkpoint(read func()) error {
	r := t.record
	if t.CheckpointEvery == 0 || r.steps() == 0 {
		return nil
	}
	t.report(Event{Saving: true})
	m, err := t.model()
	if err = t.crew.meet(err); err != nil {
		return err
	}
	state, err := t.state()
	if err != nil {
		return err
	}
	read()
	event := r.news()
	event.Checkpoint = &Checkpoint{Model: m, Kept: t.kept, State: map[string]*model.Tensor{
		stateLog:     {Shape: []int{r.steps(), kernels.ScoreLen}, F32: slices.Clone(r.log)},
		stateSeconds: {Shape: []int{1}, F32: []float32{float32(r.now.Seconds)}},
		stateHits:    {Shape: []int{1}, I32: []int32{int32(r.hits)}},
		stateWaited:  {Shape: []int{1}, F32: []float32{float32(r.now.DataSeconds)}},
	}}
	for name, t := range state {
		event.Checkpoint.State[stateOptimizer+name] = t
	}
	t.report(event)
	err = t.crew.meet(nil) // which moves the ranks' clock past the saving
	t.kept, t.saved, t.savedSteps = Kept{}, t.crew.now(), r.steps()
	return err
}

// scalar returns a number in a checkpoint's state, or zero if it has none of that name.
func (c *Checkpoint) scalar(name string) float64 {
	if t := c.State[name]; t != nil && len(t.F32) == 1 {
		return float64(t.F32[0])
	}
	return 0
}

// restore takes up a checkpoint's record, and returns the optimizer's state.
func (r *record) restore(c *Checkpoint) (map[string]*model.Tensor, error) {
	log, before := c.State[stateLog], len(r.job.Model.History)
	if log == nil || c.Model == nil || len(c.Model.History) < before {
		return nil, ErrCheckpoint
	}
	r.log, r.epochs = slices.Clone(log.F32), slices.Clone(c.Model.History[before:])
	r.now = model.Epoch{Seconds: c.scalar(stateSeconds), DataSeconds: c.scalar(stateWaited)}
	if hits := c.State[stateHits]; hits != nil && len(hits.I32) == 1 {
		r.hits = int(hits.I32[0])
	}
	if into := r.steps() - len(r.epochs)*r.perEpoch; into < 0 || into > r.perEpoch || r.steps() > r.total {
		return nil, ErrCheckpoint
	}
	state := map[string]*model.Tensor{}
	for name, t := range c.State {
		if name, found := strings.CutPrefix(name, stateOptimizer); found {
			state[name] = t
		}
	}
	return state, nil
}

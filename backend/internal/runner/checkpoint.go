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
	stateOptimizer = "velocity." // before each name in the optimizer's state
)

// ErrCheckpoint is the error of a Train whose checkpoint is not one of its own. The job can run without it.
var ErrCheckpoint = errors.New("the checkpoint does not belong to this training run")

func (r *record) checkpoint(m *model.Model, state map[string]*model.Tensor) *Checkpoint {
	c := &Checkpoint{Model: m, State: map[string]*model.Tensor{
		stateLog:     {Shape: []int{r.steps(), kernels.ScoreLen}, F32: slices.Clone(r.log)},
		stateSeconds: {Shape: []int{1}, F32: []float32{float32(r.seconds)}},
	}}
	for name, t := range state {
		c.State[stateOptimizer+name] = t
	}
	return c
}

// restore takes up a checkpoint's record, and returns the optimizer's state.
func (r *record) restore(c *Checkpoint) (map[string]*model.Tensor, error) {
	log, seconds, before := c.State[stateLog], c.State[stateSeconds], len(r.job.Model.History)
	if log == nil || seconds == nil || len(seconds.F32) != 1 || c.Model == nil || len(c.Model.History) < before {
		return nil, ErrCheckpoint
	}
	r.log, r.seconds, r.epochs = slices.Clone(log.F32), float64(seconds.F32[0]), slices.Clone(c.Model.History[before:])
	if into := r.steps() - len(r.epochs)*r.perEpoch; into < 0 || into > r.perEpoch || r.steps() > len(r.job.Rates) {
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

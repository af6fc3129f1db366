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
	stateLog      = "log"
	stateSeconds  = "seconds"
	stateVelocity = "velocity." // before a tensor's own name
)

// ErrCheckpoint is the error of a Train whose checkpoint is not one of its own. The job can run without it.
var ErrCheckpoint = errors.New("the checkpoint does not belong to this training run")

func (r *record) checkpoint(m *model.Model, velocity map[string]*model.Tensor) *Checkpoint {
	c := &Checkpoint{Model: m, State: map[string]*model.Tensor{
		stateLog:     {Shape: []int{r.steps(), kernels.ScoreLen}, F32: slices.Clone(r.log)},
		stateSeconds: {Shape: []int{1}, F32: []float32{float32(r.seconds)}},
	}}
	for name, t := range velocity {
		c.State[stateVelocity+name] = t
	}
	return c
}

// restore takes up a checkpoint's record, and returns its velocity.
func (r *record) restore(c *Checkpoint) (map[string]*model.Tensor, error) {
	log, seconds, before := c.State[stateLog], c.State[stateSeconds], len(r.job.Model.History)
	if log == nil || seconds == nil || len(seconds.F32) != 1 || c.Model == nil || len(c.Model.History) < before {
		return nil, ErrCheckpoint
	}
	r.log, r.seconds, r.epochs = slices.Clone(log.F32), float64(seconds.F32[0]), slices.Clone(c.Model.History[before:])
	if into := r.steps() - len(r.epochs)*r.perEpoch; into < 0 || into > r.perEpoch || r.steps() > len(r.job.Rates) {
		return nil, ErrCheckpoint
	}
	velocity := map[string]*model.Tensor{}
	for name, w := range r.job.Model.Weights {
		if strings.HasSuffix(name, model.RunningMean) || strings.HasSuffix(name, model.RunningVar) {
			continue
		}
		if velocity[name] = c.State[stateVelocity+name]; velocity[name] == nil || len(velocity[name].F32) != w.Len() {
			return nil, ErrCheckpoint
		}
	}
	return velocity, nil
}

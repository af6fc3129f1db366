package engine

import (
	"cmp"
	"errors"
	"fmt"
	"maps"

	"pith/backend/internal/model"
	"pith/backend/internal/optim"
	"pith/kernels"
)

// ErrState is the error for a State that another model or optimizer gave.
var ErrState = errors.New("the optimizer's state does not fit this model and optimizer")

// The optimizer's state is a stored format. Most of its tensors belong to a learned tensor, and have its shape, and its
// name with a suffix. So the state depends neither on the device nor on how the tensors are grouped.

// suffixes names the lists that each method keeps. It has squares and a count only if they have a suffix.
var suffixes = map[optim.Method]struct{ velocity, squares, count string }{
	optim.SGD:     {},
	optim.LARS:    {velocity: ".lars_velocity"},
	optim.THOR:    {velocity: ".thor_velocity"},
	optim.RMSProp: {".rmsprop_velocity", ".rmsprop_squares", ""},
	optim.Adam:    {".adam_mean", ".adam_squares", ".adam_count"},
	optim.AdamW:   {".adam_mean", ".adam_squares", ".adam_count"},
}

const (
	// stateLedger is the ledger, if there is one.
	stateLedger = "ledger"
	// sumSuffix is for the sums of an update that has begun.
	sumSuffix = ".sum"
	// These are for the blocks of THOR's inverses.
	leftSuffix, rightSuffix = ".thor_left", ".thor_right"
)

// restoring reads a State, which may be nil, and remembers whether anything was amiss.
type restoring struct {
	*Trainer
	err error
}

// has reports whether the state has a float tensor of that name and size. It is a fault if a state does not.
func (r *restoring) has(name string, size int) bool {
	t := r.options.State[name]
	if r.options.State != nil && (t == nil || len(t.F32) != size) {
		r.err = ErrState
	}
	return r.options.State != nil && r.err == nil
}

// list adds a list for a group, which starts as the state says, or else as zeros.
func (r *restoring) list(g *group, suffix string) *kernels.Tensor {
	for _, o := range g.members {
		for _, name := range o.sources {
			if !r.has(name+suffix, r.model.Weights[name].Len()) {
				return r.statics.zeros(kernels.F32, g.len)
			}
		}
	}
	return r.statics.add(floats(kernels.F32, g.pack(r.options.State, suffix), g.len))
}

// startingCount returns how many updates Adam has given an operand, or -1 if the state does not say.
func (t *Trainer) startingCount(o operand) int32 {
	suffix := suffixes[t.options.Update.Method].count
	if suffix == "" || t.options.State == nil {
		return 0
	}
	if count := t.options.State[o.sources[0]+suffix]; count != nil && len(count.I32) == 1 {
		return count.I32[0]
	}
	return -1
}

// addOptimizer adds all the tensors that lie between the backward pass and the weights.
func (t *Trainer) addOptimizer() error {
	names, known := suffixes[t.options.Update.Method]
	if !known {
		return fmt.Errorf("there is no optimizer called %q", t.options.Update.Method)
	}
	r, begun := &restoring{Trainer: t}, false
	if t.needsLedger() {
		begun = r.addLedger()
	}
	t.constraints, t.centres = map[*group]constraints{}, map[string]*model.Tensor{}
	for _, g := range t.learned {
		r.addConstraints(g)
		g.grads, g.velocity = t.statics.zeros(cmp.Or(g.rounded, g.weights).Type, g.len), r.list(g, names.velocity)
		if g.rounded != nil && (t.reduces(ReduceAll) || t.reduces(ReduceServer)) {
			g.halves, g.grads = g.grads, t.statics.zeros(kernels.F32, g.len)
		}
		if names.squares != "" {
			g.squares = r.list(g, names.squares)
		}
		if g.updates < 0 {
			return ErrState
		} else if names.count != "" {
			g.count = t.statics.add(integers([]int32{g.updates}))
		}
		if begun && t.options.State[g.members[0].sources[0]+sumSuffix] != nil {
			g.sums = r.list(g, sumSuffix)
		} else if t.ledger != nil {
			g.sums = t.statics.zeros(kernels.F32, g.len)
		}
	}
	if t.scaled() && t.running.len > 0 {
		t.saved = t.statics.add(floats(kernels.F32, t.running.pack(t.model.Weights, ""), t.running.len))
	}
	if t.options.Update.Method == optim.THOR {
		r.addFactors()
	}
	return r.err
}

// addLedger reports whether the state's ledger is in the middle of an update. The state need not have one, since a new
// run may clip or scale where the old one did not.
func (r *restoring) addLedger() (begun bool) {
	ledger, scale := make([]float32, kernels.LedgerLen), r.options.Update.Scale
	if old := r.options.State[stateLedger]; old != nil && r.has(stateLedger, len(ledger)) {
		copy(ledger, old.F32)
	}
	if scale.Interval == 0 || !(ledger[kernels.LedgerScale] >= kernels.LeastScale) {
		ledger[kernels.LedgerScale] = cmp.Or(scale.Initial, 1)
	}
	r.ledger = r.statics.add(floats(kernels.F32, ledger, len(ledger)))
	return ledger[kernels.LedgerImages] > 0
}

// State returns all that the optimizer needs to go on exactly from this step, on any device.
func (t *Trainer) State() (map[string]*model.Tensor, error) {
	state, names, begun := maps.Clone(t.centres), suffixes[t.options.Update.Method], false
	var errs []error
	whole := func(name string, from *kernels.Tensor) []float32 {
		values, err := kernels.Download[float32](from)
		state[name], errs = &model.Tensor{Shape: from.Shape, F32: values}, append(errs, err)
		return values
	}
	if t.ledger != nil {
		ledger := whole(stateLedger, t.ledger)
		if begun = ledger[kernels.LedgerImages] > 0; t.options.Update.Scale.Interval == 0 {
			ledger[kernels.LedgerScale] = 0 // only a scale that was found by trial is worth handing on
		}
	}
	for _, f := range t.factors {
		whole(f.sources[0]+leftSuffix, f.left.inverse)
		whole(f.sources[0]+rightSuffix, f.right.inverse)
	}
	for _, g := range t.learned {
		errs = append(errs, g.download(g.velocity, t.model, names.velocity, state))
		if g.squares != nil {
			errs = append(errs, g.download(g.squares, t.model, names.squares, state))
		}
		if begun && g.level >= t.course.levelOf(t.step) {
			errs = append(errs, g.download(g.sums, t.model, sumSuffix, state))
		}
		if g.count != nil {
			count, err := kernels.Download[int32](g.count)
			errs = append(errs, err)
			for _, o := range g.members {
				state[o.sources[0]+names.count] = &model.Tensor{Shape: []int{1}, I32: count}
			}
		}
	}
	return state, cmp.Or(errs...)
}

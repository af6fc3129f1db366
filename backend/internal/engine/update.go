package engine

import (
	"cmp"
	"fmt"
	"math"

	"pith/backend/internal/model"
	"pith/backend/internal/optim"
	"pith/kernels"
)

// The ops that follow the backward pass take one of two ways. Where nothing lies between, the optimizer reads the
// gradients as they are. Otherwise they are first added to float32 sums, and a ledger says what to do with those.

func (t *Trainer) needsLedger() bool {
	u := t.options.Update
	return t.scaled() || u.Clip > 0 || u.Accumulate > 1 || u.Centralize || u.Method == optim.LARS || u.Method == optim.THOR
}

func (t *Trainer) scaled() bool { return t.options.Update.Scale.Initial > 0 }

// lossScale returns the ledger's scale, shaped to multiply any value.
func (t *Trainer) lossScale() *kernels.Tensor {
	return t.statics.within(t.ledger, kernels.LedgerScale, []int{1, 1, 1, 1})
}

// bookkeeping returns the ops that add a batch's gradients to the sums, and undo its part in the running statistics
// if it overflowed.
func (t *Trainer) bookkeeping(v variant, scores, logged *kernels.Tensor) (ops []kernels.Op) {
	for _, g := range t.optimized(v.level) {
		ops = append(ops, &kernels.Accumulate{Images: v.batch, Grad: g.grads, Sum: g.sums, Ledger: t.ledger})
	}
	u := t.options.Update
	ops = append(ops, t.judgeAlike(&kernels.Judge{
		Guard: t.scaled(), Final: v.work == update, Clip: u.Clip, Guess: float32(math.Log(float64(t.layout[t.model.Output()].C))),
		Growth: u.Scale.Growth, Backoff: u.Scale.Backoff, Interval: u.Scale.Interval, Patience: u.Scale.Patience,
		Scores: scores, Ledger: t.ledger, Logged: logged,
	})...)
	if t.saved != nil {
		ops = append(ops, &kernels.Rollback{Ledger: t.ledger, Live: t.running.weights, Saved: t.saved})
	}
	return ops
}

// plainFilters reports whether a layer's filters are one matrix that multiplies its input. Only those are centralised
// and preconditioned.
func plainFilters(l *model.Layer) bool { return l.HasFilters() && l.Groups <= 1 && !l.Cosine }

// reshape returns the ops that centralise and precondition a group's summed gradients.
func (t *Trainer) reshape(g *group) (ops []kernels.Op) {
	u := t.options.Update
	for i, o := range g.members {
		// A filter of one weight would have no gradient left.
		if u.Centralize && g.filters && plainFilters(t.model.Layer(o.layer)) && o.inputs*o.places > 1 {
			ops = append(ops, &kernels.Centralize{Inputs: o.inputs, Grad: g.within(&t.statics, g.sums, i)})
		}
	}
	for _, f := range t.factors {
		if f.group == g {
			ops = append(ops, &kernels.Precondition{
				Outputs: f.outputs, Inputs: f.inputs, Left: f.left.inverse, Right: f.right.inverse, Grad: g.within(&t.statics, g.sums, f.member),
			})
		}
	}
	if len(ops) > 0 { // both mix the gradients of different weights
		ops = append(ops, t.project(g, g.sums, nil)...)
	}
	return ops
}

// update returns the ops that turn a group's gradients into its new weights.
func (t *Trainer) update(g *group) (ops []kernels.Op) {
	u := t.options.Update
	sgd := kernels.SGD{
		Momentum: u.Momentum, Nesterov: u.Nesterov, Decay: g.decay, Rates: t.rates, Clock: t.clock, Ledger: t.ledger,
		Grad: cmp.Or(g.sums, g.grads), Weights: g.weights, Velocity: g.velocity, Rounded: g.rounded,
	}
	switch {
	case u.Method == optim.Adam || u.Method == optim.AdamW:
		adam := &kernels.Adam{SGD: sgd, Memory: u.Memory, Epsilon: u.Epsilon, Uncorrected: u.Uncorrected, Squares: g.squares, Count: g.count}
		if u.Method == optim.AdamW {
			adam.Decay, adam.Shrink = 0, g.decay
		}
		return append(ops, adam)
	case u.Method == optim.RMSProp:
		return append(ops, &kernels.RMSProp{SGD: sgd, Memory: u.Memory, Epsilon: u.Epsilon, Inside: u.EpsilonInside, Squares: g.squares})
	case u.Method == optim.LARS && g.filters:
		for i := range g.members {
			lars := &kernels.LARS{SGD: sgd, Trust: u.Trust, Epsilon: u.Epsilon, Cap: u.CapTrust}
			for _, list := range []**kernels.Tensor{&lars.Grad, &lars.Weights, &lars.Velocity, &lars.Rounded} {
				*list = g.within(&t.statics, *list, i)
			}
			ops = append(ops, lars)
		}
		return ops
	}
	return append(ops, &sgd)
}

// mostStuck is how many updates in a row may overflow at a scale that cannot fall, before the run is given up.
const mostStuck = 20

// checkOverflows fails if skipping updates has stopped being a way to recover, and only hides that nothing is learned.
func (t *Trainer) checkOverflows() error {
	if !t.scaled() {
		return nil
	}
	ledger, err := kernels.Download[float32](t.ledger)
	if err != nil || int(ledger[kernels.LedgerStuck]) < min(mostStuck, len(t.course.levels)) {
		return err
	}
	advice := `try a lower learning rate, or precision="bf16"`
	if ledger[kernels.LedgerScale] > kernels.LeastScale {
		advice = "try a lower loss_scale or optim.dynamic_scale(), or else a lower learning rate"
	}
	return fmt.Errorf("training is stuck: the last %g updates overflowed at a loss scale of %g, and were skipped; %s",
		ledger[kernels.LedgerStuck], ledger[kernels.LedgerScale], advice)
}

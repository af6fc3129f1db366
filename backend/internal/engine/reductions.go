package engine

import (
	"slices"

	"pith/kernels"
)

// After an all-reduce, every rank updates as one device would. The other two reductions change the end of the step.

// advance returns the ops that give a group its new weights, the same on every rank.
func (t *Trainer) advance(g *group) []kernels.Op {
	if t.follows() {
		return append([]kernels.Op{&kernels.Broadcast{X: g.weights}}, t.round(g)...)
	}
	step, held := append(t.reshape(g), t.update(g)...), t.project(g, g.weights, g.rounded)
	switch {
	case t.reduces(ReduceServer):
		return append(append(step, held...), &kernels.Broadcast{X: g.weights})
	case t.reduces(ReduceAdaSum):
		if g.before == nil {
			g.before = t.statics.zeros(kernels.F32, g.len)
		}
		return slices.Concat([]kernels.Op{multiply(1, t.flat(g.weights), t.flat(g.before))}, step, t.mergeChanges(g), t.round(g), held)
	}
	return append(step, held...)
}

func multiply(factor float32, x, y *kernels.Tensor) kernels.Op {
	return &kernels.Map{Function: kernels.Function{Kind: kernels.Line, Alpha: factor}, X: x, Y: y}
}

// round returns the op that makes a group's 16-bit copy of its weights, if it has one.
func (t *Trainer) round(g *group) []kernels.Op {
	if g.rounded == nil {
		return nil
	}
	return []kernels.Op{&kernels.Convert{X: t.flat(g.weights), Y: t.flat(g.rounded)}}
}

// mergeChanges returns the ops that merge the ranks' steps, for each of the model's tensors on its own. They go bucket
// by bucket, which bounds the room for the other ranks' weights.
func (t *Trainer) mergeChanges(g *group) (ops []kernels.Op) {
	for _, b := range t.buckets(g) {
		weights, starts := t.stretch(b, g.weights), []int32(nil)
		for m := b.from; m < b.to; m++ {
			o := g.members[m]
			for source := range o.sources {
				starts = append(starts, int32(g.starts[m]-g.starts[b.from]+source*o.len()/len(o.sources)))
			}
		}
		proposed := kernels.NewTensor(kernels.F32, t.options.Group.Size(), weights.Len())
		ops = append(ops, &kernels.AllGather{X: weights, Y: proposed}, &kernels.AdaSum{
			Starts: t.statics.constant(integers(append(starts, int32(weights.Len())))),
			Before: t.stretch(b, g.before), Proposed: proposed, Weights: weights,
		})
	}
	return ops
}

// judgeAlike returns a Judge with the ops that give every rank the same ledger after it.
func (t *Trainer) judgeAlike(judge *kernels.Judge) []kernels.Op {
	switch {
	case t.reduces(ReduceServer): // the others have no sums, and judge only for the sake of the log
		return []kernels.Op{judge, &kernels.Broadcast{X: t.ledger}}
	case t.reduces(ReduceAdaSum): // each has sums of its own, so they are judged by the mean of their squares
		ledger := t.flat(t.ledger)
		spare := func() *kernels.Tensor { return kernels.NewTensor(kernels.F32, ledger.Shape...) }
		sum, mean, agreed, rest := spare(), spare(), spare(), kernels.LedgerSquares+1
		return []kernels.Op{
			&kernels.AllReduce{X: ledger, Y: sum},
			multiply(1/float32(t.options.Group.Size()), sum, mean),
			&kernels.Concat{Y: agreed, Parts: []kernels.Part{
				{X: ledger, Count: kernels.LedgerSquares},
				{X: mean, From: kernels.LedgerSquares, Count: 1},
				{X: ledger, From: rest, Count: kernels.LedgerLen - rest},
			}},
			multiply(1, agreed, ledger), judge,
		}
	}
	return []kernels.Op{judge}
}

// tick returns the ops that end a step. The log takes the scores of the whole batch, but the cursor moves only by the
// rank's own images. So in a group each has a clock of its own.
func (t *Trainer) tick(own, logged *kernels.Tensor) []kernels.Op {
	if t.options.Group == nil {
		return []kernels.Op{&kernels.Tick{Scores: logged, Clock: t.clock, Log: t.log}}
	}
	return []kernels.Op{&kernels.Tick{Scores: logged, Clock: t.logClock, Log: t.log}, &kernels.Tick{Scores: own, Clock: t.clock, Log: t.ownLog}}
}

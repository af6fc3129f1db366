package engine

import (
	"cmp"
	"slices"

	"pith/kernels"
)

// The backward pass finishes the last layers' gradients first, so those can travel while it works on the others. They
// go in buckets, since each exchange has a cost of its own.

// The default bucket is an eighth of the gradients, within these bounds. So even a small model sends most of them early.
const leastBucket, mostBucket = 64 << 10, 25 << 20

// bucket is some neighbouring members of a group, from one up to another.
type bucket struct {
	*group
	from, to int
}

// startOf returns where a member starts in the group's lists, or their length for the one after the last.
func (g *group) startOf(member int) int {
	if member == len(g.starts) {
		return g.len
	}
	return g.starts[member]
}

// buckets cuts a group, from its end. Each bucket is closed by the tensor that fills it.
func (t *Trainer) buckets(g *group) (all []bucket) {
	total := 0
	for _, g := range t.learned {
		total += g.weights.Bytes()
	}
	full := cmp.Or(t.options.Parallel.BucketBytes, min(max(total/8, leastBucket), mostBucket))
	for from, to := len(g.members)-1, len(g.members); from >= 0; from-- {
		if from == 0 || (g.startOf(to)-g.starts[from])*kernels.F32.Size() >= full {
			all, to = append(all, bucket{g, from, to}), from
		}
	}
	return all
}

// stretch returns a bucket's part of one of its group's lists.
func (t *Trainer) stretch(b bucket, list *kernels.Tensor) *kernels.Tensor {
	return t.statics.within(list, b.starts[b.from], []int{1, 1, 1, b.startOf(b.to) - b.starts[b.from]})
}

// flat returns a static tensor as one pixel, which is the shape that the general ops take.
func (t *Trainer) flat(static *kernels.Tensor) *kernels.Tensor {
	return t.statics.within(static, 0, []int{1, 1, 1, static.Len()})
}

// exchange adds the collectives to the ops of a forward and a backward pass, each as early as it can start. It returns
// the scores of the whole batch too. The rank's own are a static tensor.
func (t *Trainer) exchange(passes []kernels.Op, s share, level int, own *kernels.Tensor) (ops []kernels.Op, scores *kernels.Tensor) {
	lastUse := map[*kernels.Tensor]int{}
	for i, op := range passes {
		for _, operand := range slices.Concat(op.Operands()) {
			lastUse[operand] = i
		}
	}
	after := map[int][]kernels.Op{}
	pooling, scores := t.poolScores(s, own)
	after[lastUse[own]] = append(pooling, t.averageRunning(s)...)
	for _, g := range t.learning(level) {
		for _, b := range t.buckets(g) {
			ready := 0
			for member := b.from; member < b.to; member++ {
				ready = max(ready, lastUse[g.within(&t.statics, g.written(), member)])
			}
			after[ready] = append(after[ready], t.send(b)...)
		}
	}
	for i, op := range passes {
		ops = append(append(ops, op), after[i]...)
	}
	return ops, scores
}

// send returns the ops that sum a bucket's gradients over the ranks, in float32.
func (t *Trainer) send(b bucket) (ops []kernels.Op) {
	if t.reduces(ReduceAdaSum) {
		return nil
	}
	grads := t.stretch(b, b.grads)
	if b.halves != nil {
		ops = append(ops, &kernels.Convert{X: t.stretch(b, b.halves), Y: grads})
	}
	if t.reduces(ReduceServer) {
		return append(ops, &kernels.Collect{X: grads})
	}
	return append(ops, &kernels.AllReduce{X: grads, Y: grads})
}

// poolScores returns the ops that give every rank the scores of every image. Each lays its own among zeros, so the sum
// is exact.
func (t *Trainer) poolScores(s share, own *kernels.Tensor) (ops []kernels.Op, all *kernels.Tensor) {
	laid, all := t.statics.zeros(kernels.F32, 1, 1, 1, s.images*kernels.ScoreLen), t.statics.zeros(kernels.F32, s.images, kernels.ScoreLen)
	if s.counts() {
		ops = append(ops, &kernels.Concat{Parts: []kernels.Part{{X: t.flat(own), Count: own.Len()}}, At: s.first * kernels.ScoreLen, Y: laid})
	}
	return append(ops, &kernels.AllReduce{X: laid, Y: all}), all
}

// averageRunning returns the ops that replace the running statistics of batch norms that are not synchronised by their
// mean over the ranks, weighted by the shares. The rest of that list agrees already, and is taken from rank 0 alone.
func (t *Trainer) averageRunning(s share) []kernels.Op {
	g := &t.running
	if s.syncNorms || !slices.ContainsFunc(g.members, func(o operand) bool { return o.role == running }) {
		return nil
	}
	if t.averaging[s.images] == nil {
		factors := make([]float32, g.len)
		for m, o := range g.members {
			for i := g.starts[m]; i < g.startOf(m+1); i++ {
				if o.role == running {
					factors[i] = s.part
				} else if s.group.Rank() == 0 {
					factors[i] = 1
				}
			}
		}
		all, weighted := t.flat(g.weights), t.statics.zeros(kernels.F32, 1, 1, 1, g.len)
		t.averaging[s.images] = []kernels.Op{
			&kernels.Combine{Operator: kernels.Times, A: all, B: t.statics.constant(floats(kernels.F32, factors, all.Shape...)), Y: weighted},
			&kernels.AllReduce{X: weighted, Y: all},
		}
	}
	return t.averaging[s.images]
}

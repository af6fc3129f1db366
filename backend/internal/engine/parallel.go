package engine

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"slices"

	"pith/kernels"
)

// With a group, every rank has the same weights and runs its share of each batch. Its loss is multiplied by its part of
// the images, so the sum of the ranks' gradients is that of the whole batch's mean loss. The images' scores are pooled
// too. All that follows the backward pass then sees the same numbers on every rank, and so decides alike.

// Parallel says how the ranks of a group train together.
type Parallel struct {
	// SyncBN standardises by the statistics of the whole batch, and not those of each rank's share.
	SyncBN bool
	// BucketBytes is how many bytes of gradients are worth sending at once. Zero leaves that to the model's size.
	BucketBytes int
	// Reduce is one of Reductions. Empty stands for the first.
	Reduce string
}

// The ways in which the ranks' work becomes one update.
const (
	// ReduceAll sums the gradients on every rank, and each updates its own weights.
	ReduceAll = "allreduce"
	// ReduceServer sums them on rank 0, which updates the weights and sends them out.
	ReduceServer = "parameter_server"
	// ReduceAdaSum lets each rank take a step of its own, and merges the changes of the weights.
	ReduceAdaSum = "adasum"
)

// Reductions lists those ways.
var Reductions = []string{ReduceAll, ReduceServer, ReduceAdaSum}

// Check fails on settings that mean nothing.
func (p Parallel) Check() error {
	if p.Reduce != "" && !slices.Contains(Reductions, p.Reduce) {
		return fmt.Errorf("ranks cannot reduce by %q, only by one of %q", p.Reduce, Reductions)
	} else if p.BucketBytes < 0 {
		return fmt.Errorf("a bucket cannot hold %d bytes; give a size above zero, or zero for the default", p.BucketBytes)
	}
	return nil
}

// Rows returns the stretch of a batch that a rank runs, or all of it for a nil group.
//
// A rank whose share is empty runs the first image, at a weight of zero. No rank has more than one image then, so it
// repeats rank 0's forward pass exactly, and can neither widen a range nor overflow on its own.
func Rows(batch int, group kernels.Group) (first, count int) {
	if group == nil {
		return 0, batch
	}
	if first, count = kernels.Share(batch, group.Rank(), group.Size()); count == 0 {
		return 0, 1
	}
	return first, count
}

// share is one rank's part of a batch. Its zero value serves where there is no group.
type share struct {
	group     kernels.Group
	syncNorms bool
	// images counts the whole batch, and first those before the rank's Rows.
	images, first int
	// part is the rank's fraction of the images, and weight what its mean loss is multiplied by.
	part, weight float32
}

func (t *Trainer) shareOf(v variant) share {
	group := t.options.Group
	if group == nil {
		return share{}
	}
	s := share{group: group, syncNorms: t.options.Parallel.SyncBN, images: v.batch}
	s.first, _ = Rows(v.batch, group)
	_, own := kernels.Share(v.batch, group.Rank(), group.Size())
	s.part = float32(own) / float32(v.batch)
	// Where each rank follows its own gradient, it is their mean that must be the batch's.
	if s.weight = s.part; t.reduces(ReduceAdaSum) && v.work != estimate {
		s.weight = float32(own*group.Size()) / float32(v.batch)
	}
	return s
}

func (s share) lossWeight() float32 {
	if s.group == nil {
		return 1
	}
	return s.weight
}

// syncs reports whether a batch norm of values of a shape takes the whole batch's statistics. It also does where a rank
// would have just one value in a channel, which would stop its gradient and drag the running variance to zero.
func (s share) syncs(shape []int) bool {
	return s.syncNorms || s.group != nil && shape[1]*shape[2] == 1 && s.images < 2*s.group.Size()
}

// counts reports whether the rank's images are its own, and no stand-in.
func (s share) counts() bool { return s.group == nil || s.part > 0 }

// reduces reports whether there is a group that works in that way.
func (t *Trainer) reduces(way string) bool {
	return t.options.Group != nil && cmp.Or(t.options.Parallel.Reduce, ReduceAll) == way
}

// follows reports whether the rank leaves the optimizer's work to a parameter server.
func (t *Trainer) follows() bool { return t.reduces(ReduceServer) && t.options.Group.Rank() != 0 }

// Exchanges returns a hash of the programs' collectives. Ranks can train together only if theirs are equal.
func (t *Trainer) Exchanges() uint64 {
	h := fnv.New64a()
	for _, op := range slices.Concat(t.compiled...) {
		if _, ok := op.(kernels.Collective); ok {
			_, writes := op.Operands()
			fmt.Fprintf(h, "%T %d %q", op, writes[0].Len(), t.owners[op])
		}
	}
	return h.Sum64()
}

// sumOfRanks adds up an F32 value over the ranks, into a tensor.
func (g *graph) sumOfRanks(x node, sum *kernels.Tensor) node {
	return g.apply(op{name: "sum of ranks", kernel: func(in tensors, y *kernels.Tensor) kernels.Op {
		return &kernels.AllReduce{X: in[0], Y: y}
	}}, sum, x)
}

// ofAllRanks stacks each rank's F32 value.
func (f *forward) ofAllRanks(x node) node {
	return f.apply(op{name: "all ranks", kernel: func(in tensors, y *kernels.Tensor) kernels.Op {
		return &kernels.AllGather{X: in[0], Y: y}
	}}, f.shaped(x, slices.Concat([]int{f.share.group.Size()}, f.shape(x))), x)
}

// syncedNorm standardises by the whole batch.
//
// On the way back, a value's gradient needs the means of two sums over the whole batch. The kernel divides by its own
// count, so it is given the rank's part of the sums. The gradient of the affine stays the rank's own, like any other.
func (f *forward) syncedNorm(epsilon, momentum float32, x, affine, running node) node {
	own := f.apply(op{name: "moments", kernel: func(in tensors, stats *kernels.Tensor) kernels.Op {
		return &kernels.Moments{Epsilon: epsilon, X: in[0], Stats: stats}
	}}, f.like(running), x)
	stats := f.apply(op{name: "merge moments", kernel: func(in tensors, stats *kernels.Tensor) kernels.Op {
		return &kernels.MergeMoments{
			Epsilon: epsilon, Momentum: momentum, Images: f.share.images, Pixels: f.shape(x)[1] * f.shape(x)[2],
			Shares: in[0], Running: in[1], Stats: stats,
		}
	}}, f.like(running), f.ofAllRanks(own), running)
	return f.normalize(x, affine, stats, func(own node) node { return f.times(f.share.part, f.sumOfRanks(own, f.like(own))) })
}

// peaks returns a value whose peak is that of x over the whole batch.
func (f *forward) peaks(x node) node {
	if f.share.group == nil {
		return x
	}
	return f.ofAllRanks(f.observe(kernels.BatchPeak, x, nil, nil))
}

// meanMap returns the mean of the F32 x over the images of the whole batch.
func (f *forward) meanMap(x node) node {
	if f.batch > 1 {
		x = f.reduce(kernels.Plus, 1/float32(f.batch), slices.Concat([]int{1}, f.shape(x)[1:]), x)
	}
	if f.share.group == nil {
		return x
	}
	return f.sumOfRanks(f.times(f.share.part, x), f.like(x))
}

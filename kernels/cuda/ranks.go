//go:build pith_cuda

package cuda

import (
	"errors"
	"fmt"

	"gorgonia.org/cu"

	"pith/kernels"
	"pith/kernels/cuda/internal/nccl"
	"pith/kernels/cuda/internal/source"
)

// Join connects the GPUs of a group, unless they still are.
func (d *device) Join(group kernels.Group) error {
	joiner := nccl.Joiner{
		Group: group, Find: d.findNCCL, Patience: d.patience,
		Enter: func() error { return failure("use the GPU", cu.SetCurrentContext(d.context)) },
	}
	return d.thread.do(func() (err error) {
		_ = d.wait() // The communicator may be replaced. If the GPU has faulted, the next Wait says so.
		d.exchanging = nil
		d.comm, err = joiner.Join(d.comm)
		return err
	})
}

// await makes a call that may block until the programs that were started have finished. If those have collectives, it
// ends when a rank is lost, with an error.
func (d *device) await(wait func() error) error {
	if d.exchanging == nil {
		return wait()
	}
	return d.exchanging.Await(d.patience, wait)
}

// lowerShared lowers an op that serves several ranks, and reports whether op was one.
func (b *builder) lowerShared(op kernels.Op) bool {
	switch o := op.(type) {
	case kernels.Collective:
		b.collective(o)
	case *kernels.MergeMoments:
		channels := o.Stats.Len() / 2
		b.launch(scalar(source.Ranks, kernels.F32), "merge_moments", line(channels),
			channels, o.Shares.Len()/o.Stats.Len(), o.Images, o.Pixels, o.Epsilon, o.Momentum, o.Shares, o.Stats, o.Running)
	case *kernels.AdaSum:
		b.adaSum(o)
	default:
		return false
	}
	return true
}

func (b *builder) collective(op kernels.Collective) {
	comm := b.device.comm
	if comm == nil || comm.Group() != b.options.Group {
		b.fail(errors.New("it needs a group of ranks that the device has joined"))
		return
	}
	reads, writes := op.Operands()
	x, y, parts := reads[0], writes[0], 1
	if _, ok := op.(*kernels.AllGather); ok {
		parts = comm.Group().Size()
	}
	if x.Type != kernels.F32 || y.Type != kernels.F32 || y.Len() != parts*x.Len() {
		b.fail(fmt.Errorf("%d ranks cannot make %v from %v", comm.Group().Size(), y, x))
		return
	}
	from, to, s := nccl.Address(address(x)), nccl.Address(address(y)), nccl.Stream(b.device.streams[b.stream].raw())
	b.comm, b.launches = comm, append(b.launches, func() error {
		switch op.(type) {
		case *kernels.AllGather:
			return comm.AllGather(from, to, x.Len(), s)
		case *kernels.Collect:
			return comm.Reduce(to, x.Len(), s)
		case *kernels.Broadcast:
			return comm.Broadcast(to, x.Len(), s)
		}
		return comm.AllReduce(from, to, x.Len(), s)
	})
}

// pieceValues is the most values of a stretch that one block of an AdaSum takes.
const pieceValues = 32 * lineThreads

// adaSum has two launches for each round. The first round leaves a row of changes for each pair of ranks, the later ones
// merge those rows in place, and the last writes the weights.
func (b *builder) adaSum(o *kernels.AdaSum) {
	n, starts := o.Weights.Len(), download[int32](b, o.Starts)
	const words = 4 // in a Piece
	var pieces []int32
	for i, end := range starts[1:] {
		if starts[i] < 0 || end < starts[i] || int(end) > n {
			b.fail(fmt.Errorf("%v has no stretch from %d to %d", o.Weights, starts[i], end))
			return
		}
		first, count := int32(len(pieces)/words), int32(divideUp(int(end-starts[i]), pieceValues))
		for k := range count {
			from := starts[i] + k*pieceValues
			pieces = append(pieces, from, from+min(pieceValues, end-from), first, count)
		}
	}
	rows, blocks, m := o.Proposed.Len()/n, len(pieces)/words, scalar(source.Ranks, kernels.F32)
	table, dots := upload(b, kernels.I32, pieces, len(pieces)), b.temporary(kernels.F32, divideUp(rows, 2), blocks, 3)
	in, less, step, rounds := o.Proposed, o.Before, n, adaSumRounds(o)
	for round := range rounds {
		out, plus := in, (*kernels.Tensor)(nil)
		switch round {
		case rounds - 1:
			out, plus = o.Weights, o.Before
		case 0:
			out = b.temporary(kernels.F32, divideUp(rows, 2), n)
		}
		g, outStep := newGrid(blocks, divideUp(rows, 2), lineThreads, 1), n<<round
		b.launch(m, "adasum_dots", g, table, rows, in, step, less, dots)
		b.launch(m, "adasum_merge", g, table, rows, in, step, less, dots, float32(kernels.AdaSumEpsilon), out, outStep, plus)
		in, less, step, rows = out, nil, outStep, divideUp(rows, 2)
	}
}

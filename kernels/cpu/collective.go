package cpu

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"pith/kernels"
	"pith/kernels/host"
	"pith/kernels/reference"
)

func init() {
	register(exchange[*kernels.AllReduce])
	register(exchange[*kernels.AllGather])
	register(exchange[*kernels.Collect])
	register(exchange[*kernels.Broadcast])
	register((*compiler).mergeMoments)
	register((*compiler).adaSum)
}

// exchange plans the start of a collective. The group carries it on while later stages run.
func exchange[O kernels.Collective](c *compiler, o O) error {
	start, err := host.Exchanger(o, c.group)
	p := c.program
	c.parallel(0, nil).check = func() error {
		p.started = append(p.started, start())
		return nil
	}
	_, writes := o.Operands()
	c.travelling = append(c.travelling, writes[0])
	return err
}

// awaitOperands plans a wait for the last collective whose memory an op needs, and so for all before it.
func (c *compiler) awaitOperands(op kernels.Op) {
	for i, t := range slices.Backward(c.travelling) {
		if slices.ContainsFunc(slices.Concat(op.Operands()), t.Overlaps) {
			p := c.program
			c.parallel(0, nil).check = func() error { return p.await(i + 1) }
			c.travelling = c.travelling[i+1:]
			return
		}
	}
}

// await waits for the n oldest of the exchanges that are under way.
func (p *program) await(n int) (err error) {
	for _, e := range p.started[:n] {
		err = cmp.Or(err, e.Wait())
	}
	p.started = slices.Delete(p.started, 0, n)
	return err
}

func (c *compiler) mergeMoments(o *kernels.MergeMoments) error {
	if o.Images < 1 || o.Pixels < 1 {
		return fmt.Errorf("%d images of %d pixels have no moments", o.Images, o.Pixels)
	}
	shares, stats, running := floats(o.Shares), floats(o.Stats), floats(o.Running)
	c.serial(func() { reference.MergeMoments(o, shares, stats, running) })
	pair := 2 * o.Stats.Channels()
	return errors.Join(holds(kernels.F32, pair, o.Stats, o.Running), holds(kernels.F32, o.Shares.Shape[0]*pair, o.Shares))
}

// adaSum reads the changes only twice. Their merge is a weighted sum of them, and the weights follow from their dot
// products with each other. So the rounds work on a few coordinates, and not on whole tensors.
func (c *compiler) adaSum(o *kernels.AdaSum) error {
	ranks, n := o.Proposed.Shape[0], o.Weights.Len()
	if err := errors.Join(
		holds(kernels.F32, n, o.Before, o.Weights), holds(kernels.F32, ranks*n, o.Proposed), holds(kernels.I32, o.Starts.Len(), o.Starts),
	); err != nil {
		return err
	}
	before, proposed, weights, starts := floats(o.Before), floats(o.Proposed), floats(o.Weights), int32s(o.Starts)
	if !o.Starts.Constant || !slices.IsSorted(starts) || starts[0] != 0 || int(starts[len(starts)-1]) != n {
		return fmt.Errorf("its starts must be constant, and rise from 0 to %d", n)
	}
	pieces := slices.Collect(slices.Chunk(kernels.Pieces(starts, grain), kernels.PieceLen))
	// Each piece has a square of dot products. The first square of a stretch ends with the weights in its first row.
	squares, coordinates := reserve[float64](&c.sharedPlan, len(pieces)*ranks*ranks), reserve[float64](&c.localPlan, ranks*ranks)
	square := func(piece int32) []float64 { return squares.in(&c.shared)[int(piece)*ranks*ranks:][:ranks*ranks] }

	c.parallel(len(pieces), func(_ *worker, task int) {
		from, to, dots := pieces[task][kernels.PieceFrom], pieces[task][kernels.PieceTo], square(int32(task))
		for r := range ranks {
			for s := range r + 1 {
				a, b, sum := proposed[r*n:][from:to], proposed[s*n:][from:to], 0.0
				for i, old := range before[from:to] {
					sum += (float64(a[i]) - float64(old)) * (float64(b[i]) - float64(old))
				}
				dots[r*ranks+s], dots[s*ranks+r] = sum, sum
			}
		}
	})
	c.parallel(len(pieces), func(w *worker, task int) {
		first, last := pieces[task][kernels.PieceFirst], pieces[task][kernels.PieceLast]
		if int(first) != task {
			return
		}
		dots := square(first)
		for piece := first + 1; piece <= last; piece++ {
			for i, dot := range square(piece) {
				dots[i] += dot
			}
		}
		copy(dots, mergeWeights(dots, coordinates.in(&w.local), ranks))
	})
	c.parallel(len(pieces), func(_ *worker, task int) {
		by := square(pieces[task][kernels.PieceFirst])[:ranks]
		for i := int(pieces[task][kernels.PieceFrom]); i < int(pieces[task][kernels.PieceTo]); i++ {
			old, change := float64(before[i]), 0.0
			for r, weight := range by {
				change += weight * (float64(proposed[r*n+i]) - old)
			}
			weights[i] = float32(old + change)
		}
	})
	return nil
}

// mergeWeights returns how much of each rank's change is in their merge, given the square of their dot products.
func mergeWeights(dots, spare []float64, ranks int) []float64 {
	clear(spare)
	changes := slices.Collect(slices.Chunk(spare, ranks))
	for r := range changes {
		changes[r][r] = 1
	}
	return reference.MergeChanges(changes, func(a, b []float64) (sum float64) {
		for i, dot := range dots {
			sum += a[i/ranks] * b[i%ranks] * dot
		}
		return sum
	})
}

package engine

import (
	"math"
	"slices"
	"sync"

	"pith/backend/internal/model"
	"pith/backend/internal/optim"
	"pith/kernels"
)

// THOR takes the curvature of a layer to be the Kronecker product of two covariances: that of the gradients of its
// outputs, and that of its input patches. Dividing the gradient by it is then a product with one inverse on each side.
//
// Every few steps, a program of its own runs the coming batch forward and backward to estimate both, and the host
// inverts them. All other steps use those inverses as they are.

// factors belongs to the filters of one layer.
type factors struct {
	operand
	group  *group
	member int
	// left is of the outputs, and right of the inputs.
	left, right factor
}

// factor holds the blocks of a covariance, and of its inverse.
type factor struct{ estimate, inverse *kernels.Tensor }

func (r *restoring) addFactors() {
	for _, g := range r.learned {
		for i, o := range g.members {
			if g.filters && plainFilters(r.model.Layer(o.layer)) {
				r.factors = append(r.factors, &factors{
					operand: o, group: g, member: i,
					left: r.factor(o.sources[0]+leftSuffix, o.outputs), right: r.factor(o.sources[0]+rightSuffix, o.inputs*o.places),
				})
			}
		}
	}
}

// factor adds a factor of that size, whose inverse starts as the state says, or else as the identity.
func (r *restoring) factor(name string, size int) factor {
	side := min(size, r.options.Update.Curvature.Block)
	inverse := model.Floats(roundUp(size, side)/side, side, side)
	for row := range roundUp(size, side) {
		inverse.F32[row*side+row%side] = 1
	}
	if r.has(name, inverse.Len()) {
		copy(inverse.F32, r.options.State[name].F32)
	}
	return factor{r.statics.zeros(kernels.F32, inverse.Shape...), r.statics.add(floats(kernels.F32, inverse.F32, inverse.Shape...))}
}

// estimates returns the ops that compute the covariances. For a convolution they are those of the batch's mean maps.
func (t *Trainer) estimates(f *forward) []kernels.Op {
	var roots []node
	for _, k := range t.factors {
		l := t.model.Layer(k.layer)
		covariance := func(x node, w kernels.Window, channels int, blocks *kernels.Tensor) node {
			of := op{name: "covariance", kernel: func(in tensors, blocks *kernels.Tensor) kernels.Op {
				return &kernels.Covariance{Window: w, Inputs: channels, X: in[0], Blocks: blocks}
			}}
			switch x = f.convert(x, kernels.F32); {
			case l.Kind == model.Conv:
				return f.apply(of, blocks, f.meanMap(x))
			case t.ranks == nil:
				return f.apply(of, blocks, x)
			case !f.share.counts():
				x = f.times(0, x)
			}
			return f.sumOfRanks(f.apply(of, kernels.NewTensor(kernels.F32, blocks.Shape...), x), blocks)
		}
		pixel := kernels.Size{H: 1, W: 1}
		seen := f.taps[f.operand(l, filters)]
		roots = append(roots,
			covariance(seen.dy, kernels.Window{Size: pixel, Stride: pixel}, k.outputs, k.left.estimate),
			covariance(seen.x, t.layout.window(l), k.inputs, k.right.estimate),
		)
	}
	ops := f.lower(roots...)
	for _, o := range ops {
		switch o := o.(type) { // the step itself will count this batch
		case *kernels.Moments:
			o.Running = nil
		case *kernels.MergeMoments:
			o.Running = nil
		case *kernels.Observe:
			o.Dry = true
		}
	}
	return ops
}

// refreshFactors estimates the factors from the batch at the cursor, and inverts them.
func (t *Trainer) refreshFactors(batch int) error {
	if err := t.run(variant{batch: batch, work: estimate}); err != nil {
		return err
	}
	ledger, err := kernels.Download[float32](t.ledger)
	if err != nil {
		return err
	}
	// The gradients are those of the scaled mean loss, and this makes them those of each image's own.
	own := float64(batch) / float64(ledger[kernels.LedgerScale])
	damping := t.options.Update.Curvature.DampingAt(t.step, t.course.perEpoch)
	for _, k := range t.factors {
		out := t.layout[k.layer]
		positions := float64(out.H * out.W)
		samples := positions
		if t.model.Layer(k.layer).Kind == model.Dense {
			samples = float64(batch)
		}
		shift, gain := math.Sqrt(damping/positions), 1/math.Sqrt(positions)
		if err := k.left.invert(own*own/samples, shift, gain); err != nil {
			return err
		}
		if err := k.right.invert(1/samples, shift, gain); err != nil {
			return err
		}
	}
	return nil
}

// invert sets the inverse to gain·(scale·estimate + shift·I)⁻¹. An estimate that has overflowed leaves the old one.
func (f factor) invert(scale, shift, gain float64) error {
	blocks, err := kernels.Download[float32](f.estimate)
	if err != nil || slices.ContainsFunc(blocks, model.NotFinite) {
		return err
	}
	side := f.estimate.Channels()
	var all sync.WaitGroup
	for block := range slices.Chunk(blocks, side*side) {
		all.Go(func() { optim.Invert(block, side, scale, shift, gain) })
	}
	all.Wait()
	return kernels.Upload(f.inverse, blocks)
}

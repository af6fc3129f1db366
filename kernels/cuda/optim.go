//go:build pith_cuda

package cuda

import (
	"math"

	"pith/kernels"
	"pith/kernels/cuda/internal/source"
)

// lowerOptim lowers an op of the optimizer, and reports whether op was one.
func (b *builder) lowerOptim(op kernels.Op) bool {
	plain := scalar(source.Optim, kernels.F32)
	switch o := op.(type) {
	case *kernels.SGD:
		b.update("sgd", o, (*kernels.Tensor)(nil))
	case *kernels.LARS:
		ratio, g := b.temporary(kernels.F32, 1), summing(o.Weights.Len()/4)
		partials := b.temporary(kernels.F32, 2, g.blocks.x)
		b.launch(plain, "lars_squares", g, o.Weights.Len(), o.Weights, o.Grad, partials)
		b.launch(plain, "lars_ratio", line(1), g.blocks.x, partials, o.Trust, o.Decay, o.Epsilon, o.Cap, o.Rates, o.Clock, o.Ledger, ratio)
		b.update("sgd", &o.SGD, ratio)
	case *kernels.RMSProp:
		b.update("rms_prop", &o.SGD, o.Memory, o.Epsilon, o.Inside, o.Squares)
	case *kernels.Adam:
		corrections, log := b.temporary(kernels.F32, 2), func(beta float32) float32 { return float32(math.Log(float64(beta))) }
		b.launch(scalar(source.Update, kernels.F32), "adam_count", newGrid(1, 1, 1, 1), log(o.Momentum), log(o.Memory), o.Uncorrected, o.Ledger, o.Count, corrections)
		b.update("adam", &o.SGD, o.Memory, o.Epsilon, o.Shrink, corrections, o.Squares)

	case *kernels.Accumulate:
		m := source.For(source.Optim, o.Grad.Type, o.Grad.Len())
		g := summing(o.Grad.Len() / m.Width)
		partials := b.temporary(kernels.F32, g.blocks.x)
		b.launch(m, "accumulate", g, o.Grad.Len()/m.Width, o.Images, o.Grad, o.Ledger, o.Sum, partials)
		b.launch(plain, "enter_squares", line(1), g.blocks.x, partials, o.Ledger)
	case *kernels.Judge:
		b.launch(plain, "judge", line(1), o.Scores.Shape[0], o.Guard, o.Final, o.Clip, o.Guess, o.Growth, o.Backoff, o.Interval, o.Patience,
			float32(kernels.LeastScale), float32(kernels.MostScale), o.Scores, o.Ledger, o.Logged)
	case *kernels.Rollback:
		b.eachValue(source.Optim, "rollback", o.Live, o.Ledger, o.Live, o.Saved)

	case *kernels.Centralize:
		filters, height, width, padded := o.Grad.NHWC()
		b.launch(plain, "centralize", line(filters*lineThreads), height*width, padded, o.Inputs, o.Grad)
	case *kernels.Covariance:
		images, height, width, padded := o.X.NHWC()
		out := o.Positions(kernels.Size{H: height, W: width})
		b.launch(plain, "covariance", line(o.Blocks.Len()), o.Blocks.Len(), o.Blocks.Channels(), images, height, width, padded, o.Inputs, out.H, out.W,
			o.Size.H, o.Size.W, o.Stride.H, o.Stride.W, o.Pad.Top, o.Pad.Left, o.Gap.H+1, o.Gap.W+1, o.X, o.Blocks)
	case *kernels.Precondition:
		_, height, width, padded := o.Grad.NHWC()
		half := b.temporary(kernels.F32, o.Outputs, o.Inputs*height*width)
		b.launch(plain, "precondition_left", line(half.Len()), o.Outputs, height*width, padded, o.Inputs, o.Left.Channels(), o.Left, o.Grad, half)
		b.launch(plain, "precondition_right", line(half.Len()), o.Outputs, height*width, padded, o.Inputs, o.Right.Channels(), o.Right, half, o.Grad)

	case *kernels.Mask:
		b.mask(o)
	case *kernels.Tie:
		b.tie(o)
	default:
		return false
	}
	return true
}

// summing returns a grid whose blocks each leave a part of a sum over some items, for one more block to finish.
func summing(items int) grid { return line(min(max(items, 1), 1024*lineThreads)) }

// update launches a kernel that declares UPDATE_ARGUMENTS ahead of its own.
func (b *builder) update(name string, o *kernels.SGD, own ...any) {
	typed, grad, wideGrad := o.Grad, o.Grad, (*kernels.Tensor)(nil)
	if o.Rounded != nil && o.Rounded.Type != o.Grad.Type {
		typed, grad, wideGrad = o.Rounded, nil, o.Grad
	}
	shared := []any{o.Momentum, o.Decay, o.Nesterov, grad, wideGrad, o.Rates, o.Clock, o.Ledger, o.Weights, o.Velocity, o.Rounded}
	b.eachValue(source.Update, name, typed, append(shared, own...)...)
}

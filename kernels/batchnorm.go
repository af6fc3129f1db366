package kernels

// Batch norm is two ops forward and two backward. In each direction the first reduces the batch to two numbers a
// channel, and the second applies them to every value. Those pairs are F32 tensors (2,C), and the rest are float:
//
//	Stats    mean; 1/sqrt(variance + epsilon)
//	Running  mean; variance
//	Affine   scale; shift
//	DAffine  the gradients of scale; of shift

// BundleBytes is the size of a bundle: neighbouring channels of a pixel, which a wide kernel takes at once.
//
// A Mask (U8) has a byte for each bundle of a float tensor. Its bit i is set if the activation let the gradient of the
// bundle's value i through, and its spare bits are clear. The backward pass reads that in place of a ReLU's output,
// which is sixteen times the size. Masks and Peaks exist only for pixels of whole bundles.
const BundleBytes = 16

// Moments computes the Stats of X from its biased variance, which must stay accurate when the mean is a hundred
// times the deviation. It moves Running by the share Momentum towards the mean and the unbiased variance.
type Moments struct {
	Epsilon, Momentum float32
	X, Stats          *Tensor
	Running           *Tensor // optional
	// Extremes, if set, is a float (2,1,1,C) for each channel's lowest value and its highest, or NaN if it has one.
	Extremes *Tensor
}

// Operands implements Op.
func (o *Moments) Operands() (reads, writes []*Tensor) {
	return list(o.X, o.Running), list(o.Stats, o.Running, o.Extremes)
}

// Normalize computes Y = Activation(x̂·scale + shift + Residual), where x̂ is X standardised by Stats.
//
// With a Range it also does the work of a FakeQuantize: on the activation's result if there is no Residual, and else on
// what the Residual is added to. The values are rounded to their type before that and after it.
type Normalize struct {
	Activation       Activation
	X, Stats, Affine *Tensor
	Residual         *Tensor // optional
	Y                *Tensor

	Limit int
	Range *Tensor // optional
	// Mask, if set, marks the activation's results that lie above zero, and for ReLU6 below 6, once they are rounded.
	Mask *Tensor
	// Peaks, if set, is an F32 for each bundle of a pixel: the largest magnitude that it has anywhere in Y, or NaN.
	Peaks *Tensor
}

// Operands implements Op.
func (o *Normalize) Operands() (reads, writes []*Tensor) {
	return list(o.X, o.Stats, o.Affine, o.Residual, o.Range), list(o.Y, o.Mask, o.Peaks)
}

// MayOverwrite implements InPlace.
func (o *Normalize) MayOverwrite() (*Tensor, []*Tensor) { return o.Y, list(o.X, o.Residual) }

// NormalizeGradSums computes DAffine: the sums of g·x̂ and of g over each channel.
//
// g is DY. With Y, the output of a ReLU that followed the batch norm, g is DY where Y is above zero and zero
// elsewhere, and is written to G. A Mask may stand in for Y, and then G may be left out.
type NormalizeGradSums struct {
	X, Stats, DY *Tensor
	Y, Mask, G   *Tensor // optional
	// Capped says that Y is the output of a ReLU6, so g is zero where Y is 6 as well.
	Capped  bool
	DAffine *Tensor
}

// Operands implements Op.
func (o *NormalizeGradSums) Operands() (reads, writes []*Tensor) {
	return list(o.X, o.Stats, o.DY, o.Y, o.Mask), list(o.G, o.DAffine)
}

// MayOverwrite implements InPlace.
func (o *NormalizeGradSums) MayOverwrite() (*Tensor, []*Tensor) { return o.G, list(o.DY) }

// NormalizeGradInput computes DX, the gradient of X through both Normalize and Moments.
type NormalizeGradInput struct {
	X, Stats, Affine, DY, DAffine, DX *Tensor
	// Mask, if set, says where DY counts. Elsewhere it is taken as zero.
	Mask *Tensor
}

// Operands implements Op.
func (o *NormalizeGradInput) Operands() (reads, writes []*Tensor) {
	return list(o.X, o.Stats, o.Affine, o.DY, o.DAffine, o.Mask), list(o.DX)
}

// MayOverwrite implements InPlace.
func (o *NormalizeGradInput) MayOverwrite() (*Tensor, []*Tensor) { return o.DX, list(o.DY, o.X) }

// NormalizePool is a Normalize with a ReLU, and the MaxPool of that, without the large tensor between them. The ReLU
// never turns two values' order around, so the winner of a window is that of x times the sign of its channel's scale.
// Winners, shaped as Y, receives its x. Only winners get a gradient, so NormalizeGradSums needs no other values.
type NormalizePool struct {
	Window
	X, Stats, Affine   *Tensor
	Y, Argmax, Winners *Tensor
}

// Operands implements Op.
func (o *NormalizePool) Operands() (reads, writes []*Tensor) {
	return list(o.X, o.Stats, o.Affine), list(o.Y, o.Argmax, o.Winners)
}

// NormalizePoolGrad is a MaxPoolGrad of DY, and the NormalizeGradInput of that.
type NormalizePoolGrad struct {
	Window
	X, Stats, Affine, DY, Argmax, DAffine, DX *Tensor
}

// Operands implements Op.
func (o *NormalizePoolGrad) Operands() (reads, writes []*Tensor) {
	return list(o.X, o.Stats, o.Affine, o.DY, o.Argmax, o.DAffine), list(o.DX)
}

// MayOverwrite implements InPlace.
func (o *NormalizePoolGrad) MayOverwrite() (*Tensor, []*Tensor) { return o.DX, list(o.X) }

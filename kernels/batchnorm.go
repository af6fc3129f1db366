package kernels

// Batch norm is two ops forward and two backward. In each direction the first reduces the batch to two numbers a
// channel, and the second applies them to every value. Those pairs are F32 tensors (2,C), and the rest are float:
//
//	Stats    mean; 1/sqrt(variance + epsilon)
//	Running  mean; variance
//	Affine   scale; shift
//	DAffine  the gradients of scale; of shift

// Moments computes the Stats of X from its biased variance, which must stay accurate when the mean is a hundred
// times the deviation. It moves Running by the share Momentum towards the mean and the unbiased variance.
type Moments struct {
	Epsilon, Momentum float32
	X, Stats          *Tensor
	Running           *Tensor // optional
}

// Operands implements Op.
func (o *Moments) Operands() (reads, writes []*Tensor) {
	return list(o.X, o.Running), list(o.Stats, o.Running)
}

// Normalize computes Y = Activation(x̂·scale + shift + Residual), where x̂ is X standardised by Stats.
type Normalize struct {
	Activation       Activation
	X, Stats, Affine *Tensor
	Residual         *Tensor // optional
	Y                *Tensor
}

// Operands implements Op.
func (o *Normalize) Operands() (reads, writes []*Tensor) {
	return list(o.X, o.Stats, o.Affine, o.Residual), list(o.Y)
}

// MayOverwrite implements InPlace.
func (o *Normalize) MayOverwrite() (*Tensor, []*Tensor) { return o.Y, list(o.X, o.Residual) }

// NormalizeGradSums computes DAffine: the sums of g·x̂ and of g over each channel.
//
// g is DY. With Y, the output of a ReLU that followed the batch norm, g is DY where Y is above zero and zero
// elsewhere, and is written to G.
type NormalizeGradSums struct {
	X, Stats, DY *Tensor
	Y, G         *Tensor // optional: both or neither
	DAffine      *Tensor
}

// Operands implements Op.
func (o *NormalizeGradSums) Operands() (reads, writes []*Tensor) {
	return list(o.X, o.Stats, o.DY, o.Y), list(o.G, o.DAffine)
}

// MayOverwrite implements InPlace.
func (o *NormalizeGradSums) MayOverwrite() (*Tensor, []*Tensor) { return o.G, list(o.DY) }

// NormalizeGradInput computes DX, the gradient of X through both Normalize and Moments.
type NormalizeGradInput struct {
	X, Stats, Affine, DY, DAffine, DX *Tensor
}

// Operands implements Op.
func (o *NormalizeGradInput) Operands() (reads, writes []*Tensor) {
	return list(o.X, o.Stats, o.Affine, o.DY, o.DAffine), list(o.DX)
}

// MayOverwrite implements InPlace.
func (o *NormalizeGradInput) MayOverwrite() (*Tensor, []*Tensor) { return o.DX, list(o.DY, o.X) }

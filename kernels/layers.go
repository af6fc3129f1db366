package kernels

// Geometry describes a convolution of x (N,H,W,C) with w (K,R,S,C/Groups) to y (N,OH,OW,K). The window's size is
// (R,S). A dense layer is the convolution whose window is its whole input.
type Geometry struct {
	Window
	Groups int
}

// Conv computes Y = Activation(X ⋆ W + Bias + Residual). Bias (K) is F32, and the rest are float.
type Conv struct {
	Geometry
	Activation     Activation
	X, W           *Tensor
	Bias, Residual *Tensor // optional
	Y              *Tensor
}

// Operands implements Op.
func (o *Conv) Operands() (reads, writes []*Tensor) {
	return list(o.X, o.W, o.Bias, o.Residual), list(o.Y)
}

// ConvGradInput computes DX, the gradient of a convolution's input, plus Addend. All are float.
type ConvGradInput struct {
	Geometry
	DY, W  *Tensor
	Addend *Tensor // optional
	DX     *Tensor
}

// Operands implements Op.
func (o *ConvGradInput) Operands() (reads, writes []*Tensor) {
	return list(o.DY, o.W, o.Addend), list(o.DX)
}

// MayOverwrite implements InPlace.
func (o *ConvGradInput) MayOverwrite() (*Tensor, []*Tensor) { return o.DX, list(o.Addend) }

// ConvGradFilter computes DW, the gradient of a convolution's filters. All are float.
type ConvGradFilter struct {
	Geometry
	X, DY, DW *Tensor
}

// Operands implements Op.
func (o *ConvGradFilter) Operands() (reads, writes []*Tensor) { return list(o.X, o.DY), list(o.DW) }

// ChannelSum adds up each channel of the float X into Sum (C), which is F32. It is the gradient of a bias.
type ChannelSum struct{ X, Sum *Tensor }

// Operands implements Op.
func (o *ChannelSum) Operands() (reads, writes []*Tensor) { return list(o.X), list(o.Sum) }

// Add computes Y = Activation(A + B) on floats of one shape. Without B it is the activation alone.
type Add struct {
	Activation Activation
	A          *Tensor
	B          *Tensor // optional
	Y          *Tensor
}

// Operands implements Op.
func (o *Add) Operands() (reads, writes []*Tensor) { return list(o.A, o.B), list(o.Y) }

// MayOverwrite implements InPlace.
func (o *Add) MayOverwrite() (*Tensor, []*Tensor) { return o.Y, list(o.A, o.B) }

// ReLUGrad computes DX = DY where the ReLU's output Y is above zero, and zero elsewhere. All are float.
type ReLUGrad struct{ Y, DY, DX *Tensor }

// Operands implements Op.
func (o *ReLUGrad) Operands() (reads, writes []*Tensor) { return list(o.Y, o.DY), list(o.DX) }

// MayOverwrite implements InPlace.
func (o *ReLUGrad) MayOverwrite() (*Tensor, []*Tensor) { return o.DX, list(o.DY) }

// MaxPool takes the largest value under each window, of a float or I8 X. Padding never wins, and NaN always does.
// Argmax (U8, shaped as Y; float X only) records the winner's place in the window, row by row, the first of equals.
type MaxPool struct {
	Window
	X, Y   *Tensor
	Argmax *Tensor // optional
}

// Operands implements Op.
func (o *MaxPool) Operands() (reads, writes []*Tensor) { return list(o.X), list(o.Y, o.Argmax) }

// MaxPoolGrad sends each value of DY to its window's winner in DX.
type MaxPoolGrad struct {
	Window
	DY, Argmax, DX *Tensor
}

// Operands implements Op.
func (o *MaxPoolGrad) Operands() (reads, writes []*Tensor) { return list(o.DY, o.Argmax), list(o.DX) }

// AvgPool takes the mean of the floats under each window. Padding counts as zeros.
type AvgPool struct {
	Window
	X, Y *Tensor
}

// Operands implements Op.
func (o *AvgPool) Operands() (reads, writes []*Tensor) { return list(o.X), list(o.Y) }

// AvgPoolGrad shares each value of DY equally over its window in DX.
type AvgPoolGrad struct {
	Window
	DY, DX *Tensor
}

// Operands implements Op.
func (o *AvgPoolGrad) Operands() (reads, writes []*Tensor) { return list(o.DY), list(o.DX) }

package kernels

// An integer activation q is an I8 that stands for the real number scale·(q - zero). The ops below take scales as
// ready-made float32 multipliers. Each ends by rounding half to even, adding the output's zero point and clamping
// to [-128, 127]; with ReLU the lower bound is that zero point.

// IntConv convolves the I8 X with the I8 W, whose values lie within ±127. Padding holds XZero.
//
//	sum = Σ (x - XZero)·w + Bias[k]   exactly, in int32
//	y   = float32(sum) · Multiplier[k]
//
// An I8 Y is then rounded. An F32 Y, for logits, takes y after the activation. W, Bias (I32; K) and
// Multiplier (F32; K) are constant.
type IntConv struct {
	Geometry
	Activation             Activation
	XZero, YZero           int32
	X, W, Bias, Multiplier *Tensor
	Y                      *Tensor
	// Then, if set, runs on the rounded result: its A and its Y are both this op's I8 Y, and it has a B.
	Then *IntAdd
}

// Operands implements Op.
func (o *IntConv) Operands() (reads, writes []*Tensor) {
	if reads = list(o.X, o.W, o.Bias, o.Multiplier); o.Then != nil {
		reads = append(reads, o.Then.B)
	}
	return reads, list(o.Y)
}

// IntAdd rounds (a - AZero)·AMultiplier + (b - BZero)·BMultiplier to Y. All are I8, and each product and the sum is
// a float32. Without B it moves A to another scale.
type IntAdd struct {
	Activation               Activation
	AZero, BZero, YZero      int32
	AMultiplier, BMultiplier float32
	A                        *Tensor
	B                        *Tensor // optional
	Y                        *Tensor
}

// Operands implements Op.
func (o *IntAdd) Operands() (reads, writes []*Tensor) { return list(o.A, o.B), list(o.Y) }

// MayOverwrite implements InPlace.
func (o *IntAdd) MayOverwrite() (*Tensor, []*Tensor) { return o.Y, list(o.A, o.B) }

// IntAvgPool rounds float32(Σ (x - XZero))·Multiplier to Y for each window. Both are I8, and padding holds XZero.
type IntAvgPool struct {
	Window
	XZero, YZero int32
	Multiplier   float32
	X, Y         *Tensor
}

// Operands implements Op.
func (o *IntAvgPool) Operands() (reads, writes []*Tensor) { return list(o.X), list(o.Y) }

// Quantize rounds x/Scale, a float32 quotient, from the F32 X to the I8 Y.
type Quantize struct {
	Scale float32
	Zero  int32
	X, Y  *Tensor
}

// Operands implements Op.
func (o *Quantize) Operands() (reads, writes []*Tensor) { return list(o.X), list(o.Y) }

// Dequantize computes Y = Scale·(x - Zero), from the I8 X to the F32 Y.
type Dequantize struct {
	Scale float32
	Zero  int32
	X, Y  *Tensor
}

// Operands implements Op.
func (o *Dequantize) Operands() (reads, writes []*Tensor) { return list(o.X), list(o.Y) }

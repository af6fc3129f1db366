package kernels

// The ops in this file are the parts from which the engine builds the rarer layers and their gradients. All their
// values are floats (N,H,W,C).

// FunctionKind names a function of one number. α and β are a Function's parameters.
type FunctionKind uint8

// The functions. NaN passes through each. At a kink the slope is that of the flat side, or else of the left side.
const (
	Line        FunctionKind = iota // α·x + β
	Clip                            // x, kept from α to β
	LeakyReLU                       // x above zero, and α·x below
	ELU                             // x above zero, and α·(eˣ - 1) below
	Sigmoid                         // 1/(1 + e⁻ˣ)
	Tanh                            // tanh x
	HardSigmoid                     // α·x + β, kept from 0 to 1
	HardSwish                       // x times x/6 + 1/2 kept from 0 to 1
	SiLU                            // x·sigmoid x
	GELU                            // x·(1 + erf(x/√2))/2
	GELUTanh                        // x·(1 + tanh(√(2/π)·(x + 0.044715·x³)))/2
	Softplus                        // log(1 + eˣ)
	Mish                            // x·tanh(softplus x)
	Exp                             // eˣ
	Log                             // log x
	Erf                             // erf x
	Abs                             // |x|, whose slope at zero is zero
	Power                           // x to the power α
	FunctionKinds
)

// Function is a function of one number.
type Function struct {
	Kind        FunctionKind
	Alpha, Beta float32
}

// Map computes Y = Function(X).
type Map struct {
	Function Function
	X, Y     *Tensor
}

// Operands implements Op.
func (o *Map) Operands() (reads, writes []*Tensor) { return list(o.X), list(o.Y) }

// MayOverwrite implements InPlace.
func (o *Map) MayOverwrite() (*Tensor, []*Tensor) { return o.Y, list(o.X) }

// MapGrad computes DX = DY times the function's slope at X.
type MapGrad struct {
	Function  Function
	X, DY, DX *Tensor
}

// Operands implements Op.
func (o *MapGrad) Operands() (reads, writes []*Tensor) { return list(o.X, o.DY), list(o.DX) }

// MayOverwrite implements InPlace.
func (o *MapGrad) MayOverwrite() (*Tensor, []*Tensor) { return o.DX, list(o.DY, o.X) }

// Operator is a function of two numbers.
type Operator uint8

// The operators. Larger and Smaller give NaN if either number is NaN.
const (
	Plus Operator = iota
	Minus
	Times
	Over
	Larger
	Smaller
	Equal // 1 or 0
	Operators
)

// Combine computes Y = A Operator B. Each side of A and of B is Y's, or else 1, and is then repeated.
type Combine struct {
	Operator Operator
	A, B, Y  *Tensor
}

// Operands implements Op.
func (o *Combine) Operands() (reads, writes []*Tensor) { return list(o.A, o.B), list(o.Y) }

// Reduce computes Y = Scale times the sum (Plus) or the largest (Larger) of X·Factor, over each side that is 1 in Y.
// Y's other sides are X's, and Factor is shaped as X.
type Reduce struct {
	Operator Operator
	Scale    float32
	X        *Tensor
	Factor   *Tensor // optional
	Y        *Tensor
}

// Operands implements Op.
func (o *Reduce) Operands() (reads, writes []*Tensor) { return list(o.X, o.Factor), list(o.Y) }

// Convert rounds X to Y, which has another float type. One of the two is F32.
type Convert struct{ X, Y *Tensor }

// Operands implements Op.
func (o *Convert) Operands() (reads, writes []*Tensor) { return list(o.X), list(o.Y) }

// Part is Count channels of X, starting at From.
type Part struct {
	X           *Tensor
	From, Count int
}

// Concat lays parts one after the other along the channels of Y, from the channel At. Y's other channels are zero.
// With one part it is a slice.
type Concat struct {
	Parts []Part
	At    int
	Y     *Tensor
}

// Operands implements Op.
func (o *Concat) Operands() (reads, writes []*Tensor) {
	for _, p := range o.Parts {
		reads = append(reads, p.X)
	}
	return reads, list(o.Y)
}

// Route moves values about within each image. Element i of an image of Y is the sum of those elements of that image
// of X that Sources[Starts[i]:Starts[i+1]] lists, and zero if it lists none. Both lists are constant, and I32.
// With the lists turned around, it is its own gradient.
type Route struct{ X, Starts, Sources, Y *Tensor }

// Operands implements Op.
func (o *Route) Operands() (reads, writes []*Tensor) {
	return list(o.X, o.Starts, o.Sources), list(o.Y)
}

// Dropout zeroes the share Rate of X, and divides the rest by 1 - Rate. Element i is zeroed if
//
//	Scramble(Scramble(Key + step) ^ (First + i)) >> 8  <  uint32(Rate·2²⁴)
//
// so the same op on a gradient, in the same step, zeroes the same elements. Where X is a share of a batch, First
// counts the elements before it.
type Dropout struct {
	Rate        float32
	Key, First  uint32
	X, Clock, Y *Tensor
}

// Operands implements Op.
func (o *Dropout) Operands() (reads, writes []*Tensor) { return list(o.X, o.Clock), list(o.Y) }

// MayOverwrite implements InPlace.
func (o *Dropout) MayOverwrite() (*Tensor, []*Tensor) { return o.Y, list(o.X) }

// Scramble is MurmurHash3's last step, which makes neighbouring numbers unrelated.
func Scramble(x uint32) uint32 {
	x = (x ^ x>>16) * 0x85ebca6b
	x = (x ^ x>>13) * 0xc2b2ae35
	return x ^ x>>16
}

package kernels

// SGD updates flat lists of Weights and Velocity (both F32) from the float Grad, at the rate Rates[step]:
//
//	g = factor·grad + Decay·weight;  velocity = Momentum·velocity + g;  weight -= rate·velocity
//
// With Nesterov the last term is rate·(g + Momentum·velocity). The factor is the Ledger's, or else 1. If the ledger says
// skip, nothing is updated. Either way Rounded, of a 16-bit type, receives a copy of the weights. Grad has its type, or is F32.
//
// The other optimizers take the same operands, and treat the ledger and Rounded alike.
type SGD struct {
	Momentum, Decay   float32
	Nesterov          bool
	Grad, Rates       *Tensor
	Clock             *Tensor
	Weights, Velocity *Tensor
	Ledger, Rounded   *Tensor // optional
}

// Operands implements Op.
func (o *SGD) Operands() (reads, writes []*Tensor) {
	return list(o.Grad, o.Rates, o.Clock, o.Weights, o.Velocity, o.Ledger), list(o.Weights, o.Velocity, o.Rounded)
}

// LARS is SGD on the weights of one layer and an F32 gradient, with g multiplied by a ratio of lengths:
//
//	Trust·‖weights‖ / (factor·‖grad‖ + Decay·‖weights‖ + Epsilon)
//
// The ratio is 1 if either length is zero. With Cap it is then divided by the rate, and kept to at most 1.
type LARS struct {
	SGD
	Trust, Epsilon float32
	Cap            bool
}

// RMSProp is SGD with g divided by the root of its running mean square, which Squares (F32) holds:
//
//	square = Memory·square + (1 - Memory)·g²;  g /= √square + Epsilon
//
// With Inside, the divisor is √(square + Epsilon).
type RMSProp struct {
	SGD
	Memory, Epsilon float32
	Inside          bool
	Squares         *Tensor
}

// Operands implements Op.
func (o *RMSProp) Operands() (reads, writes []*Tensor) {
	reads, writes = o.SGD.Operands()
	return append(reads, o.Squares), append(writes, o.Squares)
}

// Adam keeps running means of SGD's g in Velocity, and of its square in Squares (F32). It has no Nesterov form.
//
//	velocity = Momentum·velocity + (1 - Momentum)·g;  square = Memory·square + (1 - Memory)·g²
//	weight -= rate·(velocity/a / (√(square/b) + Epsilon) + Shrink·weight)
//
// Count (I32; 1) is first raised by one. Then a = 1 - Momentum^count and b = 1 - Memory^count, or with Uncorrected both are 1.
type Adam struct {
	SGD
	Memory, Epsilon, Shrink float32
	Uncorrected             bool
	Squares, Count          *Tensor
}

// Operands implements Op.
func (o *Adam) Operands() (reads, writes []*Tensor) {
	reads, writes = o.SGD.Operands()
	return append(reads, o.Squares, o.Count), append(writes, o.Squares, o.Count)
}

package kernels

// SGD updates flat lists of Weights and Velocity (both F32) from the float Grad, at the rate Rates[step]:
//
//	g = grad + Decay·weight;  velocity = Momentum·velocity + g;  weight -= rate·velocity
//
// With Nesterov the last term is rate·(g + Momentum·velocity). Rounded, of Grad's type, receives a copy of the new weights.
type SGD struct {
	Momentum, Decay   float32
	Nesterov          bool
	Grad, Rates       *Tensor
	Clock             *Tensor
	Weights, Velocity *Tensor
	Rounded           *Tensor // optional
}

// Operands implements Op.
func (o *SGD) Operands() (reads, writes []*Tensor) {
	return list(o.Grad, o.Rates, o.Clock, o.Weights, o.Velocity), list(o.Weights, o.Velocity, o.Rounded)
}

package micro

// The kernels here work on flat lists: element i of each result depends on element i of each operand.

// Add computes Y = max(A + B, Floor). B is optional.
type Add struct {
	A, B, Y []float32
	Floor   float32
}

func add(p Add, lo, hi int) {
	for i := lo; i < hi; i++ {
		v := p.A[i]
		if p.B != nil {
			v += p.B[i]
		}
		p.Y[i] = max(v, p.Floor)
	}
}

// ReLUGrad computes DX = DY where Y is above zero, and zero elsewhere.
type ReLUGrad struct{ Y, DY, DX []float32 }

func reluGrad(p ReLUGrad, lo, hi int) {
	for i := lo; i < hi; i++ {
		p.DX[i] = gate(p.DY[i], p.Y[i])
	}
}

func gate(dy, y float32) float32 {
	if y > 0 {
		return dy
	}
	return 0
}

// Affine computes Y = max((X - Mean)·Scale + Shift + Other·Gain, Floor), kept to the Ceiling. Other is optional.
// Batch norm has this form both forward and backward.
type Affine struct {
	X, Other, Y              []float32
	Mean, Scale, Shift, Gain []float32
	Floor, Ceiling           float32
}

func affine(p Affine, lo, hi int) {
	for i := lo; i < hi; i++ {
		v := (p.X[i]-p.Mean[i])*p.Scale[i] + p.Shift[i]
		if p.Other != nil {
			v += p.Other[i] * p.Gain[i]
		}
		p.Y[i] = limit(v, p.Floor, p.Ceiling)
	}
}

// Moments adds X - Pivot to Sum, and its square to Squares.
type Moments struct{ X, Pivot, Sum, Squares []float32 }

func moments(p Moments, lo, hi int) {
	for i := lo; i < hi; i++ {
		d := p.X[i] - p.Pivot[i]
		p.Sum[i] += d
		p.Squares[i] += d * d
	}
}

// GradSums adds g to Sum, and g·(X - Mean) to Products. g is DY; with the optional Y, it is DY where Y is above zero
// and zero elsewhere, and is written to G.
type GradSums struct {
	X, DY, Y, G         []float32
	Mean, Sum, Products []float32
}

func gradSums(p GradSums, lo, hi int) {
	for i := lo; i < hi; i++ {
		g := p.DY[i]
		if p.Y != nil {
			g = gate(g, p.Y[i])
			p.G[i] = g
		}
		p.Sum[i] += g
		p.Products[i] += g * (p.X[i] - p.Mean[i])
	}
}

// SGD takes one step of gradient descent with momentum.
type SGD struct {
	Grad, Weights, Velocity []float32
	Rate, Momentum, Decay   float32
	Nesterov                bool
}

func sgd(p SGD, lo, hi int) {
	for i := lo; i < hi; i++ {
		g := p.Grad[i] + p.Decay*p.Weights[i]
		step := p.Momentum*p.Velocity[i] + g
		p.Velocity[i] = step
		if p.Nesterov {
			step = g + p.Momentum*step
		}
		p.Weights[i] -= p.Rate * step
	}
}

package micro

import (
	"pith/kernels"
	"pith/kernels/reference"
)

// Function computes Y = f(X) on flat lists. With the optional DY it computes Y = DY·f′(X).
type Function struct {
	X, DY, Y    []float32
	Alpha, Beta float32
}

// functions evaluates each function by its definition, in float64. Only Clip is so cheap that a loop of its own pays.
func functions() (all [kernels.FunctionKinds]Kernel[Function]) {
	for kind := range kernels.FunctionKinds {
		all[kind] = func(p Function, lo, hi int) {
			f := kernels.Function{Kind: kind, Alpha: p.Alpha, Beta: p.Beta}
			for i := lo; i < hi; i++ {
				y, slope := reference.Evaluate(f, float64(p.X[i]))
				if p.DY != nil {
					y = float64(p.DY[i]) * slope
				}
				p.Y[i] = float32(y)
			}
		}
	}
	all[kernels.Clip] = clip
	return all
}

func clip(p Function, lo, hi int) {
	for i := lo; i < hi; i++ {
		switch x := p.X[i]; {
		case p.DY == nil:
			p.Y[i] = min(max(x, p.Alpha), p.Beta)
		case p.Alpha < x && x < p.Beta:
			p.Y[i] = p.DY[i]
		default:
			p.Y[i] = p.DY[i] * 0 // an infinite gradient must still show, as NaN
		}
	}
}

// Combine applies an operator to the rows of A and B, which start a step apart. A step of zero repeats a row.
type Combine struct {
	A, B, Y                   []float32
	Rows, AStep, BStep, YStep int
}

func combiners() (all [kernels.Operators]Kernel[Combine]) {
	for operator := range kernels.Operators {
		all[operator] = func(p Combine, lo, hi int) {
			for row := range p.Rows {
				a, b, y := p.A[row*p.AStep:], p.B[row*p.BStep:], p.Y[row*p.YStep:]
				for j := lo; j < hi; j++ {
					y[j] = apply(operator, a[j], b[j])
				}
			}
		}
	}
	return all
}

func apply(operator kernels.Operator, a, b float32) float32 {
	switch {
	case operator == kernels.Times:
		return a * b
	case operator == kernels.Plus:
		return a + b
	case operator == kernels.Minus:
		return a - b
	case operator == kernels.Over:
		return a / b
	case operator == kernels.Larger:
		return max(a, b)
	case operator == kernels.Smaller:
		return min(a, b)
	case a == b:
		return 1
	}
	return 0
}

// CopyRows copies rows that start one step apart in From, and another in To.
type CopyRows struct {
	From, To               []float32
	Rows, FromStep, ToStep int
}

func copyRows(p CopyRows, lo, hi int) {
	for row := range p.Rows {
		copy(p.To[row*p.ToStep:][lo:hi], p.From[row*p.FromStep:][lo:hi])
	}
}

// SumRows adds each row of X·Factor to Sum, in order. The rows start Step apart, and Factor is optional.
type SumRows struct {
	X, Factor, Sum []float32
	Rows, Step     int
}

func sumRows(p SumRows, lo, hi int) {
	for row := range p.Rows {
		for j := lo; j < hi; j++ {
			v := p.X[row*p.Step+j]
			if p.Factor != nil {
				v *= p.Factor[row*p.Step+j]
			}
			p.Sum[j] += v
		}
	}
}

// Dropout computes Y = X·Scale, or zero for each element i where Scramble(Key ^ i) >> 8 is below Threshold.
type Dropout struct {
	X, Y           []float32
	Scale          float32
	Key, Threshold uint32
}

func dropout(p Dropout, lo, hi int) {
	for i := lo; i < hi; i++ {
		v := p.X[i] * p.Scale
		if kernels.Scramble(p.Key^uint32(i))>>8 < p.Threshold {
			v = 0
		}
		p.Y[i] = v
	}
}

// Halves converts between 16-bit floats and float32, one way or the other.
type Halves struct {
	Bits   []uint16
	Values []float32
}

func fromHalves(t kernels.DType) Kernel[Halves] {
	return func(p Halves, lo, hi int) {
		for i := lo; i < hi; i++ {
			p.Values[i] = t.Widen(p.Bits[i])
		}
	}
}

func toHalves(t kernels.DType) Kernel[Halves] {
	return func(p Halves, lo, hi int) {
		for i := lo; i < hi; i++ {
			p.Bits[i] = t.Round(p.Values[i])
		}
	}
}

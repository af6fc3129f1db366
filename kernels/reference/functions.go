package reference

import (
	"math"

	"pith/kernels"
)

// Evaluate returns a function's value and its slope at x.
func Evaluate(f kernels.Function, x float64) (y, slope float64) {
	return functions[f.Kind](x, float64(f.Alpha), float64(f.Beta))
}

var functions = [kernels.FunctionKinds]func(x, alpha, beta float64) (y, slope float64){
	kernels.Line: func(x, alpha, beta float64) (float64, float64) { return alpha*x + beta, alpha },
	kernels.Clip: clip,
	kernels.LeakyReLU: func(x, alpha, _ float64) (float64, float64) {
		if x > 0 {
			return x, 1
		}
		return alpha * x, alpha
	},
	kernels.ELU: func(x, alpha, _ float64) (float64, float64) {
		if x > 0 {
			return x, 1
		}
		return alpha * math.Expm1(x), alpha * math.Exp(x)
	},
	kernels.Sigmoid: func(x, _, _ float64) (float64, float64) { return sigmoid(x) },
	kernels.Tanh:    func(x, _, _ float64) (float64, float64) { return tanh(x) },
	kernels.HardSigmoid: func(x, alpha, beta float64) (float64, float64) {
		y, slope := clip(alpha*x+beta, 0, 1)
		return y, alpha * slope
	},
	kernels.HardSwish: gated(func(x float64) (float64, float64) {
		y, slope := clip(x+3, 0, 6)
		return y / 6, slope / 6
	}),
	kernels.SiLU: gated(sigmoid),
	kernels.GELU: gated(func(x float64) (float64, float64) {
		return math.Erfc(-x/math.Sqrt2) / 2, math.Exp(-x*x/2) / (math.Sqrt2 * math.SqrtPi)
	}),
	kernels.GELUTanh: gated(func(x float64) (float64, float64) {
		const a, b = math.Sqrt2 / math.SqrtPi, 0.044715
		y, slope := tanh(a * (x + b*x*x*x))
		return (1 + y) / 2, slope * a * (1 + 3*b*x*x) / 2
	}),
	kernels.Softplus: func(x, _, _ float64) (float64, float64) { return softplus(x) },
	kernels.Mish: gated(func(x float64) (float64, float64) {
		inner, innerSlope := softplus(x)
		y, slope := tanh(inner)
		return y, slope * innerSlope
	}),
	kernels.Exp: func(x, _, _ float64) (float64, float64) { return math.Exp(x), math.Exp(x) },
	kernels.Log: func(x, _, _ float64) (float64, float64) { return math.Log(x), 1 / x },
	kernels.Erf: func(x, _, _ float64) (float64, float64) { return math.Erf(x), 2 / math.SqrtPi * math.Exp(-x*x) },
	kernels.Abs: func(x, _, _ float64) (float64, float64) {
		if x == 0 {
			return 0, 0
		}
		return math.Abs(x), math.Copysign(1, x)
	},
	kernels.Power: func(x, alpha, _ float64) (float64, float64) { return math.Pow(x, alpha), alpha * math.Pow(x, alpha-1) },
}

// gated returns x·gate(x), with its slope by the product rule.
func gated(gate func(x float64) (y, slope float64)) func(x, _, _ float64) (float64, float64) {
	return func(x, _, _ float64) (float64, float64) {
		g, slope := gate(x)
		return x * g, g + x*slope
	}
}

func clip(x, low, high float64) (y, slope float64) {
	if low < x && x < high {
		return x, 1
	}
	return min(max(x, low), high), 0
}

func sigmoid(x float64) (y, slope float64) {
	y = 1 / (1 + math.Exp(-x))
	return y, y * (1 - y)
}

func tanh(x float64) (y, slope float64) {
	y = math.Tanh(x)
	return y, 1 - y*y
}

// softplus is written so that the exponential cannot overflow.
func softplus(x float64) (y, slope float64) {
	slope, _ = sigmoid(x)
	return max(x, 0) + math.Log1p(math.Exp(-math.Abs(x))), slope
}

func mapValues(o *kernels.Map) {
	y := load(o.X)
	for i, x := range y {
		y[i], _ = Evaluate(o.Function, x)
	}
	store(o.Y, y)
}

func mapGrad(o *kernels.MapGrad) {
	dx := load(o.DY)
	for i, x := range load(o.X) {
		_, slope := Evaluate(o.Function, x)
		dx[i] *= slope
	}
	store(o.DX, dx)
}

package onnx

import "math"

// functions has the form of each of model.Functions. Those that opset 13 lacks are spelt as PyTorch spells them,
// which runtimes recognise.
var functions = map[string]form{
	"sigmoid": plain("Sigmoid"), "tanh": plain("Tanh"), "softplus": plain("Softplus"),
	"exp": plain("Exp"), "log": plain("Log"), "erf": plain("Erf"), "abs": plain("Abs"),

	"line": func(s site) call {
		scaled := op("Mul", s.x[0], s.number(s.Function.Alpha))
		if s.Function.Beta == 0 {
			return scaled
		}
		return op("Add", s.step(scaled), s.number(s.Function.Beta))
	},
	"clip":         func(s site) call { return op("Clip", s.x[0], s.number(s.Function.Alpha), s.number(s.Function.Beta)) },
	"power":        func(s site) call { return op("Pow", s.x[0], s.number(s.Function.Alpha)) },
	"leaky_relu":   func(s site) call { return op("LeakyRelu", s.x...).with(floatAttribute("alpha", s.Function.Alpha)) },
	"elu":          func(s site) call { return op("Elu", s.x...).with(floatAttribute("alpha", s.Function.Alpha)) },
	"hard_sigmoid": func(s site) call { return s.hardSigmoid(s.Function.Alpha, s.Function.Beta) },

	"hard_swish": func(s site) call { return s.gated(s.hardSigmoid(1.0/6, 0.5)) },
	"silu":       func(s site) call { return s.gated(op("Sigmoid", s.x...)) },
	"mish":       func(s site) call { return s.gated(op("Tanh", s.step(op("Softplus", s.x...)))) },
	"gelu":       func(s site) call { return s.gelu(op("Erf", s.step(op("Div", s.x[0], s.number(math.Sqrt2))))) },
	"gelu_tanh": func(s site) call {
		cube := s.step(op("Mul", s.step(op("Pow", s.x[0], s.number(3))), s.number(0.044715)))
		return s.gelu(op("Tanh", s.step(op("Mul", s.step(op("Add", s.x[0], cube)), s.number(math.Sqrt2/math.SqrtPi)))))
	},
}

func (s site) hardSigmoid(alpha, beta float32) call {
	return op("HardSigmoid", s.x...).with(floatAttribute("alpha", alpha), floatAttribute("beta", beta))
}

// gated multiplies the input by a gate.
func (s site) gated(gate call) call { return op("Mul", s.x[0], s.step(gate)) }

// gelu multiplies the input by (1 + curve)/2.
func (s site) gelu(curve call) call {
	return op("Mul", s.step(s.gated(op("Add", s.step(curve), s.number(1)))), s.number(0.5))
}

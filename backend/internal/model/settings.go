package model

import "pith/kernels"

// Function is a function of one number. Alpha and Beta are as package kernels describes them.
type Function struct {
	// Name is a key of Functions.
	Name  string  `json:"name"`
	Alpha float32 `json:"alpha,omitempty"`
	Beta  float32 `json:"beta,omitempty"`
}

// Functions gives the meaning of each function's name.
var Functions = map[string]kernels.FunctionKind{
	"line": kernels.Line, "clip": kernels.Clip, "leaky_relu": kernels.LeakyReLU, "elu": kernels.ELU,
	"sigmoid": kernels.Sigmoid, "tanh": kernels.Tanh, "hard_sigmoid": kernels.HardSigmoid, "hard_swish": kernels.HardSwish,
	"silu": kernels.SiLU, "gelu": kernels.GELU, "gelu_tanh": kernels.GELUTanh, "softplus": kernels.Softplus, "mish": kernels.Mish,
	"exp": kernels.Exp, "log": kernels.Log, "erf": kernels.Erf, "abs": kernels.Abs, "power": kernels.Power,
}

// ForKernels returns the function as devices take it.
func (f Function) ForKernels() kernels.Function {
	return kernels.Function{Kind: Functions[f.Name], Alpha: f.Alpha, Beta: f.Beta}
}

// Operators gives the meaning of each operator of an Arithmetic layer.
var Operators = map[string]kernels.Operator{
	"add": kernels.Plus, "sub": kernels.Minus, "mul": kernels.Times, "div": kernels.Over, "max": kernels.Larger, "min": kernels.Smaller,
}

// Constant describes the tensor that an Arithmetic layer has in place of a second input.
type Constant struct {
	Shape Shape `json:"shape"`
	// First puts the constant on the operator's left.
	First bool `json:"first,omitempty"`
	// Learned says that training changes it.
	Learned bool `json:"learned,omitempty"`
}

// Range is Count places along an axis, from Start, each Step after the last. Step may be negative.
type Range struct {
	Start int `json:"start"`
	Count int `json:"count"`
	Step  int `json:"step"`
}

// Padding says how far channels, rows and columns are extended, and with what.
type Padding struct {
	Before [3]int `json:"before"`
	After  [3]int `json:"after"`
	// Mode is "zero", "reflect" (about the last value), "edge" (the last value again) or "wrap".
	Mode string `json:"mode"`
}

// Permutation views the values of an image, in the order (C,H,W), as an array with the Sides. Axis i of the result is
// axis Order[i] of that array. An empty one moves nothing.
type Permutation struct {
	Sides []int `json:"sides"`
	Order []int `json:"order"`
}

// Sides returns the shape as a list.
func (s Shape) Sides() [3]int { return [3]int{s.C, s.H, s.W} }

func shapeOf(sides [3]int) Shape { return Shape{C: sides[0], H: sides[1], W: sides[2]} }

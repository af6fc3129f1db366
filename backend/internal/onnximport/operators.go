package onnximport

import (
	"maps"
	"math"
)

// operator returns the first output of a node.
type operator func(b *builder, n *node) *value

// operators holds every operator that Pith reads. It is filled at start-up because If refers back to it.
var operators = map[string]operator{}

func init() {
	for _, table := range []map[string]operator{layerOperators, shapeOperators, arithmeticOperators, activationOperators} {
		maps.Copy(operators, table)
	}
}

var layerOperators = map[string]operator{
	"Conv": conv, "ConvTranspose": convTranspose, "Gemm": gemm, "MatMul": matMul,

	"MaxPool": maxPool, "AveragePool": averagePool, "Resize": resize, "Upsample": resize,
	"GlobalAveragePool": globalPool("mean"), "GlobalMaxPool": globalPool("max"),

	"BatchNormalization": batchNorm, "InstanceNormalization": groupNorm, "GroupNormalization": groupNorm,
	"LayerNormalization": layerNorm, "LRN": localResponseNorm, "Dropout": dropout,

	"QuantizeLinear": quantizeLinear, "DequantizeLinear": dequantizeLinear,
}

var shapeOperators = map[string]operator{
	"Constant": constant, "ConstantOfShape": constantOfShape, "Range": numberRange, "Shape": shapeOf, "If": branch,
	"Size": func(_ *builder, n *node) *value { return wholeNumbers([]int{n.input(0).count()}).reshaped() },

	"Identity": passOn, "Cast": cast, "CastLike": cast,
	"Reshape": reshape, "Flatten": flatten, "Squeeze": squeeze, "Unsqueeze": unsqueeze, "Transpose": transpose,
	"DepthToSpace": depthToSpace, "SpaceToDepth": spaceToDepth, "Expand": expand, "Tile": tile,

	"Concat": concat, "Slice": slice, "Split": splitUp, "Gather": gather, "GatherND": gatherND, "Pad": pad,
}

var arithmeticOperators = map[string]operator{
	"Add": addOrBias, "Sum": joining("add"), "Sub": joining("sub"), "Mul": joining("mul"), "Div": joining("div"),
	"Max": joining("max"), "Min": joining("min"), "Pow": power, "Mod": modulo,
	"Mean": func(b *builder, n *node) *value { return b.line(joining("add")(b, n), 1/float64(len(n.in)), 0) },

	"ReduceMean": reducing((*builder).mean), "ReduceSum": reducing((*builder).sum), "ReduceMax": reducing((*builder).largest),
	"ReduceMin": reducing(func(b *builder, x *value, axes []int) *value {
		return b.line(b.largest(b.line(x, -1, 0), axes), -1, 0)
	}),
	"ReduceL1":        reducing(func(b *builder, x *value, axes []int) *value { return b.sum(b.apply(x, "abs", 0, 0), axes) }),
	"ReduceSumSquare": reducing(func(b *builder, x *value, axes []int) *value { return b.sum(b.join("mul", x, x), axes) }),
	"ReduceL2": reducing(func(b *builder, x *value, axes []int) *value {
		return b.apply(b.sum(b.join("mul", x, x), axes), "power", 0.5, 0)
	}),
	"ReduceProd": reducing(func(b *builder, x *value, axes []int) *value { return b.reduce("product", x, axes) }),

	// Truth is 0 or 1.
	"Greater":        logic(func(b *builder, x, y *value) *value { return b.above(x, y) }),
	"Less":           logic(func(b *builder, x, y *value) *value { return b.above(y, x) }),
	"GreaterOrEqual": logic(func(b *builder, x, y *value) *value { return b.not(b.above(y, x)) }),
	"LessOrEqual":    logic(func(b *builder, x, y *value) *value { return b.not(b.above(x, y)) }),
	"Equal":          logic(func(b *builder, x, y *value) *value { return b.not(b.join("add", b.above(x, y), b.above(y, x))) }),
	"And":            logic(func(b *builder, x, y *value) *value { return b.join("mul", x, y) }),
	"Or":             logic(func(b *builder, x, y *value) *value { return b.join("max", x, y) }),
	"Not":            func(b *builder, n *node) *value { return typed(b.not(n.input(0)), typeBool) },
	"IsNaN":          func(_ *builder, n *node) *value { return typed(scalar(0), typeBool).ranked(len(n.image(0).dims)) }, // a sound model gives none
	"Where":          func(b *builder, n *node) *value { return b.where(n.input(0), n.input(1), n.input(2)) },

	"Floor": onConstant(math.Floor), "Ceil": onConstant(math.Ceil), "Round": onConstant(math.RoundToEven),
}

var activationOperators = map[string]operator{
	"Relu": func(b *builder, n *node) *value { return b.relu(n.input(0)) },
	"Clip": clip, "PRelu": parametricReLU, "Softmax": softmax, "LogSoftmax": softmax,

	"Sigmoid": applying("sigmoid", 0), "Tanh": applying("tanh", 0), "Softplus": applying("softplus", 0), "Mish": applying("mish", 0),
	"HardSwish": applying("hard_swish", 0), "Exp": applying("exp", 0), "Erf": applying("erf", 0), "Abs": applying("abs", 0),
	"Sqrt": applying("power", 0.5), "Reciprocal": applying("power", -1), "Neg": applying("line", -1),
	"LeakyRelu": applying("leaky_relu", 0.01), "Elu": applying("elu", 1),

	"Log": func(b *builder, n *node) *value {
		y := b.apply(n.input(0), "log", 0, 0)
		y.scores = n.in[0].scores
		return y
	},
	"HardSigmoid": func(b *builder, n *node) *value {
		return b.apply(n.input(0), "hard_sigmoid", n.float("alpha", 0.2), n.float("beta", 0.5))
	},
	"Gelu": func(b *builder, n *node) *value {
		if n.text("approximate", "none") == "tanh" {
			return b.apply(n.input(0), "gelu_tanh", 0, 0)
		}
		return b.apply(n.input(0), "gelu", 0, 0)
	},
	"Swish": func(b *builder, n *node) *value {
		return b.join("mul", n.input(0), b.apply(b.line(n.in[0], n.float("alpha", 1), 0), "sigmoid", 0, 0))
	},
	"Selu": func(b *builder, n *node) *value {
		return b.line(b.apply(n.input(0), "elu", n.float("alpha", 1.6732632), 0), n.float("gamma", 1.050701), 0)
	},
	"Celu": func(b *builder, n *node) *value {
		alpha := n.float("alpha", 1)
		need(alpha > 0, "its alpha must be above zero, not %g", alpha)
		return b.line(b.apply(b.line(n.input(0), 1/alpha, 0), "elu", 1, 0), alpha, 0)
	},
	"Softsign": func(b *builder, n *node) *value {
		return b.join("div", n.input(0), b.line(b.apply(n.in[0], "abs", 0, 0), 1, 1))
	},
	"ThresholdedRelu": func(b *builder, n *node) *value {
		return b.join("mul", n.input(0), b.above(n.in[0], scalar(n.float("alpha", 1))))
	},
	"Sign": func(b *builder, n *node) *value {
		return typed(b.join("sub", b.above(n.input(0), scalar(0)), b.above(scalar(0), n.in[0])), n.in[0].dataType)
	},
}

package onnximport

import (
	"math"
	"slices"

	"pith/backend/internal/model"
)

func sigmoid(x float64) float64  { return 1 / (1 + math.Exp(-x)) }
func softplus(x float64) float64 { return max(x, 0) + math.Log1p(math.Exp(-math.Abs(x))) }

func fixed(f func(float64) float64) func(x, _, _ float64) float64 {
	return func(x, _, _ float64) float64 { return f(x) }
}

// formulas computes each of model.Functions.
var formulas = map[string]func(x, alpha, beta float64) float64{
	"line":         func(x, alpha, beta float64) float64 { return alpha*x + beta },
	"clip":         func(x, alpha, beta float64) float64 { return min(max(x, alpha), beta) },
	"leaky_relu":   func(x, alpha, _ float64) float64 { return max(x, 0) + alpha*min(x, 0) },
	"elu":          func(x, alpha, _ float64) float64 { return max(x, 0) + alpha*math.Expm1(min(x, 0)) },
	"hard_sigmoid": func(x, alpha, beta float64) float64 { return min(max(alpha*x+beta, 0), 1) },
	"power":        func(x, alpha, _ float64) float64 { return math.Pow(x, alpha) },

	"sigmoid": fixed(sigmoid), "tanh": fixed(math.Tanh), "softplus": fixed(softplus),
	"exp": fixed(math.Exp), "log": fixed(math.Log), "erf": fixed(math.Erf), "abs": fixed(math.Abs),
	"hard_swish": fixed(func(x float64) float64 { return x * min(max(x/6+0.5, 0), 1) }),
	"silu":       fixed(func(x float64) float64 { return x * sigmoid(x) }),
	"mish":       fixed(func(x float64) float64 { return x * math.Tanh(softplus(x)) }),
	"gelu":       fixed(func(x float64) float64 { return x * math.Erfc(-x/math.Sqrt2) / 2 }),
	"gelu_tanh":  fixed(func(x float64) float64 { return x * sigmoid(2*math.Sqrt2/math.SqrtPi*(x+0.044715*x*x*x)) }),
}

func (b *builder) mapConstant(x *value, f func(float64) float64) *value {
	return b.compute(x.dims, x.dataType, func(index []int) float64 { return f(x.get(index)) })
}

// apply applies one of model.Functions.
func (b *builder) apply(x *value, name string, alpha, beta float64) *value {
	if x.layer == nil {
		return b.mapConstant(x, func(v float64) float64 { return formulas[name](v, alpha, beta) })
	}
	return b.onEach(x, model.Layer{Kind: model.Apply, Function: model.Function{Name: name, Alpha: float32(alpha), Beta: float32(beta)}})
}

// line returns alpha·x + beta.
func (b *builder) line(x *value, alpha, beta float64) *value {
	if alpha == 1 && beta == 0 {
		return x
	}
	return b.apply(x, "line", alpha, beta)
}

func (b *builder) relu(x *value) *value {
	if x.layer == nil {
		return b.apply(x, "leaky_relu", 0, 0)
	}
	return b.onEach(x, model.Layer{Kind: model.ReLU})
}

func (b *builder) clip(x *value, low, high float64) *value {
	if low == 0 && high >= math.MaxFloat32 {
		return b.relu(x)
	}
	return b.apply(x, "clip", finite(min(low, high)), finite(high))
}

func applying(name string, alpha float64) operator {
	return func(b *builder, n *node) *value { return b.apply(n.input(0), name, n.float("alpha", alpha), 0) }
}

func onConstant(f func(float64) float64) operator {
	return func(b *builder, n *node) *value { return b.mapConstant(n.constant(0), f) }
}

func clip(b *builder, n *node) *value {
	x, low, high := n.input(0), n.number("min", 1, math.Inf(-1)), n.number("max", 2, math.Inf(1))
	if x.coded != nil {
		return b.clipCodes(x, low, high)
	}
	return b.clip(x, low, high)
}

func parametricReLU(b *builder, n *node) *value {
	x, slope := n.input(0), n.input(1)
	if slope.stored && madeUp.MatchString(slope.label) {
		slope.label = b.layerName() + model.Weight
	}
	return b.join("add", b.relu(x), b.join("mul", b.clip(x, math.Inf(-1), 0), slope))
}

func softmax(b *builder, n *node) *value {
	x := n.input(0)
	axes := []int{x.axis(n.int("axis", -1))}
	if b.opset < 13 { // it covered all the axes from its own on
		axes = span(x.axis(n.int("axis", 1)), len(x.dims))
	}
	shifted := b.join("sub", x, b.largest(x, axes))
	powers := b.apply(shifted, "exp", 0, 0)
	total := b.sum(powers, axes)
	var y *value
	if n.op == "Softmax" {
		y = b.join("div", powers, total)
	} else {
		y = b.join("sub", shifted, b.apply(total, "log", 0, 0))
	}
	if total.count() == 1 {
		y.scores = x
	}
	return y
}

// spelledOut lists the functions that exporters write as several nodes.
var spelledOut = []model.Function{
	{Name: "silu"}, {Name: "gelu"}, {Name: "gelu_tanh"}, {Name: "hard_swish"}, {Name: "mish"}, {Name: "softplus"},
	{Name: "hard_sigmoid", Alpha: 1.0 / 6, Beta: 0.5},
}

// probes are where two functions are compared: closely near zero, and from there out to very large numbers.
var probes = func() (list []float64) {
	for x := 1.0 / 32; x < 1e18; x = max(x+1.0/16, x*x/8) {
		list = append(list, x, -x)
	}
	return list
}()

func (l *layer) elementwise() bool {
	return l.Kind == model.Apply || l.Kind == model.ReLU || l.Kind == model.Add || l.Kind == model.Arithmetic && l.Constant == nil
}

// recognize makes l a single function of an earlier layer, if the layers between them compute one. Each exporter
// orders the products and sums of a GELU in its own way, so it compares values and not patterns.
func recognize(l *layer) {
	const longest = 12
	if first := l.inputs[0]; l.Function.Name == "line" && first.Function.Name == "line" && first.Grid == nil {
		f, g := &l.Function, first.Function
		f.Alpha, f.Beta, l.inputs = f.Alpha*g.Alpha, f.Alpha*g.Beta+f.Beta, first.inputs
	}
	// The chain grows backwards, always by the latest of the layers that feed it.
	var chain []*layer
	for feeding := []*layer{l}; len(chain) < longest; {
		latest := feeding[len(feeding)-1]
		if !latest.elementwise() || latest != l && latest.Grid != nil {
			return
		}
		chain, feeding = append(chain, latest), append(feeding[:len(feeding)-1], latest.inputs...)
		slices.SortFunc(feeding, func(a, b *layer) int { return a.index - b.index })
		if feeding = slices.Compact(feeding); len(feeding) > 1 || len(chain) == 1 {
			continue
		}
		for _, f := range spelledOut {
			if computes(chain, feeding[0], f) {
				l.Layer, l.inputs = model.Layer{Name: l.Name, Kind: model.Apply, Function: f, Grid: l.Grid}, feeding
				return
			}
		}
	}
}

// computes reports whether a chain of layers, latest first, gives a function of source.
func computes(chain []*layer, source *layer, f model.Function) bool {
	evaluate := func(f model.Function, x float64) float64 {
		return formulas[f.Name](x, float64(f.Alpha), float64(f.Beta))
	}
	values := map[*layer]float64{}
	for _, probe := range probes {
		values[source] = probe
		for _, l := range slices.Backward(chain) {
			switch x := values[l.inputs[0]]; l.Kind {
			case model.Apply:
				values[l] = evaluate(l.Function, x)
			case model.ReLU:
				values[l] = max(x, 0)
			case model.Add:
				values[l] = x + values[l.inputs[1]]
			default:
				values[l] = combine[l.Operator](x, values[l.inputs[1]])
			}
		}
		if want := evaluate(f, probe); !(math.Abs(values[chain[0]]-want) <= 1e-6*max(math.Abs(want), 1)) {
			return false
		}
	}
	return true
}

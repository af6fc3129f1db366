package cells

import (
	"fmt"
	"slices"

	"go.starlark.net/starlark"

	"pith/backend/internal/model"
)

// nnFunctions lists the layers that an architecture is written with.
func nnFunctions() []*function {
	return slices.Concat(
		[]*function{
			convFunction(), denseFunction(), batchNormFunction(),
			poolFunction(model.MaxPool, "Keeps the largest value under a window that slides over each channel."),
			poolFunction(model.AvgPool, "Takes the mean under a window that slides over each channel. Padding counts as zeros."),
			plainLayer(model.GlobalPool, "Takes the mean of each channel, which gives the shape (channels, 1, 1)."),
			plainLayer(model.Flatten, "Makes a flat list of a map, channel by channel."),
			dropoutFunction(), concatFunction(),
			plainLayer(model.ReLU, "Gives max(x, 0)."),
		},
		activationFunctions(),
	)
}

// layerFunction declares nn.NAME(x, params..., *, options..., name=None). settings describes its layer.
func layerFunction(name, help string, params, options []parameter, settings func(arguments) model.Layer) *function {
	return &function{
		name: "nn." + name, help: help,
		params:  append([]parameter{{"x", activationKind, "The layer's input."}}, params...),
		options: append(options, layerName(name)),
		run: func(c *cell, a arguments) (_ any, err error) {
			x, l := get[*activation](a, "x"), settings(a)
			if l.Kind == model.Dense {
				if x, err = x.flat(); err != nil {
					return nil, err
				}
			}
			l.Name = get[string](a, "name")
			return c.activationValue(addLayer(name, l, x))
		},
	}
}

func layerName(stem string) parameter {
	return parameter{"name=None", optional(text("a string")), fmt.Sprintf("The layer's name. By default `%s1`, `%[1]s2` and so on.", stem)}
}

// plainLayer declares a layer that has no settings.
func plainLayer(kind model.Kind, help string) *function {
	return layerFunction(string(kind), help, nil, nil, func(arguments) model.Layer { return model.Layer{Kind: kind} })
}

var (
	unitsKind  = whole(1, 1<<20)
	biasOption = parameter{"bias=True", boolean, "Adds a learned number to each output."}
)

// pairKind takes one number for both directions, or one for each, and gives a [2]int.
func pairKind(least int) kind {
	side := whole(least, 1024)
	sides := listOf("(height, width)", side, 2)
	return kind{wants: side.wants + ", or " + sides.wants, convert: func(v starlark.Value) (any, bool) {
		if v.Type() == "int" {
			v = starlark.Tuple{v, v}
		}
		items, ok := sides.convert(v)
		if !ok || starlark.Len(v) != 2 {
			return nil, false
		}
		return [2]int{items.([]any)[0].(int), items.([]any)[1].(int)}, true
	}}
}

func paddingOption(fallback string) parameter {
	return parameter{"padding=" + fallback, either(oneOf("same", "valid"), pairKind(0)),
		"How far each side is extended. `same` makes the output's size the input's divided by the stride and rounded up, and `valid` is 0."}
}

// padWindow gives a window the padding that the call chose. Where "same" needs an odd amount, the spare pixel goes
// below and to the right, as in PyTorch.
func padWindow(a arguments, w model.Window) model.Window {
	for axis := range 2 {
		if padding, ok := get[any](a, "padding").([2]int); ok {
			w.Pad[axis], w.Pad[axis+2] = padding[axis], padding[axis]
		} else if get[string](a, "padding") == "same" {
			total := (w.Size[axis] - 1) * (w.Gap[axis] + 1)
			w.Pad[axis], w.Pad[axis+2] = total/2, total-total/2
		}
	}
	return w
}

func convFunction() *function {
	return layerFunction("conv", "A convolution.",
		[]parameter{
			{"channels", unitsKind, "The number of filters."},
			{"kernel", pairKind(1), "The size of each filter."},
			{"stride=1", pairKind(1), "The step from one place to the next."},
			{"groups=1", unitsKind, "Splits the channels into groups that do not see each other. `x.shape[0]` makes it depthwise."},
		},
		[]parameter{paddingOption(`"same"`), {"dilation=1", pairKind(1), "The step between a filter's cells."}, biasOption},
		func(a arguments) model.Layer {
			dilation := get[[2]int](a, "dilation")
			w := model.Window{Size: get[[2]int](a, "kernel"), Stride: get[[2]int](a, "stride"), Gap: [2]int{dilation[0] - 1, dilation[1] - 1}}
			return model.Layer{
				Kind: model.Conv, Channels: get[int](a, "channels"), Window: padWindow(a, w), Groups: get[int](a, "groups"), Bias: get[bool](a, "bias"),
			}
		})
}

func denseFunction() *function {
	return layerFunction("dense", "A fully connected layer. It flattens a map first.",
		[]parameter{{"units", unitsKind, "The number of outputs."}}, []parameter{biasOption},
		func(a arguments) model.Layer {
			return model.Layer{Kind: model.Dense, Channels: get[int](a, "units"), Bias: get[bool](a, "bias")}
		})
}

func batchNormFunction() *function {
	return layerFunction("batch_norm", "Standardises each channel over the batch, then scales and shifts it by learned numbers.", nil,
		[]parameter{
			{"momentum=0.1", momentumKind, "The weight of a new batch in the statistics that inference uses, as in PyTorch."},
			{"epsilon=1e-5", epsilonKind, "What is added to the variance."},
		},
		func(a arguments) model.Layer {
			return model.Layer{Kind: model.BatchNorm, Momentum: float32(get[float64](a, "momentum")), Epsilon: float32(get[float64](a, "epsilon"))}
		})
}

func poolFunction(kind model.Kind, help string) *function {
	return layerFunction(string(kind), help,
		[]parameter{
			{"size", pairKind(1), "The size of the window."},
			{"stride=None", optional(pairKind(1)), "The step from one place to the next. By default the size."},
		},
		[]parameter{paddingOption(`"valid"`)},
		func(a arguments) model.Layer {
			w := model.Window{Size: get[[2]int](a, "size"), Stride: get[[2]int](a, "stride")}
			if a.isNone("stride") {
				w.Stride = w.Size
			}
			return model.Layer{Kind: kind, Window: padWindow(a, w)}
		})
}

func dropoutFunction() *function {
	return layerFunction("dropout", "In training, zeroes values at random and scales up the rest to make up for them.",
		[]parameter{{"rate=0.5", belowOne, "The share that is zeroed."}}, nil,
		func(a arguments) model.Layer {
			return model.Layer{Kind: model.Dropout, Rate: float32(get[float64](a, "rate"))}
		})
}

func concatFunction() *function {
	return &function{
		name:    "nn.concat",
		help:    "Joins maps of one height and width along their channels, or flat lists end to end.",
		params:  []parameter{{"values", listOf("a list of layers' outputs", activationKind, 1), "What to join, in order."}},
		options: []parameter{layerName("concat")},
		run: func(c *cell, a arguments) (any, error) {
			l := model.Layer{Name: get[string](a, "name"), Kind: model.Concat}
			return c.activationValue(addLayer("concat", l, getList[*activation](a, "values")...))
		},
	}
}

// activationFunctions declares the functions of one number other than ReLU.
func activationFunctions() (all []*function) {
	for _, row := range []struct {
		name, formula string
		function      model.Function
		// alpha, if set, is the parameter that chooses the function's Alpha.
		alpha []parameter
	}{
		{"relu6", "min(max(x, 0), 6)", model.Function{Name: "clip", Beta: 6}, nil},
		{"leaky_relu", "x above zero, and slope·x below", model.Function{Name: "leaky_relu"}, []parameter{{"slope=0.01", anyNumber, "The slope below zero."}}},
		{"elu", "x above zero, and alpha·(eˣ - 1) below", model.Function{Name: "elu"}, []parameter{{"alpha=1", anyNumber, "How far below zero it reaches."}}},
		{"sigmoid", "1 / (1 + e⁻ˣ)", model.Function{Name: "sigmoid"}, nil},
		{"tanh", "the hyperbolic tangent", model.Function{Name: "tanh"}, nil},
		{"hard_sigmoid", "x/6 + 1/2, kept from 0 to 1", model.Function{Name: "hard_sigmoid", Alpha: 1.0 / 6, Beta: 0.5}, nil},
		{"hard_swish", "x·hard_sigmoid(x)", model.Function{Name: "hard_swish"}, nil},
		{"silu", "x·sigmoid(x), which is also called swish", model.Function{Name: "silu"}, nil},
		{"gelu", "x·(1 + erf(x/√2))/2", model.Function{Name: "gelu"}, nil},
		{"softplus", "log(1 + eˣ)", model.Function{Name: "softplus"}, nil},
		{"mish", "x·tanh(softplus(x))", model.Function{Name: "mish"}, nil},
	} {
		all = append(all, layerFunction(row.name, "Gives "+row.formula+".", row.alpha, nil, func(a arguments) model.Layer {
			l := model.Layer{Kind: model.Apply, Function: row.function}
			for _, p := range row.alpha {
				l.Function.Alpha = float32(get[float64](a, p.name()))
			}
			return l
		}))
	}
	return all
}

package cells

import (
	"errors"
	"fmt"
	"slices"

	"pith/backend/internal/optim"
)

// optimizer is a way to update weights.
type optimizer struct {
	setting
	optim.Options
	// rate is zero where train is to choose it.
	rate float64
}

// The learning rates that lr=None stands for. docs/cells.md has the measurement behind them.
const (
	freshRate   = 0.05
	trainedRate = 0.01
)

func optimFunctions() []*function {
	return []*function{
		sgdFunction(),
		adamFunction("optim.adam", optim.Adam, "0", "Returns Adam, as PyTorch defines it.", addedDecay),
		adamFunction("optim.adamw", optim.AdamW, "0.01", "Returns Adam with decoupled weight decay, as PyTorch defines it.",
			"Each update takes this share of each weight away, times the learning rate."),
		rmspropFunction(), larsFunction(), thorFunction(), dynamicScaleFunction(), gradientFreezingFunction(),
	}
}

const addedDecay = "This times each weight is added to its gradient."

func rateParameter(fallback string) parameter {
	return parameter{"lr=" + fallback, positive, "The learning rate."}
}

func momentumParameter(fallback string) parameter {
	return parameter{"momentum=" + fallback, belowOne, "The share of the last update that carries over."}
}

func decayParameters(decay, all, help string) []parameter {
	return []parameter{{"weight_decay=" + decay, nonNegative, help}, {"decay_all=" + all, boolean, "Decay biases and batch norms too."}}
}

var (
	nesterovParameter = parameter{"nesterov=False", boolean, "Use Nesterov's form of momentum."}
	epsilonParameter  = parameter{"eps=1e-8", number("a number of at least 1e-30", func(x float64) bool { return x >= 1e-30 }),
		"Added to the root of the mean squared gradient, which each step is divided by."}
)

func single(a arguments, name string) float32 { return float32(get[float64](a, name)) }

// optimizerFunction finishes a declaration with what all optimizers share. own reads the rest of the arguments.
func optimizerFunction(f function, own func(a arguments) optim.Options) *function {
	f.options = append(f.options, parameter{"decay_biases=False", boolean, "With `decay_all=False`, still decay the biases of conv and dense layers, and spare only batch norms."})
	f.run = func(_ *cell, a arguments) (any, error) {
		o := own(a)
		o.WeightDecay, o.DecayAll, o.DecayBiases = single(a, "weight_decay"), get[bool](a, "decay_all"), get[bool](a, "decay_biases")
		if o.Nesterov && o.Momentum == 0 {
			return nil, errors.New("nesterov needs a momentum above 0")
		}
		return &optimizer{setting{"optimizer", a.String()}, o, get[float64](a, "lr")}, nil
	}
	return &f
}

func withMomentum(method optim.Method, a arguments) optim.Options {
	return optim.Options{Method: method, Momentum: single(a, "momentum"), Nesterov: get[bool](a, "nesterov")}
}

func sgdFunction() *function {
	return optimizerFunction(function{
		name: "optim.sgd",
		help: "Returns stochastic gradient descent with momentum, as PyTorch defines it.",
		params: slices.Concat([]parameter{
			{"lr=None", optional(positive), fmt.Sprintf("The learning rate. `None` is %g for a fresh model and %g for a trained one.", freshRate, trainedRate)},
			momentumParameter("0.9"),
		}, decayParameters("5e-4", "True", addedDecay)),
		options: []parameter{nesterovParameter},
	}, func(a arguments) optim.Options { return withMomentum(optim.SGD, a) })
}

func adamFunction(name string, method optim.Method, decay, help, decayHelp string) *function {
	betas := listOf("two numbers from 0 up to, but not including, 1", number("", func(x float64) bool { return x >= 0 && float32(x) < 1 }), 2)
	return optimizerFunction(function{
		name: name, help: help,
		params: slices.Concat([]parameter{
			rateParameter("0.001"),
			{"betas=(0.9, 0.999)", atMost(2, betas), "The shares of the mean gradient and of the mean squared gradient that carry over."},
			epsilonParameter,
		}, decayParameters(decay, "True", decayHelp)),
		options: []parameter{{"bias_correction=True", boolean, "Make up for both means starting at zero. OneFlow does not."}},
	}, func(a arguments) optim.Options {
		betas := getList[float64](a, "betas")
		return optim.Options{
			Method: method, Momentum: float32(betas[0]), Memory: float32(betas[1]),
			Epsilon: single(a, "eps"), Uncorrected: !get[bool](a, "bias_correction"),
		}
	})
}

func rmspropFunction() *function {
	return optimizerFunction(function{
		name: "optim.rmsprop",
		help: "Returns RMSProp, as PyTorch defines it.",
		params: slices.Concat([]parameter{
			rateParameter("0.01"),
			{"alpha=0.99", belowOne, "The share of the mean squared gradient that carries over."},
			epsilonParameter,
		}, decayParameters("0", "True", addedDecay)),
		options: []parameter{
			momentumParameter("0"),
			{"eps_inside=False", boolean, "Add `eps` before the root is taken, as OneFlow and TensorFlow do."},
		},
	}, func(a arguments) optim.Options {
		return optim.Options{
			Method: optim.RMSProp, Momentum: single(a, "momentum"), Memory: single(a, "alpha"),
			Epsilon: single(a, "eps"), EpsilonInside: get[bool](a, "eps_inside"),
		}
	})
}

func larsFunction() *function {
	return optimizerFunction(function{
		name: "optim.lars",
		help: "Returns LARS, which suits large batches: SGD in which each conv and dense layer steps in proportion to the length of its weights. " +
			"Biases and batch norms take plain SGD steps.",
		params: slices.Concat([]parameter{rateParameter("1.0"), momentumParameter("0.9")}, decayParameters("5e-4", "False", addedDecay)),
		options: []parameter{
			{"trust=0.001", positive, "The length that a layer's gradient is given, as a share of the length of its weights."},
			{"eps=0", nonNegative, "Added to the length that the gradient is divided by."},
			{"cap_trust=False", boolean, "Take each layer's factor as its own learning rate, and cap it at the schedule's."},
			nesterovParameter,
		},
	}, func(a arguments) optim.Options {
		o := withMomentum(optim.LARS, a)
		o.Trust, o.Epsilon, o.CapTrust = single(a, "trust"), single(a, "eps"), get[bool](a, "cap_trust")
		return o
	})
}

func thorFunction() *function {
	return optimizerFunction(function{
		name: "optim.thor",
		help: "Returns THOR, a second-order method: SGD in which the gradient of each conv and dense layer is divided by an estimate of the curvature. " +
			"Biases, batch norms and grouped convolutions take plain SGD steps.",
		params: slices.Concat([]parameter{rateParameter("0.01"), momentumParameter("0.9")}, decayParameters("5e-4", "True", addedDecay)),
		options: []parameter{
			{"damping=0.03", positive, "Added to the curvature. Less of it gives longer steps in flat directions."},
			{"damping_decay=0.5", number("a number above 0 and at most 1", func(x float64) bool { return x > 0 && x <= 1 }), "What the damping is multiplied by over ten epochs."},
			{"frequency=100", whole(1, 1<<30), "The steps from one estimate of the curvature to the next."},
			{"block=128", whole(1, 1024), "The side of the blocks along the diagonal that are kept of each estimate."},
			nesterovParameter,
		},
	}, func(a arguments) optim.Options {
		o := withMomentum(optim.THOR, a)
		o.Curvature = optim.Curvature{
			Damping: get[float64](a, "damping"), Decay: get[float64](a, "damping_decay"),
			Frequency: get[int](a, "frequency"), Block: get[int](a, "block"),
		}
		return o
	})
}

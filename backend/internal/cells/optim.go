package cells

import (
	"errors"
	"fmt"

	"pith/backend/internal/model"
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

func sgdFunction() *function {
	return &function{
		name: "optim.sgd",
		help: "Returns stochastic gradient descent with momentum, as PyTorch defines it.",
		params: []parameter{
			{"lr=None", optional(positive), fmt.Sprintf("The learning rate. `None` is %g for a fresh model and %g for a trained one.", freshRate, trainedRate)},
			{"momentum=0.9", belowOne, "The share of the last update that carries over."},
			{"weight_decay=5e-4", nonNegative, "This times each weight is added to its gradient."},
			{"decay_all=True", boolean, "Decay biases and batch norms too."},
		},
		options: []parameter{{"nesterov=False", boolean, "Use Nesterov's form of momentum."}},
		run: func(_ *cell, a arguments) (any, error) {
			sgd := optim.Options{
				Momentum: float32(get[float64](a, "momentum")), WeightDecay: float32(get[float64](a, "weight_decay")),
				DecayAll: get[bool](a, "decay_all"), Nesterov: get[bool](a, "nesterov"),
			}
			if sgd.Nesterov && sgd.Momentum == 0 {
				return nil, errors.New("nesterov needs a momentum above 0")
			}
			return &optimizer{setting{"optimizer", a.String()}, sgd, get[float64](a, "lr")}, nil
		},
	}
}

func optimFunctions() []*function { return []*function{sgdFunction()} }

// updateParameters lists the options of train that say how gradients become updates.
func updateParameters() []parameter {
	return []parameter{{"optimizer=optim.sgd()", instance[*optimizer]("an optimizer, such as optim.sgd()"), "How weights are updated."}}
}

// updateOptions resolves those options for a model, and returns the learning rate beside them.
func (c *cell) updateOptions(a arguments, m *model.Model) (optim.Options, float64, error) {
	o := get[*optimizer](a, "optimizer")
	rate := o.rate
	if rate == 0 {
		state := "fresh"
		if rate = freshRate; m.Trained {
			rate, state = trainedRate, "trained"
		}
		c.note("train: the learning rate is %g, the default for a %s model", rate, state)
	}
	return o.Options, rate, nil
}

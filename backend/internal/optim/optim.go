// Package optim says, as plain data, how gradients become updates of the weights. The engine compiles it into the step.
package optim

// Options is everything that happens between the backward pass and the new weights, but for the learning rate.
type Options struct {
	Momentum, WeightDecay float32
	Nesterov              bool
	// DecayAll applies the decay to biases and batch norms too.
	DecayAll bool
}

// Usual returns the options that train has by default.
func Usual() Options { return Options{Momentum: 0.9, WeightDecay: 5e-4, DecayAll: true} }

// Key returns the options as arguments of a stored result's key.
func (o Options) Key() map[string]any {
	return map[string]any{"optimizer": map[string]any{
		"name": "sgd", "momentum": o.Momentum, "weight_decay": o.WeightDecay, "decay_all": o.DecayAll, "nesterov": o.Nesterov,
	}}
}

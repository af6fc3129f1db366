// Package optim says, as plain data, how gradients become updates of the weights. The engine compiles it into the step.
//
// Between the backward pass and the new weights, a gradient gains the slimming penalty, and is unscaled, accumulated over
// some batches, clipped, centralised, preconditioned (THOR) and given its weight decay, in that order. The Method then takes a step.
// The zero value of each option turns its stage off.
//
// The package also has the little that the host works out for those stages: which layers are frozen, for good or
// for a step, and the inverses of THOR's factors.
package optim

import "cmp"

// Method is a rule for turning a gradient into a step.
type Method string

// The methods.
const (
	SGD     Method = ""
	Adam    Method = "adam"
	AdamW   Method = "adamw"
	RMSProp Method = "rmsprop"
	LARS    Method = "lars"
	THOR    Method = "thor"
)

// Options is everything that happens between the backward pass and the new weights, but for the learning rate.
type Options struct {
	Method Method
	// Momentum is also Adam's first beta.
	Momentum, WeightDecay float32
	Nesterov              bool
	// DecayAll applies the decay to biases and batch norms too, and DecayBiases to the biases of conv and dense layers.
	DecayAll, DecayBiases bool

	// Memory is the share of the mean squared gradient that carries over: Adam's second beta, and RMSProp's alpha.
	Memory float32
	// Epsilon keeps the divisions of Adam, RMSProp and LARS away from zero. EpsilonInside puts RMSProp's under the root.
	Epsilon       float32
	EpsilonInside bool
	// Uncorrected leaves out Adam's bias correction.
	Uncorrected bool
	// Trust is the length of a LARS step, as a share of the weights' length. CapTrust keeps a layer's rate from
	// rising above the learning rate.
	Trust    float32
	CapTrust bool
	// Curvature belongs to THOR.
	Curvature Curvature

	// Slimming times the sign of each batch norm's scale is added to that scale's gradient.
	Slimming float32
	// Clip is the greatest length of all the gradients, taken as one vector.
	Clip float32
	// Accumulate is the number of batches in an update. An epoch's last update takes those that are left.
	Accumulate int
	// Centralize takes its own mean from the gradient of each filter.
	Centralize bool
	// Scale is the loss scale. Without one, fp16 has UsualScale, and other precisions have none.
	Scale Scale
	// Frozen names the layers that do not learn, in the model's order.
	Frozen []string
	// Freezing stops the first layers from learning in some of the steps.
	Freezing Freezing
}

// Scale multiplies the loss, so that small gradients stay within the range of fp16. An update whose gradients
// overflow is skipped. With an Interval of zero the scale is fixed.
type Scale struct {
	Initial float32
	// The scale is multiplied by Growth after Interval good updates in a row, and by Backoff after Patience skipped ones.
	Growth, Backoff    float32
	Interval, Patience int
}

// UsualScale returns the loss scale that fp16 has by default.
func UsualScale() Scale {
	return Scale{Initial: 1024, Growth: 2, Backoff: 0.5, Interval: 1000, Patience: 1}
}

// Usual returns the options that train has by default.
func Usual() Options { return Options{Momentum: 0.9, WeightDecay: 5e-4, DecayAll: true} }

// Key returns the options as arguments of a stored result's key. Those that plain SGD lacks are left out while zero.
func (o Options) Key() map[string]any {
	optimizer := map[string]any{
		"name": cmp.Or(string(o.Method), "sgd"), "momentum": o.Momentum, "weight_decay": o.WeightDecay, "decay_all": o.DecayAll, "nesterov": o.Nesterov,
	}
	put(optimizer, "decay_biases", o.DecayBiases && !o.DecayAll)
	put(optimizer, "memory", o.Memory)
	put(optimizer, "eps", o.Epsilon)
	put(optimizer, "eps_inside", o.EpsilonInside)
	put(optimizer, "uncorrected", o.Uncorrected)
	put(optimizer, "trust", o.Trust)
	put(optimizer, "cap_trust", o.CapTrust)
	put(optimizer, "damping", o.Curvature.Damping)
	put(optimizer, "damping_decay", o.Curvature.Decay)
	put(optimizer, "frequency", o.Curvature.Frequency)
	put(optimizer, "block", o.Curvature.Block)

	key := map[string]any{"optimizer": optimizer}
	put(key, "slimming", o.Slimming)
	put(key, "clip", o.Clip)
	put(key, "centralize", o.Centralize)
	if o.Accumulate > 1 {
		key["accumulate"] = o.Accumulate
	}
	if s := o.Scale; s != (Scale{}) {
		key["loss_scale"] = map[string]any{"initial": s.Initial, "growth": s.Growth, "backoff": s.Backoff, "interval": s.Interval, "patience": s.Patience}
	}
	if len(o.Frozen) > 0 {
		key["frozen"] = o.Frozen
	}
	if f := o.Freezing; f != (Freezing{}) {
		key["gradient_freezing"] = map[string]any{"share": f.Share, "groups": f.Groups, "cycle": f.Cycle}
	}
	return key
}

func put[T comparable](key map[string]any, name string, value T) {
	if value != *new(T) {
		key[name] = value
	}
}

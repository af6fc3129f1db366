package quantize

import (
	"math"
	"slices"

	"pith/backend/internal/model"
	"pith/backend/internal/runner"
)

// All the channels of a value share one grid, so a channel that is small beside the others gets few of its steps.
// Equalization enlarges such a channel where it is made, and shrinks the weights that read it by as much. Those weights
// then get fewer of their own filter's steps, so it is a trade, which is settled by an estimate of both noises.
//
// No channel grows past the range that its value had, so every range holds for the model before and after.

// blends lists the ways to set a knob's factor: to least^activations / worth^weights, up to a common multiple.
var blends = []struct{ activations, weights float64 }{
	{1, 0}, {0.75, 0}, {0.5, 0}, {0.25, 0}, {0.75, 0.125}, {0.5, 0.125}, {0.25, 0.125}, {0.5, 0.25},
}

const (
	// A family is left alone unless its noise falls to this share.
	worthwhile = 0.9
	// smallestFactor keeps a channel that is all but dead from being enlarged without end.
	smallestFactor = 1e-4
	// A channel seldom fires if its largest value is this many times its root mean square.
	seldom = 30
)

type equalizer struct {
	*plan
	knobs  map[string][]*knob
	survey map[string]*runner.Channels
	// widths has the bits of each integer layer, and oneScale is as in Options.
	widths   map[string]int
	oneScale bool
	// shares says, for each filter of each integer layer, what a unit of noise in its output costs.
	shares map[string][]float64
}

// equalized returns the plan with its channels evened out, and how many layers changed.
func (p *plan) equalized(survey map[string]*runner.Channels, widths map[string]int, oneScale bool) (*plan, int, error) {
	values, err := p.graph.Values()
	if err != nil {
		return nil, 0, err
	}
	knobs, families := p.ties(values)
	e := &equalizer{plan: p, knobs: knobs, survey: survey, widths: widths, oneScale: oneScale, shares: map[string][]float64{}}
	for _, l := range slices.Backward(p.integers()) {
		e.appraise(l)
	}
	for _, family := range families {
		e.settle(family)
	}

	out, changed := *p, 0
	out.float, out.graph = p.float.Clone(), p.graph.Clone()
	turned := func(k *knob) bool { return k.factor != 1 }
	for _, l := range p.integers() {
		if slices.ContainsFunc(knobs[l.Inputs[0]], turned) || slices.ContainsFunc(knobs[l.Name], turned) {
			changed++
			for name, t := range e.rescaled(l) {
				out.float.Weights[name], out.graph.Weights[name] = t, t
			}
		}
	}
	return &out, changed, nil
}

func (e *equalizer) rescaled(l *model.Layer) map[string]*model.Tensor {
	in, out := e.knobs[l.Inputs[0]], e.knobs[l.Name]
	weights := &model.Tensor{Shape: e.graph.Weights[l.Name+model.Weight].Shape}
	e.each(l, func(k, c int, taps []float32) {
		for _, w := range taps {
			weights.F32 = append(weights.F32, float32(float64(w)*in[c].factor/out[k].factor))
		}
	})
	tensors := map[string]*model.Tensor{l.Name + model.Weight: weights}
	if l.Bias {
		bias := model.Floats(l.Channels)
		for k, b := range e.graph.Weights[l.Name+model.Bias].F32 {
			bias.F32[k] = float32(float64(b) / out[k].factor)
		}
		tensors[l.Name+model.Bias] = bias
	}
	return tensors
}

// each visits a layer's weights in order: those by which filter k reads channel c.
func (e *equalizer) each(l *model.Layer, visit func(k, c int, taps []float32)) {
	w := e.graph.Weights[l.Name+model.Weight]
	depth, perGroup := w.Shape[1], l.Channels/max(l.Groups, 1)
	taps := w.Len() / l.Channels / depth
	for k := range l.Channels {
		first := k / perGroup * depth
		for c := range depth {
			visit(k, first+c, w.F32[(k*depth+c)*taps:][:taps])
		}
	}
}

// powers returns the mean square of each channel of a value.
func (e *equalizer) powers(name string) []float64 {
	measured, powers := e.survey[e.floatName(name)].Power, make([]float64, len(e.knobs[name]))
	for c := range powers {
		powers[c] = measured[c*len(measured)/len(powers)]
	}
	return powers
}

// appraise passes worth back through a layer. Each layer's noise counts in proportion to its own signal.
func (e *equalizer) appraise(l *model.Layer) {
	in, powers, shares, signal := e.knobs[l.Inputs[0]], e.powers(l.Inputs[0]), make([]float64, l.Channels), minScale
	for k, out := range e.knobs[l.Name] {
		shares[k] = out.worth
	}
	if slices.Max(shares) == 0 {
		shares = slices.Repeat([]float64{1}, l.Channels)
	}
	e.each(l, func(k, c int, taps []float32) { signal += shares[k] * squares(taps) * powers[c] })
	for k := range shares {
		shares[k] /= signal
	}
	e.each(l, func(k, c int, taps []float32) { in[c].worth += shares[k] * squares(taps) })
	e.shares[l.Name] = shares
}

func squares(values []float32) (total float64) {
	for _, v := range values {
		total += float64(v) * float64(v)
	}
	return total
}

// settle gives the free knobs of a family the blend with the least noise.
func (e *equalizer) settle(family []string) {
	free := e.freeKnobs(family)
	if len(free) == 0 {
		return
	}
	turn := func(activations, weights float64) {
		multiple := 0.0
		for _, k := range free {
			k.factor = math.Pow(k.least, activations) / math.Pow(max(k.worth, minScale), weights)
			multiple = max(multiple, k.least/k.factor)
		}
		for _, k := range free {
			k.factor = min(k.factor*multiple, 1)
		}
	}
	var activations, weights float64 // these give factors of 1
	least := worthwhile * e.noise(family)
	for _, b := range blends {
		turn(b.activations, b.weights)
		if noise := e.noise(family); noise < least {
			activations, weights, least = b.activations, b.weights, noise
		}
	}
	for _, k := range free {
		k.factor = 1
	}
	if activations > 0 {
		turn(activations, weights)
	}
}

// freeKnobs returns the knobs of a family that can turn, and sets how far.
func (e *equalizer) freeKnobs(family []string) (free []*knob) {
	steady, listed := map[*knob]bool{}, map[*knob]bool{}
	for _, name := range family {
		measured := e.survey[e.measuredAt[name]]
		if measured == nil {
			continue
		}
		low, high := float64(slices.Min(measured.Min)), float64(slices.Max(measured.Max))
		for c, k := range e.knobs[name] {
			c = c * len(measured.Min) / len(e.knobs[name])
			below, above := float64(measured.Min[c]), float64(measured.Max[c])
			k.least = max(k.least, below/min(low, -minScale), above/max(high, minScale), smallestFactor)
			steady[k] = steady[k] || max(-below, above) < seldom*math.Sqrt(measured.Power[c])
			if !k.stuck && !listed[k] {
				free, listed[k] = append(free, k), true
			}
		}
	}
	// The samples say little about how large a channel gets that seldom fires, so it is given the room of a typical one.
	var usual []float64
	for _, k := range free {
		if steady[k] {
			usual = append(usual, k.least)
		}
	}
	if slices.Sort(usual); len(usual) == 0 {
		return nil
	}
	for _, k := range free {
		if !steady[k] {
			k.least = max(k.least, usual[len(usual)/2])
		}
	}
	return free
}

// noise estimates what rounding costs in a family's grids, and in the weights that depend on its knobs.
// Rounding to a step of size s adds noise of the power s²/12.
func (e *equalizer) noise(family []string) (total float64) {
	for _, name := range family {
		if measured := e.survey[e.measuredAt[name]]; measured != nil && !e.watched[name] {
			step := float64(slices.Max(measured.Max)-slices.Min(measured.Min)) / (levels - 1)
			for c, power := range e.powers(name) {
				k := e.knobs[name][c]
				total += k.worth * min(step*k.factor*step*k.factor/12, power)
			}
		}
	}
	for _, l := range e.integers() {
		if slices.Contains(family, l.Inputs[0]) || e.oneScale && slices.Contains(family, l.Name) {
			total += e.weightNoise(l)
		}
	}
	return total
}

func (e *equalizer) weightNoise(l *model.Layer) (total float64) {
	in, out, powers := e.knobs[l.Inputs[0]], e.knobs[l.Name], e.powers(l.Inputs[0])
	peaks, seen := make([]float64, l.Channels), make([]float64, l.Channels)
	e.each(l, func(k, c int, taps []float32) {
		peaks[k] = max(peaks[k], float64(largest(taps))*in[c].factor/out[k].factor)
		seen[k] += float64(len(taps)) * powers[c] / (in[c].factor * in[c].factor)
	})
	if e.oneScale {
		peaks = slices.Repeat([]float64{slices.Max(peaks)}, l.Channels)
	}
	for k, peak := range peaks {
		step := peak / limitOf(e.widths[l.Name]) * out[k].factor
		total += e.shares[l.Name][k] * seen[k] * step * step / 12
	}
	return total
}

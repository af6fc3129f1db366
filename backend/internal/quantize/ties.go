package quantize

import (
	"slices"

	"pith/backend/internal/model"
)

// A knob is a set of channels that can be divided by one positive factor without changing the logits, if the filters
// that make them are divided by it too, and the weights that read them are multiplied.
type knob struct {
	// joined is a knob that this one has become part of.
	joined *knob
	// stuck says that some layer would notice.
	stuck  bool
	factor float64
	// least is the smallest factor at which each channel stays within the range of its value.
	least float64
	// worth is how much noise in the channels matters to the layers that read them.
	worth float64
}

func (k *knob) root() *knob {
	for k.joined != nil {
		k = k.joined
	}
	return k
}

func newKnobs(count int, stuck bool) []*knob {
	knobs := make([]*knob, count)
	for i := range knobs {
		knobs[i] = &knob{stuck: stuck, factor: 1}
	}
	return knobs
}

func stick(knobs []*knob) {
	for _, k := range knobs {
		k.root().stuck = true
	}
}

// ties returns the knob of each channel of each value of the graph, and the families of values that can share knobs.
func (p *plan) ties(values map[string]*model.Value) (knobs map[string][]*knob, families [][]string) {
	knobs = map[string][]*knob{model.InputName: newKnobs(p.graph.Input.Shape.C, true)}
	families = [][]string{{model.InputName}}
	for i := range p.graph.Layers {
		l, family := &p.graph.Layers[i], []string(nil)
		if knobs[l.Name] = passedKnobs(l, values[l.Inputs[0]].Shape, knobs); knobs[l.Name] != nil {
			families = slices.DeleteFunc(families, func(f []string) bool {
				read := slices.ContainsFunc(l.Inputs, func(input string) bool { return slices.Contains(f, input) })
				if read {
					family = append(family, f...)
				}
				return read
			})
		} else if knobs[l.Name] = newKnobs(values[l.Name].Shape.C, !l.Integer); !l.Integer {
			for _, input := range l.Inputs {
				stick(knobs[input])
			}
		}
		if _, capped := p.ceilings[l.Name]; capped || l.Name == p.graph.Output() {
			stick(knobs[l.Name])
		}
		families = append(families, append(family, l.Name))
	}
	for _, channels := range knobs {
		for c, k := range channels {
			channels[c] = k.root()
		}
	}
	return knobs, families
}

// passedKnobs returns the knobs of a layer for which f(x/s) = f(x)/s in each channel, and nil for any other.
func passedKnobs(l *model.Layer, shape model.Shape, knobs map[string][]*knob) (out []*knob) {
	in := knobs[l.Inputs[0]]
	switch l.Kind {
	case model.ReLU, model.MaxPool, model.AvgPool, model.GlobalPool, model.AdaptivePool:
		return in
	case model.Apply:
		if l.Function.Name == "leaky_relu" {
			return in
		}
	case model.Reduce:
		if !slices.Contains([]byte(l.Axes), 'c') {
			return in
		}
	case model.Add:
		for c, other := range knobs[l.Inputs[1]] {
			if a, b := in[c].root(), other.root(); a != b {
				b.joined, a.stuck = a, a.stuck || b.stuck
			}
		}
		return in
	case model.Flatten:
		for _, k := range in {
			out = append(out, slices.Repeat([]*knob{k}, shape.H*shape.W)...)
		}
	case model.Concat:
		for _, input := range l.Inputs {
			out = append(out, knobs[input]...)
		}
	case model.Slice:
		for c := range l.Ranges[0].Count {
			out = append(out, in[l.Ranges[0].Start+c*l.Ranges[0].Step])
		}
	case model.Pad:
		if before, after := l.Padding.Before[0], l.Padding.After[0]; l.Padding.Mode == "zero" || before+after == 0 {
			return slices.Concat(newKnobs(before, false), in, newKnobs(after, false))
		}
	}
	return out
}

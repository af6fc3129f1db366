package quantize

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"pith/backend/internal/data"
	"pith/backend/internal/model"
	"pith/backend/internal/runner"
	"pith/kernels"
)

// FakeOptions say how a model is to be rounded while it trains.
type FakeOptions struct {
	// Weights is one of model.WeightRules, and Activations one of model.ActivationRules.
	Weights, Activations string
	// The widths are from 2 to 8.
	WeightBits, ActivationBits int
	// Skip names the layers that stay in float.
	Skip model.Names
}

// UsualFake returns the options that suit most models.
func UsualFake() FakeOptions {
	return FakeOptions{Weights: model.ChannelAbsMax, Activations: model.MovingAbsMax, WeightBits: 8, ActivationBits: 8}
}

// Check reports whether the options suit the model. It does no work.
func (o FakeOptions) Check(m *model.Model) error {
	needed := m.LeadingTo(m.Output())
	switch {
	case m.Quantized():
		return errors.New("the model is an integer one, which cannot be trained; pass the float model that it came from")
	case m.FakeQuantized():
		return errors.New("the model is fake-quantized already; train it and freeze it, or pass the float model that it came from")
	case !slices.Contains(model.WeightRules, o.Weights):
		return fmt.Errorf("weights must be one of %s, not %q", strings.Join(model.WeightRules, ", "), o.Weights)
	case !slices.Contains(model.ActivationRules, o.Activations):
		return fmt.Errorf("activations must be one of %s, not %q", strings.Join(model.ActivationRules, ", "), o.Activations)
	case min(o.WeightBits, o.ActivationBits) < 2 || max(o.WeightBits, o.ActivationBits) > 8:
		return fmt.Errorf("weights and activations must have from 2 to 8 bits, not %d and %d", o.WeightBits, o.ActivationBits)
	case !slices.ContainsFunc(m.Layers, func(l model.Layer) bool { return l.HasFilters() && needed[l.Name] && !o.Skip.Has(&l) }):
		return errors.New("skip leaves no layer to quantize")
	}
	return o.Skip.Check("skip", m)
}

// Fake prepares a valid float model for quantization-aware training: it rounds wherever its integer form will, but
// still computes in floats and keeps its batch norms. The ranges start from the images, which have the model's shape.
// With no images they start unobserved, and r is not used. The notes say what was changed or left in float.
func Fake(ctx context.Context, r runner.Runner, m *model.Model, images *data.Images, o FakeOptions, report runner.Report) (*model.Model, []string, error) {
	if err := o.Check(m); err != nil {
		return nil, nil, err
	}
	p, err := newPlan(m, o.Skip.Has)
	if err != nil {
		return nil, nil, err
	}
	var seen map[string]*runner.Channels
	if images != nil {
		job := runner.Survey{Model: p.float, Images: images, Values: slices.Sorted(maps.Values(p.measuredAt))}
		if seen, err = runner.Do(ctx, r, job, report); err != nil {
			return nil, nil, err
		}
	}

	fake := m.Clone()
	notes := slices.Concat(p.notes, o.markFilters(fake, p))
	for name, end := range p.ends(m) {
		q := model.Layer{Kind: model.Quantizer, Rule: o.Activations, Bits: o.ActivationBits % 8}
		if p.watched[name] { // A largest value ever seen would spread the logits' steps more widely than they need.
			q.Watch, q.Rule, q.Bits = true, model.MovingAbsMax, 0
		}
		insertAfter(fake, end, &q)
		startRange(fake, &q, seen[p.measuredAt[name]])
	}
	if images != nil && !m.Trained && o.Activations != model.MovingAbsMax {
		notes = append(notes, fmt.Sprintf("the model is untrained, and %s is slow to forget the ranges that it has now; "+
			"leave data out, or train it in float first", o.Activations))
	}
	return fake, notes, fake.Validate()
}

// markFilters gives a rule to the conv and dense layers that the plan makes integer, and returns notes on the unusual ones.
func (o FakeOptions) markFilters(m *model.Model, p *plan) (notes []string) {
	var aside []string
	for i := range m.Layers {
		l := &m.Layers[i]
		switch planned := p.graph.Layer(l.Name); {
		case l.HasFilters() && planned == nil:
			aside = append(aside, l.Name)
		case l.HasFilters() && planned.Integer:
			if l.Cosine {
				upTo := m.Clone()
				upTo.Layers = upTo.Layers[:i+1]
				l.Cosine, l.Shared, m.Weights[l.Name+model.Weight] = false, 0, model.ForInference(upTo).Weights[l.Name+model.Weight]
				notes = append(notes, fmt.Sprintf("the cosine layer %s is now a plain dense layer, whose rows start with a length of 1", l.Name))
			}
			l.Rule, l.Bits = o.Weights, o.WeightBits%8
		}
	}
	if len(aside) > 0 {
		notes = append(notes, "auxiliary heads stay in float, because freeze drops them: "+strings.Join(aside, ", "))
	}
	return notes
}

// owners maps the plan's graph back to the model that it was made from. For each value of that model on the way to the
// logits, it returns the value of the graph that took over its work: a folded batch norm and a merged ReLU belong to the
// layer before them.
func (p *plan) owners(m *model.Model) map[string]string {
	owners, needed := map[string]string{model.InputName: model.InputName}, m.LeadingTo(m.Output())
	for _, l := range m.Layers {
		if p.graph.Layer(l.Name) != nil {
			owners[l.Name] = l.Name
		} else if needed[l.Name] {
			owners[l.Name] = owners[l.Inputs[0]]
		}
	}
	return owners
}

// ends returns, for each value that needs a range, the value of the model that completes it. Dropout is no part of it.
func (p *plan) ends(m *model.Model) map[string]string {
	ends, owners := map[string]string{}, p.owners(m)
	for name := range p.measuredAt {
		ends[name] = name
	}
	for _, l := range m.Layers {
		if owner := owners[l.Name]; ends[owner] != "" && l.Kind != model.Dropout {
			ends[owner] = l.Name
		}
	}
	return ends
}

// insertAfter names a layer, and puts it between a value and all its readers.
func insertAfter(m *model.Model, value string, l *model.Layer) {
	for l.Name = value + ".quant"; m.Layer(l.Name) != nil; {
		l.Name += "_"
	}
	for _, reader := range m.Layers {
		for i, input := range reader.Inputs {
			if input == value {
				reader.Inputs[i] = l.Name
			}
		}
	}
	l.Inputs = []string{value}
	m.Layers = slices.Insert(m.Layers, 1+slices.IndexFunc(m.Layers, func(l model.Layer) bool { return l.Name == value }), *l)
}

// startRange gives a quantizer its tensors. If nothing was seen they are PaddlePaddle's. Otherwise they are as if the
// largest magnitude had come up for so long that a moving average has settled there. In an untrained model it has no weight
// in the average: batch norms without statistics make values very unlike those of training, and clipping them all would
// make the straight-through gradients explode.
func startRange(m *model.Model, l *model.Layer, seen *runner.Channels) {
	for _, p := range l.Params(model.Shape{}) {
		m.Weights[p.Name] = model.Floats(p.Shape...)
	}
	state := m.Weights[l.Name+model.RangeState].F32
	if seen == nil {
		state[model.RangeScale], state[model.RangeWeight], state[model.RangeSum] = 0.001, 1, 1
		return
	}
	peak, weight := max(largest(seen.Min), largest(seen.Max)), float32(0)
	if m.Trained {
		weight = 1 / (1 - kernels.RangeMemory)
	}
	state[model.RangeScale], state[model.RangeWeight], state[model.RangeSum], state[model.RangeSteps] = peak, weight, weight*peak, 1
	if l.Rule == model.RangeAbsMax {
		m.Weights[l.Name+model.RangeWindow].F32[0] = peak
	}
}

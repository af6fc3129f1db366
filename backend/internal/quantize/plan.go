package quantize

import (
	"fmt"
	"slices"

	"pith/backend/internal/model"
	"pith/backend/internal/runner"
)

// plan is everything about the integer model that does not depend on the ranges.
type plan struct {
	// float is the model to calibrate, with its batch norms folded.
	float *model.Model
	// graph is the same with its ReLUs merged and its integer layers marked. It still has float weights and no grids.
	graph *model.Model
	// measuredAt holds each value of graph that needs a grid of its own, and its name in float.
	measuredAt map[string]string
	notes      []string
}

func newPlan(m *model.Model, o Options) (*plan, error) {
	float, err := normsAsConvs(model.ForInference(m))
	if err != nil {
		return nil, err
	}
	p := &plan{float: float, graph: float.Clone(), measuredAt: map[string]string{}}
	merged, err := mergeReLUs(p.graph)
	if err != nil {
		return nil, err
	}
	var floats []string
	for i := range p.graph.Layers {
		l := &p.graph.Layers[i]
		l.Integer = l.HasFilters() && !o.skips(l)
		if !l.HasFilters() && !worksOnGrids(l) {
			floats = append(floats, l.Name)
		}
	}
	if len(floats) > 0 {
		p.notes = append(p.notes, fmt.Sprintf("%d layers have no integer form and run in float, starting with %s", len(floats), floats[0]))
	}

	// From the logits backwards: a value needs a grid if it leads to an integer layer with only layers between
	// that can work on integers themselves.
	needed := map[string]bool{}
	for _, l := range slices.Backward(p.graph.Layers) {
		if l.Integer || needed[l.Name] && worksOnGrids(&l) {
			for _, input := range l.Inputs {
				needed[input] = true
			}
		}
	}
	for name := range needed {
		if l := p.graph.Layer(name); l == nil || !keepsGrid(l) {
			p.measuredAt[name] = name
			if relu := merged[name]; relu != "" {
				p.measuredAt[name] = relu
			}
		}
	}
	return p, nil
}

// worksOnGrids reports whether a layer without filters has an integer form.
func worksOnGrids(l *model.Layer) bool {
	return keepsGrid(l) || slices.Contains([]model.Kind{model.Add, model.ReLU, model.AvgPool, model.GlobalPool}, l.Kind)
}

// keepsGrid reports whether a layer only moves or selects values.
func keepsGrid(l *model.Layer) bool { return l.Kind == model.MaxPool || l.Kind == model.Flatten }

// normsAsConvs rewrites each batch norm on a map as a 1×1 convolution with a filter for each channel.
func normsAsConvs(m *model.Model) (*model.Model, error) {
	values, err := m.Values()
	if err != nil {
		return nil, err
	}
	out := m.Clone()
	for i, l := range m.Layers {
		if l.Kind != model.BatchNorm || values[l.Name].Flat {
			continue
		}
		channels := values[l.Name].Shape.C
		scale, shift := m.ScaleAndShift(&l)
		scale.Shape = []int{channels, 1, 1, 1}
		out.Weights[l.Name+model.Weight], out.Weights[l.Name+model.Bias] = scale, shift
		delete(out.Weights, l.Name+model.RunningMean)
		delete(out.Weights, l.Name+model.RunningVar)
		out.Layers[i] = model.Layer{
			Name: l.Name, Kind: model.Conv, Inputs: l.Inputs, Channels: channels, Groups: channels, Window: model.Square(1, 1, 0), Bias: true,
		}
	}
	return out, nil
}

// mergeReLUs moves each ReLU into the layer before it, where nothing else reads that layer. The layer's grid then
// spends none of its steps below zero. It returns the names of the ReLUs by the layers that took them.
func mergeReLUs(m *model.Model) (map[string]string, error) {
	values, err := m.Values()
	if err != nil {
		return nil, err
	}
	merged := map[string]string{}
	for _, relu := range m.Clone().Layers {
		l := m.Layer(relu.Inputs[0])
		if relu.Kind == model.ReLU && l != nil && (l.HasFilters() || l.Kind == model.Add) && len(values[l.Name].Readers) == 1 {
			l.ReLU, merged[l.Name] = true, relu.Name
			m.Bypass(relu.Name)
		}
	}
	return merged, nil
}

// apply returns the integer model with the ranges that a method chooses.
func (p *plan) apply(histograms map[string]*runner.Histogram, by method) (*model.Model, error) {
	q, grids := p.graph.Clone(), map[string]*model.Grid{}
	for name, at := range p.measuredAt {
		grids[name] = gridFor(by.choose(histograms[at]))
	}
	if grids[model.InputName] != nil {
		// Pixels have no outliers to clip: the input's range is known, whatever the samples held.
		grids[model.InputName] = gridFor(inputRange(q.Input))
	}
	q.Input.Grid = grids[model.InputName]
	for i := range q.Layers {
		l := &q.Layers[i]
		if keepsGrid(l) {
			grids[l.Name] = grids[l.Inputs[0]]
		}
		l.Grid = grids[l.Name]
		if l.Integer {
			roundWeights(q, l, grids[l.Inputs[0]].Scale)
		}
	}
	return q, q.Validate()
}

func inputRange(in model.Input) span {
	var s span
	for c := range in.Shape.C {
		s.low, s.high = min(s.low, float64(in.Standardize(c, 0))), max(s.high, float64(in.Standardize(c, 255)))
	}
	return s
}

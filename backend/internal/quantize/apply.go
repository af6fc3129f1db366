package quantize

import (
	"cmp"
	"slices"

	"pith/backend/internal/model"
	"pith/backend/internal/runner"
)

// integers returns the layers of the graph that get integer weights.
func (p *plan) integers() (layers []*model.Layer) {
	for i := range p.graph.Layers {
		if l := &p.graph.Layers[i]; l.Integer {
			layers = append(layers, l)
		}
	}
	return layers
}

// measured returns the values of measuredAt in running order.
func (p *plan) measured() []string {
	names := []string{model.InputName}
	for _, l := range p.graph.Layers {
		names = append(names, l.Name)
	}
	return slices.DeleteFunc(names, func(name string) bool { return p.measuredAt[name] == "" })
}

// floatName returns the name in float of any value of the graph.
func (p *plan) floatName(name string) string {
	if l := p.graph.Layer(name); l != nil && l.ReLU {
		return cmp.Or(p.measuredAt[name], firstReader(p.float, name))
	}
	return name
}

func firstReader(m *model.Model, name string) string {
	for _, l := range m.Layers {
		if l.Inputs[0] == name {
			return l.Name
		}
	}
	return ""
}

// spans returns the span that a method chooses for each value of measuredAt.
func (p *plan) spans(histograms map[string]*runner.Histogram, by method) map[string]span {
	spans := map[string]span{}
	for name, at := range p.measuredAt {
		switch h := histograms[at]; {
		case name == model.InputName: // Pixels have no outliers to clip: their range is known, whatever the samples held.
			spans[name] = inputRange(p.graph.Input)
		case p.watched[name]:
			spans[name] = span{h.Min, h.Max}
		default:
			spans[name] = by.choose(h)
		}
	}
	return spans
}

func inputRange(in model.Input) span {
	var s span
	for c := range in.Shape.C {
		s.low, s.high = min(s.low, float64(in.Standardize(c, 0))), max(s.high, float64(in.Standardize(c, 255)))
	}
	return s
}

// apply returns the integer model that has a span for each value of measuredAt, and filters for each integer layer.
func (p *plan) apply(spans map[string]span, weights map[string]*filters) (*model.Model, error) {
	grids := map[string]*model.Grid{}
	for name, s := range spans {
		if ceiling, capped := p.ceilings[name]; capped {
			grids[name] = gridBelow(s, ceiling)
		} else {
			grids[name] = gridFor(s)
		}
	}
	q := p.withGrids(grids)
	for i := range q.Layers {
		if l := &q.Layers[i]; l.Integer {
			weights[l.Name].store(q, l, inputGrid(q, l).Scale)
		}
	}
	return q, q.Validate()
}

// nearestFilters returns the filters of each integer layer, to be rounded to the nearest steps of its width.
func (p *plan) nearestFilters(widths map[string]int, oneScale bool) map[string]*filters {
	weights := map[string]*filters{}
	for _, l := range p.integers() {
		weights[l.Name] = newFilters(p.graph, l, widths[l.Name], oneScale)
	}
	return weights
}

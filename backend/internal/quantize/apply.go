package quantize

import (
	"pith/backend/internal/model"
	"pith/backend/internal/runner"
)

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

// plainly rounds every integer layer of a graph to the nearest steps of that width.
func plainly(graph *model.Model, bits int) map[string]*filters {
	weights := map[string]*filters{}
	for i := range graph.Layers {
		if l := &graph.Layers[i]; l.Integer {
			weights[l.Name] = newFilters(graph, l, bits, false)
		}
	}
	return weights
}

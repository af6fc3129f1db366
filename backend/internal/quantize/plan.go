package quantize

import (
	"cmp"
	"fmt"
	"slices"

	"pith/backend/internal/model"
)

// plan is everything about the integer model that does not depend on the ranges.
type plan struct {
	// float is the model to calibrate, with its batch norms folded.
	float *model.Model
	// graph is the same with its ReLUs merged and its integer layers marked. It still has float weights and no grids.
	graph *model.Model
	// measuredAt holds each value of graph that needs a range of its own, and its name in float.
	measuredAt map[string]string
	// watched holds those of them that stay float, and get a Reach in place of a Grid. There are some only if the whole
	// model has an integer form.
	watched map[string]bool
	// ceilings holds the top of each ReLU6, or the like, by the layer that took it. That layer's grid must end there
	// or below, so that saturation does the clipping.
	ceilings map[string]float32
	notes    []string
}

// newPlan plans the integer form of a float model, in which the conv and dense layers that skip picks stay float.
func newPlan(m *model.Model, skip func(*model.Layer) bool) (*plan, error) {
	float, err := normsAsConvs(model.ForInference(m))
	if err != nil {
		return nil, err
	}
	p := &plan{float: float, graph: float.Clone(), measuredAt: map[string]string{}, watched: map[string]bool{}, ceilings: map[string]float32{}}
	var floats []string
	whole := true
	for i := range p.graph.Layers {
		l := &p.graph.Layers[i]
		l.Integer = l.HasFilters() && !skip(l)
		if !l.HasFilters() && !l.WorksOnGrids() {
			floats = append(floats, l.Name)
		}
		whole = whole && (l.Integer || l.WorksOnGrids())
	}
	if len(floats) > 0 {
		p.notes = append(p.notes, fmt.Sprintf("%d layers have no integer form and run in float, starting with %s", len(floats), floats[0]))
	}
	merged, err := p.mergeReLUs(needGrids(p.graph))
	if err != nil {
		return nil, err
	}
	needed := needGrids(p.graph)
	if needed[model.InputName] {
		p.measuredAt[model.InputName] = model.InputName
	}
	for _, l := range p.graph.Layers {
		if !l.KeepsGrid() && (needed[l.Name] || whole) {
			p.measuredAt[l.Name], p.watched[l.Name] = cmp.Or(merged[l.Name], l.Name), !needed[l.Name]
		}
	}
	return p, nil
}

// needGrids works from the logits backwards: a value needs a grid if it leads to an integer layer, with only layers
// between that can work on integers themselves.
func needGrids(m *model.Model) map[string]bool {
	needed := map[string]bool{}
	for _, l := range slices.Backward(m.Layers) {
		if l.Integer || needed[l.Name] && l.WorksOnGrids() {
			for _, input := range l.Inputs {
				needed[input] = true
			}
		}
	}
	return needed
}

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
// spends none of its steps below zero. A ReLU with a ceiling moves too, if it needs a grid. It returns the names of the
// ReLUs by the layers that took them.
func (p *plan) mergeReLUs(needed map[string]bool) (map[string]string, error) {
	m := p.graph
	values, err := m.Values()
	if err != nil {
		return nil, err
	}
	merged := map[string]string{}
	for _, relu := range m.Clone().Layers {
		l, f := m.Layer(relu.Inputs[0]), relu.Function
		capped := relu.Kind == model.Apply && f.Name == "clip" && f.Alpha == 0 && f.Beta > 0 && needed[relu.Name]
		if (relu.Kind == model.ReLU || capped) && l != nil && (l.HasFilters() || l.Kind == model.Add) && len(values[l.Name].Readers) == 1 {
			l.ReLU, l.ReLUName, merged[l.Name] = true, relu.Name, relu.Name
			if m.Bypass(relu.Name); capped {
				p.ceilings[l.Name] = f.Beta
			}
		}
	}
	return merged, nil
}

// withGrids returns the graph with a grid for each value of measuredAt, and still with float weights.
func (p *plan) withGrids(own map[string]*model.Grid) *model.Model {
	q := p.graph.Clone()
	q.Input.Grid = own[model.InputName]
	grids, reaches := map[string]*model.Grid{model.InputName: q.Input.Grid}, map[string]*model.Grid{}
	for i := range q.Layers {
		switch l := &q.Layers[i]; {
		case l.KeepsGrid() && l.Name != q.Output():
			l.Grid, l.Reach = grids[l.Inputs[0]], reaches[l.Inputs[0]]
		case l.KeepsGrid():
			l.Reach = cmp.Or(grids[l.Inputs[0]], reaches[l.Inputs[0]])
		case p.watched[l.Name]:
			l.Reach = own[l.Name]
		default:
			l.Grid = own[l.Name]
		}
		grids[q.Layers[i].Name], reaches[q.Layers[i].Name] = q.Layers[i].Grid, q.Layers[i].Reach
	}
	return q
}

// inputGrid returns the grid of what a layer of a quantized model reads.
func inputGrid(q *model.Model, l *model.Layer) *model.Grid {
	if before := q.Layer(l.Inputs[0]); before != nil {
		return before.Grid
	}
	return q.Input.Grid
}

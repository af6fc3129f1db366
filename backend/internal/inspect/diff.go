package inspect

import (
	"bytes"
	"math"
	"slices"

	"pith/backend/internal/model"
	"pith/backend/internal/runner"
	"pith/internal/graph"
)

// Difference is two models, layer by layer.
type Difference struct {
	// Layers holds the image, and the layers of both models in one running order.
	Layers []graph.Layer
	// Renamed counts the layers that were matched although their names differ.
	Renamed int

	before, after []graph.Layer
	pairs         []pair
}

// Diff compares two valid models.
func Diff(before, after *model.Model) *Difference {
	d := &Difference{before: Layers(before), after: Layers(after)}
	d.pairs = align(d.before, d.after)
	a, b := newWeighed(before), newWeighed(after)
	// hosts holds, for each value of before, the layer of after that gives it.
	hosts := map[string]host{}
	for _, p := range d.pairs {
		row := graph.Layer{Figures: graph.Absent(), Before: graph.Absent(), Change: graph.Same, Moved: math.NaN()}
		if p.before >= 0 {
			row.Name, row.Kind, row.Before = d.before[p.before].Name, d.before[p.before].Kind, d.before[p.before].Figures
		}
		if p.after >= 0 {
			row.Name, row.Kind, row.Figures = d.after[p.after].Name, d.after[p.after].Kind, d.after[p.after].Figures
		}
		switch {
		case p.before < 0:
			row.Change = graph.Added
		case p.after < 0:
			row.Change = graph.Removed
			if l := &before.Layers[p.before-1]; a.isFolded(l, hosts[l.Inputs[0]]) {
				row.Change, hosts[l.Name] = graph.Folded, hosts[l.Inputs[0]]
			}
		case p.before == 0:
			hosts[model.InputName] = host{after: &model.Layer{Grid: after.Input.Grid}}
			if differ(row.Before, row.Figures) {
				row.Change = graph.Changed
			}
		default:
			was, is := &before.Layers[p.before-1], &after.Layers[p.after-1]
			hosts[was.Name] = host{is, row.Before.Op == row.Op}
			if differ(row.Before, row.Figures) || !sameTensors(before, was, after, is) {
				row.Change = graph.Changed
			}
			if was.Name != is.Name {
				d.Renamed, row.Before.Settings = d.Renamed+1, "named "+was.Name+", "+row.Before.Settings
			}
		}
		d.Layers = append(d.Layers, row)
	}
	connect(d.Layers, d.pairs, d.before, d.after)
	d.measure(a, b)
	return d
}

// host is a layer of the second model that may have taken over the work of others. sameOp says that it has the op that it
// had in the first.
type host struct {
	after  *model.Layer
	sameOp bool
}

// weighed is a model with its values.
type weighed struct {
	*model.Model
	values map[string]*model.Value
}

func newWeighed(m *model.Model) weighed {
	values, _ := m.Values() // a valid model has them
	return weighed{m, values}
}

// isFolded reports whether a layer that the second model lacks has become a part of the layer before it.
func (m weighed) isFolded(l *model.Layer, into host) bool {
	switch h := into.after; {
	case h == nil || len(m.values[l.Inputs[0]].Readers) > 1:
		return false
	case l.Kind == model.BatchNorm:
		return into.sameOp && h.HasFilters() && (h.Bias || h.Integer)
	case l.Kind == model.Quantizer:
		return h.Grid != nil || h.Reach != nil
	default:
		return h.ReLU && (l.Kind == model.ReLU || l.Function.Name == "clip")
	}
}

// differ reports whether a layer's description has changed. Its time plays no part.
func differ(a, b graph.Figures) bool {
	return a.Op != b.Op || a.Settings != b.Settings || a.Output != b.Output || a.Format != b.Format || a.Pattern != b.Pattern
}

func sameTensors(a *model.Model, inA *model.Layer, b *model.Model, inB *model.Layer) bool {
	return slices.EqualFunc(inA.Params(model.Shape{}), inB.Params(model.Shape{}), func(p, q model.Param) bool {
		return bytes.Equal(a.Weights[p.Name].Bytes(), b.Weights[q.Name].Bytes())
	})
}

// measure works out how far the weights of each layer moved.
func (d *Difference) measure(a, b weighed) {
	// A batch norm that only one model has is compared as a part of the filters before it.
	aloneInA, aloneInB := map[string]*model.Layer{}, map[string]*model.Layer{}
	note := func(m weighed, row int, alone map[string]*model.Layer) {
		if l := &m.Layers[row-1]; l.Kind == model.BatchNorm && len(m.values[l.Inputs[0]].Readers) == 1 {
			alone[l.Inputs[0]] = l
		}
	}
	for _, p := range d.pairs {
		if p.after < 0 {
			note(a, p.before, aloneInA)
		} else if p.before < 0 {
			note(b, p.after, aloneInB)
		}
	}
	for row, p := range d.pairs {
		if p.before > 0 && p.after > 0 {
			was, is := &a.Layers[p.before-1], &b.Layers[p.after-1]
			d.Layers[row].Moved = distance(a.multipliers(was, aloneInA[was.Name]), b.multipliers(is, aloneInB[is.Name]))
		}
	}
}

// multipliers returns what a layer multiplies its input by, or nil. norm, if set, is a batch norm to fold in.
func (m weighed) multipliers(l, norm *model.Layer) *model.Tensor {
	switch {
	case l.Kind == model.BatchNorm:
		scale, _ := m.ScaleAndShift(l)
		return &model.Tensor{Shape: []int{scale.Len(), 1, 1, 1}, F32: scale.F32}
	case !l.HasFilters():
		return m.Weights[l.Name+model.Weight]
	case norm == nil:
		return m.RealWeights(l)
	}
	w := m.RealWeights(l)
	scale, _ := m.ScaleAndShift(norm)
	folded, perFilter := model.Floats(w.Shape...), w.Len()/l.Channels
	for i, x := range w.F32 {
		folded.F32[i] = x * scale.F32[i/perFilter]
	}
	return folded
}

// distance returns the length of b - a in percent of that of a. It is NaN if they cannot be compared.
func distance(a, b *model.Tensor) float64 {
	if a == nil || b == nil || !slices.Equal(a.Shape, b.Shape) {
		return math.NaN()
	}
	var n runner.Noise
	if n.Add(a.F32, b.F32); n.Signal == 0 {
		return math.NaN()
	}
	return 100 * math.Sqrt(n.Error/n.Signal)
}

// SetTimes gives each layer its time in both models, from the ops of their inference.
func (d *Difference) SetTimes(before, after []runner.TimedOp) {
	a, b := Timed(d.before, before), Timed(d.after, after)
	for row, p := range d.pairs {
		if p.before >= 0 {
			d.Layers[row].Before.Milliseconds = a[p.before].Milliseconds
		}
		if p.after >= 0 {
			d.Layers[row].Milliseconds = b[p.after].Milliseconds
		}
	}
}

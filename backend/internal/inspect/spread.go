package inspect

import (
	"math"
	"slices"

	"pith/backend/internal/data"
	"pith/backend/internal/model"
	"pith/backend/internal/runner"
)

// WeightSpread is how a layer's weights are spread.
type WeightSpread struct {
	// Tally has the widest range of any filter. Its Clipped is NaN for integer weights, whose originals are gone.
	*runner.Tally
	// Narrowest is the top of the narrowest filter's range, or NaN if the weights are not quantized.
	Narrowest float64
}

// Weights tallies a conv or dense layer's weights: the numbers that integer ones stand for, and fake-quantized ones
// before they are rounded.
func Weights(m *model.Model, l *model.Layer, bins int) WeightSpread {
	weights, scales := m.Weights[l.Name+model.Weight], m.Weights[l.Name+model.WeightScale]
	if l.Integer {
		weights = m.RealWeights(l)
	} else if l.Rule != "" {
		_, scales = m.RoundedWeights(l)
	}
	s, r := WeightSpread{Narrowest: math.NaN()}, runner.Range{}
	if scales != nil {
		r = symmetric(float64(slices.Max(scales.F32))*float64(l.Limit()), l)
		s.Narrowest = float64(slices.Min(scales.F32)) * float64(l.Limit())
	}
	s.Tally = runner.NewTally(float64(slices.Min(weights.F32)), float64(slices.Max(weights.F32)), r, bins)
	if s.Add(weights.F32); l.Integer {
		s.Clipped = math.NaN()
	}
	return s
}

func symmetric(reach float64, l *model.Layer) runner.Range {
	return runner.Range{Low: -reach, High: reach, Step: reach / float64(l.Limit())}
}

func gridRange(g *model.Grid) runner.Range {
	step := float64(g.Scale)
	return runner.Range{Low: step * float64(math.MinInt8-g.Zero), High: step * float64(math.MaxInt8-g.Zero), Step: step}
}

// Completed returns the value that completes a layer's work: that of its batch norm and activation, if it has them. It
// stops where the value is rounded, and then also returns the quantizer's range.
func Completed(m *model.Model, name string) (value string, r runner.Range) {
	values, _ := m.Values() // a valid model has them
	for l := m.Layer(name); ; {
		switch v := values[name]; {
		case v.Grid != nil:
			return name, gridRange(v.Grid)
		case l != nil && l.Kind == model.Quantizer && (l.Watch || !m.Observed(l)):
			return l.Inputs[0], r
		case l != nil && l.Kind == model.Quantizer:
			return l.Inputs[0], symmetric(float64(max(m.Weights[l.Name+model.RangeState].F32[model.RangeScale], model.LeastRange)), l)
		case len(v.Readers) != 1 || !completes(&m.Layers[v.Readers[0]], l):
			return name, r
		default:
			l = &m.Layers[v.Readers[0]]
			name = l.Name
		}
	}
}

// completes reports whether a layer counts as the end of the work of the one that it reads, which is nil for the image.
func completes(next, l *model.Layer) bool {
	switch next.Kind {
	case model.BatchNorm:
		return l != nil && l.HasFilters()
	case model.ReLU, model.Apply:
		return l != nil
	}
	return next.Kind == model.Quantizer
}

// CountOutputs returns a job that tallies the Completed value of each of some layers, and that value's name in the job's
// result.
//
// An integer layer clips as it computes, so its own output cannot show what was lost. It gets a twin, which reads the
// same rounded inputs with the same weights, but leaves its results as floats.
func CountOutputs(m *model.Model, layers []string, images *data.Images, bins int) (job runner.Count, names []string) {
	job = runner.Count{Model: m.Clone(), Images: images, Ranges: map[string]runner.Range{}, Bins: bins}
	twins := map[string]string{}
	for _, layer := range layers {
		name, r := Completed(m, layer)
		if l := m.Layer(name); l != nil && l.Grid != nil && !l.KeepsGrid() {
			if twins[name] == "" {
				twins[name] = addTwin(job.Model, *l)
			}
			name = twins[name]
		}
		job.Ranges[name], names = r, append(names, name)
	}
	return job, names
}

// addTwin puts a copy of a layer that has no grid ahead of it in a clone, and returns the copy's name.
func addTwin(m *model.Model, l model.Layer) string {
	twin := l
	for twin.Grid = nil; m.Layer(twin.Name) != nil; {
		twin.Name += "'"
	}
	for _, p := range l.Params(model.Shape{}) {
		m.Weights[twin.Name+p.Name[len(l.Name):]] = m.Weights[p.Name]
	}
	m.Layers = slices.Insert(m.Layers, slices.IndexFunc(m.Layers, func(other model.Layer) bool { return other.Name == l.Name }), twin)
	return twin.Name
}

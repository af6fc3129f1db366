package zoo

import (
	"cmp"
	"errors"
	"slices"

	"pith/backend/internal/model"
)

// vary changes a graph that has no weights yet as the options ask, and notes those that find nothing to change.
func vary(m *model.Model, o Options) (notes []string, err error) {
	if o.FewerNorms {
		inner := innerNorms(m)
		if inner == nil {
			notes = append(notes, "fewer_norms has no effect, because no residual branch of the model has three convolutions with batch norms")
		}
		for _, name := range inner {
			m.Bypass(name)
		}
	}
	if o.NoNorms {
		removeNorms(m)
	}
	for _, name := range norms(m.Layers) {
		l := m.Layer(name)
		l.Epsilon, l.Momentum = cmp.Or(o.NormEpsilon, l.Epsilon), cmp.Or(o.NormMomentum, l.Momentum)
	}
	if o.CosineHead {
		err = cosineHead(m)
	}
	return notes, err
}

// norms names the batch norms among some layers.
func norms(layers []model.Layer) (names []string) {
	for _, l := range layers {
		if l.Kind == model.BatchNorm {
			names = append(names, l.Name)
		}
	}
	return names
}

// removeNorms takes out every batch norm. The layer before one gets a bias, which does the work of its shift.
func removeNorms(m *model.Model) {
	for _, name := range norms(m.Layers) {
		if before := m.Layer(m.Layer(name).Inputs[0]); before != nil && before.HasFilters() {
			before.Bias = true
		}
		m.Bypass(name)
	}
}

// residualBranches returns the layers of each branch that a shortcut goes around, last first. From a sum it follows
// both sides back, by first inputs, to where they part. The side with more convolutions is the branch.
func residualBranches(m *model.Model) (branches [][]model.Layer) {
	places := map[string]int{model.InputName: -1}
	for i, l := range m.Layers {
		places[l.Name] = i
	}
	for _, sum := range m.Layers {
		if sum.Kind != model.Add {
			continue
		}
		var sides [2][]model.Layer
		for at := [2]int{places[sum.Inputs[0]], places[sum.Inputs[1]]}; at[0] != at[1]; {
			later := slices.Index(at[:], max(at[0], at[1]))
			l := m.Layers[at[later]]
			sides[later], at[later] = append(sides[later], l), places[l.Inputs[0]]
		}
		branches = append(branches, slices.MaxFunc(sides[:], func(a, b []model.Layer) int { return convolutions(a) - convolutions(b) }))
	}
	return branches
}

func convolutions(layers []model.Layer) (count int) {
	for _, l := range layers {
		if l.Kind == model.Conv {
			count++
		}
	}
	return count
}

// innerNorms names what MindSpore's less_bn removes: all but the last batch norm in a branch of three convolutions.
func innerNorms(m *model.Model) (names []string) {
	for _, branch := range residualBranches(m) {
		if found := norms(branch); convolutions(branch) == 3 && len(found) > 1 {
			names = append(names, found[1:]...)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// zeroLastNorms makes each residual block start as its shortcut alone, and reports whether it found any.
func zeroLastNorms(m *model.Model) (found bool) {
	for _, branch := range residualBranches(m) {
		if names := norms(branch); names != nil {
			clear(m.Weights[names[0]+model.Weight].F32)
			found = true
		}
	}
	return found
}

// cosineScale follows the head's name in that of the layer which multiplies its cosines.
const cosineScale = ".scale"

// cosineHead replaces the last layer by one that gives s·(x/‖x‖)·(w/‖w‖) for each class's weights w. It learns s.
func cosineHead(m *model.Model) error {
	head := m.Layers[len(m.Layers)-1]
	if head.Kind != model.Dense {
		return errors.New("cosine_head needs a model whose last layer is dense")
	}
	x, name := head.Inputs[0], head.Name
	head.Inputs, head.Bias, head.Cosine = []string{name + ".unit"}, false, true
	m.Layers = append(m.Layers[:len(m.Layers)-1], []model.Layer{
		{Name: name + ".squares", Kind: model.Arithmetic, Inputs: []string{x, x}, Operator: "mul"},
		{Name: name + ".sum", Kind: model.Reduce, Inputs: []string{name + ".squares"}, Operator: "sum", Axes: "c"},
		{Name: name + ".nonzero", Kind: model.Apply, Inputs: []string{name + ".sum"}, Function: model.Function{Name: "line", Alpha: 1, Beta: model.CosineEpsilon}},
		{Name: name + ".inverse", Kind: model.Apply, Inputs: []string{name + ".nonzero"}, Function: model.Function{Name: "power", Alpha: -0.5}},
		{Name: name + ".unit", Kind: model.Arithmetic, Inputs: []string{x, name + ".inverse"}, Operator: "mul"},
		head,
		{Name: name + cosineScale, Kind: model.Arithmetic, Inputs: []string{name}, Operator: "mul",
			Constant: &model.Constant{Shape: model.Shape{C: 1, H: 1, W: 1}, Learned: true}},
	}...)
	return nil
}

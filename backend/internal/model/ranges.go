package model

import "slices"

// Observed reports whether a quantizer has seen any values. Until it has, inference passes them on as they are.
func (m *Model) Observed(l *Layer) bool { return m.Weights[l.Name+RangeState].F32[RangeSteps] > 0 }

// Unobserved names the quantizers that have seen no values.
func (m *Model) Unobserved() (names []string) {
	for i := range m.Layers {
		if l := &m.Layers[i]; l.Kind == Quantizer && !m.Observed(l) {
			names = append(names, l.Name)
		}
	}
	return names
}

// HeldRanges names the quantizers whose ranges stay as they are while some layers are frozen. A range belongs to the
// nearest layers with weights that lead to it, and is held if they all are frozen. One that no weights lead to, such as
// the input's, belongs to the first layer with weights.
func (m *Model) HeldRanges(frozen []string) (names []string) {
	learns := func(l Layer) bool {
		return slices.ContainsFunc(l.Params(Shape{}), func(p Param) bool { return p.Learned })
	}
	first := slices.IndexFunc(m.Layers, learns)
	moves := map[string]bool{InputName: first < 0 || !slices.Contains(frozen, m.Layers[first].Name)}
	for _, l := range m.Layers {
		if learns(l) {
			moves[l.Name] = !slices.Contains(frozen, l.Name)
		} else {
			moves[l.Name] = slices.ContainsFunc(l.Inputs, func(input string) bool { return moves[input] })
		}
		if l.Kind == Quantizer && !moves[l.Name] {
			names = append(names, l.Name)
		}
	}
	return names
}

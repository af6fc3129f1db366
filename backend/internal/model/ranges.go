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
// nearest conv or dense layers that lead to it, and to the layers in between. It is held if none of those learns. The
// input counts as a part of the first conv or dense layer.
func (m *Model) HeldRanges(frozen []string) (names []string) {
	first := m.FilterLayers()
	moves := map[string]bool{InputName: len(first) == 0 || !slices.Contains(frozen, first[0])}
	for _, l := range m.Layers {
		learns := slices.ContainsFunc(l.Params(Shape{}), func(p Param) bool { return p.Learned }) && !slices.Contains(frozen, l.Name)
		moves[l.Name] = learns || !l.HasFilters() && slices.ContainsFunc(l.Inputs, func(input string) bool { return moves[input] })
		if l.Kind == Quantizer && !moves[l.Name] {
			names = append(names, l.Name)
		}
	}
	return names
}

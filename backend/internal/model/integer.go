package model

import "slices"

// KeepsGrid reports whether a layer only moves or selects values, or pads them with zeros. On integers its output has
// the grid of its input.
func (l *Layer) KeepsGrid() bool {
	return slices.Contains([]Kind{MaxPool, Flatten, Slice, Pad, Rearrange}, l.Kind)
}

// WorksOnGrids reports whether a layer without filters has an integer form: its inputs and its output can have 8 bits.
// Those that have none are the ones whose results spread too widely for 256 steps.
func (l *Layer) WorksOnGrids() bool {
	switch l.Kind {
	case Add, ReLU, AvgPool, GlobalPool, AdaptivePool, Concat:
		return true
	case Apply:
		return !slices.Contains([]string{"exp", "log", "power"}, l.Function.Name)
	case Arithmetic:
		return slices.Contains([]string{"add", "sub", "mul"}, l.Operator)
	case Reduce:
		return l.Operator == "mean"
	}
	return l.KeepsGrid()
}

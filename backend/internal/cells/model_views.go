package cells

import (
	"fmt"
	"slices"

	"pith/backend/internal/lang"
	"pith/backend/internal/model"
)

func modelViewFunctions() []*function {
	return []*function{diffFunction(), histogramsFunction(), filtersFunction(), featureMapsFunction(), activationsFunction(), masksFunction()}
}

var layerNameKind = text("the name of a layer")

// valueNames returns the name of the image, and those of all the layers.
func (m *modelValue) valueNames() []string {
	names := []string{model.InputName}
	for _, l := range m.Layers {
		names = append(names, l.Name)
	}
	return names
}

// layersUnder returns the conv and dense layers that a name covers, where "layer1" also stands for "layer1.0.conv1".
func (m *modelValue) layersUnder(name string) []string {
	return slices.DeleteFunc(m.FilterLayers(), func(layer string) bool { return !model.Names{name}.Has(m.Layer(layer)) })
}

// noSuchLayer is the error for an argument that names none of the choices.
func (m *modelValue) noSuchLayer(argument, name string, choices []string) error {
	nearest, _ := lang.Nearest(name, choices)
	if len(choices) == 0 {
		return fmt.Errorf("%s has no conv or dense layer", m.label())
	} else if l := m.Layer(name); l != nil {
		if slices.Contains(choices, l.Inputs[0]) {
			nearest = l.Inputs[0]
		}
		return fmt.Errorf("%s names %q, a %s layer, which has no filters; the nearest conv or dense layer is %q", argument, name, l.Kind, nearest)
	}
	return fmt.Errorf("%s names %q, which is no layer of %s; the nearest is %q", argument, name, m.label(), nearest)
}

// evenly returns at most so many items of a list, evenly spaced from its first to its last.
func evenly[T any](items []T, most int) []T {
	if len(items) <= most {
		return items
	}
	chosen := make([]T, most)
	for i := range chosen {
		chosen[i] = items[i*(len(items)-1)/max(most-1, 1)]
	}
	return chosen
}

package model

import (
	"fmt"
	"slices"
	"strings"
)

// Names is a list of conv and dense layers as users write it, where "layer1" also stands for "layer1.0.conv1".
type Names []string

// Has reports whether the list covers a layer.
func (n Names) Has(l *Layer) bool {
	return l.HasFilters() && slices.ContainsFunc(n, func(name string) bool { return l.Name == name || strings.HasPrefix(l.Name, name+".") })
}

// Check fails on a name that covers none of the model's layers. The message calls the list by its argument's name.
func (n Names) Check(argument string, m *Model) error {
	for _, name := range n {
		if !slices.ContainsFunc(m.Layers, func(l Layer) bool { return Names{name}.Has(&l) }) {
			return fmt.Errorf("%s names %q, which is no conv or dense layer; the model has %s", argument, name, strings.Join(m.FilterLayers(), ", "))
		}
	}
	return nil
}

// FilterLayers returns the names of the conv and dense layers.
func (m *Model) FilterLayers() (names Names) {
	for i := range m.Layers {
		if l := &m.Layers[i]; l.HasFilters() {
			names = append(names, l.Name)
		}
	}
	return names
}

package model

import "encoding/json"

// Metadata returns, as keys and values for an exported file, what a program needs to feed the model and to name its
// answers. Lists are JSON.
func (m *Model) Metadata() [][2]string {
	list := func(values any) string {
		text, _ := json.Marshal(values) // the numbers of a valid model are finite
		return string(text)
	}
	pairs := [][2]string{
		{"pith.format", "1"},
		{"mean", list(m.Input.Mean)}, {"std", list(m.Input.Std)},
		{"color", m.Input.Color}, {"resize", m.Input.Resize},
	}
	if m.Input.Crop != 0 {
		pairs = append(pairs, [2]string{"crop", list(m.Input.Crop)})
	}
	if m.Input.Filter != "" {
		pairs = append(pairs, [2]string{"filter", m.Input.Filter})
	}
	if len(m.Classes) > 0 {
		pairs = append(pairs, [2]string{"classes", list(m.Classes)})
	}
	return pairs
}

package onnxtest

import (
	"cmp"
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"pith/backend/internal/model"
	"pith/backend/internal/model/modeltest"
	"pith/backend/internal/testenv"
)

// Probe is an exported file, and the integers that Pith has in each value of its model.
type Probe struct {
	Name string
	File []byte
	// Inputs has the inputs of each layer that has a grid, and Steps its int8 results (images,C,H,W).
	Inputs map[string][]string
	Steps  map[string][]int
}

// NewProbe runs a quantized model up to each of its grids, on a few images. With reaches, those count as grids.
func NewProbe(t *testing.T, name string, q *model.Model, file []byte, reaches bool) Probe {
	t.Helper()
	p, images := Probe{name, file, map[string][]string{}, map[string][]int{}}, Images(q, 4)
	q = q.Clone()
	q.Classes = nil
	record := func(name string, layers []model.Layer, grid *model.Grid) {
		part, flatten := q.Clone(), modeltest.Layer(model.Flatten, "probe.flatten", name)
		flatten.Grid = grid
		part.Layers = append(slices.Clone(layers), flatten, modeltest.Apply("probe", flatten.Name, "line", 1, 0))
		for _, x := range Logits(t, model.ForInference(part), images).F32 {
			p.Steps[name] = append(p.Steps[name], int(math.Round(float64(x/grid.Scale)))+int(grid.Zero))
		}
	}
	record(model.InputName, nil, q.Input.Grid)
	for i := range q.Layers {
		l := &q.Layers[i]
		if reaches {
			l.Grid = cmp.Or(l.Grid, l.Reach)
		}
		if l.Grid != nil {
			p.Inputs[l.Name] = l.Inputs
			record(l.Name, q.Layers[:i+1], l.Grid)
		}
	}
	return p
}

// Gap is how a runtime's results for one layer differ from Pith's, when it is given Pith's inputs.
type Gap struct {
	Probe, Layer, Setting string
	// Steps is the largest difference, and Share that of the values which differ at all.
	Steps int
	Share float64
}

// Gaps gives probes to a script, which runs each layer on its own under each of some settings.
func Gaps(t *testing.T, python, script string, settings int, probes []Probe) (gaps []Gap) {
	t.Helper()
	text, err := json.Marshal(probes)
	check(t, err)
	path := filepath.Join(t.TempDir(), "probes.json")
	check(t, os.WriteFile(path, text, 0o644))
	check(t, json.Unmarshal(testenv.Run(t, python, script, path), &gaps))
	layers := 0
	for _, p := range probes {
		layers += len(p.Inputs)
	}
	if len(gaps) != settings*layers {
		t.Fatalf("got %d results, want %d for each of %d layers", len(gaps), settings, layers)
	}
	return gaps
}

package zoo

import (
	"fmt"
	"strings"

	"pith/backend/internal/model"
)

// maxLayers stops a loop that adds layers for ever.
const maxLayers = 10_000

// Graph collects layers in running order, and checks each as it comes. Finish makes a model of it.
type Graph struct {
	// Image is the model's input.
	Image  Value
	layers []model.Layer
	names  map[string]bool
}

// Value is the image, or the output of a layer.
type Value struct {
	Name string
	model.Value
}

// NewGraph returns a graph with no layers, for images of a shape.
func NewGraph(image model.Shape) *Graph {
	return &Graph{Image: Value{model.InputName, model.Value{Shape: image}}, names: map[string]bool{model.InputName: true}}
}

// Has reports whether a value of the graph has the name.
func (g *Graph) Has(name string) bool { return g.names[name] }

// Add appends a layer that reads the inputs, and returns its output. After an error the graph is as it was.
func (g *Graph) Add(l model.Layer, inputs ...Value) (Value, error) {
	if g.Has(l.Name) {
		return Value{}, fmt.Errorf("the name %q is taken; give each layer one of its own", l.Name)
	} else if len(g.layers) == maxLayers {
		return Value{}, fmt.Errorf("a model can have at most %d layers", maxLayers)
	}
	values := make([]*model.Value, len(inputs))
	for i := range inputs {
		l.Inputs, values[i] = append(l.Inputs, inputs[i].Name), &inputs[i].Value
	}
	out, err := l.Output(values)
	if err != nil {
		return Value{}, err
	}
	g.layers, g.names[l.Name] = append(g.layers, l), true
	return Value{l.Name, *out}, nil
}

// Finish returns a freshly initialised model whose logits are a flat value of the graph, with notes for the user.
// Layers that do not lead to the logits are left out. Widths and Multiplier have no effect.
func (g *Graph) Finish(name string, logits Value, o Options) (*model.Model, []string, error) {
	m := newModel(name, nil, o)
	needed := map[string]bool{logits.Name: true}
	for i := len(g.layers) - 1; i >= 0; i-- {
		for _, input := range g.layers[i].Inputs {
			needed[input] = needed[input] || needed[g.layers[i].Name]
		}
	}
	var notes, unused []string
	for _, l := range g.layers {
		if needed[l.Name] {
			m.Layers = append(m.Layers, l)
		} else {
			unused = append(unused, l.Name)
		}
	}
	if len(m.Layers) == 0 {
		return nil, nil, fmt.Errorf("%s has no layers", name)
	} else if unused != nil {
		notes = append(notes, fmt.Sprintf("what %s returns does not depend on these layers, so they are left out: %s", name, some(unused)))
	}
	m = m.Clone() // the graph keeps its own lists of inputs
	more, err := complete(m, start{conv: torchUniform, dense: torchUniform}, o)
	if err != nil {
		return nil, nil, err
	}
	return m, append(notes, more...), nil
}

// some lists the first few names.
func some(names []string) string {
	const most = 6
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

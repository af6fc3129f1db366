package model

import (
	"fmt"

	"pith/kernels"
)

// maxValues bounds every side and every map, so that the sizes in a file from elsewhere cannot overflow.
const maxValues = 1 << 30

// Value describes the image, or the output of a layer.
type Value struct {
	// Shape is (C,1,1) for a flat value.
	Shape Shape
	// Flat is true from a Flatten onwards, where files and cells see a list of numbers and not a map.
	Flat bool
	Grid *Grid
	// Readers lists the layers that take it, by index, once for each time they do.
	Readers []int
}

// Values works out every value of the graph, by name. It fails on a graph that cannot run, and ignores the weights.
func (m *Model) Values() (map[string]*Value, error) {
	if s := m.Input.Shape; !fits(s.C, s.H, s.W) {
		return nil, fmt.Errorf("the input cannot have the shape %v", s)
	}
	values := map[string]*Value{InputName: {Shape: m.Input.Shape, Grid: m.Input.Grid}}
	for i := range m.Layers {
		l := &m.Layers[i]
		if l.Name == "" || values[l.Name] != nil {
			return nil, fmt.Errorf("layer %d needs a name of its own, not %q", i+1, l.Name)
		}
		inputs := make([]*Value, len(l.Inputs))
		for j, name := range l.Inputs {
			if inputs[j] = values[name]; inputs[j] == nil {
				return nil, fmt.Errorf("layer %s reads %q, which no earlier layer gives", l.Name, name)
			}
			inputs[j].Readers = append(inputs[j].Readers, i)
		}
		out, err := l.Output(inputs)
		if err != nil {
			return nil, fmt.Errorf("layer %s: %w", l.Name, err)
		}
		values[l.Name] = out
	}
	return values, nil
}

func fits(sides ...int) bool {
	n := 1
	for _, side := range sides {
		if side < 1 || side > maxValues/n {
			return false
		}
		n *= side
	}
	return true
}

// Cost is what one layer takes.
type Cost struct {
	Output Shape
	// Params counts learned numbers, and MACs the multiply-adds of convolutions and dense layers for one image at
	// inference.
	Params, MACs int64
}

// Costs returns the cost of each layer of a valid model, and their total, whose Output is that of the logits.
func (m *Model) Costs() (layers []Cost, total Cost) {
	values, err := m.Values()
	if err != nil {
		return nil, Cost{}
	}
	inference := m.LeadingTo(m.Output())
	for i := range m.Layers {
		l := &m.Layers[i]
		c := Cost{Output: values[l.Name].Shape}
		for _, p := range l.Params(values[l.Inputs[0]].Shape) {
			n := int64(kernels.NewTensor(p.Type, p.Shape...).Len())
			if p.Learned {
				c.Params += n
			}
			if len(p.Shape) > 1 && l.HasFilters() && inference[l.Name] {
				c.MACs = n * int64(c.Output.H*c.Output.W)
			}
		}
		layers = append(layers, c)
		total = Cost{Output: c.Output, Params: total.Params + c.Params, MACs: total.MACs + c.MACs}
	}
	return layers, total
}

// Outputs returns the number of logits of a valid model.
func (m *Model) Outputs() int {
	_, total := m.Costs()
	return total.Output.C
}

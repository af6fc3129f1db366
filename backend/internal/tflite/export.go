// Package tflite writes quantized models as .tflite files, for LiteRT on phones and other small devices.
//
// A file has nothing but integers. Every value is an int8 map (1,H,W,C) on its layer's grid, or on its Reach if Pith
// leaves it float; a flat value is a map of one pixel. Export walks the layers in order, and a table gives the built-in
// operators that each kind becomes. Where LiteRT's operator of the same name would round twice, or has a fixed grid,
// the layer is spelt from others, so that its result is rounded once, to the grid that Pith uses.
package tflite

import (
	"cmp"
	"errors"
	"fmt"

	"pith/backend/internal/model"
)

// The names of a file's input and output.
const (
	inputName  = "input"
	outputName = "logits"
)

// Export returns the .tflite file of an integer model. It takes one standardised image (1,H,W,C) and returns logits
// (1,classes), both as int8, and holds the preprocessing and the classes as metadata.
func Export(m *model.Model) ([]byte, error) {
	if err := m.Validate(); err != nil {
		return nil, fmt.Errorf("the model cannot be exported: %w", err)
	}
	if err := checkIntegers(m); err != nil {
		return nil, fmt.Errorf("a .tflite file holds only integers, but %w", err)
	}
	values, err := m.Values()
	if err != nil {
		return nil, err
	}
	g := newGraph()
	input := g.activation(inputName, sides(m.Input.Shape), *m.Input.Grid)
	written := map[string]*tensor{model.InputName: input}
	for i := range m.Layers {
		l := &m.Layers[i]
		s := site{g: g, Layer: l, model: m, in: values[l.Inputs[0]].Shape, out: values[l.Name].Shape}
		for _, name := range l.Inputs {
			s.x = append(s.x, written[name])
		}
		s.grid = *cmp.Or(l.Grid, l.Reach, &s.x[0].grid)
		written[l.Name] = s.write()
	}
	logits := site{g: g, Layer: &model.Layer{Name: outputName}}.reshape(written[m.Output()], 1, m.Outputs())
	logits.name = outputName
	return g.encode(cmp.Or(m.Arch, "model"), input, logits, m.Metadata())
}

// checkIntegers says why a model cannot run on integers alone, if it cannot.
func checkIntegers(m *model.Model) error {
	switch {
	case m.FakeQuantized():
		return errors.New("the model is fake-quantized; freeze it first")
	case !m.Quantized():
		return errors.New("the model is float; quantize it first, or export it as .onnx")
	}
	for i := range m.Layers {
		switch l := &m.Layers[i]; {
		case l.HasFilters() && !l.Integer:
			return fmt.Errorf("layer %s has float weights; quantize the model without skipping it, or export it as .onnx", l.Name)
		case !l.HasFilters() && !l.WorksOnGrids():
			return fmt.Errorf("layer %s (%s) has no integer form; build the model without it, or export it as .onnx",
				l.Name, cmp.Or(l.Function.Name, l.Operator, string(l.Kind)))
		}
	}
	const again = "which a model from an ONNX file or from an earlier Pith may lack; quantize the float model again, or export this one as .onnx"
	if m.Input.Grid == nil {
		return fmt.Errorf("the input has no range, %s", again)
	}
	for i := range m.Layers {
		if l := &m.Layers[i]; l.Grid == nil && l.Reach == nil && !l.KeepsGrid() {
			return fmt.Errorf("layer %s has no range for its output, %s", l.Name, again)
		}
	}
	return nil
}

// site is a layer that is being written.
type site struct {
	g *graph
	*model.Layer
	model *model.Model
	// x holds the inputs. in is the shape of the first, and out and grid describe the result.
	x       []*tensor
	in, out model.Shape
	grid    model.Grid
}

// forms gives the operators of each kind of layer. A layer that only moves values may leave them on their old grid.
var forms = map[model.Kind]func(s site) *tensor{
	model.Conv:         conv,
	model.Dense:        conv,
	model.ReLU:         func(s site) *tensor { return s.rescale(s.x[0], fusedReLU) },
	model.Add:          func(s site) *tensor { return s.combine(opAdd, s.x[0], s.x[1]) },
	model.Arithmetic:   arithmetic,
	model.Apply:        lookUp,
	model.MaxPool:      maxPool,
	model.AvgPool:      averagePool,
	model.AdaptivePool: adaptivePool,
	model.GlobalPool:   func(s site) *tensor { return s.mean("hw") },
	model.Reduce:       func(s site) *tensor { return s.mean(s.Axes) },
	model.Concat:       concat,
	model.Slice:        func(s site) *tensor { return s.slice(s.x[0], s.Ranges) },
	model.Pad:          pad,
	model.Flatten:      rearrange,
	model.Rearrange:    rearrange,
}

// write adds the layer's operators, and returns its result, which has the layer's name.
func (s site) write() *tensor {
	first := len(s.g.tensors)
	y := s.regrid(forms[s.Kind](s))
	if y.index < first { // the layer changes nothing
		y = s.step(opReshape, nil, y.shape, y.grid, y, s.list(y.shape...))
	}
	y.name = s.Name
	return y
}

// step adds an operator, and returns its result.
func (s site) step(op operator, options []any, shape []int, grid model.Grid, inputs ...*tensor) *tensor {
	y := s.g.activation(s.Name+"/"+op.name, shape, grid)
	s.g.nodes = append(s.g.nodes, node{op, options, inputs, y})
	return y
}

// activation returns what the layer ends in.
func (s site) activation() fused {
	if s.ReLU {
		return fusedReLU
	}
	return fusedNone
}

// Package onnx writes models as ONNX files.
//
// Export walks the layers in order, and a table gives the nodes that each kind becomes. A quantized model is written
// in the QDQ form: the nodes stay float, and each 8-bit value passes through a QuantizeLinear and a DequantizeLinear.
// That defines the result, and a runtime recognises each such sandwich and runs it as one integer op.
// Narrow weights are packed two to a byte, and shared weights are written as their centres and each weight's index.
package onnx

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"pith/backend/internal/model"
)

// The names of a file's input and output.
const (
	inputName  = "input"
	outputName = "logits"
)

// Export returns the ONNX file of a model. It takes a standardised float batch (N,C,H,W) of any size, returns
// logits, and holds the preprocessing and the classes as metadata. It holds nothing of the model's past, so the same
// weights give the same bytes. A fake-quantized model must be frozen first.
func Export(m *model.Model) ([]byte, error) {
	if err := m.Validate(); err != nil {
		return nil, fmt.Errorf("the model cannot be exported: %w", err)
	}
	if m.FakeQuantized() {
		return nil, errors.New("a fake-quantized model must be frozen before it is written as ONNX")
	}
	if !m.Quantized() || slices.ContainsFunc(m.Layers, func(l model.Layer) bool { return l.Cosine }) {
		m = model.ForExport(m)
	}
	values, err := m.Values()
	if err != nil {
		return nil, err
	}
	g := &graph{
		model: m, values: values, edition: editionFor(m),
		taken:  map[string]bool{inputName: true, outputName: true},
		floats: map[string]string{}, shared: map[any]string{},
	}
	g.floats[model.InputName] = g.round(inputName, inputName, m.Input.Grid, false)
	for i := range m.Layers {
		if err := g.layer(&m.Layers[i]); err != nil {
			return nil, err
		}
	}
	in := m.Input.Shape
	body := graphProto(cmp.Or(m.Arch, "model"), g.nodes, g.initializers, batchInfo(inputName, in.C, in.H, in.W), batchInfo(outputName, m.Outputs()))
	file := modelProto(g.edition, body, m.Metadata())
	if len(file) > math.MaxInt32 {
		return nil, fmt.Errorf("the model takes %d MiB, and an ONNX file holds at most 2048; export it as .safetensors", len(file)>>20)
	}
	return file, nil
}

// graph is an ONNX graph under construction.
type graph struct {
	model               *model.Model
	values              map[string]*model.Value
	edition             edition
	nodes, initializers []message
	// taken holds the names in use. ONNX has one namespace for tensors and values, and users name their layers.
	taken map[string]bool
	// floats gives the name under which later nodes read each of the model's values.
	floats map[string]string
	// shared names the constants that several nodes use, by what they hold.
	shared map[any]string
}

// name returns an unused name, which is the wanted one if it can be.
func (g *graph) name(wanted string) string {
	for g.taken[wanted] {
		wanted += "_"
	}
	g.taken[wanted] = true
	return wanted
}

// node adds a node, and returns the name of its output.
func (g *graph) node(output, op string, inputs []string, attributes ...message) string {
	g.nodes = append(g.nodes, nodeProto(op, inputs, output, attributes))
	return output
}

// constant adds an initializer, and returns its name.
func (g *graph) constant(wanted string, dataType int, shape []int, raw []byte) string {
	name := g.name(wanted)
	g.initializers = append(g.initializers, tensorProto(name, dataType, shape, raw))
	return name
}

// literal adds a Constant node, and returns its name. A reader takes it as fixed, and an initializer as a weight.
func (g *graph) literal(wanted string, dataType int, shape []int, raw []byte) string {
	return g.node(g.name(wanted), "Constant", nil, tensorAttribute("value", tensorProto("", dataType, shape, raw)))
}

// layer adds the nodes of one layer: its operator, then its ReLU and its grid if it has them.
func (g *graph) layer(l *model.Layer) error {
	form, ok := forms[l.Kind]
	if !ok {
		return fmt.Errorf("layer %s: Pith cannot write a %s layer as ONNX", l.Name, l.Kind)
	}
	var inputs []string
	for _, name := range l.Inputs {
		inputs = append(inputs, g.floats[name])
	}
	if (l.Kind == model.Conv || l.Kind == model.Dense) && !l.Integer && g.values[l.Inputs[0]].Grid != nil {
		inputs[0] = g.keepFloat(l.Name, inputs[0])
	}
	last := form(site{g, l, g.values[l.Inputs[0]], append(inputs, g.params(l)...)})
	output := func(wanted string, final bool) string {
		if final && l.Name == g.model.Output() {
			return outputName
		}
		return g.name(wanted)
	}
	floatReLU := l.ReLU && l.Grid == nil
	y := g.node(output(l.Name, !floatReLU), last.op, last.inputs, last.attributes...)
	if floatReLU {
		y = g.node(output(l.Name+".relu", true), "Relu", []string{y})
	}
	g.floats[l.Name] = g.round(l.Name, y, l.Grid, l.ReLU)
	return nil
}

// params returns the names of a layer's tensors as floats, in the order that its operator takes them.
func (g *graph) params(l *model.Layer) []string {
	in := g.values[l.Inputs[0]]
	if l.Integer {
		return g.integerParams(l, in.Grid.Scale)
	}
	var names []string
	for _, p := range l.Params(in.Shape) {
		shape, t := p.Shape, g.model.Weights[p.Name]
		if l.Constant != nil && in.Flat {
			shape = shape[:1]
		}
		switch filters := p.Name == l.Name+model.Weight; {
		case p.Name == l.Name+model.Mask:
		case filters && l.Shared != 0:
			names = append(names, g.sharedWeights(p.Name, t))
		case filters && l.Masked:
			names = append(names, g.constant(p.Name, typeFloat, shape, plainZeros(t).Bytes()))
		case l.Constant != nil && !p.Learned:
			names = append(names, g.literal(p.Name, typeFloat, shape, t.Bytes()))
		default:
			names = append(names, g.constant(p.Name, typeFloat, shape, t.Bytes()))
		}
	}
	return names
}

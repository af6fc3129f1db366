package onnx

import (
	"bytes"
	"fmt"
	"math"

	"pith/backend/internal/model"
	"pith/kernels"
)

// shift turns Pith's int8 into the file's uint8. With int8 weights, ONNX Runtime's default kernel adds pairs of
// products in 16 bits on x86 processors without VNNI, and they saturate. With uint8 on both sides it is exact.
const shift = 128

// round puts the float x on a grid, if there is one, and returns the name of the rounded float.
func (g *graph) round(name, x string, grid *model.Grid, relu bool) string {
	if grid == nil {
		return x
	}
	scale := g.once(grid.Scale, name+".scale", typeFloat, nil, kernels.Cast[uint8]([]float32{grid.Scale}))
	point := uint8(grid.Zero + shift)
	zero := g.once(point, fmt.Sprint("zero", point), typeUint8, nil, []byte{point})
	q := g.node(g.name(name+".q"), "QuantizeLinear", []string{x, scale, zero})
	// A grid that starts at zero is a ReLU already. On another, the ReLU works on the integers: as a float node
	// ahead of the grid it would keep a runtime from fusing the layer.
	if relu && grid.Zero != math.MinInt8 {
		q = g.node(g.name(name+".relu"), "Clip", []string{q, zero})
	}
	return g.node(g.name(name+".dq"), "DequantizeLinear", []string{q, scale, zero})
}

// keepFloat returns the name of a copy of x, for a layer with float weights. ONNX Runtime quantizes
// float weights by itself when their node reads straight from a DequantizeLinear. It would remove an Identity
// between the two, but keeps a Sum of one input.
func (g *graph) keepFloat(name, x string) string {
	return g.node(g.name(name+".float"), "Sum", []string{x})
}

// once adds a constant unless one with that key is there, and returns its name.
func (g *graph) once(key any, wanted string, dataType int, shape []int, raw []byte) string {
	if g.shared[key] == "" {
		g.shared[key] = g.constant(wanted, dataType, shape, raw)
	}
	return g.shared[key]
}

// integerParams adds the weights and the bias of an integer layer, each with a scale for every filter.
func (g *graph) integerParams(l *model.Layer, inputScale float32) []string {
	weight, bias, scale := l.Name+model.Weight, l.Name+model.Bias, l.Name+model.WeightScale
	tensors, filters := g.model.Weights, []int{l.Channels}

	biasScale := make([]float32, l.Channels)
	for k, s := range tensors[scale].F32 {
		biasScale[k] = inputScale * s
	}
	dequantize := func(name string, inputs ...string) string {
		return g.node(g.name(name+".dq"), "DequantizeLinear", inputs, intAttribute("axis", 0))
	}
	var steps []string
	if w := tensors[weight]; packed(l) {
		steps = []string{g.constant(weight, typeInt4, w.Shape, nibbles(kernels.Cast[uint8](w.I8))), g.constant(scale, typeFloat, filters, tensors[scale].Bytes())}
	} else {
		shifted := make([]byte, len(w.I8))
		for i, q := range w.I8 {
			shifted[i] = uint8(int(q) + shift)
		}
		steps = []string{
			g.constant(weight, typeUint8, w.Shape, shifted),
			g.constant(scale, typeFloat, filters, tensors[scale].Bytes()),
			g.once(l.Channels, fmt.Sprintf("zero%dx%d", shift, l.Channels), typeUint8, filters, bytes.Repeat([]byte{shift}, l.Channels)),
		}
	}
	return []string{
		dequantize(weight, steps...),
		dequantize(bias,
			g.constant(bias, typeInt32, filters, tensors[bias].Bytes()),
			g.constant(bias+"_scale", typeFloat, filters, kernels.Cast[uint8](biasScale))),
	}
}

// FloatWeights gives each integer layer of a valid model, as floats, the numbers that its weights and its bias stand
// for. Shared weights are spelt out too. The activations keep their grids.
func FloatWeights(m *model.Model) *model.Model {
	values, err := m.Values()
	if err != nil {
		return m
	}
	out := m.Clone()
	for i, l := range m.Layers {
		if out.Layers[i].Shared = 0; !l.Integer {
			continue
		}
		bias, inputScale := model.Floats(l.Channels), values[l.Inputs[0]].Grid.Scale
		for k, scale := range m.Weights[l.Name+model.WeightScale].F32 {
			bias.F32[k] = float32(m.Weights[l.Name+model.Bias].I32[k]) * (inputScale * scale)
		}
		out.Weights[l.Name+model.Weight], out.Weights[l.Name+model.Bias] = m.RealWeights(&l), bias
		delete(out.Weights, l.Name+model.WeightScale)
		out.Layers[i].Integer, out.Layers[i].Bits, out.Layers[i].Bias = false, 0, true
	}
	return out
}

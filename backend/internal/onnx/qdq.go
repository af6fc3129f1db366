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

// keepFloat returns the name of a copy of x, for a layer that was left out of quantization. ONNX Runtime quantizes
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

	shifted := make([]byte, len(tensors[weight].I8))
	for i, w := range tensors[weight].I8 {
		shifted[i] = uint8(int(w) + shift)
	}
	biasScale := make([]float32, l.Channels)
	for k, s := range tensors[scale].F32 {
		biasScale[k] = inputScale * s
	}
	dequantize := func(name string, inputs ...string) string {
		return g.node(g.name(name+".dq"), "DequantizeLinear", inputs, intAttribute("axis", 0))
	}
	return []string{
		dequantize(weight,
			g.constant(weight, typeUint8, tensors[weight].Shape, shifted),
			g.constant(scale, typeFloat, filters, tensors[scale].Bytes()),
			g.once(l.Channels, fmt.Sprintf("zero%dx%d", shift, l.Channels), typeUint8, filters, bytes.Repeat([]byte{shift}, l.Channels))),
		dequantize(bias,
			g.constant(bias, typeInt32, filters, tensors[bias].Bytes()),
			g.constant(bias+"_scale", typeFloat, filters, kernels.Cast[uint8](biasScale))),
	}
}

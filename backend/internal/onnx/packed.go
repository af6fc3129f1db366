package onnx

import (
	"bytes"
	"compress/gzip"
	"slices"

	"pith/backend/internal/model"
)

// nibbleBits is the width of ONNX's narrowest integers that runtimes widely read.
const nibbleBits = 4

// packed reports whether a layer's weights are written as integers of 4 bits.
func packed(l *model.Layer) bool { return l.Integer && l.Width() <= nibbleBits }

func editionFor(m *model.Model) edition {
	for i := range m.Layers {
		l := &m.Layers[i]
		if packed(l) || l.Shared != 0 && len(m.Weights[l.Name+model.Weight].Distinct()) <= 1<<nibbleBits {
			return fourBit
		}
	}
	return usual
}

// nibbles packs the low halves of some bytes two to a byte, the first of each pair in the low half.
func nibbles(values []byte) []byte {
	pairs := make([]byte, (len(values)+1)/2)
	for i, v := range values {
		pairs[i/2] |= (v & 0xf) << (i % 2 * nibbleBits)
	}
	return pairs
}

// sharedWeights adds weights that have few different values as a list of those and each weight's place in it. A
// runtime looks them up once, as it loads the file. It returns the name of the result.
func (g *graph) sharedWeights(name string, weights *model.Tensor) string {
	centres := plainZeros(&model.Tensor{F32: weights.Distinct()})
	indices, dataType := make([]byte, len(weights.F32)), typeUint8
	for i, w := range weights.F32 {
		at, _ := slices.BinarySearch(centres.F32, w)
		indices[i] = uint8(at)
	}
	if len(centres.F32) <= 1<<nibbleBits {
		indices, dataType = nibbles(indices), typeUint4
	}
	list := g.constant(name, typeFloat, []int{len(centres.F32)}, centres.Bytes())
	stored := g.constant(name+"_index", dataType, weights.Shape, indices)
	places := g.node(g.name(name+".cast"), "Cast", []string{stored}, intAttribute("to", typeInt32))
	return g.node(g.name(name+".gather"), "Gather", []string{list, places})
}

// plainZeros returns floats in which no zero is negative. A batch norm with a negative scale leaves such zeros where it
// is folded, and they neither pack well nor pass for zeros with a runtime that looks at their bits.
func plainZeros(t *model.Tensor) *model.Tensor {
	plain := &model.Tensor{Shape: t.Shape, F32: make([]float32, len(t.F32))}
	for i, w := range t.F32 {
		if w != 0 {
			plain.F32[i] = w
		}
	}
	return plain
}

// Gzip packs a file, which takes most of the room out of a sparse model's zeros. The same file gives the same bytes.
func Gzip(file []byte) []byte {
	var out bytes.Buffer
	writer := gzip.NewWriter(&out)
	_, _ = writer.Write(file) // a buffer takes anything
	_ = writer.Close()
	return out.Bytes()
}

package tflite

import (
	"pith/backend/internal/model"
	"pith/kernels"
)

// tensor is a value or a constant of the file.
type tensor struct {
	index    int
	name     string
	shape    []int
	dataType int8
	// grid is that of an int8 tensor with one scale, and is zero for plain whole numbers.
	grid model.Grid
	// scales, for weights and biases, has one scale for each place along the axis, or one for all.
	scales []float32
	axis   int32
	// buffer is where a constant's bytes are. Values have buffer 0, which is empty.
	buffer int
}

// node is one use of an operator. Its options are the fields of the operator's table, in the schema's order.
type node struct {
	operator
	options []any
	inputs  []*tensor
	output  *tensor
}

// graph is a file under construction.
type graph struct {
	tensors []*tensor
	nodes   []node
	buffers []string
	// stored finds a buffer by its bytes, so that equal constants share one.
	stored map[string]int
}

func newGraph() *graph { return &graph{buffers: []string{""}, stored: map[string]int{}} }

func (g *graph) add(t tensor) *tensor {
	t.index = len(g.tensors)
	g.tensors = append(g.tensors, &t)
	return &t
}

func (g *graph) activation(name string, shape []int, grid model.Grid) *tensor {
	return g.add(tensor{name: name, shape: shape, dataType: typeInt8, grid: grid})
}

// buffer returns the index of a buffer that holds some bytes.
func (g *graph) buffer(content string) int {
	if _, found := g.stored[content]; !found {
		g.stored[content], g.buffers = len(g.buffers), append(g.buffers, content)
	}
	return g.stored[content]
}

// constant adds int8 values on a grid.
func (s site) constant(suffix string, shape []int, grid model.Grid, values []int8) *tensor {
	t := s.g.activation(s.Name+suffix, shape, grid)
	t.buffer = s.g.buffer(string(kernels.Cast[uint8](values)))
	return t
}

// wholes adds a list of int32 values.
func (s site) wholes(suffix string, values []int32) *tensor {
	return s.g.add(tensor{name: s.Name + suffix, shape: []int{len(values)}, dataType: typeInt32, buffer: s.g.buffer(string(kernels.Cast[uint8](values)))})
}

// list adds the sides, axes or places that an operator takes.
func (s site) list(values ...int) *tensor { return s.wholes("/list", int32s(values)) }

func int32s(values []int) []int32 {
	list := make([]int32, len(values))
	for i, v := range values {
		list[i] = int32(v)
	}
	return list
}

// The axes of a map in the file.
const rowAxis, columnAxis, channelAxis = 1, 2, 3

// fileAxes has the file's axis for each of the model's, which are in the order (C,H,W).
var fileAxes = [3]int{channelAxis, rowAxis, columnAxis}

// sides returns the shape that a value has in the file.
func sides(s model.Shape) []int { return []int{1, s.H, s.W, s.C} }

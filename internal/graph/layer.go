// Package graph draws a model, or the difference between two, as HTML that needs no script.
//
// The drawing is laid out like a graph of commits. Each node has a row, in running order, with its figures in aligned
// columns, and the edges run in lanes beside the rows. It is made in three steps:
//
//  1. The layers are read from an output's table (layer.go), which may come from anywhere.
//  2. A batch norm, an activation or a quantizer is folded into the node of the layer before it (nodes.go).
//  3. Each edge is given a lane, such that nested branches do not cross (lanes.go).
//
// HTML joins the parts into one figure. The page puts the same parts together itself, with its controls.
package graph

import (
	"math"
	"strconv"
	"strings"

	"pith/backend/protocol"
)

// Layer is a row of a graph's table. The first is the image.
type Layer struct {
	Name string
	// Kind is a model.Kind, KindInput or KindStep.
	Kind string
	// Inputs holds the indices of earlier layers.
	Inputs []int
	Figures
	// The rest belongs to a difference, where Figures are those of the second model.
	Before Figures
	Change Change
	// Moved is the distance between its weights in the two models, in percent of their length in the first.
	Moved float64
}

// The kinds of row that are no layer of the model: its image, and the loss or the update of a training step.
const (
	KindInput = "input"
	KindStep  = "step"
)

// Figures describe a layer in one model. A number that is unknown is NaN.
type Figures struct {
	// Op is what it does, as in "conv 3×3 /2", and is empty if the model lacks the layer. Settings says the rest.
	Op, Settings string
	// Output is a shape, as in "64×56×56".
	Output string
	// Format is that of its weights, as in "int8", and Pattern that of their mask, if they have one.
	Format, Pattern string
	// Bytes is the size of its tensors, and Activation that of its output for one image. Zeros is in percent.
	Params, MACs, Bytes, Activation, Zeros, Milliseconds float64
}

// Absent returns the figures of a layer that a model lacks.
func Absent() Figures {
	nan := math.NaN()
	return Figures{Params: nan, MACs: nan, Bytes: nan, Activation: nan, Zeros: nan, Milliseconds: nan}
}

// Change says what became of a layer between two models.
type Change string

// The changes. A folded layer is gone, but the layer before it has taken over its work.
const (
	Same    Change = "same"
	Changed Change = "changed"
	Added   Change = "added"
	Removed Change = "removed"
	Folded  Change = "folded"
)

// Shared reports whether both models have the layer.
func (c Change) Shared() bool { return c != Added && c != Removed && c != Folded }

// field ties a column to a layer's text or number. Tables are stored, so the names never change.
type field struct {
	column string
	text   *string
	number *float64
}

func (f *Figures) fields(prefix string) []field {
	return []field{
		{prefix + "op", &f.Op, nil}, {prefix + "settings", &f.Settings, nil}, {prefix + "output", &f.Output, nil},
		{prefix + "format", &f.Format, nil}, {prefix + "pattern", &f.Pattern, nil},
		{prefix + "params", nil, &f.Params}, {prefix + "macs", nil, &f.MACs}, {prefix + "bytes", nil, &f.Bytes},
		{prefix + "activation_bytes", nil, &f.Activation}, {prefix + "zeros", nil, &f.Zeros}, {prefix + "ms", nil, &f.Milliseconds},
	}
}

// changeColumn is what tells a difference from one model.
const changeColumn = "change"

// fields lists the layer's columns. Its inputs are written as text, with spaces between them.
func (l *Layer) fields(inputs *string, difference bool) []field {
	all := append([]field{{"name", &l.Name, nil}, {"kind", &l.Kind, nil}, {"inputs", inputs, nil}}, l.Figures.fields("")...)
	if difference {
		all = append(append(all, l.Before.fields("before_")...), field{changeColumn, (*string)(&l.Change), nil}, field{"moved", nil, &l.Moved})
	}
	return all
}

// Table returns the table of a protocol.KindGraph output. The layers are a difference if the first has a Change.
func Table(layers []Layer) *protocol.Table {
	t := &protocol.Table{}
	for _, l := range layers {
		var indices []string
		for _, input := range l.Inputs {
			indices = append(indices, strconv.Itoa(input))
		}
		inputs := strings.Join(indices, " ")
		for i, f := range l.fields(&inputs, layers[0].Change != "") {
			if i == len(t.Columns) {
				t.Columns = append(t.Columns, protocol.Column{Name: f.column, Format: protocol.FormatGeneral})
			}
			if c := &t.Columns[i]; f.text != nil {
				c.Format, c.Texts = protocol.FormatText, append(c.Texts, *f.text)
			} else {
				c.Numbers = append(c.Numbers, *f.number)
			}
		}
	}
	return t
}

// These bound what is read of a table, and so the time that it takes to draw.
const (
	mostLayers  = 3000
	mostEdges   = 20_000
	longestText = 300
	largest     = 1e18
)

// readLayers is the reverse of Table. Whatever is missing or makes no sense is left empty or unknown.
func readLayers(t *protocol.Table) []Layer {
	layers, edges := make([]Layer, min(t.Rows(), mostLayers)), 0
	var columns []*protocol.Column
	for _, f := range new(Layer).fields(nil, true) {
		c := t.Column(f.column)
		if c == nil {
			c = &protocol.Column{}
		}
		columns = append(columns, c)
	}
	for row := range layers {
		l, inputs := &layers[row], ""
		for i, f := range l.fields(&inputs, true) {
			switch c := columns[i]; {
			case f.number != nil && row < len(c.Numbers) && c.Numbers[row] >= 0 && c.Numbers[row] < largest:
				*f.number = c.Numbers[row]
			case f.number != nil:
				*f.number = math.NaN()
			case row >= len(c.Texts):
			case f.text == &inputs:
				inputs = c.Texts[row]
			default:
				*f.text = strings.ToValidUTF8(c.Texts[row][:min(len(c.Texts[row]), longestText)], "")
			}
		}
		for word := range strings.FieldsSeq(inputs) {
			if input, err := strconv.Atoi(word); err == nil && input >= 0 && input < row && edges < mostEdges {
				l.Inputs, edges = append(l.Inputs, input), edges+1
			}
		}
	}
	return layers
}

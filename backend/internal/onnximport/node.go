package onnximport

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
)

// node is a NodeProto.
type node struct {
	name, op        string
	inputs, outputs []string
	attributes      map[string]message
	branches        map[string]*graph
	// module names the PyTorch module that the node comes from, if the file shows it.
	module string

	// in holds the inputs' values, and more the outputs after the first.
	in, more []*value
}

func (n *node) String() string {
	if n.name == "" && len(n.outputs) > 0 {
		return fmt.Sprintf("%s (the node that gives %q)", n.op, n.outputs[0])
	}
	return fmt.Sprintf("%s (node %q)", n.op, n.name)
}

// interpret returns the node's outputs.
func (n *node) interpret(b *builder) []*value {
	need(operators[n.op] != nil, "Pith has no such operator")
	return append([]*value{operators[n.op](b, n)}, n.more...)
}

func (n *node) has(i int) bool { return i < len(n.in) && n.in[i] != nil }

func (n *node) input(i int) *value {
	need(n.has(i), "it lacks its input %d", i+1)
	return n.in[i]
}

func (n *node) constant(i int) *value {
	need(n.input(i).layer == nil, "its input %q depends on the image, and Pith needs a constant there", n.inputs[i])
	return n.in[i]
}

// image returns the first input, which must depend on the image and have at least that many axes.
func (n *node) image(rank int) *value {
	x := n.input(0)
	need(x.layer != nil, "its input is a constant; export the model with constant folding")
	need(len(x.dims) >= rank, "its input has the shape %v, with too few axes", x.dims)
	return x
}

func (n *node) int(name string, fallback int) int {
	if a, given := n.attributes[name]; given {
		return toInt(float64(a.int(attributeI)))
	}
	return fallback
}

func (n *node) float(name string, fallback float64) float64 {
	a, given := n.attributes[name]
	if raw := a.last(attributeF).bytes; len(raw) == 4 {
		return float64(math.Float32frombits(le.Uint32(raw)))
	} else if given {
		return 0
	}
	return fallback
}

func (n *node) text(name, fallback string) string {
	return cmp.Or(n.attributes[name].text(attributeS), fallback)
}

// ints returns a list that must be as long as its fallback, unless that is nil.
func (n *node) ints(name string, fallback []int) []int {
	list := n.attributes[name].ints(attributeInts)
	if list == nil {
		return fallback
	}
	need(fallback == nil || len(list) == len(fallback), "its %s has %d numbers, not %d", name, len(list), len(fallback))
	for i, v := range list {
		list[i] = toInt(float64(v))
	}
	return list
}

// list returns whole numbers that older opsets give as an attribute, and newer ones as an input.
func (b *builder) list(name string, input int) []int {
	if b.node.has(input) {
		return b.ints(b.node.constant(input))
	}
	return b.node.ints(name, nil)
}

// number is list for one number.
func (n *node) number(name string, input int, fallback float64) float64 {
	if !n.has(input) {
		return n.float(name, fallback)
	}
	need(n.constant(input).count() == 1, "its %s has the shape %v, and must be one number", name, n.in[input].dims)
	return n.in[input].at(0)
}

// axesOf returns some of the axes of a shape with that rank, counted from the start.
func axesOf(list []int, rank int) []int {
	axes := make([]int, len(list))
	for i, axis := range list {
		axes[i] = place(axis, rank, "axis")
		need(!slices.Contains(axes[:i], axes[i]), "it names axis %d twice", axis)
	}
	return axes
}

var (
	// madeUp matches the names that exporters give to tensors which had none.
	madeUp = regexp.MustCompile(`^(onnx::|val_\d|/|\d*$)|_default(_\d+)?$`)
	quoted = regexp.MustCompile(`'([^']*)'`)
)

// shortened bounds a name, which many layers may come to share.
func shortened(name string) string {
	const longest = 200
	return strings.ToValidUTF8(name[:min(len(name), longest)], "?")
}

// moduleOf finds a module's name in a node's, or in the list of scopes that PyTorch's newer exporter gives a node.
func moduleOf(name, list string) string {
	if scopes := quoted.FindAllStringSubmatch(list, -1); len(scopes) >= 2 {
		return scopes[len(scopes)-2][1]
	}
	// The older exporter writes layer1.0.conv1 as /layer1/layer1.0/conv1/Conv.
	parts := strings.Split(name, "/")
	if parts[0] != "" || len(parts) < 3 {
		return ""
	}
	var names []string
	for i, part := range parts[1 : len(parts)-1] {
		names = append(names, strings.TrimPrefix(part, parts[i]+"."))
	}
	return strings.Join(names, ".")
}

// layerName returns the name for a layer that comes from the node in hand.
func (b *builder) layerName() string {
	if b.ours && len(b.node.outputs) > 0 {
		return shortened(b.node.outputs[0])
	}
	return cmp.Or(b.node.module, strings.ToLower(b.node.op))
}

// nameFrom returns the name of the layer that owns some tensors: PyTorch's, if one of them still has it.
func (b *builder) nameFrom(tensors ...*value) string {
	for _, t := range tensors {
		for _, suffix := range []string{".weight", ".bias", ".running_mean"} {
			// Exporters keep one copy of equal tensors, so a tensor with several readers may have another layer's name.
			if t != nil && strings.HasSuffix(t.label, suffix) && (b.readers[t.label] <= 1 || b.node.module == "") {
				return strings.TrimSuffix(t.label, suffix)
			}
		}
	}
	return b.layerName()
}

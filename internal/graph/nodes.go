package graph

import (
	"slices"
	"strings"

	"pith/backend/protocol"
)

// Graph is an output's layers, folded into nodes and laid out. Nodes are known by their rows, counted from 0.
type Graph struct {
	nodes []node
	edges []edge
	lanes int
	// difference says that it compares two models.
	difference bool
	// omitted counts the layers that there was no room for.
	omitted int
}

// node is a layer, and those that are folded into it.
type node struct {
	layers []Layer
	// inputs and readers hold rows, in rising order.
	inputs, readers []int
	lane            int
}

func (n *node) head() *Layer { return &n.layers[0] }

// New lays out a protocol.KindGraph output, whatever its table holds.
func New(o protocol.Output) *Graph {
	layers := readLayers(o.Table)
	g := &Graph{difference: o.Table.Column(changeColumn) != nil, omitted: o.Table.Rows() - len(layers)}
	readers, rows := make([]int, len(layers)), make([]int, len(layers))
	for _, l := range layers {
		for _, input := range l.Inputs {
			readers[input]++
		}
	}
	for i, l := range layers {
		if len(l.Inputs) == 1 && readers[l.Inputs[0]] == 1 {
			if row := rows[l.Inputs[0]]; g.nodes[row].takes(&l) {
				rows[i], g.nodes[row].layers = row, append(g.nodes[row].layers, l)
				continue
			}
		}
		n := node{layers: []Layer{l}}
		for _, input := range l.Inputs {
			n.inputs = append(n.inputs, rows[input])
		}
		slices.Sort(n.inputs)
		rows[i], n.inputs = len(g.nodes), slices.Compact(n.inputs)
		for _, input := range n.inputs {
			g.nodes[input].readers = append(g.nodes[input].readers, rows[i])
		}
		g.nodes = append(g.nodes, n)
	}
	g.route()
	return g
}

// mostFolded keeps a node's words short enough for its row.
const mostFolded = 5

// takes reports whether the only reader of the node's output is drawn as a part of the node.
func (n *node) takes(l *Layer) bool {
	head := n.head()
	switch {
	case len(n.layers) == mostFolded, !head.Change.Shared() && l.Change != head.Change:
		return false
	case head.Kind == KindInput:
		return l.Kind == "quantizer"
	case l.Kind == "batch_norm":
		return len(n.layers) == 1 && (head.Kind == "conv" || head.Kind == "dense")
	}
	return slices.Contains([]string{"relu", "function", "quantizer", "dropout"}, l.Kind)
}

// side picks a layer's figures in one of the models.
type side func(*Layer) *Figures

func before(l *Layer) *Figures { return &l.Before }
func after(l *Layer) *Figures  { return &l.Figures }

// end returns the figures of the last of the node's layers that a model has, whose output is the node's.
func (n *node) end(in side) *Figures {
	for i := len(n.layers) - 1; i > 0; i-- {
		if f := in(&n.layers[i]); f.Op != "" {
			return f
		}
	}
	return in(n.head())
}

// Len returns the number of nodes.
func (g *Graph) Len() int { return len(g.nodes) }

// Find returns the nodes that have the text in a name or an op, in either case. Empty text finds none.
func (g *Graph) Find(text string) (rows []int) {
	text = strings.ToLower(strings.ReplaceAll(strings.TrimSpace(text), "×", "x"))
	for row, n := range g.nodes {
		if text != "" && slices.ContainsFunc(n.layers, func(l Layer) bool {
			return strings.Contains(strings.ToLower(strings.ReplaceAll(l.Name+"\n"+l.Op+"\n"+l.Before.Op, "×", "x")), text)
		}) {
			rows = append(rows, row)
		}
	}
	return rows
}

// Input returns the nearest node that a node reads, or the node itself if it reads none.
func (g *Graph) Input(row int) int {
	if inputs := g.nodes[row].inputs; len(inputs) > 0 {
		return inputs[len(inputs)-1]
	}
	return row
}

// Reader returns the nearest node that reads a node, or the node itself if none does.
func (g *Graph) Reader(row int) int {
	if readers := g.nodes[row].readers; len(readers) > 0 {
		return readers[0]
	}
	return row
}

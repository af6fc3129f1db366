package graph

import (
	"cmp"
	"fmt"
	"strings"
)

// RowHeight is the height of a node's row, and of the row of headings, in pixels. graph.css has it too.
const RowHeight = 28

// margin is the room between the outer lanes and the sides of their picture.
const margin = 16

// spacing returns the distance between lanes, which close up when there are many.
func (g *Graph) spacing() int { return max(7, min(22, 160/max(g.lanes, 1))) }

func (g *Graph) width() int     { return 2*margin + max(g.lanes-1, 0)*g.spacing() }
func (g *Graph) x(lane int) int { return g.width() - margin - lane*g.spacing() }
func middle(row int) int        { return row*RowHeight + RowHeight/2 }

// trace writes the path of an edge: a bend out to its lane, a straight stretch, and a bend in.
func (g *Graph) trace(b *strings.Builder, e edge) {
	x, y := g.x(g.nodes[e.from].lane), middle(e.from)
	lane, endX, endY := g.x(e.track.lane), g.x(g.nodes[e.to].lane), middle(e.to)
	if e.to == e.from+1 && x == endX {
		lane = x
	}
	if e.track.trunk && lane != x && lane != endX {
		// Edges join and leave a trunk in neighbouring rows, where slanting ones would cross. These run level.
		const corner = 12
		fmt.Fprintf(b, "M%d %dQ%d %[2]d %[3]d %[4]dV%[5]dQ%[3]d %[6]d %[7]d %[6]d", x, y, lane, y+corner, endY-corner, endY, endX)
		return
	}
	reach := min(RowHeight, (endY-y)/2)
	if lane == x || lane == endX {
		reach = RowHeight
	}
	bend := func(toX int) {
		fmt.Fprintf(b, "C%d %d %d %[2]d %[3]d %[4]d", x, y+reach/2, toX, y+reach)
	}
	fmt.Fprintf(b, "M%d %d", x, y)
	if lane != x {
		bend(lane)
	}
	if x, y = lane, endY; lane != endX {
		y -= reach
	}
	fmt.Fprintf(b, "V%d", y)
	if lane != endX {
		bend(endX)
	}
}

// The outlines of nodes, about their centres. Each family of layers has a shape of its own, as well as a colour.
const (
	ring     = `<circle r="7"/>`
	triangle = `<path d="M-6.5 -5h13l-6.5 11z"/>`
)

// glyph returns the class and the outline of a layer.
func glyph(l *Layer) (class, outline string) {
	switch op := cmp.Or(l.Op, l.Before.Op); {
	case l.Kind == KindInput:
		return "image", `<circle r="6.5"/><circle r="2"/>`
	case l.Kind == "conv" && strings.HasPrefix(op, "depthwise"):
		return "filters light", `<rect x="-6" y="-6" width="12" height="12" rx="3"/><path d="M-2 -6v12M2 -6v12"/>`
	case l.Kind == "conv":
		return "filters", `<rect x="-6" y="-6" width="12" height="12" rx="3"/>`
	case l.Kind == "dense":
		return "filters", `<path d="M0 -7l7 7l-7 7l-7 -7z"/>`
	case strings.HasSuffix(l.Kind, "pool"), l.Kind == "reduce":
		return "pool", triangle
	case l.Kind == "concat":
		return "join", ring + `<path d="M-1.8 -3.5v7M1.8 -3.5v7"/>`
	case l.Kind == "add", op == "add":
		return "join", ring + `<path d="M-3.5 0h7M0 -3.5v7"/>`
	case op == "mul":
		return "join", ring + `<path d="M-2.7 -2.7l5.4 5.4M2.7 -2.7l-5.4 5.4"/>`
	case len(l.Inputs) > 1:
		return "join", ring
	}
	return "other", `<circle r="4"/>`
}

func (g *Graph) mark(b *strings.Builder, row int) {
	n := &g.nodes[row]
	class, outline := glyph(n.head())
	fmt.Fprintf(b, `<g class="graph-node %s %s" transform="translate(%d %d)">%s</g>`, class, changeClass(n.head()), g.x(n.lane), middle(row), outline)
}

// changeClass returns the class of a layer that only one model has, and nothing for the others.
func changeClass(l *Layer) string {
	if l.Change.Shared() {
		return ""
	}
	return string(l.Change)
}

// lanesSVG draws the edges and the nodes. The edges of a layer that is gone are dashed.
func (g *Graph) lanesSVG(b *strings.Builder) {
	var kept, gone strings.Builder
	isGone := func(row int) bool { c := g.nodes[row].head().Change; return c == Removed || c == Folded }
	for _, e := range g.edges {
		if isGone(e.from) || isGone(e.to) {
			g.trace(&gone, e)
		} else {
			g.trace(&kept, e)
		}
	}
	fmt.Fprintf(b, `<svg class="graph-lanes" width="%d" height="%d" aria-hidden="true"><path class="graph-edges gone" d="%s"/><path class="graph-edges" d="%s"/>`,
		g.width(), len(g.nodes)*RowHeight, gone.String(), kept.String())
	for row := range g.nodes {
		g.mark(b, row)
	}
	b.WriteString("</svg>")
}

// Highlights returns a picture to lay over the List, which marks the rows that were found, and the selected row with its
// edges. A negative row selects none.
func (g *Graph) Highlights(selected int, found []int) string {
	var b strings.Builder
	fmt.Fprintf(&b, `<svg class="graph-highlights" height="%d" aria-hidden="true">`, len(g.nodes)*RowHeight)
	band := func(class string, row int) {
		fmt.Fprintf(&b, `<rect class="%s" y="%d" width="100%%" height="%d"/><rect class="%[1]s tab" y="%[2]d" width="3" height="%[3]d"/>`, class, row*RowHeight, RowHeight)
	}
	for _, row := range found {
		band("found", row)
	}
	if selected >= 0 {
		band("selected", selected)
		b.WriteString(`<path class="graph-edges" d="`)
		first, last := selected, selected
		for _, e := range g.edges {
			if e.from == selected || e.to == selected {
				g.trace(&b, e)
				first, last = min(first, e.from), max(last, e.to)
			}
		}
		b.WriteString(`"/>`)
		for row := first; row <= last; row++ {
			g.mark(&b, row)
		}
	}
	return b.String() + "</svg>"
}

// fewRows is how many rows the list shows without scrolling.
const fewRows = 15

// Overview returns a picture of a measure over the whole model, with a bar for each node from left to right. It is
// hidden if the list is short. The selected row, unless that is negative, and the found ones are marked.
func (g *Graph) Overview(m Measure, selected int, found []int) string {
	if len(g.nodes) <= fewRows {
		return `<div hidden></div>`
	}
	var b strings.Builder
	fmt.Fprintf(&b, `<svg class="graph-overview" viewBox="0 0 %d 100" preserveAspectRatio="none" role="img" aria-label="%s of each layer, from the first to the last">`,
		len(g.nodes), m.Name)
	for _, row := range found {
		fmt.Fprintf(&b, `<rect class="found" x="%d" width="1" height="100"/>`, row)
	}
	if selected >= 0 {
		fmt.Fprintf(&b, `<rect class="selected" x="%d" width="1" height="100"/>`, selected)
	}
	peak := g.peak(m)
	bars := func(class string, in side, inset float64) {
		fmt.Fprintf(&b, `<path class="%s" d="`, class)
		for row := range g.nodes {
			if v := m.value(&g.nodes[row], in); v > 0 {
				fmt.Fprintf(&b, "M%.2f 100V%.1fh%.2fV100z", float64(row)+inset, 100-max(2, 100*(v/peak)), 1-2*inset)
			}
		}
		b.WriteString(`"/>`)
	}
	if g.difference {
		bars("was", before, 0.08)
		bars("is", after, 0.24)
	} else {
		bars("is", after, 0.12)
	}
	return b.String() + "</svg>"
}

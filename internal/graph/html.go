package graph

import (
	"cmp"
	"fmt"
	"html"
	"slices"
	"strings"

	"pith/backend/protocol"
)

// TableSwitch is a checkbox by which graph.css shows the table that follows a graph, in the graph's place.
const TableSwitch = `<label class="graph-switch"><input type="checkbox">Table</label>`

// HTML returns the figure of a protocol.KindGraph output, without its caption.
func HTML(o protocol.Output) string {
	g := New(o)
	measures := g.Measures()
	chosen := measures[g.FirstMeasure()]
	var b strings.Builder
	b.WriteString(`<div class="model-graph"><div class="graph-tools"><div class="graph-measures">`)
	for _, m := range measures {
		sum, change := g.Total(m)
		fmt.Fprintf(&b, `<span class="graph-measure%s" title="%s"><span>%s <i>%s</i></span><b>%s</b></span>`,
			when(m.Name == chosen.Name, " graph-chosen"), escape(m.Meaning), m.Name, escape(change), escape(sum))
	}
	b.WriteString(`</div>` + TableSwitch + `</div><div class="graph-body">` + g.Overview(chosen, -1, nil))
	b.WriteString(`<div class="graph-scroll" tabindex="0" role="group" aria-label="Layers"><div class="graph-sheet">` + g.List(chosen) + `</div></div>`)
	return b.String() + `<div class="graph-details">` + g.Legend(chosen, "") + `</div></div></div>`
}

func escape(text string) string { return html.EscapeString(text) }

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

// column is one of the aligned columns. cell returns HTML.
type column struct {
	class, heading string
	cell           func(n *node) string
}

// List returns the lanes, and beside them a row for each node, whose bar shows the measure. A row has its number as data-row.
func (g *Graph) List(m Measure) string {
	var b strings.Builder
	b.WriteString(`<div class="graph-list` + when(g.difference, " difference") + `">`)
	g.lanesSVG(&b)
	b.WriteString(`<div class="graph-rows"><div class="graph-row graph-head">`)
	columns := g.columns(m)
	for _, c := range columns {
		b.WriteString(`<span class="` + c.class + `">` + c.heading + `</span>`)
	}
	b.WriteString(`</div>`)
	for row := range g.nodes {
		n := &g.nodes[row]
		fmt.Fprintf(&b, `<div class="graph-row %s" data-row="%d">`, changeClass(n.head()), row)
		for _, c := range columns {
			b.WriteString(`<span class="` + c.class + `">` + c.cell(n) + `</span>`)
		}
		b.WriteString(`</div>`)
	}
	return b.String() + `</div></div>`
}

// columns returns those columns that have something to say about this model.
func (g *Graph) columns(chosen Measure) []column {
	columns := []column{{"graph-name", "Layer", nameCell}, {"graph-op", "Op", opCell}, {"graph-shape", "Output", shapeCell}}
	optional := func(c column, telling func(l *Layer) bool) {
		if slices.ContainsFunc(g.nodes, func(n node) bool { return telling(n.head()) }) {
			columns = append(columns, c)
		}
	}
	optional(column{"graph-format", "Format", func(n *node) string { return both(n.head().Before.Format, n.head().Format) }},
		func(l *Layer) bool {
			return cmp.Or(l.Format, Float) != Float || cmp.Or(l.Before.Format, Float) != Float
		})
	optional(column{"graph-zeros", "Zeros", zerosCell}, func(l *Layer) bool { return l.Pattern+l.Before.Pattern != "" })
	optional(column{"graph-moved", "Moved", func(n *node) string { return escape(percent(n.head().Moved)) }}, func(l *Layer) bool { return l.Moved > 0 })
	for _, m := range g.Measures() {
		if isChosen := m.Name == chosen.Name; isChosen || !g.difference && m.Name != activations {
			columns = append(columns, column{"graph-figure" + when(isChosen, " graph-chosen"), m.Name, m.cell})
		}
	}
	heading := "Share of " + strings.Replace(strings.ToLower(chosen.Name), "macs", macs, 1)
	if g.difference {
		heading = "Change"
	}
	peak, total := g.peak(chosen), g.total(chosen, after)
	return append(columns, column{"graph-bar", heading, func(n *node) string { return g.barCell(n, chosen, peak, total) }})
}

// Float is the Format of weights that are not compressed.
const Float = "fp32"

// both writes a transition as HTML, in which the new text stands out if there is an old one.
func both(was, is string) string {
	if was == is || was == "" || is == "" {
		return escape(cmp.Or(is, was))
	}
	return escape(was) + " → <b>" + escape(is) + "</b>"
}

func nameCell(n *node) string {
	name := escape(n.head().Name)
	return `<bdi title="` + name + `">` + name + `</bdi>`
}

// opCell writes the node's op, and a tag for each layer that is folded into it.
func opCell(n *node) string {
	head := n.head()
	text := `<span>` + both(head.Before.Op, head.Op) + `</span>`
	for i := range n.layers[1:] {
		l := &n.layers[i+1]
		class := when(l.Change != head.Change, changeClass(l))
		text += fmt.Sprintf(`<i class="%s" title="%s">%s</i>`, class, escape(l.Name)+when(class != "", ": "+class),
			when(class == string(Added), "+ ")+escape(strings.Replace(cmp.Or(l.Op, l.Before.Op), "batch norm", "bn", 1)))
	}
	if class := changeClass(head); class != "" {
		text += `<em>` + class + `</em>`
	}
	return text
}

// shapeCell writes the sides of a map only once if it is the channels alone that differ.
func shapeCell(n *node) string {
	was, is := n.end(before).Output, n.end(after).Output
	wasChannels, wasMap, _ := strings.Cut(was, "×")
	if channels, isMap, _ := strings.Cut(is, "×"); isMap != "" && isMap == wasMap {
		return both(wasChannels, channels) + "×" + escape(isMap)
	}
	return both(was, is)
}

// zerosCell writes the share of zeros in a layer that has a mask in either model.
func zerosCell(n *node) string {
	l := n.head()
	if l.Pattern+l.Before.Pattern == "" {
		return ""
	}
	write := func(f *Figures) string {
		if f.Pattern == "2:4" {
			return f.Pattern
		}
		return percent(f.Zeros)
	}
	return both(write(&l.Before), write(&l.Figures))
}

func (m Measure) cell(n *node) string {
	write := func(in side) string { v := m.value(n, in); return when(v > 0, m.write(v)) }
	return both(write(before), write(after))
}

// barCell draws a node's figure against the peak. In a difference, the old figure lies behind the new one.
func (g *Graph) barCell(n *node, m Measure, peak, total float64) string {
	was, is := m.value(n, before), m.value(n, after)
	if was+is == 0 {
		return ""
	}
	bar := func(class string, v float64, y, height int) string {
		return when(v > 0, fmt.Sprintf(`<rect class="%s" y="%d" width="%.1f%%" height="%d" rx="2"/>`, class, y, max(1.5, 100*(v/peak)), height))
	}
	bars, words := bar("is", is, 2, 10), percent(100*is/total)
	if g.difference {
		bars, words = bar("was", was, 0, 14)+bar("is", is, 4, 6), growth(was, is)
	}
	return `<svg aria-hidden="true">` + bars + `</svg><span>` + escape(words) + `</span>`
}

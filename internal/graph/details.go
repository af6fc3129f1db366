package graph

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"pith/backend/protocol"
)

// Legend returns a paragraph that says how to read the graph.
func (g *Graph) Legend(m Measure) string {
	text := m.Meaning
	if g.difference {
		text += " A pale bar is the first model, and a solid one the second. A struck-out tag is a layer that was folded or removed."
	}
	if g.omitted > 0 {
		text += " The last " + protocol.Count(float64(g.omitted)) + " layers are not drawn, and not in the totals."
	}
	return `<p class="graph-legend">` + escape(text) + `</p>`
}

// Details returns a node's neighbours, and the exact figures of each of its layers.
func (g *Graph) Details(row int) string {
	n := &g.nodes[row]
	var b strings.Builder
	b.WriteString(`<div class="graph-card"><p><strong>` + escape(n.head().Name) + `</strong>`)
	for _, link := range []struct {
		verb string
		rows []int
	}{{"reads", n.inputs}, {"feeds", n.readers}} {
		if len(link.rows) > 0 {
			b.WriteString(` <span>` + link.verb + ` ` + g.names(link.rows) + `</span>`)
		}
	}
	b.WriteString(`</p>`)
	for i := range n.layers {
		l := &n.layers[i]
		b.WriteString(`<dl><dt>` + escape(l.Name) + `</dt>`)
		for _, fact := range facts(l) {
			b.WriteString(`<dd>` + fact + `</dd>`)
		}
		b.WriteString(`</dl>`)
	}
	return b.String() + `</div>`
}

// names lists the first few of some nodes.
func (g *Graph) names(rows []int) string {
	const most = 4
	var names []string
	for _, row := range rows[:min(len(rows), most)] {
		names = append(names, `<code>`+escape(g.nodes[row].head().Name)+`</code>`)
	}
	return strings.Join(names, ", ") + when(len(rows) > most, fmt.Sprintf(" and %d more", len(rows)-most))
}

// facts returns a few words of HTML for each figure that a layer has.
func facts(l *Layer) []string {
	words := func(of func(*Figures) string, unit string) string {
		text := both(of(&l.Before), of(&l.Figures))
		return when(text != "", text+unit)
	}
	number := func(of func(*Figures) float64, write func(float64) string, unit string) string {
		return when(of(&l.Before) > 0 || of(&l.Figures) > 0, words(func(f *Figures) string { return when(!math.IsNaN(of(f)), write(of(f))) }, unit))
	}
	return slices.DeleteFunc([]string{
		when(!l.Change.Shared(), `<b>`+changeClass(l)+`</b>`),
		words(func(f *Figures) string { return f.Op }, ""),
		words(func(f *Figures) string { return f.Settings }, ""),
		words(func(f *Figures) string { return f.Output }, " out"),
		number(func(f *Figures) float64 { return f.Params }, protocol.Count, " parameters"),
		number(func(f *Figures) float64 { return f.MACs }, protocol.Count, " MACs"),
		number(func(f *Figures) float64 { return f.Bytes }, protocol.Count, " bytes"),
		words(func(f *Figures) string { return f.Format }, ""),
		number(func(f *Figures) float64 { return f.Zeros }, percent, " zeros"),
		words(func(f *Figures) string { return f.Pattern }, " mask"),
		number(func(f *Figures) float64 { return f.Milliseconds }, duration, ""),
		when(l.Moved > 0, "weights moved by <b>"+escape(percent(l.Moved))+"</b>"),
	}, func(fact string) bool { return fact == "" })
}

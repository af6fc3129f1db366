package graph

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"pith/backend/protocol"
)

// Legend returns a paragraph that says how to read the graph, and ends with the hint.
func (g *Graph) Legend(m Measure, hint string) string {
	text := m.Meaning
	if g.difference {
		text += " The grey bar is the first model. A struck-out tag is folded or removed."
	}
	if g.omitted > 0 {
		text += " The last " + protocol.Count(float64(g.omitted)) + " layers are not drawn, and not in the totals."
	}
	return `<p class="graph-legend">` + escape(text+" "+hint) + `</p>`
}

// Details returns the exact figures of each of a node's layers, and its neighbours.
func (g *Graph) Details(row int) string {
	n := &g.nodes[row]
	var b strings.Builder
	b.WriteString(`<div class="graph-card"><dl>`)
	for i := range n.layers {
		l := &n.layers[i]
		b.WriteString(`<dt>` + escape(l.Name) + `</dt><dd><span>` + strings.Join(facts(l), `</span> <span>`) + `</span></dd>`)
	}
	link := func(verb string, rows []int) string {
		return when(len(rows) > 0, `<span>`+verb+` `+g.names(rows)+`</span> `)
	}
	return b.String() + `</dl><p>` + link("Reads", n.inputs) + link("Feeds", n.readers) + `</p></div>`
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

// settings lists a layer's settings. Those that it lost are struck out, and those that it gained are bold.
func settings(l *Layer) string {
	if l.Before.Op == "" || l.Op == "" {
		return escape(l.Before.Settings + l.Settings)
	}
	var words []string
	was, is := strings.Split(l.Before.Settings, ", "), strings.Split(l.Settings, ", ")
	for _, setting := range was {
		if setting != "" && !slices.Contains(is, setting) {
			words = append(words, `<s>`+escape(setting)+`</s>`)
		}
	}
	for _, setting := range is {
		if setting != "" && slices.Contains(was, setting) {
			words = append(words, escape(setting))
		} else if setting != "" {
			words = append(words, `<b>`+escape(setting)+`</b>`)
		}
	}
	return strings.Join(words, ", ")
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
		settings(l),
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

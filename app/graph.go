package app

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/maxence-charriere/go-app/v9/pkg/app"

	"pith/backend/protocol"
	"pith/internal/graph"
)

func (*output) graph(o protocol.Output) app.UI {
	return captioned("graph", o, &modelGraph{Table: o.Table, Rows: o.Table.Rows()})
}

// modelGraph is a model's graph with its controls. The long list is drawn once for each measure, and the selection is
// a picture that lies over it, so moving about costs little however many layers there are.
type modelGraph struct {
	app.Compo
	Table *protocol.Table
	Rows  int

	view graphView
}

// graphView is what is shown of one table.
type graphView struct {
	*graph.Graph
	table    *protocol.Table
	rows     int
	measures []graph.Measure
	measure  graph.Measure
	list     string
	// selected is a row, or -1. found holds the rows that have the query.
	selected int
	query    string
	found    []int
	// rank counts the presses of Largest since anything else chose a row or a measure.
	rank int
}

func (v *graphView) choose(measure int) {
	v.measure, v.rank = v.measures[measure], 0
	v.list = v.List(v.measure)
}

func (c *modelGraph) Render() app.UI {
	v := &c.view
	if v.Graph == nil || v.table != c.Table || v.rows != c.Rows {
		g := graph.New(protocol.Output{Table: c.Table})
		*v = graphView{Graph: g, table: c.Table, rows: c.Rows, measures: g.Measures(), selected: -1, query: v.query, found: g.Find(v.query)}
		v.choose(g.FirstMeasure())
	}
	details := v.Legend(v.measure, "Select a layer for its details.")
	if v.selected >= 0 {
		details = v.Details(v.selected)
	}
	return app.Div().Class("model-graph").Body(
		app.Div().Class("graph-tools").Body(c.measures(), c.finder(), app.Raw(graph.TableSwitch)),
		app.Div().Class("graph-body").Body(
			app.Div().OnClick(c.onOverview).Body(app.Raw(v.Overview(v.measure, v.selected, v.found))),
			app.Div().Class("graph-scroll").Attr("tabindex", "0").Attr("role", "group").
				Aria("label", "Layers. Up and Down select one, and Left and Right follow its edges").
				OnKeyDown(c.onKey).OnClick(c.onRow).
				Body(app.Div().Class("graph-sheet").Body(app.Raw(v.list), app.Raw(v.Highlights(v.selected, v.found)))),
			app.Div().Class("graph-details").Aria("live", "polite").Body(app.Raw(details)),
		),
	)
}

// measures returns a button for each measure, which shows its total.
func (c *modelGraph) measures() app.UI {
	var buttons []app.UI
	for i, m := range c.view.measures {
		sum, change := c.view.Total(m)
		chosen := m.Name == c.view.measure.Name
		b := app.Button().Class("graph-measure", classIf(chosen, "graph-chosen")).Aria("pressed", strconv.FormatBool(chosen)).Attr("title", m.Meaning).
			Body(app.Span().Body(app.Text(m.Name+" "), app.I().Text(change)), app.B().Text(sum))
		buttons = append(buttons, onClick(b, m.Name, func() { c.view.choose(i) }))
	}
	return app.Div().Class("graph-measures").Attr("role", "group").Aria("label", "What the bars show").Body(buttons...)
}

func (c *modelGraph) finder() app.UI {
	v, tally := &c.view, ""
	if at := slices.Index(v.found, v.selected); at >= 0 {
		tally = fmt.Sprintf("%d of %d", at+1, len(v.found))
	} else if v.query != "" {
		tally = fmt.Sprint(len(v.found), " found")
	}
	largest := app.Button().Class("button").Text("Largest").Attr("title", "Select the layer with the longest bar, and then the next")
	return app.Div().Class("graph-finder").Body(
		app.Div().Class("graph-find").Body(
			app.Input().Type("text").Placeholder("Find a layer").Aria("label", "Find a layer").Attr("spellcheck", "false").
				OnInput(c.onQuery).OnKeyDown(c.onQueryKey),
			app.Span().Attr("role", "status").Text(tally),
		),
		onClick(largest, "Largest", c.nextLargest),
	)
}

func (c *modelGraph) onQuery(ctx app.Context, _ app.Event) {
	v := &c.view
	v.query = ctx.JSSrc().Get("value").String()
	v.found, v.selected = v.Find(v.query), -1
	c.nextFound(1)
}

func (c *modelGraph) onQueryKey(_ app.Context, e app.Event) {
	by := map[string]int{"Enter": 1, "ArrowDown": 1, "ArrowUp": -1}[e.Get("key").String()]
	if by == 0 {
		return
	}
	if e.PreventDefault(); e.Get("shiftKey").Bool() {
		by = -1
	}
	c.nextFound(by)
}

func (c *modelGraph) nextLargest() {
	if rows, rank := c.view.Ranked(c.view.measure), c.view.rank; len(rows) > 0 {
		c.pick(rows[rank%len(rows)])
		c.view.rank = rank + 1
	}
}

// nextFound selects the match after or before the selected one, going round, or else the first.
func (c *modelGraph) nextFound(by int) {
	rows := c.view.found
	if at := slices.Index(rows, c.view.selected); at >= 0 {
		c.pick(rows[(at+by+len(rows))%len(rows)])
	} else if len(rows) > 0 {
		c.pick(rows[0])
	}
}

func (c *modelGraph) onKey(_ app.Context, e app.Event) {
	const page = 12
	v, key := &c.view, e.Get("key").String()
	if v.Len() == 0 || e.Get("ctrlKey").Bool() || e.Get("metaKey").Bool() || e.Get("altKey").Bool() {
		return
	}
	from := max(v.selected, 0)
	to, moves := map[string]int{
		"ArrowDown": v.selected + 1, "ArrowUp": from - 1, "PageDown": from + page, "PageUp": from - page, "Home": 0, "End": v.Len(),
		"ArrowLeft": v.Input(from), "ArrowRight": v.Reader(from),
	}[key]
	if moves {
		e.PreventDefault()
		c.pick(to)
	} else if key == "Escape" && v.selected >= 0 {
		e.PreventDefault()
		v.selected, v.rank = -1, 0
	}
}

func (c *modelGraph) onRow(_ app.Context, e app.Event) {
	row := e.Get("target").Call("closest", "[data-row]")
	if !row.Truthy() {
		return
	}
	if to, err := strconv.Atoi(row.Get("dataset").Get("row").String()); err == nil && to != c.view.selected {
		c.pick(to)
	} else {
		c.view.selected, c.view.rank = -1, 0
	}
}

func (c *modelGraph) onOverview(ctx app.Context, e app.Event) {
	box := ctx.JSSrc().Call("getBoundingClientRect")
	c.pick(int((e.Get("clientX").Float() - box.Get("left").Float()) / box.Get("width").Float() * float64(c.view.Len())))
	c.scroller().Call("focus", map[string]any{"preventScroll": true})
}

func (c *modelGraph) scroller() app.Value { return c.JSValue().Call("querySelector", ".graph-scroll") }

// pick selects the nearest row that there is, and scrolls to it: by as little as will do if it is near, and else to the middle.
func (c *modelGraph) pick(row int) {
	c.view.selected, c.view.rank = min(max(row, 0), c.view.Len()-1), 0
	list := c.scroller()
	top, room := list.Get("scrollTop").Int(), list.Get("clientHeight").Int()-2*graph.RowHeight // less the headings and the row
	at := c.view.selected * graph.RowHeight
	to := min(max(top, at-room), at)
	if max(to-top, top-to) > 2*graph.RowHeight {
		to = at - room/2
	}
	list.Set("scrollTop", to)
}

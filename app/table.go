package app

import (
	"cmp"

	"github.com/maxence-charriere/go-app/v9/pkg/app"

	"pith/backend/protocol"
	"pith/internal/readable"
)

const (
	// rowsAtOnce is how many rows of a table are drawn at first, and how many each "Show more" adds.
	rowsAtOnce = 100
	// columnLimit is how many of its columns are drawn.
	columnLimit = 200
)

func (c *output) tensor(o protocol.Output) app.UI {
	values := o.Table
	o.Text, o.Table = readable.Tensor(o)
	return c.grid(o, values, "tensor")
}

func (c *output) table(o protocol.Output) app.UI { return c.grid(o, o.Table, cmp.Or(o.Text, "table")) }

// grid draws a table, and offers another, which may be the same, as a file with a name.
func (c *output) grid(o protocol.Output, saved *protocol.Table, name string) app.UI {
	if o.Table == nil || len(o.Table.Columns) == 0 {
		return captioned("table", o)
	}
	return captioned("table", o, &tableView{Table: o.Table, Saved: saved, Name: name, Run: c.Run, Extent: c.Extent, Short: c.Illustrated})
}

// tableView is a table that sorts by its columns. go-app draws its head, and its body is set as markup, which is many
// times quicker than making each cell.
type tableView struct {
	app.Compo
	Table, Saved *protocol.Table
	Name         string
	Run, Extent  int
	// Short leaves room on the screen for the cell's other outputs.
	Short bool

	// sortedBy counts the columns from 1, and is zero while the rows are in their own order.
	sortedBy   int
	descending bool
	// more counts the presses of "Show more".
	more int
}

func (v *tableView) columns() []protocol.Column {
	return v.Table.Columns[:min(len(v.Table.Columns), columnLimit)]
}

func (v *tableView) shown() int { return min(v.Table.Rows(), (1+v.more)*rowsAtOnce) }

func (v *tableView) Render() app.UI {
	var head []app.UI
	for i, column := range v.columns() {
		order := "none"
		if v.sortedBy == i+1 {
			order = map[bool]string{false: "ascending", true: "descending"}[v.descending]
		}
		head = append(head, app.Th().Class(classIf(column.Format == protocol.FormatText, "words")).Aria("sort", order).Body(
			app.Button().Aria("label", "Sort by "+cmp.Or(column.Name, "position")).Text(column.Name).
				OnClick(func(app.Context, app.Event) { v.sortBy(i + 1) }, i)))
	}
	rows := protocol.Count(float64(v.Table.Rows())) + " rows"
	foot := []app.UI{
		onClick(app.Button().Class("more"), "more", func() { v.more++; v.fill() }).Hidden(v.shown() == v.Table.Rows()).Text("Show more of the " + rows),
		app.Span().Hidden(v.shown() < v.Table.Rows() || v.Table.Rows() < 7).Text(rows),
		app.Span().Hidden(len(v.Table.Columns) <= columnLimit).Text("Only the first " + protocol.Count(columnLimit) + " columns are shown"),
	}
	for _, format := range tableFormats {
		save := func() { offerTable(v.Name, format, v.Saved) }
		foot = append(foot, onClick(app.Button().Class("chip"), format.label, save).Aria("label", "Download the table as "+format.label).
			Body(icon("download"), app.Text(format.label)))
	}
	return app.Div().Class("table-view").Body(
		app.Div().Class("grid", classIf(v.Short, "short")).Body(app.Table().Body(app.THead().Body(app.Tr().Body(head...)), app.TBody())),
		app.Div().Class("table-foot").Body(foot...),
	)
}

func (v *tableView) OnMount(app.Context)  { v.fill() }
func (v *tableView) OnUpdate(app.Context) { v.fill() }

// sortBy goes on from ascending to descending, and then back to the table's own order.
func (v *tableView) sortBy(column int) {
	switch {
	case v.sortedBy != column:
		v.sortedBy, v.descending = column, false
	case v.descending:
		v.sortedBy = 0
	default:
		v.descending = true
	}
	v.fill()
	v.JSValue().Get("firstElementChild").Set("scrollTop", 0)
}

func (v *tableView) fill() {
	drawn := &protocol.Table{Columns: v.columns()}
	var by *protocol.Column
	if v.sortedBy > 0 && v.sortedBy <= len(drawn.Columns) {
		by = &drawn.Columns[v.sortedBy-1]
	}
	v.JSValue().Call("querySelector", "tbody").Set("innerHTML", readable.Rows(drawn, readable.Order(drawn, by, v.descending, v.shown())))
}

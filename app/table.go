package app

import (
	"github.com/maxence-charriere/go-app/v9/pkg/app"

	"pith/backend/protocol"
	"pith/internal/readable"
)

// rowsAtOnce is how many rows of a table are drawn at first, and how many each "Show more" adds.
const rowsAtOnce = 100

func (c *output) tensor(o protocol.Output) app.UI {
	o.Text, o.Table = readable.Tensor(o)
	return c.table(o)
}

func (c *output) table(o protocol.Output) app.UI {
	if o.Table == nil {
		return captioned("table", o)
	}
	line := func(cell func(column *protocol.Column, class string) app.UI) app.UI {
		var cells []app.UI
		for i := range o.Table.Columns {
			column := &o.Table.Columns[i]
			cells = append(cells, cell(column, classIf(column.Format == protocol.FormatText, "words")))
		}
		return app.Tr().Body(cells...)
	}
	head := line(func(column *protocol.Column, class string) app.UI { return app.Th().Class(class).Text(column.Name) })
	rows := make([]app.UI, min(o.Table.Rows(), (1+c.moreRows)*rowsAtOnce))
	for row := range rows {
		rows[row] = line(func(column *protocol.Column, class string) app.UI {
			return app.Td().Class(class).Text(column.Cell(row))
		})
	}
	more := app.Button().Class("more").Hidden(len(rows) == o.Table.Rows()).
		Text("Show more of the " + protocol.Count(float64(o.Table.Rows())) + " rows").
		OnClick(func(app.Context, app.Event) { c.moreRows++ })
	return captioned("table", o, app.Div().Class("grid").Body(app.Table().Body(app.THead().Body(head), app.TBody().Body(rows...))), more)
}

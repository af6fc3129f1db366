package app

import (
	"github.com/maxence-charriere/go-app/v9/pkg/app"

	"pith/backend/notebook"
)

// inserter is the gap below a block, which offers to put another there.
type inserter struct {
	app.Compo
	Page  *page
	After string
	// Last is the one at the end of the notebook, which is always visible.
	Last bool
}

func (i *inserter) Render() app.UI {
	return app.Div().Class("inserter", classIf(i.Last, "last")).Body(
		button("add", "Cell", func() { i.Page.insert(notebook.Cell, i.After, "") }).Title("Add a cell here"),
		button("add", "Text", func() { i.Page.insert(notebook.Prose, i.After, "") }).Title("Add text here"),
	)
}

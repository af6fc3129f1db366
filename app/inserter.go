package app

import (
	"github.com/maxence-charriere/go-app/v9/pkg/app"

	"pith/backend/notebook"
)

// inserter is the gap below a block, which offers to put another there. A notebook has hundreds, so each is only three
// buttons.
type inserter struct {
	app.Compo
	Page  *page
	After string
	// Last is the one at the end of the notebook, which is always visible.
	Last bool

	// choosing says that its menu of steps is open.
	choosing bool
}

func (i *inserter) Render() app.UI {
	offer := func(label, title string, act func()) app.HTMLButton {
		return onClick(app.Button().Title(title).Text(label), label, act)
	}
	body := []app.UI{
		offer("Cell", "Add a cell here", func() { i.Page.insert(notebook.Cell, i.After, "") }),
		offer("Text", "Add text here", func() { i.Page.insert(notebook.Prose, i.After, "") }),
		offer("Step", "Add a ready-made cell here: load data, train, quantize and more", func() { i.choosing = true }).Aria("haspopup", "dialog"),
	}
	if i.choosing {
		body = append(body, &stepMenu{Page: i.Page, After: i.After, Owner: i})
	}
	return app.Div().Class("inserter", classIf(i.Last, "last")).DataSet("after", i.After).Body(body...)
}

// offerSteps opens the menu of steps below a block, or at the top for the empty ID.
func (p *page) offerSteps(after string) {
	selector := `.inserter[data-after="` + app.Window().Get("CSS").Call("escape", after).String() + `"] > [aria-haspopup]`
	if opener := document().Call("querySelector", selector); opener.Truthy() {
		opener.Call("click")
	}
}

package app

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/maxence-charriere/go-app/v9/pkg/app"

	"pith/backend/notebook"
	"pith/backend/protocol"
)

// Workbench is the root component: a toolbar above a notebook's blocks.
type Workbench struct {
	app.Compo
	page *page
}

// OnMount connects to the server, and listens to the editors and the window.
func (w *Workbench) OnMount(ctx app.Context) {
	p := newPage(ctx)
	w.page = p
	window := app.Window()
	window.Set("onclick", nil) // go-app would route every link to this component.
	window.Set("onpopstate", nil)
	editors().Call("listen", p.callback(func(args []app.Value) { p.editorEvent(args[0].String(), args[1].String(), args[2].String()) }))

	listen := func(name string, f func(event app.Value)) {
		window.Call("addEventListener", name, app.FuncOf(func(_ app.Value, args []app.Value) any {
			f(args[0])
			return nil
		}))
	}
	for _, name := range []string{"wheel", "touchmove", "pointerdown", "keydown"} {
		listen(name, func(app.Value) { p.following = false })
	}
	listen("beforeunload", func(event app.Value) {
		if p.unsaved() {
			event.Call("preventDefault")
		}
	})
	listen("keydown", func(event app.Value) { // Saving is automatic, but the habit would open the browser's dialog.
		if event.Get("key").String() == "s" && (event.Get("ctrlKey").Truthy() || event.Get("metaKey").Truthy()) {
			event.Call("preventDefault")
		}
	})
	p.connect()
}

// Render draws the page. Its children keep their positions, because go-app matches them by position.
func (w *Workbench) Render() app.UI {
	p := w.page
	if p == nil || p.State.Build == "" && p.failures == 0 {
		return app.Div().Class("loading").Text("Connecting…")
	}
	var blocks []app.UI
	for i, b := range p.Blocks {
		blocks = append(blocks, &inserter{Page: p, After: p.idAt(i - 1)}, &block{
			Page: p, Block: b, State: p.State.Cells[b.ID], Extent: extentOf(p.Outputs[b.ID]), Params: p.State.Params,
			First: i == 0, Last: i == len(p.Blocks)-1, Writing: p.writing[b.ID], Focus: p.focus == b.ID, Connected: p.Connected,
		})
	}
	return app.Div().Class("workbench").Body(
		app.Div().Class("top").Body(toolbar(p), banners(p)),
		app.Main().Class("sheet").Body(
			chosenParams(p),
			app.Div().Body(blocks...),
			&inserter{Page: p, After: p.idAt(len(p.Blocks) - 1), Last: true},
		),
		undoToast(p),
	)
}

// follow scrolls to the cell that is running, or else to where the run ended. It aims at the cell's foot, because a
// cell may be taller than the window, and its curves, its progress and its error are at the bottom.
func (p *page) follow() {
	id := p.cellThatIs(protocol.Running)
	if cells := p.Cells(); !p.busy() && len(cells) > 0 {
		id = cmp.Or(p.cellThatIs(protocol.Failed), p.cellThatIs(protocol.Interrupted), cells[len(cells)-1].ID)
	}
	if element := app.Window().GetElementByID(id); p.following && element.Truthy() {
		element.Get("lastElementChild").Get("lastElementChild").Call("scrollIntoView", map[string]any{"block": "nearest"})
	}
}

// chosenParams lists the parameters that differ from their defaults. A cell that refuses a value shows no control for
// it, so this is the way back.
func chosenParams(p *page) app.UI {
	items := []app.UI{app.Span().Text("Changed parameters:")}
	for _, name := range slices.Sorted(maps.Keys(p.State.Params)) {
		reset := func(app.Context, app.Event) { p.send(protocol.Command{Action: protocol.ActionResetParam, Name: name}) }
		items = append(items, app.Button().Class("badge").Attr("title", "Reset "+name+" to its default").OnClick(reset, name).
			Body(app.Text(name+" = "+p.State.Params[name]), icon("cross")))
	}
	return app.Div().Class("chosen").Hidden(len(items) == 1).Body(items...)
}

func undoToast(p *page) app.UI {
	what := "Text deleted"
	if n := len(p.deleted); n > 1 {
		what = fmt.Sprint(n, " blocks deleted")
	} else if n == 1 && p.deleted[0].Kind == notebook.Cell {
		what = "Cell deleted"
	}
	return app.Div().Class("toast").Role("status").Hidden(len(p.deleted) == 0).Body(
		app.Span().Text(what),
		app.Button().Text("Undo").OnClick(func(app.Context, app.Event) { p.undelete() }),
		app.Button().Aria("label", "Dismiss").Text("×").OnClick(func(app.Context, app.Event) { p.deleted = nil }),
	)
}

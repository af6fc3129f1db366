package app

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/maxence-charriere/go-app/v9/pkg/app"

	"pith/backend/protocol"
)

// noticeTime is how long a notice stays.
const noticeTime = 8 * time.Second

// Workbench is the root component: the bars and the side panel around a notebook's blocks.
type Workbench struct {
	app.Compo
	page *page
}

// OnMount connects to the server, and listens to the editors and the window.
func (w *Workbench) OnMount(ctx app.Context) {
	w.page = newPage(ctx)
	w.page.SetHidden(hidden()) // The replica tells each connection.
	w.page.connect()
	w.page.listen()
}

// Render draws the page. Its children keep their positions, because go-app matches them by position.
func (w *Workbench) Render() app.UI {
	p := w.page
	if p == nil || p.State.Build == "" && p.failures == 0 {
		return app.Div().Class("loading").Text("Connecting…")
	}
	p.sheet.refresh()
	var top app.UI = app.Div().Class("gap")
	if p.editable() {
		top = &inserter{Page: p, Last: len(p.Blocks) == 0}
	}
	return app.Div().Class("workbench", classIf(p.side.tab != "", "with-side")).Body(
		app.Div().Class("top").Body(toolbar(p), banners(p)),
		sidePanel(p),
		app.Main().Class("sheet").Body(chosenParams(p), top, p.sheet),
		statusBar(p),
		noticeToast(p),
		app.Div().Class("drop-cover").Hidden(!p.side.dragging).Body(
			app.Div().Body(icon("picture"), app.Text("Drop a picture to see what each model makes of it"))),
		newBlockMenu(p),
		&keysDialog{ReadOnly: p.readOnly},
	)
}

// follow scrolls to the cell that is running, or else to where the run ended. It aims at the cell's foot, because a
// cell may be taller than the window, and its curves, its progress and its error are at the bottom.
func (p *page) follow() {
	id := p.cellThatIs(protocol.Running)
	if !p.busy() {
		id = cmp.Or(p.cellThatIs(protocol.Failed), p.cellThatIs(protocol.Interrupted), p.following)
	}
	if element := p.sheet.element(id); p.following != "" && element.Truthy() {
		element.Get("firstElementChild").Get("lastElementChild").Call("scrollIntoView", map[string]any{"block": "nearest"})
	}
}

// chosenParams lists the parameters that differ from their defaults. A cell that refuses a value shows no control for
// it, so this is the way back.
func chosenParams(p *page) app.UI {
	items := []app.UI{app.Span().Text("Changed parameters:")}
	for _, name := range slices.Sorted(maps.Keys(p.State.Params)) {
		text := app.Text(name + " = " + p.State.Params[name])
		if !p.editable() {
			items = append(items, app.Span().Class("badge").Body(text))
			continue
		}
		reset := func(app.Context, app.Event) { p.send(protocol.Command{Action: protocol.ActionResetParam, Name: name}) }
		items = append(items, app.Button().Class("badge").Attr("title", "Reset "+name+" to its default").OnClick(reset, name).
			Body(text, icon("cross")))
	}
	return app.Div().Class("chosen").Hidden(len(items) == 1).Body(items...)
}

// notice is a line that shows for a while at the foot of the window.
type notice struct {
	text string
	// undoable offers to undo the last revision.
	undoable bool
	shown    time.Time
}

func (p *page) tell(n notice) {
	n.shown = time.Now()
	p.notice = n
	p.later(noticeTime, func() {
		if p.notice == n {
			p.notice = notice{}
			p.redraw()
		}
	})
}

func noticeToast(p *page) app.UI {
	return app.Div().Role("status").Body(app.Div().Class("toast").Hidden(p.notice.text == "").Body(
		app.Span().Text(p.notice.text),
		onClick(app.Button().Text("Undo").Hidden(!p.notice.undoable), "Undo", p.undo),
		onClick(app.Button().Aria("label", "Dismiss").Body(icon("cross")), "Dismiss", func() { p.notice = notice{} }),
	))
}

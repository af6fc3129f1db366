package app

import (
	"fmt"
	"html"
	"time"

	"github.com/maxence-charriere/go-app/v9/pkg/app"

	"pith/backend/protocol"
	"pith/internal/plot"
)

// growthPause is the least time between two drawings of a curve that is growing. They take processor time from the
// training that feeds it.
const growthPause = 500 * time.Millisecond

func (c *output) charts(o protocol.Output) app.UI {
	return captioned("chart", o, &chartsView{Page: c.Page, Cell: c.Cell, Run: c.Run, Index: c.Index, Extent: c.Extent, Running: c.Running})
}

// chartsView is the charts of one output. go-app leaves the inside of its element alone. It has listeners of its own,
// because an event that went through go-app would wait for a frame, and then redraw every component above it. They run
// only while go-app's goroutine waits, since a page has one thread.
type chartsView struct {
	app.Compo
	Page               *page
	Cell               string
	Run, Index, Extent int
	Running            bool

	cards []*chartCard
	// builtFor says which output the cards are of.
	builtFor string
	// stale says that the rows or the width have changed since the cards were drawn, and due that a drawing is arranged.
	stale, due, onScreen bool
	drawnAt              time.Time
	// undo holds what lets go of the observers and the listeners.
	undo []func()
}

func (v *chartsView) Render() app.UI { return app.Div() }

func (v *chartsView) OnMount(app.Context) {
	root := v.JSValue()
	observe := func(kind string, options map[string]any, seen func(entry app.Value)) {
		callback := app.FuncOf(func(_ app.Value, args []app.Value) any {
			seen(args[0].Call("at", -1))
			return nil
		})
		observer := app.Window().Get(kind).New(callback, options)
		observer.Call("observe", root)
		v.undo = append(v.undo, func() { observer.Call("disconnect") }, callback.Release)
	}
	observe("IntersectionObserver", map[string]any{"rootMargin": "100px"}, func(entry app.Value) {
		if v.onScreen = entry.Get("isIntersecting").Bool(); v.onScreen && v.stale {
			v.drawSoon(0)
		}
	})
	width := root.Get("clientWidth").Int()
	observe("ResizeObserver", nil, func(app.Value) {
		if now := root.Get("clientWidth").Int(); now != width {
			width, v.stale = now, true
			v.drawSoon(0)
		}
	})
	listener := app.FuncOf(func(_ app.Value, args []app.Value) any {
		v.handle(args[0])
		return nil
	})
	for _, name := range chartEvents {
		root.Call("addEventListener", name, listener)
		v.undo = append(v.undo, func() { root.Call("removeEventListener", name, listener) })
	}
	v.undo = append(v.undo, listener.Release)
	v.draw()
}

// OnUpdate draws the rows that have come. While the cell runs, that can wait.
func (v *chartsView) OnUpdate(app.Context) {
	if v.stale = true; v.Running && v.builtFor == v.identity() {
		v.drawSoon(growthPause - time.Since(v.drawnAt))
	} else {
		v.draw()
	}
}

func (v *chartsView) OnDismount() {
	for _, undo := range v.undo {
		undo()
	}
	v.undo, v.onScreen = nil, false
}

func (v *chartsView) identity() string { return fmt.Sprintf("%s-%d-%d", v.Cell, v.Run, v.Index) }

// drawSoon draws in the first frame after a pause, if the charts are on the screen. A hidden tab has no frames.
func (v *chartsView) drawSoon(pause time.Duration) {
	if v.due || !v.onScreen {
		return
	}
	v.due = true
	later := func(function string, f func(), args ...any) {
		var callback app.Func
		callback = app.FuncOf(func(app.Value, []app.Value) any {
			callback.Release()
			f()
			return nil
		})
		app.Window().Call(function, append([]any{callback}, args...)...)
	}
	later("setTimeout", func() {
		later("requestAnimationFrame", func() {
			if v.due = false; v.onScreen && v.stale {
				v.draw()
			}
		})
	}, max(pause, 0).Milliseconds())
}

func (v *chartsView) draw() {
	all := v.Page.Outputs[v.Cell]
	if v.Index >= len(all) { // The cell has just started again.
		return
	}
	o := all[v.Index]
	if v.builtFor != v.identity() {
		v.build(o)
	}
	if len(v.cards) > 0 { // The cards are of one size, and asking again would lay the page out again.
		width, height := v.cards[0].area.Get("clientWidth").Float(), v.cards[0].area.Get("clientHeight").Float()
		for _, c := range v.cards {
			c.table = o.Table
			c.Update(o.Table, width, height)
			c.showLegend()
			c.show()
		}
	}
	v.JSValue().Get("firstElementChild").Call("setAttribute", "data-rows", o.Table.Rows())
	v.stale, v.drawnAt = false, time.Now()
}

func (v *chartsView) build(o protocol.Output) {
	v.cards, v.builtFor = nil, v.identity()
	v.JSValue().Set("innerHTML", plot.Frames(o, func(nth int, title string) string {
		return exportMenu(fmt.Sprintf("export-%s-%d", v.identity(), nth), title)
	}))
	elements := v.JSValue().Call("querySelectorAll", ".chart-card")
	for nth, chart := range plot.Charts(o) {
		v.cards = append(v.cards, newChartCard(elements.Index(nth), chart))
	}
}

// exportMenu returns the markup of a chart's menu and of the button that opens it.
func exportMenu(id, title string) string {
	return fmt.Sprintf(`<button class="tool" popovertarget="%s" title="Export" aria-label="Export %s">`+
		`<span class="icon icon-download" aria-hidden="true"></span></button><div id="%[1]s" class="menu" popover="auto">`+
		`<h3>Every point</h3><button data-act="CSV">CSV</button><button data-act="Arrow">Arrow</button>`+
		`<h3>This view</h3><button data-act="SVG">SVG</button><button data-act="PNG">PNG</button></div>`, html.EscapeString(id), html.EscapeString(title))
}

// handle passes an event to the card that it happened in.
func (v *chartsView) handle(event app.Value) {
	if element := event.Get("target").Call("closest", ".chart-card"); element.Truthy() {
		if nth := int(numberIn(element.Get("dataset").Get("nth"))); nth < len(v.cards) {
			v.cards[nth].handle(event)
		}
	}
}

// numberIn returns the number that a JavaScript string holds.
func numberIn(text app.Value) float64 { return app.Window().Call("Number", text).Float() }

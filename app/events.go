package app

import (
	"time"

	"github.com/maxence-charriere/go-app/v9/pkg/app"
)

// quietly calls f on go-app's goroutine, and redraws nothing.
func (p *page) quietly(f func()) {
	p.ctx.Dispatcher().Dispatch(app.Dispatch{Mode: app.Next, Source: p.ctx.Src(), Function: func(app.Context) { f() }})
}

// later is quietly, after a while.
func (p *page) later(d time.Duration, f func()) { time.AfterFunc(d, func() { p.quietly(f) }) }

// whenIdle calls f once the browser has had its turn. A Go timer that is due would run without giving it one.
func whenIdle(f app.Func) {
	if window := app.Window(); window.Get("requestIdleCallback").Truthy() {
		window.Call("requestIdleCallback", f, map[string]any{"timeout": 200})
	} else {
		window.Call("setTimeout", f, 50)
	}
}

// redraw brings the page up to date in the next frame.
func (p *page) redraw() {
	p.sheet.refresh()
	p.ctx.Dispatch(nil)
}

// afterDrawing calls f once the page shows what it holds.
func (p *page) afterDrawing(f func()) {
	p.quietly(func() {
		p.redraw()
		p.ctx.Defer(func(app.Context) { p.quietly(f) }) // By then the sheet is arranged, and the prose filled in.
	})
}

// handler returns a JavaScript function that calls f on go-app's goroutine, and redraws if that returns true. The
// goroutine runs before the function returns, so f may still prevent an event's default.
func (p *page) handler(f func(args []app.Value) bool) app.Func {
	return app.FuncOf(func(_ app.Value, args []app.Value) any {
		p.quietly(func() {
			if f(args) {
				p.redraw()
			}
		})
		return nil
	})
}

// callback returns a JavaScript function that calls f on go-app's goroutine, and then redraws.
func (p *page) callback(f func(args []app.Value)) app.Func {
	return p.handler(func(args []app.Value) bool {
		f(args)
		return true
	})
}

func hidden() bool { return document().Get("hidden").Truthy() }

// listen listens to the editors and the window.
func (p *page) listen() {
	window := app.Window()
	window.Set("onclick", nil) // go-app would route every link to the root component.
	window.Set("onpopstate", nil)
	editors().Call("listen", p.handler(func(args []app.Value) bool {
		return p.editorEvent(args[0].String(), args[1].String(), args[2].String())
	}))

	on := func(option string, f func(event app.Value) bool, names ...string) {
		handler := p.handler(func(args []app.Value) bool { return f(args[0]) })
		for _, name := range names {
			window.Call("addEventListener", name, handler, map[string]any{option: true})
		}
	}
	on("passive", func(app.Value) bool {
		p.following, p.side.pinned = "", false
		return false
	}, "wheel", "touchmove", "pointerdown", "keydown")
	on("passive", func(app.Value) bool { return p.trackHeading() }, "scroll")
	on("passive", func(event app.Value) bool {
		if within(event.Get("target"), ".sheet") && p.panelCovers() {
			p.togglePanel()
		}
		return false
	}, "pointerdown")
	window.Call("matchMedia", narrowWindow).Set("onchange", p.callback(func([]app.Value) { p.side.tab = rememberedTab(p.readOnly) }))
	on("bubble", p.keyDown, "keydown")
	on("bubble", func(app.Value) bool {
		p.focusMoved()
		return true
	}, "focusin", "focusout")
	on("bubble", func(app.Value) bool {
		p.send(p.SetHidden(hidden()))
		p.showNews()
		return false
	}, "visibilitychange")
	on("bubble", func(app.Value) bool { return !hidden() }, "pithlook")
	on("bubble", func(event app.Value) bool {
		if p.unsaved() {
			event.Call("preventDefault")
		}
		return false
	}, "beforeunload")
	on("capture", p.dragged, "dragenter", "dragover", "dragleave", "drop") // An editor would take a file as text.
	on("capture", p.pasted, "paste")
}

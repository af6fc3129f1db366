package app

import (
	"github.com/maxence-charriere/go-app/v9/pkg/app"

	"pith/backend/notebook"
	"pith/backend/protocol"
)

// editors returns the object that static/editor/editor.js defines.
func editors() app.Value { return app.Window().Get("pithEditor") }

// editor is the element that a block's CodeMirror view is put into. go-app never sees its children.
type editor struct {
	app.Compo
	Page  *page
	Block notebook.Block
	// Problem is the fault to underline.
	Problem protocol.Problem
	Focus   bool
}

func (e *editor) Render() app.UI { return app.Div().Class("editor") }

func (e *editor) OnMount(ctx app.Context) { e.OnUpdate(ctx) }

func (e *editor) OnUpdate(app.Context) {
	p, id := e.Page, e.Block.ID
	i := p.Index(id)
	if i < 0 {
		return
	}
	// The text comes from the page, because a key may have been pressed since this component was drawn.
	editors().Call("show", e.JSValue(), id, string(e.Block.Kind), p.Blocks[i].Source, e.Problem.Line)
	if p.focus == id {
		p.focus = ""
		editors().Call("focus", id)
		p.ctx.Dispatch(nil) // Focus must be false again before it can next become true.
	}
}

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
}

func (e *editor) Render() app.UI { return app.Div().Class("editor") }

func (e *editor) OnMount(ctx app.Context) {
	e.Page.assistant()
	e.OnUpdate(ctx)
}

func (e *editor) OnUpdate(app.Context) {
	p, id := e.Page, e.Block.ID
	i := p.Index(id)
	if i < 0 {
		return
	}
	// The text comes from the page, because it may have changed since this component was drawn.
	problem := map[string]any{"text": e.Problem.Text, "line": e.Problem.Line, "column": e.Problem.Column}
	editors().Call("show", e.JSValue(), id, string(e.Block.Kind), p.Blocks[i].Source, p.readOnly, problem)
	if p.exchange(id) {
		p.redraw()
	}
	if p.focus == id {
		p.focus = ""
		editors().Call("focus", id)
	}
}

// exchange gives a block's text to its editor, and takes back what has been typed there, if anything. Both happen in
// one call, so that no key and no edit from another tab can come between them. It reports whether to redraw.
func (p *page) exchange(id string) bool {
	i := p.Index(id)
	if i < 0 {
		return false
	}
	text := editors().Call("exchange", id, p.Blocks[i].Source).String()
	return text != p.Blocks[i].Source && p.editorEvent("change", id, text)
}

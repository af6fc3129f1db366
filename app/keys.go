package app

import (
	"github.com/maxence-charriere/go-app/v9/pkg/app"

	"pith/backend/notebook"
)

// editorEvent handles a change or a key in a block's editor.
func (p *page) editorEvent(event, id, text string) {
	switch event {
	case "change":
		p.edit(notebook.Edit{Op: notebook.SetSource, ID: id, Source: text})
	case "run":
		p.run(id)
	case "advance":
		p.run(id)
		p.advance(id)
	case "leave":
		delete(p.writing, id)
		app.Window().GetElementByID(id).Call("querySelector", ".tool.main").Call("focus")
	}
}

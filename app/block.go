package app

import (
	"github.com/maxence-charriere/go-app/v9/pkg/app"

	"pith/backend/notebook"
	"pith/backend/protocol"
)

// block is a cell or a stretch of prose, with its tools.
type block struct {
	app.Compo
	Page   *page
	Block  notebook.Block
	State  protocol.CellState
	Params map[string]string
	// Extent changes when the outputs grow.
	Extent                                 int
	First, Last, Writing, Focus, Connected bool
}

func (b *block) Render() app.UI {
	p, id := b.Page, b.Block.ID
	isCell := b.Block.Kind == notebook.Cell
	rendered := !isCell && !b.Writing

	var content []app.UI
	if rendered {
		content = append(content, &prose{Page: p, Block: b.Block})
	} else {
		content = append(content, &editor{Page: p, Block: b.Block, Problem: b.problem(), Focus: b.Focus})
	}
	if isCell {
		content = append(content, outputs(p, id), runState(b.State))
	}
	return app.Section().Attr("id", id).
		Class("block", classIf(isCell, "cell"), classIf(!isCell, "text"), classIf(rendered, "rendered"),
			string(b.State.Status), classIf(b.State.Stale, "stale")).
		Body(
			b.mainTool().Class("main"),
			app.Div().Class("tools").Body(
				tool("up", "Move up", func() { p.moveUp(b.Block.ID) }).Disabled(b.First),
				tool("down", "Move down", func() { p.moveDown(b.Block.ID) }).Disabled(b.Last),
				tool("delete", "Delete", func() { p.remove(b.Block.ID) }),
			),
			app.Div().Class("frame").Body(content...),
		)
}

// mainTool returns the button in the margin.
func (b *block) mainTool() app.HTMLButton {
	run := func() { b.Page.run(b.Block.ID) }
	switch {
	case b.State.Status == protocol.Running:
		return tool("stop", "Stop this cell", b.Page.command(protocol.ActionInterrupt)).Disabled(!b.Connected)
	case b.Block.Kind == notebook.Cell:
		return tool("play", "Run this cell (Shift-Enter)", run).Disabled(!b.Connected)
	case b.Writing:
		return tool("check", "Done (Shift-Enter)", run)
	}
	return tool("edit", "Edit this text", func() { b.Page.write(b.Block.ID) })
}

// problem returns the fault to underline. After an edit the line of a run's error may be another, so a stale cell has
// only the fault in its syntax.
func (b *block) problem() protocol.Problem {
	for _, output := range b.Page.Outputs[b.Block.ID] {
		if output.Kind == protocol.KindError && !b.State.Stale {
			return protocol.Problem{Text: output.Text, Line: output.Line, Column: output.Column}
		}
	}
	return b.State.Problem
}

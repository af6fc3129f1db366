package app

import (
	"fmt"

	"github.com/maxence-charriere/go-app/v9/pkg/app"

	"pith/backend/notebook"
	"pith/backend/protocol"
)

// block is a cell or a stretch of prose, with its tools and the gap below it.
type block struct {
	app.Compo
	page *page
	view blockView
	// awake says that it is drawn in full, and near that a cell has an editor too. Neither is taken back.
	awake, near bool
	// watched says that the sheet will hear when it comes near.
	watched bool
	// editor is the component that go-app mounted, if any.
	editor *editor
}

// blockView is all that a block's appearance depends on.
type blockView struct {
	notebook.Block
	run     runView
	problem protocol.Problem
	// extent changes when the outputs grow, and paramChanges when a parameter is set.
	runNumber, extent, paramChanges int

	awake, near, first, last           bool
	selected, editing, writing, folded bool
	editable, runnable                 bool
}

// viewAt returns the view that the page calls for, given the block's position.
func (b *block) viewAt(i int) blockView {
	p := b.page
	v := blockView{Block: p.Blocks[i]}
	if !b.awake {
		return v
	}
	state, outputs := p.State.Cells[v.ID], p.Outputs[v.ID]
	v.run = runView{state.Status, isStale(state), state.Seconds, state.Progress}
	v.problem, v.runNumber, v.extent = problemOf(state, outputs), state.Run, extentOf(outputs)
	for _, o := range outputs {
		if o.Param != nil {
			v.paramChanges = p.sheet.paramChanges
		}
	}
	v.awake, v.near, v.first, v.last = true, b.near, i == 0, i == len(p.Blocks)-1
	v.selected, v.writing, v.folded = p.selected == v.ID, p.writing[v.ID], p.folded[v.ID]
	v.editing, v.editable, v.runnable = v.selected && p.editing, p.editable(), p.runnable()
	return v
}

// problemOf returns the fault to underline. After an edit the line of a run's error may be another, so a stale cell has
// only the fault in its syntax.
func problemOf(state protocol.CellState, outputs []protocol.Output) protocol.Problem {
	for _, output := range outputs {
		if output.Kind == protocol.KindError && !state.Stale {
			return protocol.Problem{Text: output.Text, Line: output.Line, Column: output.Column}
		}
	}
	return state.Problem
}

func (b *block) section() app.Value { return b.JSValue().Get("firstElementChild") }

func (b *block) Render() app.UI {
	v := b.view
	isCell := v.Kind == notebook.Cell
	rendered := !isCell && !v.writing
	section := app.Section().Attr("id", v.ID).TabIndex(-1).Role("group").Aria("label", classIf(isCell, "Cell block")+classIf(!isCell, "Text block")).
		Class("block", classIf(isCell, "cell"), classIf(!isCell, "text"), classIf(rendered, "rendered"), string(v.run.status),
			classIf(v.run.stale, "stale"), classIf(v.selected, "selected"), classIf(v.editing, "editing"))

	parts := []app.UI{app.Div().Class("frame").Body(b.content(rendered)...)}
	if !v.editable {
		return app.Div().Class("slot bare").Body(section.Body(parts...))
	}
	return app.Div().Class("slot").Body(
		section.Body(append(parts, b.mainTool().Class("main"), b.tools())...),
		&inserter{Page: b.page, After: v.ID, Last: v.last},
	)
}

func (b *block) content(rendered bool) []app.UI {
	p, v := b.page, b.view
	var source app.UI
	switch {
	case v.awake && rendered:
		source = &prose{Page: p, Block: v.Block}
	case v.near:
		e := &editor{Page: p, Block: v.Block, Problem: v.problem}
		if b.editor == nil || !b.editor.Mounted() {
			b.editor = e
		}
		source = e
	default:
		source = app.Pre().Class("plain").Text(v.Source + "\n")
	}
	if !v.awake || v.Kind != notebook.Cell {
		return []app.UI{source}
	}
	shown := outputs(p, v.ID)
	if count := len(p.Outputs[v.ID]); v.folded && count > 0 {
		label := fmt.Sprintf("Show %d folded output%s", count, classIf(count > 1, "s"))
		shown = onClick(app.Button().Class("unfold").Body(icon("down"), app.Text(label)), "unfold", func() {
			p.folded[v.ID] = false
			p.choose(v.ID)
		})
	}
	return []app.UI{source, shown, runState(v.run)}
}

// mainTool returns the button in the margin.
func (b *block) mainTool() app.HTMLButton {
	p, v := b.page, b.view
	run := func() { p.run(v.ID) }
	switch {
	case v.run.status == protocol.Running:
		return tool("stop", "Stop this cell", p.command(protocol.ActionInterrupt)).Disabled(!v.runnable)
	case v.Kind == notebook.Cell:
		return tool("play", "Run this cell (Shift-Enter)", run).Disabled(!v.runnable)
	case v.writing:
		return tool("check", "Done (Shift-Enter)", run)
	}
	return tool("edit", "Edit this text", func() { p.write(v.ID) })
}

func (b *block) tools() app.UI {
	p, v := b.page, b.view
	return app.Div().Class("tools").Body(
		tool("up", "Move up", func() { p.revise(moving(v.ID, -1)) }).Disabled(v.first),
		tool("down", "Move down", func() { p.revise(moving(v.ID, 1)) }).Disabled(v.last),
		tool("delete", "Delete", func() { p.remove(v.ID) }),
		tool("more", "More for this block", func() { p.selected = v.ID }).Attr("popovertarget", "block-menu"),
	)
}

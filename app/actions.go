package app

import (
	"slices"

	"pith/backend/notebook"
	"pith/backend/protocol"
)

// choose selects a block in command mode, and brings it into view.
func (p *page) choose(id string) {
	if id == "" {
		return
	}
	p.selected, p.focus = id, ""
	p.readFrom(id)
	reveal := func() {
		if element := p.sheet.element(id); element.Truthy() && p.selected == id && p.focus == "" {
			element.Call("focus", map[string]any{"preventScroll": true})
			element.Call("scrollIntoView", map[string]any{"block": "nearest"})
		}
	}
	reveal() // The next key may come before the next frame.
	first := document().Get("activeElement")
	p.afterDrawing(func() {
		active := document().Get("activeElement")
		movedOn := first.Equal(p.sheet.element(id)) && !active.Equal(first)
		if !movedOn && !within(active, ".cm-editor") {
			reveal()
		}
	})
}

// write opens a block's editor, and puts the caret there.
func (p *page) write(id string) { p.writeAt(id, "") }

// writeAt is write, with the caret at the "start" or the "end" of an editor that is there already.
func (p *page) writeAt(id, place string) {
	if id == "" || !p.editable() {
		return
	}
	p.selected, p.writing[id] = id, true
	p.readFrom(id)
	if p.sheet.hasEditor(id) {
		p.focus = ""
		editors().Call("focus", id, place)
	} else {
		p.focus = id
	}
}

// step selects the block some places below the selected one.
func (p *page) step(places int) {
	if i := p.Index(p.selected); i >= 0 {
		p.choose(p.idAt(i + places))
	} else {
		p.choose(p.idAt(0))
	}
}

// cross takes the caret into the block above or below. Prose that shows no editor is selected instead.
func (p *page) cross(from string, places int, place string) {
	if b := p.block(p.idAt(p.Index(from) + places)); p.editable() && (b.Kind == notebook.Cell || p.writing[b.ID]) {
		p.writeAt(b.ID, place)
	} else {
		p.choose(b.ID)
	}
}

// carryOut makes the edits of an outcome, and selects its block.
func (p *page) carryOut(o outcome) {
	if len(o.edits) == 0 {
		return
	}
	p.notice = notice{}
	p.rearrange(func() {
		for _, e := range o.edits {
			if !p.edit(e) { // The rest might delete what this was to hold.
				break
			}
		}
	})
	p.choose(o.at)
}

// revise changes the notebook's structure in a way that can be undone.
func (p *page) revise(r revision) {
	if p.editable() {
		p.carryOut(p.revisions.do(&p.Notebook, r))
	}
}

func (p *page) undo() { p.carryOut(p.revisions.undo(&p.Notebook)) }
func (p *page) redo() { p.carryOut(p.revisions.redo(&p.Notebook)) }

// add adds a block below another, and selects it.
func (p *page) add(kind notebook.Kind, after, source string) {
	p.revise(adding(notebook.Block{ID: protocol.NewID(), Kind: kind, Source: source}, after))
}

// insert adds a block below another, and puts the caret in it.
func (p *page) insert(kind notebook.Kind, after, source string) {
	p.add(kind, after, source)
	p.write(p.selected)
}

// above returns the ID of the block above another.
func (p *page) above(id string) string { return p.idAt(p.Index(id) - 1) }

func (p *page) remove(id string) {
	what := "Text deleted"
	if p.block(id).Kind == notebook.Cell {
		what = "Cell deleted"
	}
	p.revise(deleting(id))
	p.tell(notice{text: what, undoable: true})
}

func (p *page) copyBlock(id string) {
	p.copied = p.block(id)
	p.tell(notice{text: "Copied. V pastes it below the selected block."})
}

func (p *page) cut(id string) {
	p.copied = p.block(id)
	p.revise(deleting(id))
}

func (p *page) paste(after string) { p.add(p.copied.Kind, after, p.copied.Source) }

// split makes a new block of the text after a beginning, and puts the caret there.
func (p *page) split(id, beginning string) {
	p.revise(splittingAfter(p.block(id), beginning))
	p.write(p.selected)
	delete(p.writing, id)
}

// merge appends the block below to this one, after a blank line.
func (p *page) merge(id string) {
	below := p.block(p.idAt(p.Index(id) + 1))
	between := "\n\n"
	if below.Source == "" || p.block(id).Source == "" {
		between = ""
	}
	p.revise(joining(id, between, below.ID))
}

// run runs a cell, or renders prose.
func (p *page) run(id string) {
	switch {
	case p.block(id).Kind == notebook.Prose:
		delete(p.writing, id)
		p.choose(id)
	case p.runnable():
		p.send(protocol.Command{Action: protocol.ActionRun, Cell: id})
	case p.editable():
		p.tell(notice{text: "Nothing can run until the server is back."})
	}
}

// advance runs a block and goes on, in the same mode: to the next cell's editor, or to the next block. After the last
// cell it adds one, unless that is still empty.
func (p *page) advance(id string, editing bool) {
	i := p.Index(id)
	if i < 0 {
		return
	}
	p.run(id)
	below := p.Blocks[i+1:]
	switch next := slices.IndexFunc(below, func(b notebook.Block) bool { return b.Kind == notebook.Cell }); {
	case editing && next >= 0:
		p.write(below[next].ID)
	case len(below) > 0:
		p.choose(below[0].ID)
	case p.Blocks[i].Kind == notebook.Cell && p.Blocks[i].Source != "":
		p.insert(notebook.Cell, id, "")
	}
}

func (p *page) runAndInsert(id string) {
	p.run(id)
	p.insert(notebook.Cell, id, "")
}

func (p *page) runAll() {
	p.send(protocol.Command{Action: protocol.ActionRunAll})
	if cells := p.Cells(); len(cells) > 0 {
		p.following = cells[len(cells)-1].ID
	}
}

func (p *page) runStale() {
	if stale := p.staleCells(); len(stale) > 0 {
		p.send(protocol.Command{Action: protocol.ActionRunStale})
		p.following = stale[len(stale)-1]
	}
}

func (p *page) restart() {
	p.send(protocol.Command{Action: protocol.ActionRestart})
	p.tell(notice{text: "Freeing the memory. The outputs stay, and the next run gets its values back."})
}

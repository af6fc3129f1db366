// Package app is the notebook page, written with go-app and run as WebAssembly.
//
// A page holds a replica of the notebook that the server has open, and the little that is its own, such as which
// block is selected. Components draw it and call its methods. go-app redraws a component only when an exported
// field changes, and compares those deeply, so each is given small values and looks up the large ones in the page.
// Blocks are many, so they bypass that comparison: see sheet.
// Everything runs on go-app's one goroutine: callbacks from JavaScript get there through Dispatch.
package app

import (
	"errors"
	"net/url"
	"path"
	"slices"

	"github.com/maxence-charriere/go-app/v9/pkg/app"

	"pith/backend/notebook"
	"pith/backend/protocol"
	"pith/internal/limit"
	"pith/internal/markdown"
)

// page is the state of one tab.
type page struct {
	protocol.Replica
	// What the server wrote on the html element, and in its title.
	base, name, build, title string
	// workspace is the path of the notebook's workspace under the route of files.
	workspace string
	// readOnly says that the tab came by a read-only link, and may change and run nothing.
	readOnly bool

	ctx    app.Context
	socket app.Value
	// failures counts the connections lost or refused since the last that worked.
	failures int
	// shownTitle is title, after the state of the run.
	shownTitle string

	prose    *markdown.Renderer
	rendered map[string]renderedProse
	sheet    *sheet
	side     sideState

	// selected is the block that the keys act on, and editing says that the caret is in its editor.
	selected string
	editing  bool
	// writing holds the prose blocks that show their editor, and folded the cells that hide their outputs.
	writing, folded map[string]bool
	// focus is the block whose editor takes the focus when it is mounted.
	focus string
	// lastKey may be the first half of a shortcut such as "D D".
	lastKey keyPress

	revisions revisions
	copied    notebook.Block
	notice    notice
	// following is the last cell of a run that is kept in view, until the person scrolls or types.
	following string
}

func newPage(ctx app.Context) *page {
	setting := func(name string) string { return document().Get("documentElement").Get("dataset").Get(name).String() }
	p := &page{
		ctx: ctx, base: setting("base"), name: setting("notebook"), build: setting("build"), title: document().Get("title").String(),
		workspace: setting("workspace"), readOnly: setting("access") == "read",
		writing: map[string]bool{}, folded: map[string]bool{}, rendered: map[string]renderedProse{},
	}
	p.prose = markdown.New(p.base+"/files", setting("folder"))
	p.sheet = newSheet(p)
	p.side.tab = rememberedTab(p.readOnly)
	return p
}

func document() app.Value { return app.Window().Get("document") }

// fileLink returns the address of a file of the workspace.
func (p *page) fileLink(name string) string {
	return (&url.URL{Path: path.Join(p.base+"/files", p.workspace, name)}).EscapedPath()
}

// editable reports whether the notebook may be changed, and runnable whether it may be run now.
func (p *page) editable() bool { return !p.readOnly && !p.State.Closed }
func (p *page) runnable() bool { return p.editable() && p.Connected }

// busy reports whether any cell is running or waiting to.
func (p *page) busy() bool {
	return p.cellThatIs(protocol.Running) != "" || p.cellThatIs(protocol.Queued) != ""
}

func (p *page) cellThatIs(status protocol.Status) string {
	for _, b := range p.Blocks {
		if p.State.Cells[b.ID].Status == status {
			return b.ID
		}
	}
	return ""
}

func (p *page) staleCells() []string {
	var ids []string
	for _, b := range p.Blocks {
		if isStale(p.State.Cells[b.ID]) {
			ids = append(ids, b.ID)
		}
	}
	return ids
}

// unsaved reports whether closing the tab now could lose something, or hide that it is at risk.
func (p *page) unsaved() bool {
	return p.Pending() || p.Stranded() || !p.readOnly && (p.State.Save == protocol.SaveFailed || p.State.Save == protocol.SaveConflict)
}

// idAt returns the ID of the block at a position, and the empty ID beyond either end.
func (p *page) idAt(i int) string { return blockAt(&p.Notebook, i) }

// block returns the block with an ID, or the zero Block.
func (p *page) block(id string) notebook.Block {
	if i := p.Index(id); i >= 0 {
		return p.Blocks[i]
	}
	return notebook.Block{}
}

// rearrange makes a change to the blocks that did not come from their editors, and looks after those.
func (p *page) rearrange(change func()) {
	before := slices.Clone(p.Blocks)
	change()
	if slices.Equal(before, p.Blocks) {
		return
	}
	now := make(map[string]notebook.Block, len(p.Blocks))
	for _, b := range p.Blocks {
		now[b.ID] = b
	}
	for _, old := range before {
		switch b, kept := now[old.ID]; {
		case !kept:
			p.forget(old)
		case b != old:
			p.sheet.showText(b.ID)
		}
	}
	if len(before) == 0 {
		p.selected = p.idAt(0)
	}
}

// forget lets go of a block that is gone. If it was selected, no other is, so that what the person goes on typing is
// not taken for commands. The exception is a block with the same text: a restarted server gives every block a new ID.
func (p *page) forget(gone notebook.Block) {
	editing := p.editing
	editors().Call("drop", gone.ID)
	p.sheet.remove(gone.ID)
	delete(p.rendered, gone.ID)
	delete(p.writing, gone.ID)
	if p.focus == gone.ID {
		p.focus = ""
	}
	if p.selected != gone.ID {
		return
	}
	p.selected = p.idAt(slices.IndexFunc(p.Blocks, func(b notebook.Block) bool {
		return b.Kind == gone.Kind && b.Source == gone.Source && p.sheet.blocks[b.ID] == nil
	}))
	if editing && p.selected != "" {
		p.write(p.selected)
	}
}

// edit makes an edit, and tells the server. It reports whether the edit was within the limits.
func (p *page) edit(e notebook.Edit) bool {
	command, err := p.Edit(e)
	if errors.Is(err, limit.ErrPassed) {
		p.tell(notice{text: "That change was not made: " + err.Error() + "."})
		return false
	} else if err == nil { // Otherwise another tab has just deleted the block.
		p.send(command)
	}
	return true
}

// command returns a function that sends a command with no arguments.
func (p *page) command(action protocol.Action) func() {
	return func() { p.send(protocol.Command{Action: action}) }
}

// Package app is the notebook page, written with go-app and run as WebAssembly.
//
// A page holds a replica of the notebook that the server has open, and the little that is its own, such as which
// prose is being edited. Components draw it and call its methods. go-app redraws a component only when an exported
// field changes, and compares those deeply, so each is given small values and looks up the large ones in the page.
// Everything runs on go-app's one goroutine: callbacks from JavaScript get there through Dispatch.
package app

import (
	"net/url"
	"path"
	"slices"

	"github.com/maxence-charriere/go-app/v9/pkg/app"

	"pith/backend/notebook"
	"pith/backend/protocol"
	"pith/internal/markdown"
)

// page is the state of one tab.
type page struct {
	protocol.Replica
	// What the server wrote on the html element.
	base, name, build string
	// workspace is the path of the notebook's workspace under the route of files.
	workspace string
	// readOnly says that the tab came by a read-only link, and may change and run nothing.
	readOnly bool

	ctx    app.Context
	socket app.Value
	// failures counts the connections lost or refused since the last that worked.
	failures int
	prose    *markdown.Renderer

	// writing holds the prose blocks that show their editor.
	writing map[string]bool
	// focus is the block whose editor takes the focus when it is next drawn.
	focus string
	// deleted holds the edits that put the deleted blocks back, the latest last.
	deleted []notebook.Edit
	// following keeps the running cell in view, from "Run all" until the person scrolls or types.
	following bool
}

func newPage(ctx app.Context) *page {
	setting := func(name string) string {
		return app.Window().Get("document").Get("documentElement").Get("dataset").Get(name).String()
	}
	p := &page{ctx: ctx, base: setting("base"), name: setting("notebook"), build: setting("build"), writing: map[string]bool{}}
	p.workspace, p.readOnly = setting("workspace"), setting("access") == "read"
	p.prose = markdown.New(p.base+"/files", setting("folder"))
	return p
}

// fileLink returns the address of a file of the workspace.
func (p *page) fileLink(name string) string {
	return (&url.URL{Path: path.Join(p.base+"/files", p.workspace, name)}).EscapedPath()
}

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

// unsaved reports whether closing the tab now could lose something, or hide that it is at risk.
func (p *page) unsaved() bool {
	return p.Pending() || p.State.Save == protocol.SaveFailed || p.State.Save == protocol.SaveConflict
}

// rearrange makes a change that may add, move or remove blocks, and looks after their editors.
func (p *page) rearrange(change func()) {
	before := slices.Clone(p.Blocks)
	change()
	if slices.EqualFunc(before, p.Blocks, func(a, b notebook.Block) bool { return a.ID == b.ID }) {
		return
	}
	if p.focus == "" { // An editor loses the focus when it moves to another element.
		p.focus = editors().Call("focused").String()
	}
	for _, b := range before {
		if p.Index(b.ID) < 0 {
			editors().Call("drop", b.ID)
		}
	}
}

func (p *page) edit(e notebook.Edit) {
	p.rearrange(func() {
		if command, err := p.Edit(e); err == nil { // Otherwise another tab has just deleted the block.
			p.send(command)
		}
	})
}

// insert adds a block below another, and puts the caret in it.
func (p *page) insert(kind notebook.Kind, after, source string) {
	id := protocol.NewID()
	p.write(id)
	p.edit(notebook.Edit{Op: notebook.Insert, ID: id, Kind: kind, Source: source, After: after})
}

// write opens a block's editor, and puts the caret there.
func (p *page) write(id string) { p.writing[id], p.focus = true, id }

// idAt returns the ID of the block at a position, and the empty ID above the first.
func (p *page) idAt(i int) string {
	if i < 0 || i >= len(p.Blocks) {
		return ""
	}
	return p.Blocks[i].ID
}

func (p *page) moveUp(id string) {
	p.edit(notebook.Edit{Op: notebook.Move, ID: id, After: p.idAt(p.Index(id) - 2)})
}

func (p *page) moveDown(id string) {
	if below := p.idAt(p.Index(id) + 1); below != "" {
		p.edit(notebook.Edit{Op: notebook.Move, ID: id, After: below})
	}
}

func (p *page) remove(id string) {
	if i := p.Index(id); i >= 0 {
		b := p.Blocks[i]
		p.deleted = append(p.deleted, notebook.Edit{Op: notebook.Insert, ID: id, Kind: b.Kind, Source: b.Source, After: p.idAt(i - 1)})
		p.edit(notebook.Edit{Op: notebook.Delete, ID: id})
	}
}

// undelete puts back the block that was deleted last.
func (p *page) undelete() {
	if last := len(p.deleted) - 1; last >= 0 {
		p.edit(p.deleted[last])
		p.deleted = p.deleted[:last]
	}
}

// run runs a cell, or renders prose.
func (p *page) run(id string) {
	delete(p.writing, id)
	if i := p.Index(id); i >= 0 && p.Blocks[i].Kind == notebook.Cell {
		p.send(protocol.Command{Action: protocol.ActionRun, Cell: id})
	}
}

// advance puts the caret in the next cell. After the last cell it adds one, unless that is still empty.
func (p *page) advance(id string) {
	i := p.Index(id)
	if i < 0 {
		return
	}
	below := p.Blocks[i+1:]
	if next := slices.IndexFunc(below, func(b notebook.Block) bool { return b.Kind == notebook.Cell }); next >= 0 {
		p.focus = below[next].ID
	} else if p.Blocks[i].Kind == notebook.Cell && p.Blocks[i].Source != "" && len(below) == 0 {
		p.insert(notebook.Cell, id, "")
	}
}

// command returns a function that sends a command with no arguments.
func (p *page) command(action protocol.Action) func() {
	return func() { p.send(protocol.Command{Action: action}) }
}

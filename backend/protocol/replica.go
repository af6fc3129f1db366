package protocol

import (
	"cmp"
	"crypto/rand"
	"maps"
	"math"
	"slices"

	"pith/backend/notebook"
)

// Replica is a page's copy of an open notebook. It makes the changes that the server made, in the server's order, so
// all copies end up the same. The page's own edits show at once: they are laid over that copy, and fitted to each
// change that arrives, until the server has made them too. [Original] is the other side.
type Replica struct {
	State State
	notebook.Notebook
	Outputs map[string][]Output
	// Connected is true from a connection's first message until Disconnect.
	Connected bool

	// confirmed is the server's notebook at a revision, and pending the edits that follow it.
	confirmed notebook.Notebook
	revision  int
	pending   []Command
	unsaved   unsaved
	serial    int
	page      string
	hidden    bool
}

// NewID returns an ID for a block that no other page or server will choose.
func NewID() string { return "b" + rand.Text()[:12] }

// Page returns the name by which the server knows this replica from one connection to the next.
func (r *Replica) Page() string {
	if r.page == "" {
		r.page = NewID()
	}
	return r.page
}

// Edit applies an edit, and returns the command that tells the server. It refuses one that would pass a limit.
func (r *Replica) Edit(e notebook.Edit) (Command, error) {
	change, err := r.ChangeFor(e)
	if err == nil {
		err = r.Admit(change, 1)
	}
	if err == nil && !(Command{Action: ActionEdit, Change: change, Serial: math.MaxInt32, Seen: math.MaxInt32}).fitsMessage() {
		err = ErrLongMessage
	}
	if err == nil {
		err = r.Make(change)
	}
	if err != nil {
		return Command{}, err
	}
	return r.propose(change), nil
}

func (r *Replica) propose(c notebook.Change) Command {
	r.serial++
	command := Command{Action: ActionEdit, Change: c, Serial: r.serial, Seen: r.revision}
	r.pending = append(r.pending, command)
	return command
}

// SetHidden notes whether the page is out of sight, and returns the command that tells the server.
func (r *Replica) SetHidden(hidden bool) Command {
	if r.hidden = hidden; hidden {
		return Command{Action: ActionHide}
	}
	return Command{Action: ActionShow}
}

// Pending reports whether there are edits that the server has not confirmed.
func (r *Replica) Pending() bool { return len(r.pending) > 0 }

// Disconnect notes that the connection is lost. The next one will send everything again.
func (r *Replica) Disconnect() { r.Connected = false }

// Receive takes in a message, and returns the commands to send in reply.
func (r *Replica) Receive(m Message) (replies []Command) {
	if d := m.Document; d != nil {
		r.rejoin(d)
		if replies = slices.Clone(r.pending); r.hidden {
			replies = append(replies, r.SetHidden(true))
		}
		if !r.Connected {
			r.Connected, r.Outputs = true, map[string][]Output{}
		}
	}
	for _, u := range m.Updates {
		if u.Own && r.Pending() {
			r.confirm(u.Change, r.pending[0].Serial)
			r.pending = r.pending[1:]
		} else {
			r.confirm(u.Change, 0)
			r.fit(u.Change)
		}
		r.revision++
	}
	if m.Document != nil || m.Updates != nil {
		r.Notebook = r.confirmed.Clone()
		for _, c := range r.pending {
			_ = r.Make(c.Change)
		}
	}
	if r.takeState(m); r.State.Save == Saved {
		r.unsaved = unsaved{}
	}
	if g := m.Growth; g != nil {
		r.Outputs[g.Cell] = Event{Output: &g.Output, Index: g.Index}.AddTo(r.Outputs[g.Cell])
	}
	return replies
}

// takeState replaces the map of cells rather than change it, since the page tells what to redraw by comparing.
func (r *Replica) takeState(m Message) {
	before := r.State.Cells
	if m.State != nil {
		if r.State = *m.State; r.State.Cells == nil {
			r.State.Cells = before
		}
	}
	if m.Cells != nil {
		cells := make(map[string]CellState, len(r.State.Cells))
		maps.Copy(cells, r.State.Cells)
		for id, state := range m.Cells {
			if cells[id] = state; state.Equal(CellState{}) {
				delete(cells, id)
			}
		}
		r.State.Cells = cells
	}
	if m.State != nil || m.Cells != nil {
		maps.DeleteFunc(r.Outputs, func(id string, _ []Output) bool { return r.State.Cells[id].Run != before[id].Run })
	}
}

// fit makes the pending edits follow a change that the server made before them.
func (r *Replica) fit(theirs notebook.Change) {
	for i := range r.pending {
		theirs, r.pending[i].Change = notebook.Transform(theirs, r.pending[i].Change)
	}
}

// rejoin takes up the server's whole notebook, and merges into it the edits that the server has not had. Their base is
// the confirmed copy with the edits that it has had, and whatever differs from that is somebody else's change.
func (r *Replica) rejoin(d *Document) {
	for r.takeBack(d); r.Pending() && r.pending[0].Serial <= d.Applied; r.pending = r.pending[1:] {
		r.confirm(r.pending[0].Change, r.pending[0].Serial)
	}
	base, whole := r.confirmed.Clone(), &notebook.Notebook{Blocks: d.Blocks, Deleted: d.Deleted}
	if r.unsaved.changes != nil {
		for _, c := range r.confirmed.Become(whole) {
			r.unsaved.changes = append(r.unsaved.changes, confirmation{Change: c})
		}
	}
	r.confirmed = whole.Clone()
	r.revision, r.serial = d.Revision, max(r.serial, d.Applied)
	if !r.Pending() {
		return
	}

	rename := r.recognise(&base)
	var lost []notebook.Change
	merged := map[string]bool{}
	for _, c := range slices.Clone(r.pending) {
		id := c.Change.ID
		old, _ := base.Find(id)
		now, known := r.confirmed.Find(rename(id))
		switch {
		case merged[id]:
		case known:
			r.fit(notebook.Rewrite(id, old.Source, now.Source))
			merged[id] = true
		case old.ID != "" && c.Change.Writes(): // The server has forgotten the block, so the page brings all of it.
			back := notebook.Rewrite(id, "", old.Source)
			back.Op, back.Kind, back.After = notebook.Insert, old.Kind, base.Above(id)
			lost, merged[id] = append(lost, back), true
		}
	}
	for _, c := range r.pending {
		lost = append(lost, c.Change)
	}
	r.pending = nil
	for _, c := range lost {
		c.ID, c.After = rename(c.ID), rename(c.After)
		r.propose(c)
	}
}

// recognise returns a function that gives the server's ID for a block of an earlier copy. That is another only if the
// file was changed while no server had it open.
func (r *Replica) recognise(earlier *notebook.Notebook) func(id string) string {
	unknown := func(blocks []notebook.Block, to *notebook.Notebook) []notebook.Block {
		return slices.DeleteFunc(slices.Clone(blocks), func(b notebook.Block) bool {
			_, known := to.Find(b.ID)
			return known
		})
	}
	old, now := unknown(earlier.Blocks, &r.confirmed), unknown(r.confirmed.Blocks, earlier)
	ids := map[string]string{}
	for i, match := range notebook.Match(old, now) {
		if match >= 0 {
			ids[old[match].ID] = now[i].ID
		}
	}
	return func(id string) string { return cmp.Or(ids[id], id) }
}

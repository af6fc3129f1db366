package protocol

import (
	"slices"

	"pith/backend/notebook"
)

// unsaved holds what the server has confirmed but not yet saved, from the first of the page's own edits on. A server
// that dies takes that with it, so the page must be able to bring its edits again.
type unsaved struct {
	// start is the notebook before the changes.
	start   notebook.Notebook
	changes []confirmation
}

// confirmation is a change as the server made it. The serial is zero unless the page made it.
type confirmation struct {
	notebook.Change
	serial int
}

// Stranded reports whether the connection was lost before the page heard that its confirmed edits are saved. It may then
// have the only copy.
func (r *Replica) Stranded() bool { return !r.Connected && r.unsaved.changes != nil }

// confirm makes a change in the server's notebook as the page knows it.
func (r *Replica) confirm(c notebook.Change, serial int) {
	if r.unsaved.changes == nil && serial > 0 {
		r.unsaved.start = r.confirmed.Clone()
	}
	if r.unsaved.changes != nil || serial > 0 {
		r.unsaved.changes = append(r.unsaved.changes, confirmation{c, serial})
	}
	_ = r.confirmed.Make(c) // It fails only if it has come to nothing.
}

// takeBack makes the edits that a new server lacks pending again, and winds the confirmed copy back to before the first.
// Whatever others did after that is lost too, and is theirs to bring, so the edits are fitted to its undoing.
func (r *Replica) takeBack(d *Document) {
	changes := r.unsaved.changes
	first := slices.IndexFunc(changes, func(c confirmation) bool { return c.serial > d.Applied })
	sameText := func(a, b notebook.Block) bool { return a.Kind == b.Kind && a.Source == b.Source }
	if first < 0 || slices.EqualFunc(r.confirmed.Blocks, d.Blocks, sameText) { // Then only the count is lost.
		return
	}
	n := r.unsaved.start
	for _, c := range changes[:first] {
		_ = n.Make(c.Change)
	}
	r.confirmed, r.unsaved, changes = n.Clone(), unsaved{}, changes[first:]

	undoings, isNew := make([]notebook.Change, len(changes)), make([]bool, len(changes))
	for i, c := range changes {
		before, known := n.Find(c.ID)
		if _ = n.Make(c.Change); c.serial == 0 {
			after, _ := n.Find(c.ID)
			undoings[i], isNew[i] = notebook.Rewrite(c.ID, after.Source, before.Source), !known && c.Op == notebook.Insert
		}
	}
	for i, c := range slices.Backward(changes) {
		if c.serial == 0 {
			r.fit(undoings[i])
		}
		writesThere := func(own Command) bool { return own.Change.ID == c.ID && own.Change.Writes() }
		if isNew[i] && slices.ContainsFunc(r.pending, writesThere) { // The page needs their block, if not their text.
			c.Splices, c.serial = nil, r.pending[0].Serial
		}
		if c.serial > 0 {
			r.pending = slices.Insert(r.pending, 0, Command{Action: ActionEdit, Change: c.Change, Serial: c.serial})
		}
	}
}

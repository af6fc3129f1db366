package protocol

import (
	"crypto/rand"
	"slices"

	"pith/backend/notebook"
)

// Replica is a page's copy of an open notebook. The page's own edits show at once: they are laid over the server's
// document until the server has applied them too, and are sent again after a lost connection.
type Replica struct {
	State State
	notebook.Notebook
	Outputs map[string][]Output
	// Connected is true from a connection's first message until Disconnect.
	Connected bool

	confirmed []notebook.Block
	pending   []Command
	serial    int
	loads     int
}

// NewID returns an ID for a block that no other page or server will choose.
func NewID() string { return "b" + rand.Text()[:12] }

// Edit applies an edit, and returns the command that tells the server.
func (r *Replica) Edit(e notebook.Edit) (Command, error) {
	if err := r.Apply(e); err != nil {
		return Command{}, err
	}
	r.serial++
	command := Command{Action: ActionEdit, Edit: e, Serial: r.serial, Loads: r.loads}
	r.pending = append(r.pending, command)
	return command, nil
}

// Pending reports whether there are edits that the server has not confirmed.
func (r *Replica) Pending() bool { return len(r.pending) > 0 }

// Disconnect notes that the connection is lost. The next one will send everything again.
func (r *Replica) Disconnect() { r.Connected = false }

// Receive takes in a message, and returns the commands to send in reply.
func (r *Replica) Receive(m Message) []Command {
	var resend []Command
	if d := m.Document; d != nil {
		r.loads = d.Loads
		if !r.Connected {
			r.Connected, r.Outputs = true, map[string][]Output{}
			r.retarget(d.Blocks)
			resend = slices.Clone(r.pending)
		}
		r.confirmed, r.Blocks = d.Blocks, slices.Clone(d.Blocks)
		r.pending = slices.DeleteFunc(r.pending, func(c Command) bool { return c.Serial <= d.Applied })
		for _, c := range r.pending {
			_ = r.Apply(c.Edit) // The server will refuse the same edits.
		}
	}
	if m.State != nil {
		for id := range r.Outputs {
			if m.State.Cells[id].Run != r.State.Cells[id].Run {
				delete(r.Outputs, id)
			}
		}
		r.State = *m.State
	}
	if g := m.Growth; g != nil {
		r.Outputs[g.Cell] = Event{Output: &g.Output, Index: g.Index}.AddTo(r.Outputs[g.Cell])
	}
	return resend
}

// retarget fits the edits made without a connection to the blocks that the server has now, whose IDs are new if it
// was restarted. Where a block has changed on both sides, this page's text becomes a second block, so neither is lost.
func (r *Replica) retarget(now []notebook.Block) {
	server := notebook.Notebook{Blocks: now}
	before := notebook.Notebook{Blocks: r.confirmed}
	ids := map[string]string{} // for the confirmed blocks that nobody else has changed
	taken := map[string]bool{}
	for _, old := range r.confirmed {
		i := slices.IndexFunc(now, func(b notebook.Block) bool {
			typedHere := func(c Command) bool { return c.Edit.ID == old.ID && c.Edit.Source == b.Source }
			return (b.ID == old.ID || server.Index(old.ID) < 0 && before.Index(b.ID) < 0 && !taken[b.ID]) &&
				b.Kind == old.Kind && (b.Source == old.Source || b.ID == old.ID && slices.ContainsFunc(r.pending, typedHere))
		})
		if i >= 0 {
			ids[old.ID], taken[now[i].ID] = now[i].ID, true
		}
	}

	var kept []Command
	for _, c := range r.pending {
		e := &c.Edit
		if after, ok := ids[e.After]; ok {
			e.After = after
		}
		if id, ok := ids[e.ID]; ok {
			e.ID = id
		} else if i := before.Index(e.ID); i >= 0 {
			if e.Op != notebook.SetSource {
				continue
			}
			ids[e.ID] = NewID()
			*e = notebook.Edit{Op: notebook.Insert, ID: ids[e.ID], Kind: r.confirmed[i].Kind, Source: e.Source, After: e.ID}
		}
		c.Loads = r.loads
		kept = append(kept, c)
	}
	r.pending = kept
}

package notebook

import (
	"fmt"
	"maps"
	"slices"
)

// Change is an edit in the form that can be merged with others' edits: of a text it holds only what is different.
//
// A block's text and its place are independent. A deleted block keeps its text, and changes still reach it there. So
// when one person deletes a block that another is typing in, the typing brings it back whole.
type Change struct {
	// Op is empty in a change that has come to nothing.
	Op    Op     `json:"op,omitempty"`
	ID    string `json:"id,omitempty"`
	Kind  Kind   `json:"kind,omitempty"`
	After string `json:"after,omitempty"`
	// Splices changes the block's text. That of a new block starts out empty.
	Splices Splices `json:"splices,omitempty"`
}

// Deleted is a block that was deleted, and the ID of the one that was above it.
type Deleted struct {
	Block
	After string `json:"after,omitempty"`
}

// Writes reports whether a change puts something in the notebook, which must then not be lost.
func (c Change) Writes() bool { return c.Op == Insert || c.Splices.adds() }

// Transform takes two changes that were made to the same notebook, and returns each as it must be made after the other.
// Both orders then give the same texts. A block is not deleted by somebody who has not seen all that was written in it.
func Transform(earlier, later Change) (earlierAfter, laterAfter Change) {
	switch {
	case earlier.ID != later.ID:
	case later.Op == Delete && earlier.Splices.adds():
		later = Change{}
	default:
		earlier.Splices, later.Splices = earlier.Splices.after(later.Splices, true), later.Splices.after(earlier.Splices, false)
	}
	return earlier, later
}

// Rewrite returns the change from one text of a block to another.
func Rewrite(id, before, after string) Change {
	return Change{Op: SetSource, ID: id, Splices: diff(before, after)}
}

// Find returns the block with an ID, even if it was deleted.
func (n *Notebook) Find(id string) (b Block, known bool) {
	if i := n.Index(id); i >= 0 {
		return n.Blocks[i], true
	}
	gone, known := n.Deleted[id]
	return gone.Block, known
}

// Clone returns a notebook that can be changed apart from this one.
func (n *Notebook) Clone() Notebook {
	c := *n
	c.Blocks, c.Deleted = slices.Clone(n.Blocks), maps.Clone(n.Deleted)
	return c
}

// Make makes a change. One that others have overtaken, such as a move of a deleted block, does nothing. After an error
// the notebook is as it was.
func (n *Notebook) Make(c Change) error {
	b, known := n.Find(c.ID)
	if c.Op == Insert && (c.ID == "" || c.Kind != Cell && c.Kind != Prose) {
		return fmt.Errorf("insert: a block needs an ID and a kind, not %q and %q", c.ID, c.Kind)
	} else if c.Op != Insert && !known {
		return fmt.Errorf("%s: %w", c.Op, ErrGone)
	}
	source, err := c.Splices.apply(b.Source)
	if err != nil {
		return err
	}
	i := n.Index(c.ID)
	switch b.Source = source; c.Op {
	case SetSource, Insert:
		switch after := n.Deleted[c.ID].After; {
		case i >= 0:
			n.Blocks[i] = b
		case c.Op == Insert:
			n.place(Block{ID: c.ID, Kind: c.Kind, Source: source}, c.After)
		case c.Writes():
			n.place(b, after)
		default:
			n.Deleted[c.ID] = Deleted{b, after}
		}
	case Delete:
		if i >= 0 {
			if n.Deleted == nil {
				n.Deleted = map[string]Deleted{}
			}
			n.Deleted[c.ID] = Deleted{n.Blocks[i], n.above(i)}
			n.Blocks = slices.Delete(n.Blocks, i, i+1)
		}
	case Move:
		if i >= 0 && n.canFollow(c.ID, c.After) {
			moved := n.Blocks[i]
			n.Blocks = slices.Delete(n.Blocks, i, i+1)
			n.place(moved, c.After)
		}
	default:
		return fmt.Errorf("%q is not a kind of edit", c.Op)
	}
	return nil
}

// Above returns the ID of the block that is above another, or was when that one was deleted.
func (n *Notebook) Above(id string) string {
	if i := n.Index(id); i >= 0 {
		return n.above(i)
	}
	return n.Deleted[id].After
}

// above returns the ID of the block before a position, or the empty ID at the top.
func (n *Notebook) above(i int) string {
	if i == 0 {
		return ""
	}
	return n.Blocks[i-1].ID
}

func (n *Notebook) canFollow(id, after string) bool {
	return after != id && (after == "" || n.Index(after) >= 0)
}

// place puts a block below another, or where that one was, or else at the end.
func (n *Notebook) place(b Block, after string) {
	for range len(n.Deleted) {
		gone, ok := n.Deleted[after]
		if !ok {
			break
		}
		after = gone.After
	}
	at := n.Index(after) + 1
	if at == 0 && after != "" {
		at = len(n.Blocks)
	}
	delete(n.Deleted, b.ID)
	n.Blocks = slices.Insert(n.Blocks, at, b)
}

// Become makes the notebook into another, with that one's layout, and returns the changes that do the same to a copy.
func (n *Notebook) Become(other *Notebook) (changes []Change) {
	apply := func(c Change) {
		_ = n.Make(c) // Each is made for the notebook as it stands.
		changes = append(changes, c)
	}
	for _, b := range slices.Clone(n.Blocks) {
		if other.Index(b.ID) < 0 {
			apply(Change{Op: Delete, ID: b.ID})
		}
	}
	for i, b := range other.Blocks {
		old, _ := n.Find(b.ID)
		c := Rewrite(b.ID, old.Source, b.Source)
		switch at := n.Index(b.ID); {
		case at < 0:
			c.Op, c.Kind, c.After = Insert, b.Kind, other.above(i)
		case at != i:
			apply(Change{Op: Move, ID: b.ID, After: other.above(i)})
		}
		if c.Op == Insert || c.Splices != nil {
			apply(c)
		}
	}
	n.file = other.file
	return changes
}

package app

import (
	"slices"
	"strings"

	"pith/backend/notebook"
	"pith/backend/protocol"
)

// A revision changes a notebook's structure. It reads the notebook only when it is carried out, so undoing it keeps
// whatever was typed since. One whose blocks are gone returns no edits.
type revision func(n *notebook.Notebook) outcome

// outcome is how a revision is carried out, and how it is taken back.
type outcome struct {
	edits []notebook.Edit
	undo  revision
	// at is the block to select afterwards.
	at string
}

// blockAt returns the ID of the block at a position, and the empty ID beyond either end.
func blockAt(n *notebook.Notebook, i int) string {
	if i < 0 || i >= len(n.Blocks) {
		return ""
	}
	return n.Blocks[i].ID
}

func insertion(b notebook.Block, after string) notebook.Edit {
	return notebook.Edit{Op: notebook.Insert, ID: b.ID, Kind: b.Kind, Source: b.Source, After: after}
}

func adding(b notebook.Block, after string) revision {
	return func(n *notebook.Notebook) outcome {
		if n.Index(b.ID) >= 0 {
			return outcome{}
		}
		return outcome{[]notebook.Edit{insertion(b, after)}, deleting(b.ID), b.ID}
	}
}

func deleting(id string) revision {
	return func(n *notebook.Notebook) outcome {
		i := n.Index(id)
		if i < 0 {
			return outcome{}
		}
		above, neighbour := blockAt(n, i-1), blockAt(n, i+1)
		if neighbour == "" {
			neighbour = above
		}
		return outcome{[]notebook.Edit{{Op: notebook.Delete, ID: id}}, adding(n.Blocks[i], above), neighbour}
	}
}

// moving moves a block down by some places, or up if they are negative.
func moving(id string, places int) revision {
	return func(n *notebook.Notebook) outcome {
		i := n.Index(id)
		if i < 0 || blockAt(n, i+places) == "" {
			return outcome{}
		}
		after := blockAt(n, i+places)
		if places < 0 {
			after = blockAt(n, i+places-1)
		}
		return outcome{[]notebook.Edit{{Op: notebook.Move, ID: id, After: after}}, moving(id, -places), id}
	}
}

// converting replaces a block by one with the same text and another kind and ID. Undoing it brings the old ID back, and
// with that a cell's outputs.
func converting(id string, kind notebook.Kind, newID string) revision {
	return func(n *notebook.Notebook) outcome {
		i := n.Index(id)
		if i < 0 || n.Blocks[i].Kind == kind {
			return outcome{}
		}
		return outcome{[]notebook.Edit{
			insertion(notebook.Block{ID: newID, Kind: kind, Source: n.Blocks[i].Source}, id), {Op: notebook.Delete, ID: id},
		}, converting(newID, n.Blocks[i].Kind, id), newID}
	}
}

// seam is a place in a text: what was above and below it, and the line breaks that lay between those.
type seam struct{ above, between, below string }

// seamAt returns the seam at a caret, which takes in the line breaks around it.
func seamAt(source string, caret int) seam {
	above, below := strings.TrimRight(source[:caret], "\n"), strings.TrimLeft(source[caret:], "\n")
	return seam{above, source[len(above) : len(source)-len(below)], below}
}

// cut finds the seam in a text that may have been edited since: by the side that is unchanged, or else by its line.
func (s seam) cut(source string) (above, below string) {
	if rest, ok := strings.CutPrefix(source, s.above+s.between); ok {
		return s.above, rest
	}
	if rest, ok := strings.CutSuffix(source, s.between+s.below); ok {
		return rest, s.below
	}
	lines := strings.Split(source, "\n")
	count := min(strings.Count(s.above, "\n")+1, len(lines))
	return strings.Join(lines[:count], "\n"), strings.TrimLeft(strings.Join(lines[count:], "\n"), "\n")
}

// splitting moves the text below a seam into a new block, of that ID and kind.
func splitting(id string, at seam, newID string, kind notebook.Kind) revision {
	return func(n *notebook.Notebook) outcome {
		i := n.Index(id)
		if i < 0 || n.Index(newID) >= 0 {
			return outcome{}
		}
		above, below := at.cut(n.Blocks[i].Source)
		return outcome{[]notebook.Edit{
			insertion(notebook.Block{ID: newID, Kind: kind, Source: below}, id), {Op: notebook.SetSource, ID: id, Source: above},
		}, joining(id, at.between, newID), newID}
	}
}

// joining appends one block's text to another's, after some line breaks, and deletes it.
func joining(id, between, lowerID string) revision {
	return func(n *notebook.Notebook) outcome {
		i, j := n.Index(id), n.Index(lowerID)
		if i < 0 || j < 0 {
			return outcome{}
		}
		at := seam{n.Blocks[i].Source, between, n.Blocks[j].Source}
		return outcome{[]notebook.Edit{
			{Op: notebook.SetSource, ID: id, Source: at.above + at.between + at.below}, {Op: notebook.Delete, ID: lowerID},
		}, splitting(id, at, lowerID, n.Blocks[j].Kind), id}
	}
}

// splittingAfter splits a block where a beginning of its text ends.
func splittingAfter(b notebook.Block, beginning string) revision {
	if !strings.HasPrefix(b.Source, beginning) {
		return func(*notebook.Notebook) outcome { return outcome{} }
	}
	return splitting(b.ID, seamAt(b.Source, len(beginning)), protocol.NewID(), b.Kind)
}

// revisions holds the ways back and forward, the nearest last.
type revisions struct{ undos, redos []revision }

// do returns a revision's outcome, and remembers how to undo it.
func (h *revisions) do(n *notebook.Notebook, r revision) outcome {
	o := r(n)
	if len(o.edits) > 0 {
		h.undos, h.redos = append(h.undos, o.undo), nil
	}
	return o
}

func (h *revisions) undo(n *notebook.Notebook) outcome { return retrace(n, &h.undos, &h.redos) }
func (h *revisions) redo(n *notebook.Notebook) outcome { return retrace(n, &h.redos, &h.undos) }

// retrace takes the nearest revision that still applies from one list, and puts its opposite on the other.
func retrace(n *notebook.Notebook, from, to *[]revision) outcome {
	for i, r := range slices.Backward(*from) {
		*from = (*from)[:i]
		if o := r(n); len(o.edits) > 0 {
			*to = append(*to, o.undo)
			return o
		}
	}
	return outcome{}
}

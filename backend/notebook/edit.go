package notebook

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Op is a kind of edit.
type Op string

// The kinds of edit, with the fields that each reads.
const (
	SetSource Op = "set"    // ID, Source
	Insert    Op = "insert" // ID, Kind, Source, After
	Delete    Op = "delete" // ID
	Move      Op = "move"   // ID, After
)

// Edit is one change to a notebook. It names blocks by ID, so it keeps its meaning when others edit too.
type Edit struct {
	Op     Op     `json:"op"`
	ID     string `json:"id"`
	Kind   Kind   `json:"kind,omitempty"`
	Source string `json:"source,omitempty"`
	// After is the block below which this one goes. Empty means the top.
	After string `json:"after,omitempty"`
}

// ErrGone is the cause when an edit names a block that the notebook does not have.
var ErrGone = errors.New("the block has been deleted")

// Apply makes an edit. After an error the notebook is as it was.
func (n *Notebook) Apply(e Edit) error {
	i := n.Index(e.ID)
	if i < 0 && e.Op != Insert {
		return fmt.Errorf("%s: %w", e.Op, ErrGone)
	}
	switch e.Op {
	case SetSource:
		n.Blocks[i].Source = clean(e.Source)
	case Insert:
		if i >= 0 || e.ID == "" || e.Kind != Cell && e.Kind != Prose {
			return fmt.Errorf("insert: a block needs an unused ID and a kind, not %q and %q", e.ID, e.Kind)
		}
		at := n.Index(e.After) + 1
		if at == 0 && e.After != "" {
			at = len(n.Blocks) // Its neighbour is gone, but what was typed is kept.
		}
		n.Blocks = slices.Insert(n.Blocks, at, Block{ID: e.ID, Kind: e.Kind, Source: clean(e.Source)})
	case Delete:
		n.Blocks = slices.Delete(n.Blocks, i, i+1)
	case Move:
		if e.After == e.ID || e.After != "" && n.Index(e.After) < 0 {
			return fmt.Errorf("move: %w", ErrGone)
		}
		moved := n.Blocks[i]
		n.Blocks = slices.Delete(n.Blocks, i, i+1)
		n.Blocks = slices.Insert(n.Blocks, n.Index(e.After)+1, moved)
	default:
		return fmt.Errorf("%q is not a kind of edit", e.Op)
	}
	return nil
}

// clean returns source as Parse would accept and return it.
func clean(source string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(newlines.Replace(source), "\uFFFD"), "\x00", "\uFFFD")
}

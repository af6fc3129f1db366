package notebook

import (
	"errors"
	"fmt"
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

// Edit is what a person does to a notebook.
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
	c, err := n.ChangeFor(e)
	if err != nil {
		return err
	}
	return n.Make(c)
}

// ChangeFor returns the change that makes an edit in the notebook as it stands.
func (n *Notebook) ChangeFor(e Edit) (Change, error) {
	c := Change{Op: e.Op, ID: e.ID, Kind: e.Kind, After: e.After}
	b, known := n.Find(e.ID)
	switch there := n.Index(e.ID) >= 0; {
	case e.Op == Insert && there:
		return c, fmt.Errorf("insert: there is a block with the ID %q already", e.ID)
	case e.Op == Insert, e.Op == SetSource && known:
		c.Splices = diff(b.Source, clean(e.Source))
	case !there, e.Op == Move && !n.canFollow(e.ID, e.After):
		return c, fmt.Errorf("%s: %w", e.Op, ErrGone)
	}
	return c, nil
}

// clean returns source as Parse would accept and return it.
func clean(source string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(newlines.Replace(source), "\uFFFD"), "\x00", "\uFFFD")
}

package app

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pith/backend/notebook"
	"pith/backend/protocol"
)

// revised is a notebook whose blocks are cells with the IDs a, b, c and so on.
type revised struct {
	*testing.T
	notebook.Notebook
	revisions
}

func newRevised(t *testing.T, sources ...string) *revised {
	r := &revised{T: t}
	for i, source := range sources {
		r.Blocks = append(r.Blocks, notebook.Block{ID: string(rune('a' + i)), Kind: notebook.Cell, Source: source})
	}
	return r
}

func (r *revised) apply(o outcome) bool {
	r.Helper()
	for _, e := range o.edits {
		if err := r.Apply(e); err != nil {
			r.Fatal(err)
		}
	}
	return len(o.edits) > 0
}

func (r *revised) expect(o outcome, want string) {
	r.Helper()
	r.apply(o)
	var sources []string
	for _, b := range r.Blocks {
		sources = append(sources, b.Source)
	}
	if got := strings.Join(sources, "|"); got != want {
		r.Fatalf("the blocks are %q, not %q", got, want)
	}
}

func TestUndoAndRedoRetraceAnyRevisions(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		r := newRevised(t, "a = 1\n\nb = 2", "", "\nπ\n", "x\ny\nz")
		n := &r.Notebook
		states := [][]notebook.Block{slices.Clone(r.Blocks)}
		for len(states) < 15 && len(r.Blocks) > 0 {
			i := random.IntN(len(r.Blocks))
			b := r.Blocks[i]
			letters := []rune(b.Source)
			choices := []revision{
				adding(notebook.Block{ID: protocol.NewID(), Kind: notebook.Prose, Source: "new"}, blockAt(n, i-1)),
				deleting(b.ID), moving(b.ID, 1), moving(b.ID, -1), converting(b.ID, notebook.Prose, protocol.NewID()),
				splittingAfter(b, string(letters[:random.IntN(len(letters)+1)])), joining(b.ID, "\n\n", blockAt(n, i+1)),
			}
			if r.apply(r.do(n, choices[random.IntN(len(choices))])) {
				states = append(states, slices.Clone(r.Blocks))
			}
		}
		for _, want := range slices.Backward(states[:len(states)-1]) {
			if r.apply(r.undo(n)); !slices.Equal(r.Blocks, want) {
				t.Fatalf("undo gave %q, not %q", r.Blocks, want)
			}
		}
		for _, want := range states[1:] {
			if r.apply(r.redo(n)); !slices.Equal(r.Blocks, want) {
				t.Fatalf("redo gave %q, not %q", r.Blocks, want)
			}
		}
	}
}

func TestUndoKeepsWhatWasTypedSince(t *testing.T) {
	r := newRevised(t, "one\ntwo")
	n := &r.Notebook
	r.expect(r.do(n, splittingAfter(r.Blocks[0], "one\n")), "one|two")
	r.Blocks[1].Source = "two!"
	r.expect(r.undo(n), "one\ntwo!")
	r.Blocks[0].Source = "zero\none\ntwo!"
	r.expect(r.redo(n), "zero\none|two!")
	r.expect(r.undo(n), "zero\none\ntwo!")
	r.Blocks[0].Source = "0\n1\n2"
	r.expect(r.redo(n), "0\n1|2")

	r.expect(r.do(n, adding(notebook.Block{ID: "new", Kind: notebook.Cell}, "")), "|0\n1|2")
	r.Blocks[0].Source = "typed"
	r.expect(r.undo(n), "0\n1|2")
	r.expect(r.redo(n), "typed|0\n1|2")
}

func TestUndoPassesOverBlocksThatAnotherTabDeleted(t *testing.T) {
	r := newRevised(t, "1", "2", "3")
	n := &r.Notebook
	r.expect(r.do(n, deleting("a")), "2|3")
	r.expect(r.do(n, moving("b", 1)), "3|2")
	r.Blocks = r.Blocks[:1]
	r.expect(r.undo(n), "1|3")
	r.expect(r.undo(n), "1|3")
}

package protocol

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"pith/backend/notebook"
)

func TestAPageBringsBackWhatADeadServerHadNotSaved(t *testing.T) {
	insert := func(p *page) {
		p.edit(notebook.Edit{Op: notebook.Insert, ID: "n", Kind: notebook.Cell, Source: "new", After: p.Blocks[0].ID})
	}
	for want, work := range map[string]func(p, other *page){
		"a|new|b": func(p, _ *page) { insert(p) },
		"b":       func(p, _ *page) { p.edit(notebook.Edit{Op: notebook.Delete, ID: p.Blocks[0].ID}) },
		"b|a":     func(p, _ *page) { p.edit(notebook.Edit{Op: notebook.Move, ID: p.Blocks[1].ID}) },
		"a12|b":   func(p, _ *page) { p.set(0, "a1"); p.settle(); p.save(); p.set(0, "a12") },
		"a1|b2":   func(p, other *page) { p.set(0, "a1"); p.settle(); p.cut(); other.set(1, "b2") },
		"a1|newer|b": func(p, other *page) {
			p.set(0, "a1")
			insert(other)
			p.settle()
			p.set(1, "newer")
		},
	} {
		for first := range 2 {
			n := newNetwork(t, 2, "a", "b")
			work(n.pages[0], n.pages[1])
			n.settle()
			n.crash()
			slices.Reverse(n.pages[:1+first])
			n.settle()
			// Which of two texts in one place comes first depends on who is back first.
			if n.crash(); strings.Replace(n.settle(), "ernew", "newer", 1) != want {
				t.Errorf("got %q, want %q", n.settle(), want)
			}
		}
	}
}

func TestSavedEditsAreNotBroughtAgain(t *testing.T) {
	n := newNetwork(t, 1, "a")
	p := n.pages[0]
	p.set(0, "a1")
	n.settle()
	if n.open(n.server.String(), Memo{}); n.settle() != "a1" {
		t.Errorf("without a memo, the cell is %q", n.settle())
	}
	p.set(0, "a12")
	n.settle()
	if p.cut(); !p.Stranded() {
		t.Error("the page could be closed without a word")
	}
	n.settle()
	p.Receive(Message{State: &State{Save: Saved}})
	if p.cut(); p.Stranded() {
		t.Errorf("the page keeps %v", p.unsaved.changes)
	}
}

func TestAMemoIsRightOnBothSidesOfItsSave(t *testing.T) {
	for _, replaced := range []bool{false, true} {
		n := newNetwork(t, 1, "a", "b")
		p, file := n.pages[0], n.file
		p.set(0, "a1")
		p.push()
		p.set(0, "a12")
		memo := n.server.Memo().Before(file, n.memo)
		if replaced {
			file = n.server.String()
		}
		if n.open(file, memo.For(file)); n.settle() != "a12|b" {
			t.Errorf("if the file is replaced (%v), the cells are %q", replaced, n.settle())
		}
	}
}

func TestANewLineAtTheEndOfProseOutlivesTheServer(t *testing.T) {
	n := newNetwork(t, 1, "a")
	n.pages[0].edit(notebook.Edit{Op: notebook.Insert, ID: "n", Kind: notebook.Prose, Source: "Words\n\n"})
	n.settle()
	if n.restart(); n.settle() != "Words\n\n|a" {
		t.Errorf("got %q", n.settle())
	}
}

// Each page types and erases characters of its own, in one cell. They are not letters, since a merge keeps words whole.
func TestCrashesLoseAndDoubleNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n, typed, owner := newNetwork(t, 3, ""), map[*page]string{}, map[rune]*page{}
		partOf := func(p *page, text string) string {
			return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return owner[r] != p }), "")
		}
		key := func(p *page) {
			text := []rune(p.Blocks[0].Source)
			if at := rapid.IntRange(0, len(text)).Draw(t, "at"); at < len(text) && owner[text[at]] == p && rapid.Bool().Draw(t, "erases") {
				text = slices.Delete(text, at, at+1)
			} else {
				text = slices.Insert(text, at, '⠁'+rune(len(owner)))
				owner[text[at]] = p
			}
			typed[p] = partOf(p, string(text))
			p.set(0, string(text))
		}
		steps := []func(*page){
			key, key, key, (*page).push, (*page).push, (*page).push, (*page).tell, (*page).pull, (*page).catchUp, (*page).catchUp,
			(*page).cut, (*page).save, (*page).crash,
		}
		for range rapid.IntRange(20, 200).Draw(t, "steps") {
			steps[rapid.IntRange(0, len(steps)-1).Draw(t, "step")](n.pages[rapid.IntRange(0, 2).Draw(t, "page")])
		}
		for i, p := range n.pages {
			if got := partOf(p, n.settle()); got != typed[p] {
				t.Fatalf("page %d typed %q, and the cell has %q of that", i, typed[p], got)
			}
		}
	})
}

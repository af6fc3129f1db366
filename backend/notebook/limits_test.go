package notebook

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"pith/internal/limit"
	"pith/internal/limit/limittest"
)

func TestParseRefusesWhatIsTooLarge(t *testing.T) {
	const cell = "```starlark\n```\n"
	for _, c := range []struct {
		piece, words string
		most         int
		memory       int64
	}{
		{"x", "16 MiB", limit.NotebookBytes, 1 << 16},
		{"\r", "200,000 lines", limit.NotebookLines, 1 << 16},
		{"\r\n", "200,000 lines", limit.NotebookLines, 1 << 16},
		{cell, "5,000 blocks", limit.NotebookBlocks, 32 << 20},
	} {
		text := strings.Repeat(c.piece, c.most+1)
		limittest.Refused(t, "limit of "+c.words, c.memory, func() error { _, err := Parse(text); return err })
		if _, err := Parse(text[len(c.piece):]); err != nil {
			t.Errorf("at the limit of %s: %v", c.words, err)
		}
	}
}

func TestNestingIsBounded(t *testing.T) {
	for _, mark := range []string{">", "- ", "1. ", "> - "} {
		line := strings.Repeat(mark, 200_000) + "x"
		document, _ := parseBlocks([]string{line})
		depth := 0
		for node := document; node != nil; node = node.FirstChild() {
			depth++
		}
		if depth < limit.ProseDepth || depth > limit.ProseDepth+4 {
			t.Errorf("%q nests %d deep", mark, depth)
		}
		if n, err := Parse(line + "\n\n```starlark\nx\n```\n"); err != nil || len(n.Cells()) != 1 {
			t.Errorf("after %q the cell is lost: %v", mark, err)
		}
	}
}

func TestAdmit(t *testing.T) {
	n := &Notebook{Blocks: []Block{{"a", Cell, strings.Repeat("\n", limit.NotebookLines)}}}
	typed := func(text string) Change { return Change{Op: SetSource, ID: "a", Splices: Splices{{0, 0, text}}} }
	if err := errors.Join(n.Admit(typed("x"), 1), n.Admit(typed("\n"), 2), n.Admit(Change{Op: Delete, ID: "a"}, 1)); err != nil {
		t.Error(err)
	}
	refused := func(words string, c Change) {
		t.Helper()
		limittest.Refused(t, words, 1<<16, func() error { return n.Admit(c, 1) })
	}
	large := strings.Repeat("x", limit.NotebookBytes)
	refused("200,000 lines", typed("\n"))
	refused("16 MiB", typed(large))
	n.Blocks = append(n.Blocks, make([]Block, limit.NotebookBlocks-1)...)
	refused("5,000 blocks", Change{Op: Insert, ID: "b", Kind: Cell})
	n.Deleted = map[string]Deleted{}
	for i := range 5 {
		n.Deleted[fmt.Sprint(i)] = Deleted{Block: Block{Source: large}}
	}
	refused("64 MiB", typed("x"))
}

// Memory stands in for time: comparing every pair would take 25 million maps.
func TestMatchingThousandsOfChangedBlocks(t *testing.T) {
	var earlier, later []Block
	for i := range limit.NotebookBlocks {
		source := fmt.Sprintf("a%d = f%[1]d(b%[1]d)", i)
		earlier, later = append(earlier, Block{Kind: Cell, Source: source}), append(later, Block{Kind: Cell, Source: source + " # new"})
	}
	var matches []int
	if took := limittest.Allocated(func() { matches = Match(earlier, later) }); took > 128<<20 {
		t.Errorf("it took %d bytes", took)
	}
	for i, match := range matches {
		if match != i {
			t.Fatalf("block %d is matched with %d", i, match)
		}
	}
}

// Two rewrites of one text each give their own, and merge to the same in either order.
func FuzzRewrites(f *testing.F) {
	f.Add("a = 1\nb = 2", "a = 10\nb = 2", "é = 1\n")
	f.Add(strings.Repeat("a ", 20_000), "b "+strings.Repeat("a a a a a a a a a b ", 2000), "")
	f.Fuzz(func(t *testing.T, base, mine, theirs string) {
		base, mine, theirs = clean(base), clean(mine), clean(theirs)
		made := func(text string, c Change) string {
			text, err := c.Splices.apply(text)
			if err != nil || !utf8.ValidString(text) {
				t.Fatalf("%v gives %q, %v", c, text, err)
			}
			return text
		}
		a, b := Rewrite("x", base, mine), Rewrite("x", base, theirs)
		if made(base, a) != mine || made(base, b) != theirs {
			t.Fatal("a rewrite gives another text")
		}
		if a, b = Transform(a, b); made(theirs, a) != made(mine, b) {
			t.Errorf("the orders give %q and %q", made(theirs, a), made(mine, b))
		}
	})
}

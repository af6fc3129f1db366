package notebook

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// saved is a file as some editor saved it, in parts whose meaning is known from how they were made.
type saved struct {
	head string
	// blocks holds each block's lines with the blank ones above it, and cells says which are cells.
	blocks []string
	cells  []bool
	tail   string
	// bare says that the last line has no ending.
	bare bool
}

func (s saved) String() string {
	text := s.head + strings.Join(s.blocks, "") + s.tail
	if s.bare {
		return strings.TrimRight(text, "\r\n")
	}
	return text
}

// drawSaved draws a file in which block i, and no other, holds the word mark(i).
func drawSaved(t *rapid.T) saved {
	pick := func(from ...string) string { return md(rapid.SampledFrom(from).Draw(t, "choice")) }
	endings := rapid.SampledFrom([][]string{{"\n"}, {"\r\n"}, {"\r"}, {"\n", "\r\n"}}).Draw(t, "endings")
	lines := func(text string) (ended string) {
		for l := range strings.Lines(text) {
			ended += strings.TrimSuffix(l, "\n") + pick(endings...)
		}
		return ended
	}
	s := saved{head: pick("", byteOrderMark) + lines(pick("", "---\npith: 1\n---\n", "---\ntitle: é\n...\n"))}
	for i := range rapid.IntRange(1, 5).Draw(t, "blocks") {
		cell := i > 0 && !s.cells[i-1] || rapid.Bool().Draw(t, "cell")
		text := "Words " + mark(i) + "  \n" + pick("", "and '''starlark''' in a line\n", "> '''starlark\n> x\n> '''\n",
			"''''markdown\n'''starlark\nx\n'''\n''''\n", "\n    '''starlark\n", "~~~starlark example\nx\n~~~\n")
		if cell {
			indent, fence := pick("", "", " ", "   "), pick("'''", "''''", "~~~", "~~~~~")
			text = indent + fence + pick("starlark", "Starlark", " STARLARK title=x ") + "\n" + pick("", "\n", indent+"if a:\n") +
				indent + pick("", "\t") + mark(i) + " = 1 \n" + pick("", "\n", indent+"# é\n") + pick("", " ") + fence + pick("", fence[:1], "  ") + "\n"
		}
		s.blocks, s.cells = append(s.blocks, lines(pick("", "\n", "\n \n")+text)), append(s.cells, cell)
	}
	if s.bare = rapid.Bool().Draw(t, "bare"); !s.bare {
		s.tail = lines(pick("", "\n", "\n\t\n"))
	}
	return s
}

func mark(i int) string { return fmt.Sprint("mark", i) }

func TestWritingChangesOnlyWhatWasEdited(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawSaved(t)
		n := parse(t, s.String())
		if !slices.EqualFunc(n.Blocks, s.cells, func(b Block, cell bool) bool { return cell == (b.Kind == Cell) }) || n.Warnings() != nil {
			t.Fatalf("%q is read as %q, with the warnings %v", s, n.Blocks, n.Warnings())
		}
		i := rapid.IntRange(0, len(s.blocks)-1).Draw(t, "block")
		b := n.Blocks[i]
		write := func(e Edit) string {
			if err := n.Apply(e); err != nil {
				t.Fatal(err)
			}
			return n.String()
		}
		set := func(word string) string {
			return write(Edit{Op: SetSource, ID: b.ID, Source: strings.Replace(b.Source, mark(i), word, 1)})
		}
		if got, want := set("naïve"), strings.Replace(s.String(), mark(i), "naïve", 1); got != want {
			t.Fatalf("a changed word gives\n%q, not\n%q", got, want)
		}
		for _, added := range []string{set(mark(i) + "\nnew"), set(mark(i)), write(Edit{Op: Insert, ID: "n", Kind: Cell, After: b.ID})} {
			if !isWithin(s.String(), added) {
				t.Fatalf("adding to\n%q gives\n%q", s, added)
			}
		}
		write(Edit{Op: Delete, ID: "n"})
		if got := write(Edit{Op: Delete, ID: b.ID}); i == len(s.blocks)-1 && i > 0 {
			if s.blocks = s.blocks[:i]; got != s.String() {
				t.Fatalf("a deletion gives\n%q, not\n%q", got, s)
			}
		} else if others := slices.Delete(s.blocks, i, i+1); !isWithin(strings.TrimSpace(strings.Join(others, "")), got) {
			t.Fatalf("a deletion gives %q, which lacks some of %q", got, others)
		}
	})
}

func TestAChangedLetterIsAllThatChangesInAnyFile(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := awkward().Draw(t, "top") + rapid.SampledFrom([]string{"\n", "\n  ", "\r\t"}).Draw(t, "indent") + "word\n" + awkward().Draw(t, "rest")
		n := parse(t, text)
		for _, b := range n.Blocks {
			if err := n.Apply(Edit{Op: SetSource, ID: b.ID, Source: strings.Replace(b.Source, "word", "ward", 1)}); err != nil {
				t.Fatal(err)
			}
		}
		if want := strings.Replace(text, "word", "ward", 1); n.String() != want && !slices.Equal(n.Blocks, n.read) {
			t.Fatalf("got %q, want %q", n, want)
		}
	})
}

// isWithin reports whether a text can be made from another by inserting alone.
func isWithin(part, whole string) bool {
	for _, r := range whole {
		part = strings.TrimPrefix(part, string(r))
	}
	return part == ""
}

func TestOpenFencesAreNamedByTheirLines(t *testing.T) {
	for text, want := range map[string]string{
		"A\n\n'''starlark\nx\n":                                   "3: this fence is never closed; add a line with ''' where",
		"\uFEFF---\r\npith: 1\r\n---\r\n~~~~\r\nx\r\n~~~":         "4: this fence is never closed; add a line with ~~~~ where",
		"'''starlark\nx\n\nWords\n\n'''Starlark\ny\n'''\n":        "1: this fence is not closed before the cell on line 6",
		"'''starlark\n'''\n'''python\nx\n\n'''starlark\ny\n'''\n": "3: this fence is not closed before the cell on line 6",
		"1. Do\n\n   '''starlark\n   x\n2. Go\n":                  "3: this fence is never closed",
		"> '''\n> quoted\n\n''''\n'''starlark\n''''\n":            "",
	} {
		got := ""
		for _, w := range parse(t, md(text)).Warnings() {
			got += fmt.Sprint(w.Line, ": ", w.Text)
		}
		if !strings.HasPrefix(got, md(want)) || (got == "") != (want == "") {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

// FuzzParse reads any text, and puts any source into one of its blocks.
func FuzzParse(f *testing.F) {
	for _, text := range []string{
		"", "\uFEFF---\r\npith: 1\r\n---\r\nA\r~~~Starlark\nx\n~~~", "1. A\n\n\t'''starlark\n\tx\n\n\t'''\n", "<!--\n'''starlark\n-->\n> '''\n'''",
	} {
		f.Add(md(text), md("'''starlark\n---\na: b\n---"), uint8(1))
	}
	f.Fuzz(func(t *testing.T, text, source string, block uint8) {
		n, err := Parse(text)
		if err != nil {
			return
		}
		if n.String() != text {
			t.Fatalf("unedited, it is written as %q", n)
		}
		e := Edit{Op: Insert, ID: "n", Kind: Prose, Source: source}
		if int(block) < len(n.Blocks) {
			e = Edit{Op: SetSource, ID: n.Blocks[block].ID, Source: source}
		}
		if err := n.Apply(e); err != nil {
			t.Fatal(err)
		}
		if got := sources(parse(t, n.String()).Cells()); !slices.Equal(got, sources(n.Cells())) {
			t.Fatalf("%q has the cells %q, not %q", n, got, sources(n.Cells()))
		}
	})
}

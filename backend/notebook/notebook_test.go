package notebook

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

// md lets a raw string spell backticks as apostrophes.
func md(text string) string { return strings.ReplaceAll(text, "'", "`") }

type failer interface {
	Helper()
	Fatalf(string, ...any)
}

func parse(t failer, text string) *Notebook {
	t.Helper()
	n, err := Parse(text)
	if err != nil {
		t.Fatalf("Parse(%q): %v", text, err)
	}
	return n
}

func sources(blocks []Block) []string {
	var all []string
	for _, b := range blocks {
		all = append(all, b.Source)
	}
	return all
}

func TestParseFindsCells(t *testing.T) {
	for name, c := range map[string]struct {
		text string
		want []string // LINE:SOURCE
	}{
		"empty":              {"", nil},
		"front matter":       {"---\npith: 1\n---\n# A\n\n'''starlark\nx = 1\n\ny\n'''\n", []string{"7:x = 1\n\ny"}},
		"Windows":            {"\uFEFF---\r\npith: 1\r\n---\r\n'''starlark\r\nx\r\ny\r\n'''\r\n", []string{"5:x\ny"}},
		"tildes":             {"~~~starlark\n'''\n~~~~\n", []string{"2:'''"}},
		"longer fence":       {"''''starlark\n'''\n''''\n'''starlark\n'''", []string{"2:'''", "5:"}},
		"in another fence":   {"''''markdown\n'''starlark\nx\n'''\n''''\n", nil},
		"in a comment":       {"<!--\n\n'''starlark\nx\n'''\n-->\n", nil},
		"in a quotation":     {"> '''starlark\n> x\n> '''\n", nil},
		"indented code":      {"    '''starlark\n    x\n    '''\n", nil},
		"example":            {"'''starlark example\nx\n'''\n", nil},
		"other language":     {"'''python\nx\n'''\n'''starlarky\nx\n'''\n", nil},
		"inline code":        {"'''starlark'''\nx\n", nil},
		"loose spelling":     {"''' Starlark title=a \nx\n'''  \n", []string{"2:x"}},
		"indented fence":     {"  '''starlark\n  if a:\n      b\n  '''\n", []string{"2:if a:\n    b"}},
		"in a list":          {"1. Load:\n\n    '''starlark\n    x\n    '''\n2. Go\n", []string{"4:x"}},
		"never closed":       {"'''starlark\nx\n", []string{"2:x"}},
		"tabs":               {"'''starlark\nif a:\n\tb\n'''\n", []string{"2:if a:\n\tb"}},
		"rules, not a front": {"---\n'''starlark\na: b\n'''\n---\n", []string{"3:a: b"}},
	} {
		t.Run(name, func(t *testing.T) {
			n := parse(t, md(c.text))
			var got []string
			for _, cell := range n.Cells() {
				got = append(got, strings.ReplaceAll(fmt.Sprint(n.Line(cell.ID), ":", cell.Source), "`", "'"))
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Error(diff)
			}
			if n.String() != md(c.text) {
				t.Errorf("unedited, it is written as %q", n)
			}
		})
	}
}

func TestParseRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"---\npith: 2\n---\n":                  "update Pith",
		"\n---\npith: \"10\" # next\n---\n":    "update Pith",
		"---\r\ntitle: a\r\npith:2\r\n...\r\n": "update Pith",
		"---\npith: one\n---\n":                `write "pith: 1"`,
		"---\npith: 0\n---\n":                  `write "pith: 1"`,
		"a\ncaf\xe9\n":                         "line 2 is not UTF-8",
		"#\x00 \x00A\x00":                      "line 1 holds a NUL",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%q) = %v, want %q", text, err, want)
		}
	}
}

func TestEditsChangeOnlyTheirLines(t *testing.T) {
	const head = "---\npith: 1\n---\n"
	const file = head + "A\n\n'''starlark\nx\n'''\n"
	for name, c := range map[string]struct {
		text string
		edit Edit
		want string
	}{
		"layout is kept": {
			"\uFEFF---\r\nby: me\r\npith: 1\r\n---\r\n\r\n\r\nA  \r\n~~~~ starlark t\r\nx\r\n~~~~\r\nB\r\n",
			Edit{Op: SetSource, ID: "b2", Source: "y\nz"},
			"\uFEFF---\r\nby: me\r\npith: 1\r\n---\r\n\r\n\r\nA  \r\n~~~~ starlark t\r\ny\r\nz\r\n~~~~\r\nB\r\n",
		},
		"nothing is added": {"---\nby: me\n---\nA", Edit{Op: SetSource, ID: "b1", Source: "B"}, "---\nby: me\n---\nB"},
		"a new file":       {"", Edit{Op: Insert, ID: "n", Kind: Prose, Source: "B"}, head + "\nB\n"},
		"front matter in prose": {
			"A\n", Edit{Op: SetSource, ID: "b1", Source: "---\npith: 2\n---"}, head + "---\npith: 2\n---\n",
		},
		"in a list": {
			"1. '''starlark\r\n   x\r\n   '''\n2. Go", Edit{Op: SetSource, ID: "b1", Source: "x\nif x:\n\n  y"},
			"1. '''starlark\r\n   x\r\n   if x:\r\n\r\n     y\r\n   '''\n2. Go",
		},
		"out of its list": {
			"1. A\n\n    '''starlark\n    x\n    '''\n", Edit{Op: Delete, ID: "b1"}, "'''starlark\nx\n'''\n",
		},
		"fence in a cell": {file, Edit{Op: SetSource, ID: "b2", Source: "'''"}, head + "A\n\n''''starlark\n'''\n''''\n"},
		"cell in prose": {
			file, Edit{Op: SetSource, ID: "b1", Source: "'''starlark\ny"},
			head + "'''starlark example\ny\n'''\n\n'''starlark\nx\n'''\n",
		},
		"open comment": {file, Edit{Op: SetSource, ID: "b1", Source: "<!-- a"}, head + "<!-- a\n-->\n\n'''starlark\nx\n'''\n"},
		"insert":       {file, Edit{Op: Insert, ID: "n", Kind: Prose, Source: "B", After: "b2"}, file + "\nB\n"},
		"orphan":       {file, Edit{Op: Insert, ID: "n", Kind: Prose, Source: "B", After: "gone"}, file + "\nB\n"},
		"delete":       {file, Edit{Op: Delete, ID: "b2"}, head + "A\n"},
		"move":         {file, Edit{Op: Move, ID: "b1", After: "b2"}, head + "\n'''starlark\nx\n'''\n\nA\n"},
	} {
		t.Run(name, func(t *testing.T) {
			n := parse(t, md(c.text))
			c.edit.Source = md(c.edit.Source)
			if err := n.Apply(c.edit); err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(md(c.want), n.String()); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestBadEditsChangeNothing(t *testing.T) {
	const text = "A\n```starlark\nx\n```"
	for _, e := range []Edit{
		{}, {Op: "paint", ID: "b1"}, {Op: SetSource, ID: "gone"}, {Op: Delete, ID: "gone"},
		{Op: Move, ID: "b1", After: "b1"}, {Op: Move, ID: "b2", After: "gone"},
		{Op: Insert, ID: "b1", Kind: Cell}, {Op: Insert, Kind: Cell}, {Op: Insert, ID: "n", Kind: "picture"},
	} {
		n := parse(t, text)
		if err := n.Apply(e); err == nil || n.String() != text {
			t.Errorf("%+v gives %v and %q", e, err, n)
		} else if e.ID == "gone" && !errors.Is(err, ErrGone) {
			t.Errorf("%+v gives %v", e, err)
		}
	}
}

func TestRenameKeepsTheLayout(t *testing.T) {
	const text = "---\npith: 1\n---\nA\n\n\n~~~starlark\nx\n~~~\n"
	n := parse(t, text)
	n.Rename([]string{"b2", "b1"})
	if n.String() != text || n.Line("b1") != 8 {
		t.Errorf("the cell is on line %d of %q", n.Line("b1"), n)
	}
	n.Blocks[1].Source = "y"
	if want := strings.Replace(text, "x", "y", 1); n.String() != want {
		t.Errorf("got %q, want %q", n, want)
	}
}

// awkward draws text made of the lines that change how Markdown reads what follows.
func awkward() *rapid.Generator[string] {
	line := rapid.Custom(func(t *rapid.T) string {
		return rapid.SampledFrom([]string{"", "", "", "", " ", "  ", "    ", "\t", "> ", "- ", "1. "}).Draw(t, "prefix") +
			md(rapid.SampledFrom([]string{
				"", "", "x = 1", "é", "'''", "''''", "~~~", "'''starlark", "'''starlark", "''''starlark", "~~~starlark", "'''go",
				"---", "a: b", "<!--", "-->", "<div>", "<pre>", "<SCRIPT>", "<?", "<!A", "<![CDATA[", "[a]: b", "# T", "===",
			}).Draw(t, "text"))
	})
	return rapid.Custom(func(t *rapid.T) string {
		return strings.Join(rapid.SliceOfN(line, 0, 12).Draw(t, "lines"), rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "newline"))
	})
}

func TestAnyEditsReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := awkward().Draw(t, "file")
		n := parse(t, text)
		if n.String() != text {
			t.Fatalf("unedited, it is written as %q", n)
		}
		for step := range rapid.IntRange(1, 6).Draw(t, "edits") {
			ids := []string{""}
			for _, b := range n.Blocks {
				ids = append(ids, b.ID)
			}
			e := Edit{
				Op:     rapid.SampledFrom([]Op{SetSource, Insert, Delete, Move}).Draw(t, "op"),
				ID:     rapid.SampledFrom(ids).Draw(t, "id"),
				After:  rapid.SampledFrom(ids).Draw(t, "after"),
				Kind:   rapid.SampledFrom([]Kind{Prose, Cell}).Draw(t, "kind"),
				Source: rapid.OneOf(awkward(), rapid.String()).Draw(t, "source"),
			}
			if e.Op == Insert {
				e.ID = fmt.Sprint("new", step)
			}
			if n.Apply(e) != nil {
				continue
			}
			again := parse(t, n.String())
			if diff := cmp.Diff(sources(n.Cells()), sources(again.Cells())); diff != "" {
				t.Fatalf("the cells of %q differ: %s", n, diff)
			}
			all := strings.Join(sources(again.Blocks), "\n")
			for _, b := range n.Blocks {
				if slices.ContainsFunc(strings.Fields(b.Source), func(w string) bool { return !strings.Contains(all, w) }) {
					t.Fatalf("%q lost some of %q", n, b.Source)
				}
			}
		}
	})
}

func TestMatch(t *testing.T) {
	cells := func(sources ...string) (blocks []Block) {
		for _, source := range sources {
			blocks = append(blocks, Block{Kind: Cell, Source: source})
		}
		return blocks
	}
	earlier := cells("x", "m = train(m, epochs=1)", "x", "gone()", "a + b")
	later := append(cells("a + b", "m = train(n, epochs=2, seed=1)", "x", "m = train(m, epochs=3)", "x", "x"), Block{Kind: Prose, Source: "gone()"})
	if diff := cmp.Diff([]int{4, -1, 0, 1, 2, -1, -1}, Match(earlier, later)); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff([]int{0, -1, 1, 2}, Match(cells("x = 1", "x = 2", "x"), cells("x = 1", "x", "x = 2", "x"))); diff != "" {
		t.Error("copies are not told apart:", diff)
	}
}

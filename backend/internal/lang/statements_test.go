package lang

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestStatements(t *testing.T) {
	// Each statement is its line, then what it defines, uses and changes.
	for source, want := range map[string][]string{
		"# nothing\n":                                    nil,
		"a = 1; b = a\n\n# why\nc = [\nb,\n]":            {"1 [a b] [] []", "4 [c] [b] []"},
		"s = '''\nx = 1\n'''; t = s\nu = ()":             {"1 [s t] [] []", "4 [u] [] []"},
		"def f(xs):\n  xs.append(1)\n  seen[1].add(2)":   {"1 [f] [seen] [seen] def"},
		"for k in ks:\n  d[k] = 1\nelse_ = d.get(1)":     {"1 [k] [d ks] [d]", "3 [else_] [d] []"},
		"def f():\n\nx = (1 +\nif a:\n  b\nelse:\n  c=1": {"1 [f] [] [] fault", "3 [x] [] [] fault", "4 [c] [a b c] []"},
	} {
		var got []string
		for _, s := range Statements(source) {
			text := fmt.Sprint(s.Line, s.Defines, s.Uses, s.Changes)
			if s.Function {
				text += " def"
			} else if s.Fault != nil {
				text += " fault"
			}
			got = append(got, text)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%q:\n%s", source, diff)
		}
	}
}

func FuzzStatements(f *testing.F) {
	f.Add("a = 1; b = a\ndef f(x):\n  rows.append(x)\n\nif a:\n  pass\nelse:\n  b = (\n")
	f.Fuzz(func(t *testing.T, source string) {
		var pieces []string
		for _, s := range Statements(source) {
			pieces = append(pieces, s.Source)
		}
		if !strings.HasSuffix(strings.ReplaceAll(source, "\r", " "), strings.Join(pieces, "\n")) {
			t.Errorf("%q is cut into %q", source, pieces)
		}
	})
}

func TestABlankSaysWhatToDo(t *testing.T) {
	above, err := Run(t.Context(), "def f():\n  "+Blank, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	const want = `this exercise is not answered yet; replace fail("Write your answer here") with your code (in f, on line 2 of the cell that defines it)`
	if _, err := Run(t.Context(), "sorted([1], key=lambda x: f())", above.Values, nil); err == nil || err.Error() != want {
		t.Errorf("got %v", err)
	}
}

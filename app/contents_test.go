package app

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"pith/backend/notebook"
	"pith/backend/protocol"
	"pith/internal/markdown"
)

func TestOutlineAndValues(t *testing.T) {
	cell := func(id string) notebook.Block { return notebook.Block{ID: id, Kind: notebook.Cell} }
	blocks := []notebook.Block{cell("a"), {ID: "p", Kind: notebook.Prose, Source: "# One *&* `<h2>`\n\n```\n# a comment\n```\n\n***\n\nTwo\n---"},
		cell("b"), cell("c"), cell("d")}
	cells := map[string]protocol.CellState{
		"a": {Status: protocol.Running, Values: []protocol.Value{{Name: "x", Type: "int"}, {Name: "y", Type: "int"}}},
		"b": {Status: protocol.Done, Stale: true, Values: []protocol.Value{{Name: "x", Type: "list"}}},
		"c": {Status: protocol.Failed},
		"d": {Status: protocol.Queued, Stale: true},
	}
	outline := outlineOf(blocks, cells, func(b notebook.Block) []heading { return headingsIn(markdown.New("", "").HTML(b.Source)) })
	if diff := cmp.Diff([]heading{
		{Text: "Start", Level: 1, Block: "a", Nth: -1, Running: []string{"a"}},
		{Text: "One & <h2>", Level: 1, Block: "p"},
		{Text: "Two", Level: 2, Block: "p", Nth: 1, Failed: []string{"c"}, Stale: []string{"b"}},
	}, outline); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff([]definition{
		{protocol.Value{Name: "y", Type: "int"}, "a", false}, {protocol.Value{Name: "x", Type: "list"}, "b", true},
	}, definitionsOf(blocks, cells)); diff != "" {
		t.Error(diff)
	}
}

func TestKeysFindTheirShortcuts(t *testing.T) {
	for _, c := range [][3]string{
		{"", keyName("z", false, false, false), "Undo"},
		{"", keyName("Z", false, false, false), "Undo"}, // with Caps Lock
		{"", keyName("Z", false, false, true), "Redo"},
		{"", keyName("?", false, false, true), "List the keys"},
		{"", keyName("_", true, false, true), "Split at the caret"},
		{"0", keyName("0", false, false, true), "Restart, to free the memory"}, // on a French keyboard
		{"D", "D", "Delete"}, {"", "D", ""}, {"I", "D", ""}, {"", keyName("c", true, false, false), ""},
	} {
		if s, _ := shortcutFor(c[0], c[1]); s.label != c[2] {
			t.Errorf("%q and then %q do %q, not %q", c[0], c[1], s.label, c[2])
		}
	}
}

func TestAPictureIsRefusedByName(t *testing.T) {
	if refusal := trialRefusal("a.png", 10_000_000, true); refusal != "" {
		t.Error(refusal)
	}
	for _, refusal := range []string{trialRefusal("a.png", 10_000_001, true), trialRefusal("a.png", 0, true), trialRefusal("a.png", 5, false)} {
		if !strings.HasPrefix(refusal, "a.png ") {
			t.Errorf("the refusal is %q", refusal)
		}
	}
}

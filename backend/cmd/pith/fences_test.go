package main

import "testing"

func TestAnOpenFenceIsNamedAndTheNotebookStillRuns(t *testing.T) {
	d := newDesk(t)
	d.write("n.pith.md", "\uFEFF# Title\r\n\r\n~~~Starlark\r\nx = 41\r\n~~~\r\n\r\n```starlark\r\nprint(x + 1)")
	d.pith(0, "run", "n").prints("42").says("n.pith.md:7: warning: this fence is never closed")
	if values := d.manifest("n.pith.md").Cells[0].Values; len(values) != 1 || values[0].Summary != "41" {
		t.Errorf("the values are %v", values)
	}
}

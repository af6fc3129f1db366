package server

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pith/backend/internal/store"
	"pith/backend/protocol"
)

// stored returns the sources of the cells whose outputs a workspace's store has for a notebook.
func (b *bench) stored(workspace, name string) (sources []string) {
	b.Helper()
	results, err := store.Open(filepath.Join(b.folder, workspace))
	b.must(err)
	manifest, err := results.Manifest(filepath.Join(b.folder, name))
	b.must(err)
	for _, cell := range manifest.Cells {
		sources = append(sources, cell.Source)
	}
	return sources
}

// withUnsavedEdit returns a tab that has run the first cell, and changed the second in the session alone.
func withUnsavedEdit(t *testing.T) (*bench, *client) {
	b := newBench(t, "one", "two")
	b.server.pace.sync = time.Hour
	c := b.dial()
	c.run(0)
	c.expect("done -")
	c.set(1, "three")
	c.expect("done -")
	return b, c
}

func TestRenameTakesEditsOutputsAndTabsAlong(t *testing.T) {
	b, c := withUnsavedEdit(t)
	b.write("taken.pith.md", "mine")
	b.must(os.Symlink("nowhere", filepath.Join(b.folder, "dangling.pith.md")))
	for name, want := range map[string]int{
		"taken": http.StatusConflict, "dangling": http.StatusConflict, "a": http.StatusOK,
		"sub/b": http.StatusBadRequest, "..": http.StatusBadRequest, "": http.StatusBadRequest, strings.Repeat("x", 201): http.StatusBadRequest,
	} {
		if status, answer := b.act("/rename/a.pith.md", "name="+name); status != want {
			t.Errorf("the name %q answers %d: %s", name, status, answer.Text)
		}
	}
	c.set(1, "four")
	c.expect("done -")
	if status, answer := b.act("/rename/a.pith.md", "name=b+%231"); status != http.StatusOK || answer.Notes != nil {
		t.Fatal(status, answer)
	}
	c.await("the new address", func() bool { return c.State.Closed && c.State.MovedTo == "/notebook/b%20%231.pith.md" })
	if got := b.tree(); !slices.Equal(got, []string{"b #1.pith.md", "dangling.pith.md", "taken.pith.md"}) || b.read("taken.pith.md") != "mine" {
		t.Errorf("the folder holds %q", got)
	}
	if got := b.read("b #1.pith.md"); got != notebookText("one", "four") {
		t.Errorf("the notebook is %q", got)
	}
	if now, old := b.stored(".", "b #1.pith.md"), b.stored(".", "a.pith.md"); !slices.Equal(now, []string{"one"}) || old != nil {
		t.Errorf("the outputs are those of %q, and %q are left behind", now, old)
	}
}

func TestDuplicateHasUnsavedEditsAndOutputs(t *testing.T) {
	b, _ := withUnsavedEdit(t)
	for _, want := range []string{"a-copy.pith.md", "a-copy-2.pith.md"} {
		_, answer := b.act("/duplicate/a.pith.md", "")
		if answer.Notebook != want || b.read(want) != notebookText("one", "three") || !slices.Equal(b.stored(".", want), []string{"one"}) {
			t.Errorf("%+v holds %q, with the outputs of %q", answer, b.read(want), b.stored(".", want))
		}
	}
	if _, text := b.get("/source/a.pith.md"); text != notebookText("one", "three") || b.stored(".", "a.pith.md") == nil {
		t.Errorf("the original is %q", text)
	}
}

func TestDeleteCanBeUndone(t *testing.T) {
	b, c := withUnsavedEdit(t)
	link := b.share("a.pith.md")
	_, deleted := b.act("/delete/a.pith.md", "")
	c.await("the end", func() bool { return c.State.Closed && c.State.MovedTo == "" })
	if status, _ := b.get(link + "/"); b.tree() != nil || status != http.StatusNotFound {
		t.Errorf("the folder holds %q, and the link answers %d", b.tree(), status)
	}

	b.restart(func(*Options) {})
	b.act("/", "name=a")
	if _, page := b.get("/"); !strings.Contains(page, `action="`+deleted.Undo+`"`) || b.stored(".", "a.pith.md") != nil {
		t.Errorf("a new notebook has the old outputs, or the list lacks %s", deleted.Undo)
	}
	_, restored := b.act(deleted.Undo, "")
	if restored.Text != "Restored a.pith.md as a-2.pith.md." || b.read("a-2.pith.md") != notebookText("one", "three") ||
		!slices.Equal(b.stored(".", "a-2.pith.md"), []string{"one"}) || !strings.Contains(b.read("a.pith.md"), "# a") {
		t.Errorf("%+v, and the folder holds %q", restored, b.tree())
	}
	if _, page := b.get(link + "/"); !strings.Contains(page, `data-notebook="a-2.pith.md"`) {
		t.Errorf("the link shows %s", page)
	}
	if status, _ := b.act(deleted.Undo, ""); status != http.StatusNotFound {
		t.Errorf("a second undo answers %d", status)
	}
}

func TestOutputsStayInANestedWorkspace(t *testing.T) {
	b := newBench(t)
	b.write("lab/x.pith.md", notebookText("one"))
	inner, err := store.Open(filepath.Join(b.folder, "lab"))
	b.must(err)
	b.must(inner.SaveManifest(filepath.Join(b.folder, "lab", "x.pith.md"), &store.Manifest{Cells: []store.CellRecord{{Source: "one"}}}))
	b.act("/rename/lab/x.pith.md", "name=y")
	b.act("/duplicate/lab/y.pith.md", "")
	_, deleted := b.act("/delete/lab/y.pith.md", "")
	b.act(deleted.Undo, "")
	for _, name := range []string{"lab/y.pith.md", "lab/y-copy.pith.md"} {
		if !slices.Equal(b.stored("lab", name), []string{"one"}) || b.stored(".", name) != nil {
			t.Errorf("%s has %q in its store, and %q in the outer one", name, b.stored("lab", name), b.stored(".", name))
		}
	}
}

func TestMovingANotebookAsksBeforeItLosesAnything(t *testing.T) {
	refused := func(b *bench, name string, want int, why string) {
		t.Helper()
		for _, route := range []string{"/rename/", "/delete/"} {
			if status, answer := b.act(route+name, "name=b"); status != want || !strings.Contains(answer.Text, why) {
				t.Errorf("%s%s answers %d: %s", route, name, status, answer.Text)
			}
		}
	}
	b, _ := withUnsavedEdit(t)
	b.write("a.pith.md", notebookText("one", "theirs"))
	refused(b, "a.pith.md", http.StatusConflict, "not saved")
	b.must(os.Symlink("a.pith.md", filepath.Join(b.folder, "alias.pith.md")))
	refused(b, "alias.pith.md", http.StatusConflict, "It leads to a.pith.md")

	b = newBench(t, "stream()")
	c := b.dial()
	c.do(protocol.ActionRunAll)
	c.expect("running")
	if _, page := b.get("/"); !strings.Contains(page, ">Running<") {
		t.Error("the list does not mark it as running")
	}
	refused(b, "a.pith.md", http.StatusLocked, "is running")
	if status, _ := b.act("/rename/a.pith.md", "name=b&interrupt=yes"); status != http.StatusOK || b.stored(".", "b.pith.md") == nil {
		t.Errorf("with leave to interrupt: %d, and the outputs of %q", status, b.stored(".", "b.pith.md"))
	}
}

package server

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pith/backend/notebook"
	"pith/backend/protocol"
)

func (b *bench) expectFile(cells ...string) {
	b.Helper()
	if got, want := b.read("a.pith.md"), notebookText(cells...); got != want {
		b.Fatalf("the file holds %q, not %q", got, want)
	}
}

func TestEditsReachTheFileAndOtherTabs(t *testing.T) {
	b := newBench(t, "a", "b")
	file := filepath.Join(b.folder, "a.pith.md")
	b.must(os.Chmod(file, 0o600))
	one, two := b.dial(), b.dial()
	one.set(0, "one")
	two.set(1, "two")
	for _, c := range []*client{one, two} {
		c.await("both edits", func() bool { return c.Blocks[0].Source == "one" && c.Blocks[1].Source == "two" })
		c.expectSave(protocol.Saved)
	}
	b.expectFile("one", "two")
	if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 {
		t.Error("saving changed the file's permissions")
	}
}

func TestAChangeOnDiskIsLoaded(t *testing.T) {
	b := newBench(t, "a = f(1, 2)", "b = 1")
	c := b.dial()
	c.do(protocol.ActionRunAll)
	c.expect("done done")
	b.write("a.pith.md", notebookText("new", "a = f(1, 3)", "b = 1"))
	c.expect("- done* done")
}

func TestAConflictWaitsForAChoice(t *testing.T) {
	for action, want := range map[protocol.Action]string{protocol.ActionKeepMine: "x = f(mine)", protocol.ActionUseFile: "x = f(theirs)"} {
		b := newBench(t, "x = f(0)")
		b.server.pace.sync = time.Hour
		c := b.dial()
		c.set(0, "x = f(mine)")
		c.expectSave(protocol.SavePending)
		b.write("a.pith.md", notebookText("x = f(theirs)"))
		b.dial() // A new tab has the server look at the file.
		c.expectSave(protocol.SaveConflict)
		b.expectFile("x = f(theirs)")
		c.do(action)
		c.expectSave(protocol.Saved)
		if b.expectFile(want); c.Blocks[0].Source != want {
			t.Errorf("after %s the page has %q", action, c.Blocks[0].Source)
		}
	}
}

func TestTypingBeforeAChangeOnDiskIsHeardOfKeepsBoth(t *testing.T) {
	b := newBench(t, "x = f(0)")
	c, witness := b.dial(), b.dial()
	b.write("a.pith.md", notebookText("x = f(0, theirs)"))
	witness.await("the change", func() bool { return witness.Blocks[0].Source == "x = f(0, theirs)" })
	c.set(0, "x = f(0) # mine")
	c.expectSave(protocol.Saved)
	b.expectFile("x = f(0, theirs) # mine")
}

func TestAnOpenFenceIsNamedUntilItIsClosed(t *testing.T) {
	b := newBench(t, "a")
	c := b.dial()
	b.write("a.pith.md", "# Title\n\n```starlark\na\n")
	c.await("the warning", func() bool {
		return strings.HasPrefix(c.State.FileProblem, "Line 3 of the file: this fence is never closed")
	})
	c.edit(notebook.Edit{Op: notebook.Insert, ID: "n", Kind: notebook.Prose, Source: "End", After: c.id(0)})
	c.await("the repair", func() bool { return c.State.FileProblem == "" })
	if got := b.read("a.pith.md"); got != "# Title\n\n```starlark\na\n```\n\nEnd\n" {
		t.Errorf("the file holds %q", got)
	}
}

func TestAFileThatCannotBeLoadedIsLeftAlone(t *testing.T) {
	b := newBench(t, "a")
	c := b.dial()
	const newer = "---\npith: 2\n---\n"
	b.write("a.pith.md", newer)
	c.expectSave(protocol.SaveConflict)
	c.do(protocol.ActionUseFile)
	c.do(protocol.ActionKeepMine)
	c.set(0, "b")
	if c.expectSave(protocol.SaveConflict); b.read("a.pith.md") != newer {
		t.Error("the newer file was overwritten")
	}

	b.must(os.Remove(filepath.Join(b.folder, "a.pith.md")))
	c.await("the deletion", func() bool { return strings.Contains(c.State.SaveProblem, "deleted") })
	c.do(protocol.ActionKeepMine)
	c.expectSave(protocol.Saved)
	b.expectFile("b")
}

func TestAFailedSaveIsShownAndTriedAgain(t *testing.T) {
	b := newBench(t, "a")
	c := b.dial()
	// A folder in the file's place stops even a user whom permissions do not.
	file := filepath.Join(b.folder, "a.pith.md")
	b.must(os.Rename(file, file+".aside"))
	b.must(os.Mkdir(file, 0o777))
	c.set(0, "b")
	if c.expectSave(protocol.SaveFailed); c.State.SaveProblem == "" {
		t.Error("no cause is given")
	}
	b.must(os.Remove(file))
	b.must(os.Rename(file+".aside", file))
	c.expectSave(protocol.Saved)
	b.expectFile("b")
}

func TestANotebookTooLargeToOpenIsNotWritten(t *testing.T) {
	b := newBench(t, "a", "b")
	b.server.pace.sync = 300 * time.Millisecond
	c := b.dial()
	half := "#" + strings.Repeat("x", maxNotebookBytes/2-1) // The fences take it past the limit.
	c.set(0, half)
	c.set(1, half)
	if c.expectSave(protocol.SaveFailed); !strings.Contains(c.State.SaveProblem, "limit of 16 MiB") || len(b.read("a.pith.md")) > maxNotebookBytes {
		t.Errorf("the problem is %q", c.State.SaveProblem)
	}
	c.set(0, "a")
	c.set(1, "c")
	c.expectSave(protocol.Saved)
	b.expectFile("a", "c")
}

func TestStoppingLosesNoEdit(t *testing.T) {
	b := newBench(t, "a")
	b.server.pace.sync = time.Hour
	c := b.dial()
	c.set(0, "b")
	c.expectSave(protocol.SavePending)
	b.restart(func(*Options) {})
	b.expectFile("b")

	b.server.pace.sync = time.Hour
	c = b.dial()
	c.set(0, "mine")
	c.expectSave(protocol.SavePending)
	b.write("a.pith.md", notebookText("theirs"))
	err := b.stop()
	b.expectFile("theirs")
	rescued, _ := filepath.Glob(filepath.Join(b.folder, "a.unsaved-*.pith.md"))
	if len(rescued) != 1 || err == nil || !strings.Contains(err.Error(), filepath.Base(rescued[0])) {
		t.Fatalf("stopping said %v, and left %v", err, rescued)
	}
	if got := b.read(filepath.Base(rescued[0])); got != notebookText("mine") {
		t.Errorf("the rescued file holds %q", got)
	}
}

package main

import (
	"bytes"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"pith/backend/protocol"
)

const ownMountsVariable = "PITH_TEST_OWN_MOUNTS"

// smallDisk returns a desk on a disk of 8 MB, or runs the whole test in a process that may mount one and returns false.
func smallDisk(t *testing.T) (desk, bool) {
	d := newDesk(t)
	if os.Getenv(ownMountsVariable) != "" {
		if err := syscall.Mount("tmpfs", d.folder, "tmpfs", 0, "size=8m"); err != nil {
			t.Skip("cannot mount a disk:", err)
		}
		t.Cleanup(func() { _ = syscall.Unmount(d.folder, syscall.MNT_DETACH) })
		return d, true
	}
	inner := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	inner.Env = append(os.Environ(), ownMountsVariable+"=1", "XDG_CACHE_HOME="+d.folder)
	inner.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	switch output, err := inner.CombinedOutput(); {
	case inner.ProcessState == nil || bytes.Contains(output, []byte("--- SKIP")):
		t.Skipf("this system lets no test mount a disk: %v\n%s", err, output)
	case err != nil:
		t.Fatalf("%s", output)
	}
	return d, false
}

// fill takes all the room on the disk, and returns the function that gives it back.
func (d desk) fill() (free func()) {
	if err := os.WriteFile(d.path("filler"), make([]byte, 9<<20), 0o666); !errors.Is(err, syscall.ENOSPC) {
		d.Fatalf("filling the disk gives %v", err)
	}
	return func() { d.must(os.Remove(d.path("filler"))) }
}

func TestAFullDiskLosesNothing(t *testing.T) {
	t.Parallel()
	d, inside := smallDisk(t)
	if !inside {
		return
	}
	d.notebook(tinyTrain, readsAgain, `export(m, "m.onnx")`)
	d.pith(0, "run", "n", "--set", "seed=2")
	d.pith(0, "run", "n")
	exported, saved := d.read("m.onnx"), d.read("n.pith.md")
	s := d.serve()
	page := new(tab).connect(s)

	free := d.fill()
	d.pith(statusFailed, "run", "n", "--set", "seed=1").prints("True").
		says(trains, "where the next run finds it", "export: cannot write m.onnx: the disk is full", "could not be recorded")
	d.pith(statusFailed, "export", "n", "-o", "n.zip").says("cannot write n.zip: the disk is full")
	page.add(" # typed")
	if page.awaitSave(protocol.SaveFailed); !strings.Contains(page.State.SaveProblem, "the disk is full") {
		t.Errorf("the page says %q", page.State.SaveProblem)
	}
	for _, path := range []string{"/upload?name=up.pith.md", "/duplicate/n.pith.md"} {
		if answer := s.ask(http.MethodPost, path, "# Title"); !strings.Contains(answer, "disk") {
			t.Errorf("%s answers %s", path, answer)
		}
	}
	if d.read("m.onnx") != exported || d.read("n.pith.md") != saved {
		t.Error("a file was changed")
	}

	d.pith(0, "gc", "--grace", "0").prints("no notebook refers to: 2") // It needs no room itself.
	page.awaitSave(protocol.Saved)
	free()
	d.pith(0, "run", "n", "--set", "seed=1").neverSays(opensDevice)
	if !strings.Contains(d.read("n.pith.md"), "# typed") || d.results() != 4 {
		t.Errorf("there are %d results, and the notebook is %s", d.results(), d.read("n.pith.md"))
	}
}

// No file may pass 50 kB, in the cache either, so the model has nowhere to go. This works where mounting does not.
func TestATrainingThatCannotBeStoredStillServesItsRun(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	d := newDesk(t)
	d.notebook(tinyTrain, readsAgain)
	limited := d.command("run", "n")
	limited.Path, limited.Args = "/bin/sh", append([]string{"sh", "-c", `ulimit -f 100 && exec "$0" "$@"`}, limited.Args...)
	output, err := limited.CombinedOutput()
	ending{t, "", string(output)}.says("train: the result is not stored yet", "the disk is full", "True")
	d.must(err)
	d.pith(0, "run", "n").says(trains).prints("True").neverSays("damaged")
}

func TestAClassStartsAgainOnAFullDisk(t *testing.T) {
	t.Parallel()
	d, inside := smallDisk(t)
	if !inside {
		return
	}
	d.write("roster.csv", "Name\nStudent A\n")
	d.notebook("work = 1")
	s := d.serve("--class", "roster.csv")
	links := s.ask(http.MethodGet, "/class/links.csv", "")
	d.write(".pith-class/students/student-a/n.pith.md", d.read("n.pith.md"))
	s.end(os.Kill)

	d.fill()
	s = d.serve("--class", "roster.csv") // It has another port, which cannot be written to links.csv.
	if _, token, _ := strings.Cut(links, "?token="); token == "" || !strings.HasSuffix(s.ask(http.MethodGet, "/class/links.csv", ""), token) {
		t.Errorf("the link is no longer that of %q", links)
	}
	if text := s.ask(http.MethodGet, "/student/student-a/source/n.pith.md", ""); text != d.read("n.pith.md") {
		t.Errorf("the student's notebook is %q", text)
	}
}

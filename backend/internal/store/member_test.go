package store

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func call(name string) Request { return Request{Function: name} }

func keyOf(name string) string {
	key, _ := call(name).Key()
	return key
}

func sized(name string, bytes int) *Result {
	return &Result{Request: call(name), Files: map[string][]byte{ModelFile: []byte(strings.Repeat("x", bytes))}}
}

func begin(t *testing.T, s *Store, name string) *Claim {
	t.Helper()
	c, err := s.Claim(t.Context(), keyOf(name), func() {})
	must(t, err)
	t.Cleanup(c.Release)
	return c
}

// produce makes a call as a cell does.
func produce(t *testing.T, s *Store, name string, bytes int) {
	t.Helper()
	c := begin(t, s, name)
	must(t, c.Finish(sized(name, bytes)))
	c.Release()
}

// exit gives up what the end of the store's process would.
func exit(s *Store) {
	if s.lease.lock != nil {
		_ = s.lease.lock.Close()
	}
	if s.held.retry != nil {
		s.held.retry.Stop()
	}
}

// student joins a folder inside the owner's, as a class does.
func student(t *testing.T, owner, name string, quota int64) *Store {
	t.Helper()
	folder := filepath.Join(owner, ".class", name)
	must(t, Join(folder, owner, quota))
	return open(t, folder)
}

// refer writes a notebook, and a manifest in which its cell has made some calls.
func refer(t *testing.T, s *Store, notebook string, names ...string) {
	t.Helper()
	cell := CellRecord{Source: "x = " + strings.Join(names, "() + ") + "()"}
	for _, name := range names {
		cell.Results = append(cell.Results, keyOf(name))
	}
	must(t, write(s.named(notebook), []byte("```starlark\r\n"+cell.Source+"\r\n```\r\n")))
	must(t, s.SaveManifest(s.named(notebook), &Manifest{Cells: []CellRecord{cell}}))
}

func TestAMemberReachesAResultOnlyByMakingItsCall(t *testing.T) {
	folder := t.TempDir()
	a, b := student(t, folder, "a", 0), student(t, folder, "b", 0)
	produce(t, a, "train", 10)
	if _, err := open(t, folder).Result(keyOf("train")); err != nil || !absent(a.path("results")) {
		t.Fatalf("the result is not in the owner's store alone: %v", err)
	}
	extracted := func(s *Store) (files int) {
		_, err := s.Extract("n.pith.md", &Manifest{Cells: []CellRecord{{Results: []string{keyOf("train")}}}}, nil, func(name string, _ []byte) {
			files += strings.Count(name, "/results/")
		})
		must(t, err)
		return files
	}
	_, whole := b.Result(keyOf("train"))
	_, part := b.File(keyOf("train"), ModelFile)
	if !errors.Is(whole, ErrMissing) || !errors.Is(part, ErrMissing) || extracted(b) != 0 {
		t.Errorf("the key alone gives %v and %v, and %d files of a bundle", whole, part, extracted(b))
	}
	_, err := b.Find(call("train"))
	must(t, err)
	if server := open(t, b.workspace); extracted(server) != 2 || server.ResultBytes() != 0 || a.ResultBytes() == 0 {
		t.Errorf("after the call there are %d files, charged as %d and %d", extracted(server), a.ResultBytes(), server.ResultBytes())
	}
}

func TestMembershipMovesWithTheClassAndNotWithOneFolder(t *testing.T) {
	before, after := filepath.Join(t.TempDir(), "x"), filepath.Join(t.TempDir(), "y")
	produce(t, student(t, before, "a", 1e6), "train", 10)
	must(t, os.Rename(before, after))
	a := open(t, filepath.Join(after, ".class", "a"))
	if _, err := a.Result(keyOf("train")); err != nil || a.quota != 1e6 {
		t.Errorf("after the move: %v, and the limit is %d", err, a.quota)
	}
	copied := filepath.Join(after, ".class", "copy")
	must(t, os.CopyFS(copied, os.DirFS(a.workspace)))
	if open(t, copied).Member() {
		t.Error("a copy of the folder is a member")
	}
	if Join(after, after, 0) == nil || Join(copied, a.workspace, 0) == nil || Join(copied, after, -1) == nil {
		t.Error("a store joined itself, or a member, or with a negative limit")
	}

	must(t, os.Truncate(a.path(memberName), 20))
	if _, err := Open(a.workspace); err == nil || !strings.Contains(err.Error(), "member.json is damaged") {
		t.Errorf("a damaged membership gives %v", err)
	}
	if again := student(t, after, "a", 5); again.quota != 5 {
		t.Errorf("joining again leaves the limit at %d", again.quota)
	}
}

func TestTheLimitStopsNewWorkAndLetsEditsThrough(t *testing.T) {
	folder := t.TempDir()
	a, b := student(t, folder, "a", 1<<20), student(t, folder, "b", 1<<20)
	produce(t, b, "theirs", 10)
	must(t, a.Export(a.named("small.csv"), []byte("1"), false))
	before, _ := a.Usage()
	must(t, a.Export(a.named("m.onnx"), make([]byte, 100*block), false))
	if after, quota := a.Usage(); after-before != 101*block || quota != 1<<20 { // with its record
		t.Errorf("100 blocks raise the usage by %d, of %d", after-before, quota)
	}
	c := begin(t, a, "long")
	if err := c.SaveCheckpoint(sized("long", 10<<20)); !errors.Is(err, ErrNoRoom) {
		t.Errorf("a checkpoint far past the limit gives %v", err)
	}
	must(t, c.Finish(sized("long", 2<<20))) // Work that was let in is kept.
	c.Release()

	_, claimed := a.Claim(t.Context(), keyOf("next"), nil)
	for what, err := range map[string]error{
		"a call": claimed, "a file": a.Admit(1), "an export": a.Export(a.named("new.csv"), []byte("1"), false),
		"a huge notebook": a.AdmitEdit(a.named("n.pith.md"), editMargin),
		"huge outputs":    a.SaveManifest(a.named("n.pith.md"), &Manifest{Cells: []CellRecord{{Source: strings.Repeat("x", outputMargin)}}}),
	} {
		if !errors.Is(err, ErrNoRoom) || !strings.Contains(err.Error(), "the disk limit is 1.0 MB") {
			t.Errorf("%s gives %v", what, err)
		}
	}
	_, found := a.Find(call("theirs"))
	must(t, errors.Join(found, a.AdmitEdit(a.named("n.pith.md"), 1<<20), a.Export(a.named("small.csv"), []byte("2"), false), b.Admit(block)))
	refer(t, a, "n.pith.md", "long")
}

func TestReclaimGivesBackWhatAMemberNoLongerNeeds(t *testing.T) {
	folder := t.TempDir()
	a, b := student(t, folder, "a", 0), student(t, folder, "b", 0)
	for _, name := range []string{"listed", "dropped", "shared", "running"} {
		produce(t, a, name, 10*block)
	}
	produce(t, b, "theirs", 1)
	exit(a)
	exit(b)
	refer(t, a, "n.pith.md", "listed")
	refer(t, b, "n.pith.md", "shared")
	worker := open(t, a.workspace)
	defer exit(worker)
	_, err := worker.Find(call("running"))
	must(t, errors.Join(err, open(t, a.workspace).Reclaim()))
	expectResults(t, a, "listed", "running", "shared", "theirs")
	if got := a.ResultBytes(); got != 2*12*block {
		t.Errorf("two results of 12 blocks count for %d", got)
	}
}

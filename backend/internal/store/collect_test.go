package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// expectResults checks which calls have a result or a checkpoint.
func expectResults(t *testing.T, s *Store, want ...string) {
	t.Helper()
	keys, err := list(s.owner.path("results"))
	must(t, err)
	var got []string
	for _, key := range keys {
		for _, folder := range []string{s.resultFolder(key), filepath.Join(s.resultFolder(key), checkpointName)} {
			if r, err := readResult(folder); err == nil {
				got = append(got, r.Request.Function)
			}
		}
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("the store has %q, not %q", got, want)
	}
}

// age makes everything at a path a month old.
func age(t *testing.T, path string) {
	t.Helper()
	must(t, filepath.WalkDir(path, func(inner string, _ fs.DirEntry, err error) error {
		return errors.Join(err, os.Chtimes(inner, time.Time{}, time.Now().Add(-30*24*time.Hour)))
	}))
}

func contents(t *testing.T, folder string) map[string]string {
	t.Helper()
	files := map[string]string{}
	must(t, filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var content []byte
			content, err = os.ReadFile(path)
			files[path] = Sum(content)
		}
		return err
	}))
	return files
}

func collect(t *testing.T, s *Store, sweep Sweep) (counts map[Fate]int) {
	t.Helper()
	report, err := s.Collect(t.Context(), sweep)
	must(t, err)
	counts = map[Fate]int{}
	for _, item := range report.Items {
		counts[item.Fate]++
	}
	return counts
}

func interrupt(t *testing.T, s *Store, name string, bytes int) {
	t.Helper()
	c := begin(t, s, name)
	must(t, c.SaveCheckpoint(sized(name, bytes)))
	c.Release()
}

func TestCollectKeepsExactlyWhatIsWanted(t *testing.T) {
	folder := t.TempDir()
	s, a, left := open(t, folder), student(t, folder, "a", 0), student(t, folder, "left", 0)
	for _, name := range []string{"listed", "unlisted", "student", "left", "trashed", "renamed", "deleted", "builtin", "recent", "leased"} {
		produce(t, s, name, 1)
	}
	search := begin(t, s, "search")
	produce(t, s, "candidate", 1)
	must(t, search.Finish(sized("search", 1)))
	search.Release()
	interrupt(t, s, "interrupted", 1)
	interrupt(t, s, "abandoned", 1)
	exit(s)

	refer(t, s, "n.pith.md", "listed", "search", "interrupted")
	refer(t, a, "n.pith.md", "student")
	refer(t, left, "n.pith.md", "left")
	refer(t, s, ".pith/trash/1/n.pith.md", "trashed")
	refer(t, s, "old.pith.md", "renamed")
	refer(t, s, "deleted.pith.md", "deleted")
	refer(t, s, "tour.pith.md", "builtin")
	must(t, errors.Join(os.Mkdir(s.named("deep"), 0o777), os.Rename(s.named("old.pith.md"), s.named("deep/new.pith.md")),
		os.Remove(s.named("deleted.pith.md")), os.Remove(s.named("tour.pith.md")), os.RemoveAll(left.workspace)))
	bundle := open(t, s.named("x-bundle"))
	produce(t, bundle, "bundled", 1)
	exit(bundle)

	worker, earlier := open(t, folder), open(t, folder)
	defer exit(worker)
	_, err := worker.Find(call("leased"))
	age(t, folder)
	_, other := earlier.Find(call("recent"))
	exit(earlier)
	must(t, errors.Join(err, other))

	sweep := Sweep{Grace: UsualGrace, DryRun: true, BuiltIn: func(name string) bool { return name == "tour.pith.md" }}
	want := map[Fate]int{FreedResult: 3, FreedCheckpoint: 1, FreedOutputs: 1, FreedLeaving: 1, KeptReferred: 8, KeptInUse: 1, KeptRecent: 1}
	before := contents(t, folder)
	if diff := cmp.Diff(want, collect(t, s, sweep)) + cmp.Diff(before, contents(t, folder)); diff != "" {
		t.Errorf("a dry run: %s", diff)
	}
	sweep.DryRun = false
	if diff := cmp.Diff(want, collect(t, a, sweep)); diff != "" {
		t.Error(diff)
	}
	expectResults(t, s, "listed", "search", "candidate", "interrupted", "student", "trashed", "renamed", "builtin", "recent", "leased")
	expectResults(t, bundle, "bundled")

	exit(worker)
	must(t, s.EmptyTrash())
	sweep.Grace = 0
	collect(t, s, sweep)
	expectResults(t, s, "listed", "search", "candidate", "interrupted", "student", "renamed", "builtin")
	if names, _ := list(s.path("leases")); names != nil {
		t.Errorf("the leases %q are left", names)
	}
}

func TestCollectFreesNothingOnDoubtfulWord(t *testing.T) {
	const later = `{"format": 2, "cells": "other"}`
	for _, c := range []struct{ glob, content, want string }{
		{".pith/manifests/*", "", "run n.pith.md again"},
		{".pith/manifests/*", later, "newer Pith (format 2"},
		{".class/a/.pith/manifests/*", `{"sha256": "0", "value": {}}`, "is damaged"},
		{".class/a/.pith/format.json", later, "newer Pith (format 2"},
		{".pith/members/*", "{", "is damaged"},
		{".pith/results/" + keyOf("listed") + "/result.json", later, "newer Pith (format 2"},
	} {
		folder := t.TempDir()
		s := open(t, folder)
		produce(t, s, "listed", 1)
		produce(t, s, "unlisted", 1)
		exit(s)
		refer(t, s, "n.pith.md", "listed")
		refer(t, student(t, folder, "a", 0), "n.pith.md", "listed")
		files, _ := filepath.Glob(filepath.Join(folder, c.glob))
		must(t, os.WriteFile(files[0], []byte(c.content), 0o666))
		before := contents(t, folder)
		_, err := s.Collect(t.Context(), Sweep{})
		if err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), filepath.Base(strings.TrimSuffix(files[0], "/format.json"))) {
			t.Errorf("%s as %q gives %v", c.glob, c.content, err)
		}
		if diff := cmp.Diff(before, contents(t, folder)); diff != "" {
			t.Errorf("%s as %q: %s", c.glob, c.content, diff)
		}
	}
}

func TestCollectRemovesLeavingsAndNothingOfTheUsers(t *testing.T) {
	s := open(t, t.TempDir())
	produce(t, s, "listed", 1)
	exit(s)
	refer(t, s, "n.pith.md", "listed")
	must(t, errors.Join(s.Export(s.named("kept.csv"), []byte("1"), false), s.SaveMemo(s.named("n.pith.md"), s.Memo(""))))
	for _, name := range []string{".notes.json", ".pith-class/links.csv", ".pith/results/notes.txt", ".git/.index.json123456789", "a.csv123456789"} {
		must(t, write(s.named(name), []byte("mine")))
	}
	collect(t, s, Sweep{}) // The lease goes.
	young := s.named(".pith-upload-1/file")
	must(t, write(young, []byte("half")))
	want := contents(t, s.workspace)

	must(t, errors.Join(s.Export(s.named("gone.csv"), []byte("1"), false), os.Remove(s.named("gone.csv")), s.SaveMemo(s.named("gone.pith.md"), s.Memo(""))))
	for _, name := range []string{
		".pith-upload-2/file", "deep/.pith-export-3", ".n.pith.md8674665223082153551", ".pith/manifests/.0a.json8674665223082153551",
		".pith/results/" + keyOf("listed") + "/0123-model.safetensors", ".pith/results/" + keyOf("failed") + "/lock",
	} {
		must(t, write(s.named(name), []byte("half")))
	}
	age(t, s.workspace)
	must(t, os.Chtimes(young, time.Time{}, time.Now()))
	if got := collect(t, s, Sweep{Grace: time.Minute}); got[FreedLeaving] != 8 {
		t.Errorf("the counts are %v", got)
	}
	if diff := cmp.Diff(want, contents(t, s.workspace)); diff != "" {
		t.Error(diff)
	}
}

func TestTheOldestIdleCheckpointsAreEvicted(t *testing.T) {
	s := open(t, t.TempDir())
	running := begin(t, s, "running")
	must(t, running.SaveCheckpoint(sized("running", 1e6)))
	interrupt(t, s, "old", 1e6)
	age(t, s.workspace)
	interrupt(t, s, "recent", 1e6)
	t.Setenv("PITH_CHECKPOINT_GB", "0.0035")
	interrupt(t, s, "new", 1e6)
	expectResults(t, s, "running", "recent", "new")

	t.Setenv("PITH_CHECKPOINT_GB", "0")
	if got := collect(t, s, Sweep{Grace: UsualGrace}); got[FreedCheckpoint] != 2 {
		t.Errorf("the counts are %v", got)
	}
	expectResults(t, s, "running")
}

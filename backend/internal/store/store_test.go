package store

import (
	"context"
	"errors"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"pith/backend/protocol"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, folder string) *Store {
	t.Helper()
	s, err := Open(folder)
	must(t, err)
	return s
}

func claim(t *testing.T, s *Store) *Claim {
	t.Helper()
	c, err := s.Claim(t.Context(), "key", func() { t.Error("waited for a free claim") })
	must(t, err)
	t.Cleanup(c.Release)
	return c
}

func result(content string) *Result {
	return &Result{Device: "cpu", Notes: []string{"<a note>"}, Files: map[string][]byte{"a.json": []byte(content), "b.json": []byte("[]")}}
}

func TestKeyIsTheHashOfSortedJSON(t *testing.T) {
	got, err := Request{Function: "f", Revision: 2, Arguments: map[string]any{"b": float32(0.9), "a": "x"}}.Key()
	if want := Sum([]byte(`{"function":"f","revision":2,"arguments":{"a":"x","b":0.9}}`)); err != nil || got != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
	if got := Sum([]byte("abc")); !strings.HasPrefix(got, "ba7816bf8f01cfea") {
		t.Errorf("%s is not the SHA-256 of abc", got)
	}
}

func TestAnyDamageToAResultIsNoticed(t *testing.T) {
	s := open(t, t.TempDir())
	if _, err := s.Result("key"); !errors.Is(err, ErrMissing) {
		t.Fatalf("an empty store gives %v", err)
	}
	must(t, claim(t, s).Finish(result("[1]")))
	files, _ := filepath.Glob(filepath.Join(s.resultFolder("key"), "*.json"))
	if len(files) != 3 {
		t.Fatalf("the result has the files %q", files)
	}
	for _, file := range files {
		sound, err := os.ReadFile(file)
		must(t, err)
		flipped := []byte(string(sound))
		flipped[len(flipped)*2/3] ^= 1
		for _, damaged := range [][]byte{nil, sound[:len(sound)/2], flipped} {
			must(t, os.WriteFile(file, damaged, 0o666))
			if _, err := s.Result("key"); !errors.Is(err, ErrDamaged) {
				t.Errorf("%s as %q gives %v", filepath.Base(file), damaged, err)
			}
		}
		must(t, os.WriteFile(file, sound, 0o666))
	}
	got, err := s.Result("key")
	must(t, err)
	if diff := cmp.Diff(result("[1]"), got); diff != "" {
		t.Error(diff)
	}
}

func TestAFailedSaveKeepsTheCheckpointBefore(t *testing.T) {
	c := claim(t, open(t, t.TempDir()))
	must(t, c.SaveCheckpoint(result("[1]")))
	must(t, c.SaveCheckpoint(result("[2]")))
	unwritable := result("[3]")
	unwritable.Seconds = math.NaN() // fails after the files are written, and before the record is
	if c.SaveCheckpoint(unwritable) == nil {
		t.Fatal("the save did not fail")
	}
	if got, err := c.Checkpoint(); err != nil || string(got.Files["a.json"]) != "[2]" {
		t.Fatalf("got %v, %v", got, err)
	}
	must(t, c.Finish(result("[4]")))
	if _, err := c.Checkpoint(); !errors.Is(err, ErrMissing) {
		t.Errorf("a finished result keeps its checkpoint: %v", err)
	}
}

func TestOneClaimAtATime(t *testing.T) {
	folder := t.TempDir()
	first, other := claim(t, open(t, folder)), open(t, folder)
	ctx, cancel := context.WithCancel(t.Context())
	if _, err := other.Claim(ctx, "key", cancel); !errors.Is(err, context.Canceled) {
		t.Fatalf("a second claim gives %v", err)
	}
	second, err := other.Claim(t.Context(), "key", func() {
		must(t, first.Finish(result("[1]")))
		first.Release()
	})
	must(t, err)
	defer second.Release()
	_, err = other.Result("key")
	must(t, err)
}

func TestOpenRefusesWhatItCannotRead(t *testing.T) {
	for content, want := range map[string]string{`{"format": 2}`: "newer Pith (format 2", "{": "is damaged"} {
		folder := t.TempDir()
		must(t, write(filepath.Join(folder, ".pith", "format.json"), []byte(content)))
		if _, err := Open(folder); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v", content, err)
		}
	}
}

func TestManifestMovesWithItsWorkspace(t *testing.T) {
	before, after := filepath.Join(t.TempDir(), "a"), filepath.Join(t.TempDir(), "b")
	want := &Manifest{Params: map[string]string{"epochs": "3"}, Cells: []CellRecord{
		{Source: "a < b", Seconds: 1.5, Results: []string{"key"}, Outputs: []protocol.Output{
			{Kind: protocol.KindParam, Param: &protocol.Param{Name: "epochs", Min: new(0.0)}},
			{Kind: protocol.KindTable, Table: &protocol.Table{Columns: []protocol.Column{
				{Name: "loss", Format: protocol.FormatGeneral, Numbers: []float64{1, math.NaN()}},
			}}},
			{Kind: protocol.KindTable, Table: &protocol.Table{}},
		}},
		{Source: "fail()", Failed: true},
	}}
	must(t, open(t, before).SaveManifest(filepath.Join(before, "deep", "n.pith.md"), want))
	must(t, os.Rename(before, after))
	s := open(t, after)
	got, err := s.Manifest(filepath.Join(after, "deep", "n.pith.md"))
	must(t, err)
	if diff := cmp.Diff(want, got, cmpopts.EquateNaNs()); diff != "" {
		t.Error(diff)
	}

	_, place := s.about("manifests", filepath.Join(after, "deep", "n.pith.md"))
	must(t, os.Truncate(place, 100))
	for _, name := range []string{"deep/n.pith.md", "n.pith.md"} {
		if got, err := s.Manifest(filepath.Join(after, name)); err != nil || got.Cells != nil {
			t.Errorf("%s gives %v, %v", name, got, err)
		}
	}
}

func TestFileHashIsRememberedBySizeAndTime(t *testing.T) {
	folder := t.TempDir()
	s, path, old := open(t, folder), filepath.Join(folder, "file"), time.Now().Add(-time.Hour)
	young := time.Now().Add(time.Hour)
	for _, step := range []struct {
		content string
		time    time.Time
		want    string
	}{
		{"aa", old, "aa"}, {"bb", old, "aa"}, {"ccc", old, "ccc"}, {"ddd", old.Add(time.Minute), "ddd"},
		{"eee", young, "eee"}, {"fff", young, "fff"},
	} {
		must(t, os.WriteFile(path, []byte(step.content), 0o666))
		must(t, os.Chtimes(path, step.time, step.time))
		if got, err := s.FileHash(path); err != nil || got != Sum([]byte(step.want)) {
			t.Errorf("%s does not have the hash of %s: %v", step.content, step.want, err)
		}
	}
}

func TestExportReplacesOnlyItsOwnFiles(t *testing.T) {
	folder := t.TempDir()
	s, path := open(t, folder), filepath.Join(folder, "new", "file")
	must(t, s.Export(path, []byte("one"), false))
	must(t, s.Export(path, []byte("two"), false))
	must(t, os.WriteFile(path, []byte("own"), 0o666))
	err := s.Export(path, []byte("three"), false)
	if content, _ := os.ReadFile(path); !errors.Is(err, ErrForeign) || string(content) != "own" {
		t.Fatalf("an edited file gives %v, and now holds %q", err, content)
	}
	must(t, s.Export(path, []byte("three"), true))
	must(t, s.Export(path, []byte("four"), false))
}

func TestAFailedWriteNamesTheFileThatWasAskedFor(t *testing.T) {
	path := filepath.Join(t.TempDir(), "absent", "m.onnx")
	if err := Replace(path, nil); err == nil || err.Error() != "write "+path+": no such file or directory" {
		t.Errorf("got %v", err)
	}
}

package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"pith/backend/internal/system"
	"pith/backend/protocol"
)

// fill lets so many more files be written under a folder, until the function that it returns makes room.
func fill(t *testing.T, folder string, writes int) (free func()) {
	folder, err := filepath.EvalSymlinks(folder)
	must(t, err)
	replace = func(path string, content []byte, mode fs.FileMode) error {
		if strings.HasPrefix(path, folder) {
			if writes--; writes < 0 {
				return &fs.PathError{Op: "write", Path: "draft", Err: syscall.ENOSPC}
			}
		}
		return os.WriteFile(path, content, mode) // Syncing would take most of the test's time.
	}
	t.Cleanup(func() { replace = system.Replace })
	return func() { writes = 1000 }
}

func TestTheDiskMayFillAtEveryWrite(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	for writes := 0; ; writes++ {
		folder := t.TempDir()
		member := filepath.Join(folder, "a")
		var s *Store
		var c *Claim
		steps := []func() error{
			func() error { return Join(member, folder, 1e9) },
			func() error { s = open(t, member); c = begin(t, s, "train"); return nil },
			func() error { return c.SaveCheckpoint(result("[1]")) },
			func() error { return c.SaveCheckpoint(result("[2]")) },
			func() error { return c.Finish(result("[3]")) },
			func() error { return s.Export(s.named("m.onnx"), []byte("model"), false) },
			func() error { return s.SaveManifest(s.named("n"), &Manifest{Params: map[string]string{"a": "1"}}) },
			func() error { return s.MoveManifest(s.named("n"), s.named("m")) },
			func() error { return s.SaveMemo(s.named("m"), protocol.Memo{}) },
		}
		free, failures := fill(t, folder, writes), 0
		for i, step := range steps {
			err := step()
			if err == nil {
				continue
			}
			if failures++; !errors.Is(err, ErrNoRoom) || !strings.Contains(err.Error(), "the disk is full (write "+string(filepath.Separator)) {
				t.Errorf("after %d writes, step %d gives %v", writes, i, err)
			}
			if i == 3 || i == 4 {
				last, err := c.Checkpoint()
				left := append(strays(c.folder), strays(filepath.Join(c.folder, checkpointName))...)
				if err != nil || string(last.Files["a.json"]) != []string{"[1]", "[2]"}[i-3] || left != nil {
					t.Errorf("after %d writes the checkpoint is %v, %v, beside %q", writes, last, err, left)
				}
			}
			free()
			must(t, step())
		}
		exit(s)
		manifest, err := s.Manifest(s.named("m"))
		must(t, err)
		if got, err := readResult(c.folder); err != nil || string(got.Files["a.json"]) != "[3]" || manifest.Params["a"] != "1" {
			t.Fatalf("after %d writes there are %v, %v and %v", writes, got, err, manifest)
		}
		if failures == 0 {
			t.Logf("each of %d writes has failed", writes)
			return
		}
	}
}

func TestAResultThatFindsNoRoomIsNotLost(t *testing.T) {
	for _, cacheIsFull := range []bool{false, true} {
		root := t.TempDir()
		t.Setenv("XDG_CACHE_HOME", filepath.Join(root, "cache"))
		s := open(t, filepath.Join(root, "work"))
		full, want := s.workspace, "where the next run finds it"
		if cacheIsFull {
			full, want = root, "is lost if this worker ends"
		}
		c, free := begin(t, s, "train"), fill(t, full, 0)
		if err := c.Finish(sized("train", 3)); !errors.Is(err, ErrHeld) || !strings.Contains(err.Error(), want) {
			t.Fatalf("Finish gives %v", err)
		}
		c.Release()
		_, err := s.Find(call("train"))
		if file, part := s.File(keyOf("train"), ModelFile); err != nil || string(file) != "xxx" {
			t.Errorf("on the full disk there is %v, and %q, %v", err, file, part)
		}
		exit(s)
		if !cacheIsFull {
			s = open(t, s.workspace)
		}
		free()
		_, err = s.Find(call("train"))
		must(t, err)
		exit(s)
		expectResults(t, s, "train")
		if left, _ := list(s.spareFolder()); !cacheIsFull && left != nil || s.heldResult(keyOf("train")) != nil {
			t.Errorf("the result is still held, or in the cache: %q", left)
		}
	}
}

func TestACheckpointGivesWayOnlyIfItsResultThenFits(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	defer func() { freeBytes = system.FreeBytes }()
	freeBytes = func(string) (float64, bool) { return 50 * block, true }
	for blocks, want := range map[int]error{140: nil, 160: ErrHeld} {
		s := open(t, t.TempDir())
		c := begin(t, s, "train")
		must(t, c.SaveCheckpoint(sized("train", 100*block)))
		err := c.Finish(sized("train", blocks*block))
		exit(s)
		if _, lost := c.Checkpoint(); !errors.Is(err, want) || (lost == nil) != (want != nil) {
			t.Errorf("%d blocks give %v, and the checkpoint %v", blocks, err, lost)
		}
	}
}

func TestDamagedCheckpointsAndMemosAreReplaced(t *testing.T) {
	s := open(t, t.TempDir())
	c, memo := claim(t, s), protocol.Memo{Pages: []protocol.PageCount{{Page: "p", Serial: 3}}}
	save := func() { must(t, errors.Join(c.SaveCheckpoint(result("[1]")), s.SaveMemo(s.named("n"), memo))) }
	save()
	files, _ := filepath.Glob(filepath.Join(c.folder, checkpointName, "*"))
	_, place := s.about("memos", s.named("n"))
	for _, file := range files {
		must(t, errors.Join(os.Truncate(file, 1), os.Truncate(place, 90)))
		if _, err := c.Checkpoint(); !errors.Is(err, ErrDamaged) || s.Memo(s.named("n")).Pages != nil {
			t.Errorf("with %s cut, there is %v and %v", filepath.Base(file), err, s.Memo(s.named("n")))
		}
		save()
		if _, err := c.Checkpoint(); err != nil || !cmp.Equal(memo, s.Memo(s.named("n"))) {
			t.Errorf("after saving again there is %v and %v", err, s.Memo(s.named("n")))
		}
	}
}

func TestNewerRecordsAreNamedAndNeverReplaced(t *testing.T) {
	s := open(t, t.TempDir())
	n, other := s.named("n"), s.named("other")
	must(t, s.SaveManifest(other, &Manifest{}))
	files := []string{filepath.Join(s.resultFolder(keyOf("done")), recordName), filepath.Join(s.resultFolder(keyOf("half")), checkpointName, recordName)}
	for _, section := range []string{"manifests", "memos", "exports"} {
		_, place := s.about(section, n)
		files = append(files, place)
	}
	const later = `{"format": 2, "sha256": "", "value": {}}`
	for _, file := range files {
		must(t, write(file, []byte(later)))
	}
	_, found := s.Find(call("done"))
	_, done := s.Claim(t.Context(), keyOf("done"), nil)
	_, half := s.Claim(t.Context(), keyOf("half"), nil)
	_, read := s.Manifest(n)
	for i, err := range []error{
		found, done, half, read, s.SaveManifest(n, &Manifest{}), s.DropManifest(n), s.MoveManifest(n, other), s.MoveManifest(other, n),
		s.SaveMemo(n, protocol.Memo{}), s.DropMemo(n), s.Export(n, nil, true),
	} {
		if !errors.Is(err, ErrNewer) || !strings.Contains(err.Error(), ".json was written by a newer Pith (format 2") {
			t.Errorf("call %d gives %v", i, err)
		}
	}
	for _, file := range files {
		if content, _ := os.ReadFile(file); string(content) != later {
			t.Errorf("%s holds %q", file, content)
		}
	}
}

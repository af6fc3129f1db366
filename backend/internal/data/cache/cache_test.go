package cache

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"pith/backend/internal/system"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contentsOf(key string) []byte { return bytes.Repeat([]byte(key), 10000) }

// put remembers a blob of 10,000 bytes under a key of one letter.
func put(t *testing.T, c Cache, key string) *Blob {
	w := c.NewWriter()
	defer w.Discard()
	for piece := range slices.Chunk(contentsOf(key), 999) {
		_, _ = w.Write(piece) // Finish reports a failure
	}
	blob, err := w.Finish(true)
	if err != nil || !bytes.Equal(blob.Bytes(), contentsOf(key)) {
		t.Errorf("%s was not stored: %v", key, err)
	}
	c.Remember(key, blob, "about "+key)
	return blob
}

func has(t *testing.T, c Cache, key string) bool {
	t.Helper()
	var facts string
	blob, ok := c.Recall(t.Context(), key, &facts)
	if ok && (facts != "about "+key || !bytes.Equal(blob.Bytes(), contentsOf(key))) {
		t.Errorf("%s came back changed", key)
	}
	return ok
}

func TestDamageCountsAsAbsenceAndIsMended(t *testing.T) {
	for name, damage := range map[string]func([]byte) []byte{
		"emptied":   func([]byte) []byte { return nil },
		"truncated": func(b []byte) []byte { return b[:len(b)-5] },
		"flipped":   func(b []byte) []byte { b[len(b)/2] ^= 1; return b },
	} {
		for _, end := range []string{blobEnd, memoEnd} {
			c := Cache{Folder: t.TempDir(), Memory: 2000}
			put(t, c, "a")
			paths, _ := filepath.Glob(filepath.Join(c.Folder, "*"+end))
			contents, err := os.ReadFile(paths[0])
			check(t, err)
			check(t, os.WriteFile(paths[0], damage(contents), 0o600))
			check(t, os.Chtimes(paths[0], time.Time{}, time.Now().Add(time.Second))) // the clock may not have ticked
			if has(t, c, "a") {
				t.Errorf("a %s %s was accepted", name, end)
			}
			if put(t, c, "a"); !has(t, c, "a") {
				t.Errorf("a %s %s was not mended", name, end)
			}
		}
	}
}

func TestDamageWhileInUseIsAnError(t *testing.T) {
	blob := put(t, Cache{Folder: t.TempDir()}, "a")
	check(t, os.Truncate(blob.Path(), 100))
	if _, err := blob.ReadAt(make([]byte, 10), 500); err == nil || !strings.Contains(err.Error(), "damaged while in use") {
		t.Errorf("got the error %v", err)
	}
}

func TestWritersOfTheSameBlobAgree(t *testing.T) {
	c := Cache{Folder: t.TempDir(), Memory: 2000}
	var writers sync.WaitGroup
	for range 8 {
		writers.Go(func() {
			if put(t, c, "a"); !has(t, c, "a") {
				t.Error("it is missing")
			}
		})
	}
	writers.Wait()
	unfinished := c.NewWriter()
	_, _ = unfinished.Write(contentsOf("b"))
	unfinished.Discard()
	if left, _ := os.ReadDir(c.Folder); len(left) != 2 {
		t.Errorf("the folder holds %v, want one blob and one memo", left)
	}
}

func TestEvictionTakesTheOldestThatIsNotInUse(t *testing.T) {
	c := Cache{Folder: t.TempDir(), Quota: 45000}
	age := func(path string, hours time.Duration) {
		check(t, os.Chtimes(path, time.Time{}, time.Now().Add(-hours*time.Hour)))
	}
	held := put(t, c, "a")
	age(held.Path(), 9)
	// These stand for the files of a process that has ended.
	for name, hours := range map[string]time.Duration{"old" + blobEnd: 8, "newer" + blobEnd: 7, "newest" + blobEnd: 6, "dead" + draftEnd: 1, "notes": 99} {
		check(t, os.WriteFile(filepath.Join(c.Folder, name), contentsOf("x"), 0o600))
		age(filepath.Join(c.Folder, name), hours)
	}
	put(t, c, "b")
	for name, want := range map[string]bool{"old" + blobEnd: false, "newer" + blobEnd: true, "dead" + draftEnd: false, "notes": true} {
		if _, err := os.Stat(filepath.Join(c.Folder, name)); (err == nil) != want {
			t.Errorf("%s is there: %v, want %v", name, err == nil, want)
		}
	}
	if !has(t, c, "a") || !has(t, c, "b") {
		t.Error("a blob in use was evicted")
	}
	runtime.KeepAlive(held)
}

func TestBytesOutliveTheirBlobAndItsFile(t *testing.T) {
	blob := put(t, Cache{Folder: t.TempDir()}, "a")
	path, mapped := blob.Path(), blob.Bytes()
	for !system.RemoveUnheld(path) { // until the blob has been collected
		runtime.GC()
	}
	if !bytes.Equal(mapped, contentsOf("a")) {
		t.Error("the bytes changed")
	}
}

func TestWithoutAFolder(t *testing.T) {
	c := Cache{Folder: filepath.Join(os.DevNull, "cache")}
	if put(t, c, "a").Path() != "" || has(t, c, "a") {
		t.Error("a small blob did not stay in memory")
	}
	c.Memory = 10
	if _, err := c.NewWriter().Write(contentsOf("a")); err == nil || !strings.Contains(err.Error(), "cannot be written to the cache") {
		t.Errorf("got the error %v", err)
	}
}

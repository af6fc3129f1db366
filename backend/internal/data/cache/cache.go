// Package cache keeps decoded data on disk, so that it is made once and need not fit in memory.
//
// A Blob is a run of bytes. A small one stays in memory. A large one, and one that is worth keeping, is a file that is
// named after the SHA-256 of its contents and mapped. A memo is a small file that leads from a key, which describes
// some work and its inputs, to the blob and the facts that the work gave.
//
// Every file appears whole, by a rename, and ends with a checksum. One that is damaged counts as absent, and is made
// again. Two processes that do the same work write the same bytes, so it does not matter which finishes last. An open
// blob holds a shared lock, and eviction passes over locked files.
package cache

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/gob"
	"encoding/hex"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"pith/backend/internal/system"
)

// Cache is a folder of blobs and memos. The zero value is the user's own.
type Cache struct {
	// Folder is by default pith/data/decoded in the user's cache.
	Folder string
	// Quota is the size beyond which the files that were used longest ago are evicted. By default it is
	// PITH_DATA_CACHE_GB gigabytes, or 20.
	Quota int64
	// Memory is the size of the largest blob that stays in memory. By default it is 32 MiB.
	Memory int64
}

// Large reports whether that many bytes are more than a blob holds in memory.
func (c Cache) Large(size int64) bool { return size > cmp.Or(c.Memory, 32<<20) }

func (c Cache) quota() int64 {
	gigabytes, err := strconv.ParseFloat(os.Getenv("PITH_DATA_CACHE_GB"), 64)
	if err != nil || !(gigabytes >= 0) {
		gigabytes = 20
	}
	return cmp.Or(c.Quota, int64(min(gigabytes, 1e9)*1e9))
}

func (c Cache) folder() (string, error) {
	if c.Folder != "" {
		return filepath.Abs(c.Folder)
	}
	user, err := system.CacheFolder()
	return filepath.Join(user, "pith", "data", "decoded"), err
}

// version changes whenever the same work would give other bytes.
const version = 1

// Key returns a key that stands for all the values. Byte slices are hashed as they are, and others as they print.
func Key(values ...any) string {
	h := sha256.New()
	fmt.Fprintln(h, version)
	for _, value := range values {
		if raw, ok := value.([]byte); ok {
			fmt.Fprintln(h, len(raw))
			h.Write(raw)
		} else {
			fmt.Fprintf(h, "%#v\n", value)
		}
	}
	return hex.EncodeToString(h.Sum(nil))
}

// The names of files end in one of these.
const blobEnd, memoEnd, draftEnd = ".blob", ".memo", ".draft"

// Remember writes a memo of a blob, which may be nil, and of facts that gob can encode. It does nothing if it cannot,
// or if the blob is not a file: the work is then done again next time.
func (c Cache) Remember(key string, blob *Blob, facts any) {
	sum := ""
	if blob != nil && blob.Len() > 0 {
		if sum = blob.Sum(); sum == "" {
			return
		}
	}
	w := c.NewWriter()
	defer w.Discard()
	encoder := gob.NewEncoder(w)
	if encoder.Encode(sum) == nil && encoder.Encode(facts) == nil && w.flush() == nil {
		_ = w.publish(key + memoEnd)
	}
}

// Recall reads the facts of a memo into a pointer, and opens its blob. It reports whether both are there and sound.
func (c Cache) Recall(ctx context.Context, key string, facts any) (*Blob, bool) {
	folder, err := c.folder()
	if err != nil {
		return nil, false
	}
	path := filepath.Join(folder, key+memoEnd)
	contents, err := os.ReadFile(path)
	if err != nil || verify(ctx, bytes.NewReader(contents), int64(len(contents))) != nil {
		return nil, false
	}
	var sum string
	decoder, blob := gob.NewDecoder(bytes.NewReader(contents)), InMemory(nil)
	if decoder.Decode(&sum) != nil {
		return nil, false
	}
	if sum != "" {
		if blob, err = open(ctx, filepath.Join(folder, sum+blobEnd), true); err != nil {
			return nil, false
		}
	}
	touch(path)
	return blob, decoder.Decode(facts) == nil
}

// touch marks a file as used. In a cache that cannot be written, nothing is evicted either.
func touch(path string) { _ = os.Chtimes(path, time.Time{}, time.Now()) }

// Trim evicts now, as each new blob does, and returns the bytes that it freed. A dry run removes nothing, and counts
// files that are in use too.
func (c Cache) Trim(dryRun bool) int64 {
	folder, err := c.folder()
	if err != nil {
		return 0
	} else if dryRun {
		return c.evictBy(folder, func(string) bool { return true })
	}
	return c.evictBy(folder, system.RemoveUnheld)
}

func (c Cache) evict(folder string) { c.evictBy(folder, system.RemoveUnheld) }

// evictBy removes the drafts of dead processes, and then the oldest files until the rest are within the quota.
func (c Cache) evictBy(folder string, remove func(path string) bool) (freed int64) {
	entries, _ := os.ReadDir(folder)
	var files []fs.FileInfo
	excess := -c.quota()
	for _, entry := range entries {
		info, err := entry.Info()
		switch name := entry.Name(); {
		case err != nil:
		case strings.HasSuffix(name, draftEnd):
			if time.Since(info.ModTime()) > time.Minute && remove(filepath.Join(folder, name)) { // a new one may not have its lock yet
				freed += info.Size()
			}
		case strings.HasSuffix(name, blobEnd), strings.HasSuffix(name, memoEnd):
			files, excess = append(files, info), excess+info.Size()
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	for _, info := range files {
		// A recent memo stays, because the blob that it leads to may be in use, and could not be found without it.
		recentMemo := strings.HasSuffix(info.Name(), memoEnd) && time.Since(info.ModTime()) < 30*24*time.Hour
		if excess > 0 && !recentMemo && remove(filepath.Join(folder, info.Name())) {
			excess, freed = excess-info.Size(), freed+info.Size()
		}
	}
	return freed
}

package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"pith/backend/internal/system"
	"pith/internal/readable"
)

// ErrNoRoom is in the error of whatever a member's disk limit, or a full disk, does not let in.
var ErrNoRoom = errors.New("no room")

// noRoom is ErrNoRoom in other words. Its cause is the system's, if the disk is full.
type noRoom struct {
	text  string
	cause error
}

func (e noRoom) Error() string        { return e.text }
func (e noRoom) Unwrap() error        { return e.cause }
func (e noRoom) Is(target error) bool { return target == ErrNoRoom }

const makeRoom = "make room, which 'pith gc' may do, and try again"

// explainFull says what to do about a write that failed on a full disk. It returns other errors as they are.
func explainFull(err error) error {
	if !system.DiskFull(err) {
		return err
	}
	return noRoom{fmt.Sprintf("the disk is full (%v); %s", err, makeRoom), err}
}

// block is the unit in which files are counted, so that many small ones are not free.
const block = 4096

// A member who is at the limit may pass it by so much with what it would hurt to lose. Edits have the larger margin,
// so they are saved even when outputs have taken all of theirs.
const (
	outputMargin = 8 << 20
	editMargin   = 16 << 20
)

// Footprint returns what a file of some size counts for.
func Footprint(size int64) int64 { return max((size+block-1)/block, 1) * block }

// marks matches the store's empty files, by their paths from a workspace or from a result's folder.
var marks = regexp.MustCompile(`/\.pith/|^/` + lockName + `$|^/` + makerPrefix)

// Measure returns what a file counts for, or a folder with all that it holds. It follows no link, and leaves out the
// store's marks and locks.
func Measure(path string) (bytes int64) {
	_ = filepath.WalkDir(path, func(inner string, entry fs.DirEntry, err error) error {
		if err != nil { // It was removed meanwhile.
			return nil
		}
		if info, err := entry.Info(); err == nil && entry.IsDir() {
			bytes += block
		} else if err == nil && (info.Size() > 0 || !marks.MatchString(filepath.ToSlash(strings.TrimPrefix(inner, path)))) {
			bytes += Footprint(info.Size())
		}
		return nil
	})
	return bytes
}

// Usage returns what the workspace's folder takes, with the results that a member made first, and the limit on that,
// which is 0 if there is none. It looks at every file, since other processes write there too.
func (s *Store) Usage() (used, quota int64) { return Measure(s.workspace) + s.ResultBytes(), s.quota }

// Quota returns the limit on Usage, or 0.
func (s *Store) Quota() int64 { return s.quota }

// ResultBytes returns the part of a member's Usage that is in its owner's store.
func (s *Store) ResultBytes() (bytes int64) {
	for _, key := range s.charged() {
		bytes += Measure(s.resultFolder(key))
	}
	return bytes
}

// Admit refuses so many more bytes if they would pass the limit.
func (s *Store) Admit(bytes int64) error { return s.admit(bytes, 0) }

// AdmitEdit refuses to let a notebook grow to a size if the workspace is far past its limit.
func (s *Store) AdmitEdit(path string, size int) error { return s.admitFile(path, size, editMargin) }

func (s *Store) admit(bytes, margin int64) error {
	if s.quota == 0 {
		return nil
	}
	used, quota := s.Usage()
	if bytes-margin <= quota-used {
		return nil
	}
	needs := ""
	if used < quota {
		needs = ", and this needs " + readable.Size(bytes)
	}
	return noRoom{text: fmt.Sprintf("the disk limit is %s, of which you use %s%s; make room under Storage, on the list of notebooks",
		readable.Size(quota), readable.Size(used), needs)}
}

// admitFile judges a new version of a file. One that takes no more room than the old is always let in.
func (s *Store) admitFile(path string, size int, margin int64) error {
	growth := Footprint(int64(size))
	if info, err := os.Stat(path); err == nil {
		growth -= Footprint(info.Size())
	}
	if growth <= 0 {
		return nil
	}
	return s.admit(growth, margin)
}

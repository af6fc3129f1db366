package server

import (
	"errors"
	"io"
	"net/http"
	"path"

	"pith/backend/internal/store"
	"pith/backend/internal/unzip"
)

// admit refuses, under a title, so many more bytes if they would pass a student's disk limit.
func (s *Server) admit(title string, bytes int64) error {
	results, err := store.Look(s.options.Worker.Workspace)
	if err == nil {
		err = results.Admit(bytes)
	}
	if errors.Is(err, store.ErrNoRoom) {
		return problem{http.StatusInsufficientStorage, title, sentence(err)}
	}
	return err
}

// uploadLimits bounds a student's list of entries, which is held whole, by the files that could fit on their disk. It
// may be twice as long, since macOS adds an entry for each.
func (s *Server) uploadLimits() uploadLimits {
	limits := s.limits
	if results, err := s.memberStore(); err == nil && results.Quota() > 0 {
		limits.unpacked.Entries = int(min(int64(limits.unpacked.Entries), 2*results.Quota()/store.Footprint(0)))
	}
	return limits
}

// metered ends an upload once the limit is passed. Its size may not have been given, and others may run beside it.
type metered struct {
	io.Reader
	admit     func(bytes int64) error
	unchecked int
}

func (m *metered) Read(p []byte) (int, error) {
	const step = 8 << 20
	if m.unchecked >= step {
		if err := m.admit(0); err != nil {
			return 0, err
		}
		m.unchecked = 0
	}
	n, err := m.Reader.Read(p)
	m.unchecked += n
	return n, err
}

// unpackedFootprint returns what an archive will count for, with its folders.
func unpackedFootprint(archive *unzip.Archive) (bytes int64) {
	folders := map[string]bool{".": true}
	for _, f := range archive.Files {
		bytes += store.Footprint(f.Bytes())
		for folder := path.Dir(f.Name); !folders[folder]; folder = path.Dir(folder) {
			folders[folder] = true
		}
	}
	return bytes + int64(len(folders))*store.Footprint(0)
}

package store

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"time"
)

// fileRecord is what the store knows of a file outside it.
type fileRecord struct {
	Path   string `json:"path"`
	SHA256 string `json:"sha256"`
	Size   int64  `json:"size"`
	// Modified is in nanoseconds since 1970.
	Modified int64 `json:"modified,omitempty"`
}

// settled is how old a file must be for its hash to be remembered. A younger one could change again within the same
// tick of a coarse file system's clock.
const settled = 2 * time.Second

// FileHash returns the SHA-256 of a file. It reads the file only if its size or time differs from the last call's.
func (s *Store) FileHash(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return "", err
	}
	name, place := s.about("hashes", path)
	now := fileRecord{Path: name, Size: info.Size(), Modified: info.ModTime().UnixNano()}
	var known fileRecord
	if readSealed(place, &known) == nil && known.Size == now.Size && known.Modified == now.Modified {
		return known.SHA256, nil
	}
	old := time.Since(info.ModTime()) > settled
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return "", err
	}
	now.SHA256 = hex.EncodeToString(hash.Sum(nil))
	if old {
		_ = writeSealed(place, now) // Forgetting costs only time.
	}
	return now.SHA256, nil
}

// ErrForeign is Export's refusal to replace a file that Pith did not write, or that was changed since.
var ErrForeign = errors.New("the file is not one that Pith wrote")

// Export writes a file for the user, atomically, and records that Pith wrote it. Unless overwrite is set, the file
// that it replaces must be Pith's own, or have the same content.
func (s *Store) Export(path string, content []byte, overwrite bool) error {
	name, place := s.about("exports", path)
	written := fileRecord{Path: name, SHA256: Sum(content), Size: int64(len(content))}
	if !overwrite {
		var last fileRecord
		switch found, err := s.FileHash(path); {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return err
		case found != written.SHA256 && (readSealed(place, &last) != nil || found != last.SHA256):
			return ErrForeign
		}
	}
	if err := errors.Join(mayReplace(place), s.admitFile(path, len(content), 0)); err != nil {
		return err
	}
	if err := write(path, content); err != nil {
		return err
	}
	return writeSealed(place, written)
}

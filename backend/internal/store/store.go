// Package store keeps a workspace's results, each under a hash of the request that made it.
//
//	.pith/format.json               the version of this layout
//	.pith/results/KEY/result.json   a result: who made it, and the checksums of the files beside it
//	.pith/results/KEY/checkpoint/   the same, for work that is not finished
//	.pith/manifests/HASH.json       the outputs and results of a notebook's cells
//	.pith/hashes/HASH.json          the hash that a file had at some size and time
//	.pith/exports/HASH.json         the hash of a file that Pith wrote
//
// Every file is written under a temporary name and then renamed, so a crash leaves the old version or the new.
// Every file is checksummed, and a damaged one reads as missing. Any number of processes may share a store.
package store

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"pith/backend/internal/system"
	"pith/backend/internal/workspace"
)

// Format is the version of the layout that this build writes, and the newest that it reads.
const Format = 1

const formatName = "format.json"

func formatText() []byte { return fmt.Appendf(nil, "{\"format\": %d}\n", Format) }

// Store is the store of one workspace.
type Store struct{ workspace, folder string }

// Open opens a workspace's store, and makes it if there is none.
func Open(folder string) (*Store, error) {
	root, err := workspace.Resolve(folder)
	if err != nil {
		return nil, err
	}
	s := &Store{workspace: root, folder: filepath.Join(root, workspace.Marker)}
	var version struct {
		Format int `json:"format"`
	}
	path := filepath.Join(s.folder, formatName)
	text, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = write(filepath.Join(s.folder, ".gitignore"), []byte("*\n"))
		if err == nil {
			err = write(path, formatText())
		}
	case err != nil:
	case json.Unmarshal(text, &version) != nil || version.Format < 1:
		return nil, fmt.Errorf("%s is damaged; delete it, and Pith will check each stored result as it is needed", path)
	case version.Format > Format:
		return nil, fmt.Errorf("%s was written by a newer Pith (format %d, and this one reads up to %d); upgrade Pith, or choose another --workspace",
			s.folder, version.Format, Format)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot keep results in %s: %w; choose a folder that you can write to with --workspace", s.folder, err)
	}
	return s, nil
}

// Sum returns the SHA-256 of content, in hexadecimal.
func Sum(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}

// about returns the name by which the store knows a file, and the place in a section for what it knows. The name is
// the path from the workspace, so it stays true when the workspace moves.
func (s *Store) about(section, path string) (name, place string) {
	if folder, err := workspace.Resolve(filepath.Dir(path)); err == nil {
		path = filepath.Join(folder, filepath.Base(path))
	}
	if relative, err := filepath.Rel(s.workspace, path); err == nil {
		path = relative
	}
	name = filepath.ToSlash(path)
	return name, filepath.Join(s.folder, placeOf(section, name))
}

func placeOf(section, name string) string { return section + "/" + Sum([]byte(name))[:32] + ".json" }

// write replaces a file atomically, and makes its folder if need be.
func write(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return Replace(path, content)
}

// Replace writes a file atomically. Its error names that file, and not the temporary one, which nobody asked for.
func Replace(path string, content []byte) error {
	err := system.Replace(path, content, 0o666)
	if cause, ok := errors.AsType[syscall.Errno](err); ok {
		return &fs.PathError{Op: "write", Path: path, Err: cause}
	}
	return err
}

// sealed is a JSON value with the checksum of its text.
type sealed struct {
	SHA256 string          `json:"sha256"`
	Value  json.RawMessage `json:"value"`
}

func writeSealed(path string, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return write(path, seal(text))
}

func seal(value []byte) []byte {
	return fmt.Appendf(nil, "{\"sha256\": %q, \"value\": %s}\n", Sum(value), value)
}

// The reasons for which the store has nothing to give.
var (
	ErrMissing = errors.New("nothing is stored")
	ErrDamaged = errors.New("what is stored is damaged")
)

func readSealed(path string, value any) error {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return ErrMissing
	} else if err != nil {
		return err
	}
	var file sealed
	if json.Unmarshal(text, &file) != nil || Sum(bytes.TrimSpace(file.Value)) != file.SHA256 || json.Unmarshal(file.Value, value) != nil {
		return ErrDamaged
	}
	return nil
}

// Package store keeps a workspace's results, each under a hash of the request that made it. docs/store.md has the
// layout of its folder, .pith.
//
// Every file is written under a temporary name and then renamed, so a crash leaves the old version or the new.
// Every file is checksummed, and a damaged one reads as missing. Any number of processes may share a store.
//
// A workspace may Join another, as a student's joins the instructor's. It then keeps its results in the other's store,
// and everything else in its own.
//
// Three kinds of lock let Collect free results beside running processes. A claim is the right to write one result
// (claim.go). A lease lists the results that a living process has used, and the gate is shut while Collect decides and
// deletes (lease.go).
package store

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"pith/backend/internal/workspace"
)

// Format is the version of the layout that this build writes, and the newest that it reads.
const Format = 1

const formatName = "format.json"

func formatText() []byte { return fmt.Appendf(nil, "{\"format\": %d}\n", Format) }

// Store is the store of one workspace.
type Store struct {
	workspace, folder string
	// owner has the results. It is the store itself, unless that is a member.
	owner *Store
	// member is the name by which the owner knows a member, and quota its disk limit, or 0.
	member string
	quota  int64
	// exists says that the store has its format.json.
	exists bool

	// mu guards what this process is doing with results.
	mu     sync.Mutex
	lease  lease
	claims map[*Claim]bool
	held   held
}

// Open opens a workspace's store, and makes it if there is none.
func Open(folder string) (*Store, error) {
	s, err := Look(folder)
	if err != nil || s.exists {
		return s, err
	}
	if err = write(s.path(".gitignore"), []byte("*\n")); err == nil {
		err = errors.Join(mark(s.path(gateName)), write(s.path(formatName), formatText()))
	}
	if errors.Is(err, ErrNoRoom) {
		return nil, err
	} else if err != nil {
		return nil, unusable(s.folder, err)
	}
	s.exists = true
	return s, nil
}

// Look is Open, but writes nothing.
func Look(folder string) (*Store, error) {
	s, err := lookAlone(folder)
	if err != nil {
		return nil, err
	}
	return s, s.findOwner()
}

// lookAlone is Look, as if the workspace had joined no other.
func lookAlone(folder string) (*Store, error) {
	root, err := workspace.Resolve(folder)
	if err != nil {
		return nil, err
	}
	s := &Store{workspace: root, folder: filepath.Join(root, workspace.Marker), claims: map[*Claim]bool{}}
	s.owner = s
	var version struct {
		Format int `json:"format"`
	}
	switch text, err := os.ReadFile(s.path(formatName)); {
	case errors.Is(err, fs.ErrNotExist):
		return s, nil
	case err != nil:
		return nil, unusable(s.folder, err)
	case json.Unmarshal(text, &version) != nil || version.Format < 1:
		return nil, fmt.Errorf("%s is damaged; delete it, and Pith will check each stored result as it is needed", s.path(formatName))
	case version.Format > Format:
		return nil, fmt.Errorf("%w, or choose another --workspace", newer(s.folder, version.Format))
	}
	s.exists = true
	return s, nil
}

func unusable(folder string, err error) error {
	return fmt.Errorf("cannot keep results in %s: %w; choose a folder that you can write to with --workspace", folder, err)
}

// path returns a place in the store's own folder.
func (s *Store) path(names ...string) string { return filepath.Join(s.folder, filepath.Join(names...)) }

// list returns the names in a folder. Without the folder there are none.
func list(folder string) (names []string, err error) {
	entries, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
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
	return name, s.path(placeOf(section, name))
}

// named returns the path of the file that about gave a name.
func (s *Store) named(name string) string {
	if path := filepath.FromSlash(name); filepath.IsAbs(path) { // It is on another drive.
		return path
	}
	return filepath.Join(s.workspace, name)
}

func placeOf(section, name string) string { return section + "/" + Sum([]byte(name))[:32] + ".json" }

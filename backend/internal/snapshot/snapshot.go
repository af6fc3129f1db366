// Package snapshot describes a notebook as it stands at one moment, with its outputs. The server takes a snapshot,
// and packages webpage and bundle write it out.
package snapshot

import (
	"path"
	"path/filepath"
	"strings"

	"pith/backend/internal/store"
	"pith/backend/internal/workspace"
	"pith/backend/notebook"
	"pith/backend/protocol"
)

// Notebook is a snapshot.
type Notebook struct {
	// Workspace and File are absolute paths, and Text is what the file holds, or will hold once it is saved.
	Workspace, File, Text string
	Blocks                []Block
	// Manifest is what the store holds for the notebook.
	Manifest *store.Manifest
	// Rationed says that it is a student's, whose data and models are decoded only by a worker, within its limit on memory.
	Rationed bool
}

// Block is prose, or a cell with its last run.
type Block struct {
	notebook.Block
	State   protocol.CellState
	Outputs []protocol.Output
}

// Title returns the name of the notebook's file, without its extension.
func (n *Notebook) Title() string {
	return strings.TrimSuffix(path.Base(filepath.ToSlash(n.File)), notebook.Extension)
}

// Guard returns the guard of the files that may leave with the notebook: those that its cells could read, but for
// the data folders.
func (n *Notebook) Guard() (*workspace.Guard, error) {
	return workspace.NewGuard(n.Workspace, filepath.Dir(n.File), nil)
}

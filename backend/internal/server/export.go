package server

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"pith/backend/internal/bundle"
	"pith/backend/internal/snapshot"
	"pith/backend/internal/store"
	"pith/backend/internal/webpage"
	"pith/backend/notebook"
	"pith/backend/protocol"
)

// Snapshot returns a notebook with its stored outputs, as its page would show them. It runs nothing.
func Snapshot(workspace, file, text string) (*snapshot.Notebook, error) {
	read, err := notebook.Parse(text)
	if err != nil {
		return nil, err
	}
	results, err := store.Open(workspace)
	if err != nil {
		return nil, err
	}
	manifest, err := results.Manifest(file)
	if err != nil {
		return nil, err
	}
	s := &session{file: file, notebook: protocol.NewOriginal(read, protocol.Memo{}), cells: map[string]*cell{}, params: map[string]string{}}
	s.config.Workspace = workspace
	s.adopt(manifest)
	return s.snapshot(), nil
}

// snapshot shares only finished runs with the session, and those never change. A running cell shows its run before.
func (s *session) snapshot() *snapshot.Notebook {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := &snapshot.Notebook{Workspace: s.config.Workspace, File: s.file, Text: s.notebook.String(), Manifest: s.manifest()}
	stale := s.stale()
	for _, b := range s.notebook.Blocks {
		block := snapshot.Block{Block: b}
		if c := s.cells[b.ID]; b.Kind == notebook.Cell && c != nil && c.last != nil {
			block.Outputs = c.last.Outputs
			block.State = protocol.CellState{Status: storedStatus(c.last.CellRecord), Stale: stale[b.ID]}
		}
		n.Blocks = append(n.Blocks, block)
	}
	return n
}

// serveExport downloads what pith export would write. It goes through a file, so that a failure can still be reported.
func (s *Server) serveExport(w http.ResponseWriter, r *http.Request) error {
	format := r.URL.Query().Get("as")
	write, known := map[string]func(io.Writer, *snapshot.Notebook) ([]string, error){
		"html": func(w io.Writer, n *snapshot.Notebook) ([]string, error) { return webpage.Write(w, n, s.assets.files) },
		"zip": func(w io.Writer, n *snapshot.Notebook) ([]string, error) {
			return bundle.Write(w, n, r.URL.Query().Get("data") == "1")
		},
	}[format]
	if !known {
		return problem{http.StatusBadRequest, "Choose a format", fmt.Sprintf("A notebook is exported with ?as=html or ?as=zip, not as %q.", format)}
	}
	done, err := s.await(r.Context(), exporting)
	if err != nil {
		return err
	}
	defer done()
	open, err := s.session(r.PathValue("path"))
	if err != nil {
		return err
	}
	open.restoreOutputs()
	n := open.snapshot()
	n.Rationed = s.student != nil

	file, err := os.CreateTemp("", "pith-export-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	notes, err := write(file, n)
	if err != nil {
		return err
	}
	w.Header().Set(protocol.NotesHeader, protocol.EncodeNotes(notes))
	name := n.Title() + "." + format
	markAsDownload(w, name)
	http.ServeContent(w, r, name, time.Time{}, file)
	return nil
}

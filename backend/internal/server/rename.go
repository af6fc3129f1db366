package server

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"

	"pith/backend/internal/store"
	"pith/backend/internal/system"
	"pith/backend/notebook"
)

// renameNotebook gives a notebook another name in its folder, where its relative paths stay true. Its outputs, its
// link and its tabs follow.
func (s *Server) renameNotebook(w http.ResponseWriter, r *http.Request) error {
	stem, err := chosenStem(r)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	name := r.PathValue("path")
	file, err := s.movable(name, r.PostFormValue("interrupt") != "")
	if err != nil {
		return err
	}
	target := filepath.Join(filepath.Dir(file), stem+notebook.Extension)
	o := outcome{Notebook: s.notebooks.Name(target)}
	o.Text = fmt.Sprintf("Renamed %s to %s.", path.Base(name), filepath.Base(target))
	if target == file {
		return s.conclude(w, r, o, "")
	}

	// An empty file holds the name while the session ends. Some disks take a name in another case for the same one.
	held := !sameEntry(file, target)
	if held {
		if err := s.claim(target, ""); errors.Is(err, fs.ErrExist) {
			return nameTaken(o.Notebook)
		} else if err != nil {
			return err
		}
	}
	o.note(s.retireSession(file, s.Link(o.Notebook)))
	if err := os.Rename(file, target); err != nil {
		if held {
			err = errors.Join(err, os.Remove(target))
		}
		return err
	}
	o.note(system.SyncFolder(filepath.Dir(target)))
	o.note(s.moveOutputs(file, file, target))
	o.note(s.pointLink(s.secretOf(file), target))
	return s.conclude(w, r, o, "")
}

// note records a failure that did not stop the action.
func (o *outcome) note(err error) {
	if err != nil {
		o.Notes = append(o.Notes, err.Error())
	}
}

func sameEntry(a, b string) bool {
	first, _ := os.Lstat(a)
	second, _ := os.Lstat(b)
	return strings.EqualFold(a, b) && os.SameFile(first, second)
}

// movable returns the file of a notebook that can be renamed or deleted with nothing lost, and saves its edits. It is
// called with the server's lock.
func (s *Server) movable(name string, interrupt bool) (string, error) {
	if s.sessions == nil {
		return "", errStopping
	}
	file, err := s.existingNotebook(name)
	if err != nil {
		return "", err
	}
	if info, err := os.Lstat(s.placeOf(name)); err == nil && !info.Mode().IsRegular() {
		return "", problem{http.StatusConflict, name + " is a link", "It leads to " + s.notebooks.Name(file) + ". Rename or delete that notebook."}
	}
	open := s.sessions[file]
	if open == nil {
		return file, nil
	}
	open.mu.Lock()
	defer open.mu.Unlock()
	if open.disk.edited {
		open.sync()
	}
	switch {
	case open.disk.edited:
		return "", problem{http.StatusConflict, name + " has edits that are not saved",
			strings.TrimSuffix(open.disk.problem, ".") + ". Open it and settle that first, or duplicate it, which keeps the edits."}
	case open.running && !interrupt:
		return "", problem{http.StatusLocked, name + " is running", "Wait until it has finished, or interrupt it."}
	}
	return file, nil
}

// retireSession closes a notebook, if it is open, and sends its tabs to an address. It is called with the server's lock.
func (s *Server) retireSession(file, movedTo string) error {
	open := s.sessions[file]
	if open == nil {
		return nil
	}
	delete(s.sessions, file)
	return open.retire(movedTo)
}

// copyOutputs stores for the path to what is stored for the path from. If there is nothing, it forgets whatever an
// earlier notebook left at to.
func (s *Server) copyOutputs(from, to string) error {
	results, err := store.Open(s.workspaceOf(from))
	var manifest *store.Manifest
	if err == nil {
		manifest, err = results.Manifest(from)
	}
	switch {
	case err != nil:
	case len(manifest.Cells) == 0 && len(manifest.Params) == 0:
		err = results.DropManifest(to)
	default:
		err = results.SaveManifest(to, manifest)
	}
	return outputsLost(err)
}

// moveOutputs is copyOutputs in the store of the notebook at home, and forgets those of from.
func (s *Server) moveOutputs(home, from, to string) error {
	results, err := store.Open(s.workspaceOf(home))
	if err == nil {
		err = results.MoveManifest(from, to)
	}
	return outputsLost(err)
}

func outputsLost(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("its outputs could not be kept: %w", err)
}

// duplicateNotebook puts a copy beside a notebook, with its unsaved edits and its outputs, and without its link.
func (s *Server) duplicateNotebook(w http.ResponseWriter, r *http.Request) error {
	name := r.PathValue("path")
	file, err := s.existingNotebook(name)
	if err != nil {
		return err
	}
	text, err := s.currentText(file)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	stem := filepath.Join(filepath.Dir(file), stemOf(file)+"-copy")
	target, err := firstFree(stem, notebook.Extension, func(target string) error { return s.claim(target, text) })
	if err != nil {
		return err
	}
	o := outcome{Text: fmt.Sprintf("Copied %s to %s.", path.Base(name), filepath.Base(target)), Notebook: s.notebooks.Name(target)}
	if open := s.sessions[file]; open != nil {
		open.storeOutputs()
	}
	o.note(s.copyOutputs(file, target))
	return s.conclude(w, r, o, "")
}

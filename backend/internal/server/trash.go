package server

import (
	"crypto/rand"
	"errors"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"pith/backend/internal/system"
	"pith/backend/notebook"
)

// trashed is a deleted notebook. Each has a folder in the workspace's .pith/trash, with its file and this record. Its
// outputs stay in their store, under the path that the file has there.
type trashed struct {
	// Notebook is where it was, as fromWorkspace returned it.
	Notebook string    `json:"notebook"`
	Deleted  time.Time `json:"deleted"`
	// Secret is that of its read-only link, which works again once the notebook is restored.
	Secret string `json:"secret,omitempty"`

	id string
}

const trashRecord = "deleted.json"

func (s *Server) fileInTrash(t trashed) string {
	return s.private("trash", t.id, path.Base(t.Notebook))
}

// trash lists the deleted notebooks of the served folder, the latest first.
func (s *Server) trash() (found []trashed) {
	entries, _ := os.ReadDir(s.private("trash")) // Without the folder there are none.
	for _, entry := range entries {
		t := trashed{id: entry.Name()}
		if readJSON(s.private("trash", t.id, trashRecord), &t) != nil || s.servedName(t.Notebook) == "" {
			continue
		}
		if info, err := os.Lstat(s.fileInTrash(t)); err == nil && info.Mode().IsRegular() {
			found = append(found, t)
		}
	}
	slices.SortFunc(found, func(a, b trashed) int { return b.Deleted.Compare(a.Deleted) })
	return found
}

func (s *Server) deleteNotebook(w http.ResponseWriter, r *http.Request) error {
	interrupt := r.PostFormValue("interrupt") != ""
	s.mu.Lock()
	defer s.mu.Unlock()
	name := r.PathValue("path")
	file, err := s.movable(name, interrupt)
	if err != nil {
		return err
	}
	now := time.Now()
	t := trashed{s.fromWorkspace(file), now, s.secretOf(file), now.Format("20060102-150405-") + strings.ToLower(rand.Text()[:6])}
	if err := s.makePrivate("trash", t.id); err != nil {
		return explainWrite(s.private(), "room in the trash", err)
	}
	o := outcome{Text: "Deleted " + name + ".", Undo: s.link("restore", t.id)}
	if err = writeJSON(s.private("trash", t.id, trashRecord), t); err == nil {
		o.note(s.retireSession(file, ""))
		err = moveFile(file, s.fileInTrash(t))
	}
	if err != nil {
		return errors.Join(err, os.RemoveAll(s.private("trash", t.id)))
	}
	o.note(s.moveOutputs(file, file, s.fileInTrash(t)))
	o.note(s.dropLink(file))
	return s.conclude(w, r, o, "")
}

// restoreNotebook puts a deleted notebook back, under another name if its own has been taken.
func (s *Server) restoreNotebook(w http.ResponseWriter, r *http.Request) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := s.trash()
	i := slices.IndexFunc(all, func(t trashed) bool { return t.id == r.PathValue("id") })
	if i < 0 {
		return problem{http.StatusNotFound, "Nothing to restore", "That notebook is not in the trash. It may have been restored already."}
	}
	t, name := all[i], s.servedName(all[i].Notebook)
	folder, err := confine(s.notebooks, path.Dir(name))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	file, err := firstFree(filepath.Join(folder, stemOf(name)), notebook.Extension, func(file string) error { return s.claim(file, "") })
	if err != nil {
		return err
	}
	if err := moveFile(s.fileInTrash(t), file); err != nil {
		_ = os.Remove(file) // It may be gone already.
		return err
	}
	o := outcome{Notebook: s.notebooks.Name(file)}
	if o.Text = "Restored " + name + "."; o.Notebook != name {
		o.Text = "Restored " + name + " as " + o.Notebook + "."
	}
	o.note(s.moveOutputs(file, s.fileInTrash(t), file))
	o.note(s.pointLink(t.Secret, file))
	o.note(os.RemoveAll(s.private("trash", t.id)))
	return s.conclude(w, r, o, "")
}

// moveFile renames a notebook, or copies and removes it, since the workspace may be on another disk.
func moveFile(from, to string) error {
	if os.Rename(from, to) == nil {
		_ = system.SyncFolder(filepath.Dir(to)) // The file is under one name or the other.
		return nil
	}
	text, err := readText(from)
	if err == nil {
		err = replaceFile(to, text)
	}
	if err != nil {
		return err
	}
	if err := os.Remove(from); err != nil {
		return errors.Join(err, os.Remove(to))
	}
	return nil
}

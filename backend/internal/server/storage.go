package server

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"pith/backend/internal/store"
	"pith/backend/notebook"
	"pith/internal/readable"
)

// memberStore returns a student's store. Anyone else has the folder itself to delete from, and pith gc.
func (s *Server) memberStore() (*store.Store, error) {
	results, err := store.Look(s.options.Worker.Workspace)
	if err == nil && !results.Member() {
		err = problem{http.StatusNotFound, "Not in a class", "This page is for students. To free stored results, run pith gc."}
	}
	return results, err
}

func (s *Server) hasStorage() bool {
	_, err := s.memberStore()
	return err == nil
}

// removable is a file that is no notebook, or a folder that holds none.
type removable struct {
	// Path is slash-separated, from the workspace.
	Path   string
	Folder bool
	bytes  int64
}

// Size words its bytes.
func (r removable) Size() string { return readable.Size(r.bytes) }

// removables lists the visible things in a folder of the workspace that can be deleted for good. Notebooks go by way of
// the trash, so of a folder that has some it lists the rest. It follows no link.
func (s *Server) removables(folder string) (found []removable, notebooks bool) {
	entries, _ := os.ReadDir(filepath.Join(realRoot(s.files), folder)) // What cannot be read cannot be deleted.
	for _, entry := range entries {
		name := path.Join(folder, entry.Name())
		switch {
		case strings.HasPrefix(entry.Name(), "."):
		case !entry.IsDir() && strings.HasSuffix(name, notebook.Extension):
			notebooks = true
		case !entry.IsDir():
			found = append(found, removable{Path: name})
		default:
			inner, has := s.removables(name)
			if notebooks = notebooks || has; !has {
				inner = []removable{{Path: name, Folder: true}}
			}
			found = append(found, inner...)
		}
	}
	return found, notebooks
}

// serveStorage shows a student what takes the room.
func (s *Server) serveStorage(w http.ResponseWriter, r *http.Request) error {
	results, err := s.memberStore()
	if err != nil {
		return err
	}
	files, _ := s.removables(".")
	for i, f := range files {
		files[i].bytes = store.Measure(filepath.Join(realRoot(s.files), f.Path))
	}
	slices.SortStableFunc(files, func(a, b removable) int { return cmp.Compare(b.bytes, a.bytes) })
	used, quota := results.Usage()
	s.render(w, r, http.StatusOK, "storage.html", map[string]any{
		"Used": used, "Quota": quota, "UsedSize": readable.Size(used), "QuotaSize": readable.Size(quota),
		"Results": readable.Size(results.ResultBytes()), "Trash": len(s.trash()), "Trashed": counted(len(s.trash()), "notebook"),
		"Files": files[:min(len(files), maxListedFiles)], "More": len(files) > maxListedFiles,
	})
	return nil
}

// makeRoom frees what a form names: results, the trash, or files.
func (s *Server) makeRoom(w http.ResponseWriter, r *http.Request) error {
	results, err := s.memberStore()
	if err != nil {
		return err
	}
	done, err := s.await(r.Context(), freeing)
	if err != nil {
		return err
	}
	defer done()
	switch r.FormValue("free") {
	case "results":
		s.letResultsGo()
		err = results.Reclaim()
	case "trash":
		s.mu.Lock()
		err = results.EmptyTrash()
		s.mu.Unlock()
	case "files":
		err = s.removeFiles(r.Form["path"])
	default:
		err = problem{http.StatusBadRequest, "Choose what to free", "The form's field free must be results, trash or files."}
	}
	if err != nil {
		return err
	}
	if wantsJSON(r) {
		used, _ := results.Usage()
		sendJSON(w, http.StatusOK, outcome{Text: "You now use " + readable.Size(used) + "."})
	} else {
		http.Redirect(w, r, s.link("storage", ""), http.StatusSeeOther)
	}
	return nil
}

// letResultsGo ends the idle workers, each of which holds on to every result that it has ever used.
func (s *Server) letResultsGo() {
	s.mu.Lock()
	sessions := slices.Collect(maps.Values(s.sessions))
	s.mu.Unlock()
	for _, open := range sessions {
		if !open.storeOutputs() { // Then only the worker knows which results the notebook needs.
			continue
		}
		open.mu.Lock()
		idle := open.worker
		if open.running || idle == nil {
			open.mu.Unlock()
			continue
		}
		open.worker = nil // It is closed here, and not in the background.
		open.endWorker()
		open.mu.Unlock()
		idle.Close()
	}
}

// removeFiles deletes only what the page would list.
func (s *Server) removeFiles(names []string) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	listed, _ := s.removables(".")
	for _, name := range names {
		if !slices.ContainsFunc(listed, func(f removable) bool { return f.Path == name }) {
			return problem{http.StatusNotFound, "Nothing was deleted", name + " is not among the files that this page lists. It may be gone already."}
		}
	}
	for _, name := range names {
		err = errors.Join(err, os.RemoveAll(filepath.Join(realRoot(s.files), name)))
	}
	return err
}

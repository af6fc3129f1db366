package server

import (
	"cmp"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"pith/backend/internal/store"
	"pith/backend/notebook"
	"pith/backend/protocol"
	"pith/internal/readable"
)

// maxListedFiles bounds the list of models, exports and data folders, and that of deleted notebooks.
const maxListedFiles = 500

// listed is a row of one of the home page's lists.
type listed struct {
	blurb
	// Path is slash-separated, and Folder is its start, up to the last slash.
	Path, Folder, Name string
	// Route is Path, escaped to follow a route.
	Route   string
	Changed time.Time

	Running, Shared bool
	// Kind is "Model", "Exported model", "Export" or "Data".
	Kind, Size string
}

func rowOf(name string, changed time.Time) listed {
	folder, base := path.Split(name)
	return listed{Path: name, Folder: folder, Name: base, Route: (&url.URL{Path: "/" + name}).EscapedPath(), Changed: changed}
}

func latestFirst(a, b listed) int {
	return cmp.Or(b.Changed.Compare(a.Changed), cmp.Compare(a.Path, b.Path))
}

func (s *Server) serveHome(w http.ResponseWriter, r *http.Request) error {
	served := surveyFolder(realRoot(s.notebooks))
	space := served
	if realRoot(s.files) != served.root {
		space = surveyFolder(realRoot(s.files))
	}
	files := s.listFiles(space)
	s.render(w, r, http.StatusOK, "home.html", map[string]any{
		"Folder": s.options.Folder, "Tour": s.Link(tourName), "Examples": s.listExamples(), "Trash": s.listTrash(),
		"Notebooks": s.listNotebooks(served), "Complete": served.complete, "Storage": s.hasStorage(),
		"Files": files[:min(len(files), maxListedFiles)], "AllFiles": space.complete && len(files) <= maxListedFiles,
		"Limits": fmt.Sprintf("Up to %g GB. A zip file may unpack to %g GB, in %s entries.",
			float64(s.limits.bytes)/1e9, float64(s.limits.unpacked.Bytes)/1e9, protocol.Count(float64(s.limits.unpacked.Entries))),
	})
	return nil
}

func (s *Server) listNotebooks(found *survey) (rows []listed) {
	shared := map[string]bool{}
	for _, link := range s.links() {
		shared[link.Notebook] = true
	}
	for _, name := range found.notebooks {
		file, err := s.notebookFile(name)
		if err != nil {
			continue
		}
		if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() {
			row, open := rowOf(name, info.ModTime()), s.openedAt(file)
			row.Name, row.blurb = stemOf(name), readBlurb(os.DirFS(filepath.Dir(file)), filepath.Base(file))
			row.Running, row.Shared = open != nil && open.isRunning(), shared[s.fromWorkspace(file)]
			rows = append(rows, row)
		}
	}
	slices.SortFunc(rows, latestFirst)
	return rows
}

// listExamples lists the built-in notebooks: the tour, the others beside it, and then those in folders.
func (s *Server) listExamples() (rows []listed) {
	_ = fs.WalkDir(s.options.Examples, ".", func(name string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(name, notebook.Extension) {
			row := rowOf(name, time.Time{})
			row.blurb = readBlurb(s.options.Examples, name)
			rows = append(rows, row)
		}
		return err
	})
	rank := func(row listed) string {
		if row.Path == tourName {
			return ""
		}
		return "/" + row.Folder
	}
	slices.SortStableFunc(rows, func(a, b listed) int { return cmp.Compare(rank(a), rank(b)) })
	return rows
}

// listFiles lists the models, the exports and the data folders of the workspace.
func (s *Server) listFiles(found *survey) (rows []listed) {
	kinds := map[string]string{}
	for _, name := range found.data {
		kinds[name] = "Data"
	}
	for _, name := range found.models {
		kinds[name] = "Model"
	}
	for _, folder := range found.stores {
		for _, name := range store.Exported(filepath.Join(found.root, folder)) {
			if name = path.Join(folder, name); isModel(name) {
				kinds[name] = "Exported model"
			} else {
				kinds[name] = "Export"
			}
		}
	}
	for name, kind := range kinds {
		file, err := confine(s.files, name)
		if err != nil {
			continue
		}
		if info, err := os.Stat(file); err == nil && info.IsDir() == (kind == "Data") {
			row := rowOf(name, info.ModTime())
			row.Kind, row.Size = kind, readable.Size(info.Size())
			rows = append(rows, row)
		}
	}
	slices.SortFunc(rows, latestFirst)
	return rows
}

func (s *Server) listTrash() (rows []listed) {
	all := s.trash()
	for _, t := range all[:min(len(all), maxListedFiles)] {
		row := rowOf(s.servedName(t.Notebook), t.Deleted.Local())
		row.Name, row.Route = stemOf(row.Name), "/"+url.PathEscape(t.id)
		rows = append(rows, row)
	}
	return rows
}

// counted writes "1 file" or "1,200 files".
func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return protocol.Count(float64(n)) + " " + noun
}

package server

import (
	"embed"
	"errors"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"

	"pith/backend/notebook"
)

//go:embed templates
var templateFiles embed.FS

var templates = template.Must(template.ParseFS(templateFiles, "templates/*.html"))

// NotBuilt says what to do about a pith that was compiled without its page.
const NotBuilt = "This pith was built without its page (static/built/app.wasm). Build it with make, not with go build alone."

// problem is an error that is shown as a page.
type problem struct {
	Status      int
	Title, Text string
}

func (p problem) Error() string { return p.Title + ": " + p.Text }

func (s *Server) refuse(w http.ResponseWriter, err error) {
	p := problem{http.StatusInternalServerError, "That did not work", err.Error()}
	errors.As(err, &p)
	s.render(w, p.Status, "problem.html", p)
}

func (s *Server) render(w http.ResponseWriter, status int, name string, page any) {
	nonce := w.Header().Get(nonceHeader)
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	// This fails only when the browser has gone.
	_ = templates.ExecuteTemplate(w, name, map[string]any{"Base": s.options.BasePath, "Nonce": nonce, "Page": page})
}

// listed is a row of the list of notebooks.
type listed struct {
	Name, Link, Changed string
	Running             bool
}

func (s *Server) serveHome(w http.ResponseWriter, _ *http.Request) error {
	notebooks, complete := s.list()
	s.render(w, http.StatusOK, "home.html", map[string]any{
		"Folder": s.options.Folder, "Notebooks": notebooks, "Complete": complete, "Tour": s.Link(tourName),
	})
	return nil
}

// list finds the notebooks, the nearest first. It gives up after many folders, since it may be asked about a home
// folder or a data set.
func (s *Server) list() (found []listed, complete bool) {
	const maxEntries = 50_000
	folders, seen := []string{"."}, 0
	for ; len(folders) > 0 && seen < maxEntries; folders = folders[1:] {
		entries, _ := os.ReadDir(filepath.Join(s.options.Folder, folders[0])) // An unreadable folder has none.
		seen += len(entries)
		for _, entry := range entries {
			name := path.Join(folders[0], entry.Name())
			if entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
				folders = append(folders, name)
			} else if file, err := s.notebookFile(name); err == nil {
				if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() {
					found = append(found, listed{name, s.Link(name), info.ModTime().Format("2 Jan 2006, 15:04"), s.isRunning(file)})
				}
			}
		}
	}
	return found, len(folders) == 0
}

func (s *Server) isRunning(file string) bool {
	s.mu.Lock()
	open := s.sessions[file]
	s.mu.Unlock()
	return open != nil && open.isRunning()
}

// createNotebook makes a notebook with a heading and an empty cell, and goes to it.
func (s *Server) createNotebook(w http.ResponseWriter, r *http.Request) error {
	title := strings.TrimSuffix(strings.TrimSpace(r.PostFormValue("name")), notebook.Extension)
	if title == "" || strings.HasPrefix(title, ".") || strings.ContainsAny(title, "/\\\r\n\x00") {
		return problem{http.StatusBadRequest, "Choose another name", "A notebook needs a name that has no slash and does not start with a dot."}
	}
	name := title + notebook.Extension
	fresh := notebook.Notebook{Blocks: []notebook.Block{{Kind: notebook.Prose, Source: "# " + title}, {Kind: notebook.Cell}}}
	if err := s.create(name, []byte(fresh.String())); errors.Is(err, fs.ErrExist) {
		return problem{http.StatusConflict, "Choose another name", fmt.Sprintf("There is already a notebook named %s.", name)}
	} else if err != nil {
		return err
	}
	http.Redirect(w, r, s.Link(name), http.StatusSeeOther)
	return nil
}

// Open makes sure that the notebook at a slash-separated path from the folder can be opened.
func (s *Server) Open(name string) error {
	_, err := s.open(name)
	return err
}

// open is session, but makes a built-in notebook, such as the tour, if that is asked for and missing.
func (s *Server) open(name string) (*session, error) {
	if example, err := fs.ReadFile(s.options.Examples, name); err == nil && !strings.Contains(name, "/") {
		if err := s.create(name, example); err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
	}
	return s.session(name)
}

func (s *Server) serveNotebook(w http.ResponseWriter, r *http.Request) error {
	if !s.assets.built {
		return problem{http.StatusServiceUnavailable, "The page is missing", NotBuilt}
	}
	name := r.PathValue("path")
	open, err := s.open(name)
	if err != nil {
		return err
	}
	s.render(w, http.StatusOK, "notebook.html", map[string]string{
		"Name": name, "Title": strings.TrimSuffix(path.Base(name), notebook.Extension), "Build": s.assets.build,
		"Folder": s.files.Name(filepath.Dir(open.file)), "Workspace": s.files.Name(open.config.Workspace),
	})
	return nil
}

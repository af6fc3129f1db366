package server

import (
	"embed"
	"encoding/json"
	"errors"
	"html/template"
	"io/fs"
	"net/http"
	"path/filepath"
	"strings"

	"pith/backend/notebook"
)

//go:embed templates
var templateFiles embed.FS

var templates = Templates()

// Templates returns a new set of the pages and of the parts that they share, to which pages for Answer can be added.
func Templates() *template.Template {
	return template.Must(template.ParseFS(templateFiles, "templates/*.html"))
}

// NotBuilt says what to do about a pith that was compiled without its page.
const NotBuilt = "This pith was built without its page (static/built/app.wasm). Build it with make, not with go build alone."

// problem is an error that is shown as a page, or in place by a page's script.
type problem struct {
	Status      int
	Title, Text string
}

// Problem returns an error that a route answers with this status.
func Problem(status int, title, text string) error { return problem{status, title, text} }

func (p problem) Error() string { return p.Title + ": " + p.Text }

// wantsJSON reports whether a request comes from a page's script, which shows the answer in place.
func wantsJSON(r *http.Request) bool { return r.Header.Get("Accept") == "application/json" }

func sendJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // This fails only when the browser has gone.
}

func (s *Server) refuse(w http.ResponseWriter, r *http.Request, err error) {
	p := problem{http.StatusInternalServerError, "That did not work", err.Error()}
	errors.As(err, &p)
	if readOnly(r) {
		p.Text = s.pathHider()(p.Text)
	}
	if wantsJSON(r) {
		sendJSON(w, p.Status, map[string]string{"title": p.Title, "text": p.Text})
	} else {
		s.render(w, r, p.Status, "problem.html", p)
	}
}

// Answer sends a value as JSON to a script that asks for that, and otherwise draws it with a page of a set that began
// as Templates. Without a page, it is always JSON.
func (s *Server) Answer(w http.ResponseWriter, r *http.Request, page *template.Template, value any) {
	if page == nil || wantsJSON(r) {
		sendJSON(w, http.StatusOK, value)
	} else {
		s.draw(w, r, http.StatusOK, page, value)
	}
}

func (s *Server) render(w http.ResponseWriter, r *http.Request, status int, name string, page any) {
	s.draw(w, r, status, templates.Lookup(name), page)
}

func (s *Server) draw(w http.ResponseWriter, r *http.Request, status int, t *template.Template, page any) {
	nonce, base := w.Header().Get(nonceHeader), s.baseOf(r)
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	// This fails only when the browser has gone.
	_ = t.Execute(w, map[string]any{
		"Base": base, "Static": base + "/static/" + s.assets.build, "Nonce": nonce, "ReadOnly": readOnly(r), "Page": page,
		"Class": s.placeInClass(r),
	})
}

// Open makes sure that the notebook at a slash-separated path from the folder can be opened.
func (s *Server) Open(name string) error {
	_, err := s.open(name)
	return err
}

// open is session, but makes a built-in notebook, such as the tour, if that is asked for and missing.
func (s *Server) open(name string) (*session, error) {
	if example, err := fs.ReadFile(s.options.Examples, name); err == nil && !strings.Contains(name, "/") {
		if err := s.create(name, string(example)); err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
	}
	return s.session(name)
}

func (s *Server) serveNotebook(w http.ResponseWriter, r *http.Request) error {
	return s.renderNotebook(w, r, r.PathValue("path"), s.open)
}

func (s *Server) renderNotebook(w http.ResponseWriter, r *http.Request, name string, find func(name string) (*session, error)) error {
	if !s.assets.built {
		return problem{http.StatusServiceUnavailable, "The page is missing", NotBuilt}
	}
	open, err := find(name)
	if err != nil {
		return err
	}
	access := "write"
	if readOnly(r) {
		access = "read"
	}
	s.render(w, r, http.StatusOK, "notebook.html", map[string]string{
		"Name": name, "Title": stemOf(name), "Build": s.assets.build, "Access": access,
		"Folder": s.files.Name(filepath.Dir(open.file)), "Workspace": s.files.Name(open.config.Workspace),
	})
	return nil
}

// stemOf returns a notebook's name without its folder and its extension.
func stemOf(name string) string { return strings.TrimSuffix(filepath.Base(name), notebook.Extension) }

package server

import (
	"errors"
	"fmt"
	"io/fs"
	"mime"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"

	"pith/backend/internal/workspace"
	"pith/backend/notebook"
	"pith/internal/limit"
)

// tourName is the notebook that is made from the embedded one when it is first opened.
const tourName = "tour" + notebook.Extension

const maxNotebookBytes = limit.NotebookBytes

// confine returns where a slash-separated path from a guard's folder leads, if that is a visible place inside it.
func confine(guard *workspace.Guard, name string) (string, error) {
	if local, err := filepath.Localize(name); err == nil {
		if file, err := guard.Readable("./" + local); err == nil {
			return file, nil
		}
	}
	return "", notFound(name)
}

func notFound(name string) error {
	return problem{http.StatusNotFound, "Not found", fmt.Sprintf(
		"There is no %s here. Pith serves no hidden file, and follows no link out of its folder.", name)}
}

// notebookFile returns the real path of a notebook, which need not exist.
func (s *Server) notebookFile(name string) (string, error) {
	if !strings.HasSuffix(name, notebook.Extension) {
		return "", problem{http.StatusNotFound, "Not a notebook", fmt.Sprintf("The name %q does not end in %s.", name, notebook.Extension)}
	}
	return confine(s.notebooks, name)
}

// existingNotebook returns the real path of a notebook that is there, even if it cannot be opened.
func (s *Server) existingNotebook(name string) (string, error) {
	file, err := s.notebookFile(name)
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
		return "", notFound(name)
	}
	return file, nil
}

// currentText returns what a notebook's file holds, or will once its edits are saved.
func (s *Server) currentText(file string) (string, error) { return textOf(s.openedAt(file), file) }

// textOf is currentText for a file's session, which may be nil.
func textOf(open *session, file string) (string, error) {
	if open != nil {
		open.mu.Lock()
		defer open.mu.Unlock()
		if open.disk.edited {
			return open.notebook.String(), nil
		}
	}
	return readText(file)
}

// openedAt returns the session of a notebook's file, or nil.
func (s *Server) openedAt(file string) *session {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sessions[file]
}

// readNotebook returns the text of a notebook that can be opened.
func (s *Server) readNotebook(name, file string) (string, error) {
	text, err := readText(file)
	if errors.Is(err, fs.ErrNotExist) {
		return "", notFound(name)
	}
	if err == nil {
		_, err = notebook.Parse(text)
	}
	if err != nil {
		return "", problem{http.StatusUnprocessableEntity, "Cannot open " + name, err.Error()}
	}
	return text, nil
}

func readText(file string) (string, error) {
	if info, err := os.Stat(file); err == nil && (!info.Mode().IsRegular() || info.Size() > maxNotebookBytes) {
		return "", fmt.Errorf("a notebook is a file of at most %d MiB, and this is not", maxNotebookBytes>>20)
	}
	text, err := os.ReadFile(file)
	return string(text), err
}

// serveFile downloads a file of the workspace.
func (s *Server) serveFile(w http.ResponseWriter, r *http.Request) error {
	name := r.PathValue("path")
	file, err := confine(s.files, name)
	if err != nil {
		return err
	}
	// Opening from the root holds even if a link has changed since the check.
	f, err := os.OpenInRoot(s.options.Worker.Workspace, s.files.Name(file))
	if err != nil {
		return notFound(name)
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return notFound(name)
	}
	markAsDownload(w, name)
	http.ServeContent(w, r, name, info.ModTime(), f)
	return nil
}

// serveSource downloads a notebook, with the edits that are not saved yet.
func (s *Server) serveSource(w http.ResponseWriter, r *http.Request) error {
	name := r.PathValue("path")
	file, err := s.existingNotebook(name)
	if err != nil {
		return err
	}
	text, err := s.currentText(file)
	if err != nil {
		return err
	}
	markAsDownload(w, name)
	w.Header().Set("Content-Type", "text/markdown; charset=utf-8")
	_, _ = w.Write([]byte(text)) // This fails only when the browser has gone.
	return nil
}

// markAsDownload has the browser save the response. The sandbox keeps a file that is a page from acting as one of Pith's.
func markAsDownload(w http.ResponseWriter, name string) {
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": path.Base(name)}))
	w.Header().Set("Content-Security-Policy", "default-src 'none'; sandbox")
}

// realRoot returns the folder of one of the server's guards, with every link followed.
func realRoot(guard *workspace.Guard) string { return guard.Folders()[0] }

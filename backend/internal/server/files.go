package server

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"mime"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"pith/backend/internal/workspace"
	"pith/backend/notebook"
)

// tourName is the notebook that is made from the embedded one when it is first opened.
const tourName = "tour" + notebook.Extension

// maxNotebookBytes bounds a notebook file, and a command from a page.
const maxNotebookBytes = 16 << 20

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

// create writes a new notebook. If the name is taken, it leaves that file alone and returns fs.ErrExist.
func (s *Server) create(name string, text []byte) error {
	file, err := s.notebookFile(name)
	if err != nil {
		return err
	}
	s.mu.Lock() // No session may open it half written.
	defer s.mu.Unlock()
	f, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) {
		return problem{http.StatusInternalServerError, "Cannot make " + name, fmt.Sprintf(
			"%s is read-only. Start Pith in a folder that you can write to.", filepath.Dir(file))}
	} else if err != nil {
		return err
	}
	_, err = f.Write(text)
	if err = errors.Join(err, f.Close()); err != nil {
		return errors.Join(err, os.Remove(file))
	}
	return nil
}

// serveFile downloads a file of the workspace. The sandbox keeps a file that is a page from acting as one of Pith's.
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
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": path.Base(name)}))
	w.Header().Set("Content-Security-Policy", "default-src 'none'; sandbox")
	http.ServeContent(w, r, name, info.ModTime(), f)
	return nil
}

// assets are the page's files.
type assets struct {
	files fs.FS
	// build is a hash of them all.
	build string
	built bool
}

func loadAssets(files fs.FS) (*assets, error) {
	hash := sha256.New()
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(files, name)
		fmt.Fprintln(hash, name, len(content))
		hash.Write(content)
		return err
	})
	_, noProgram := fs.Stat(files, "built/app.wasm")
	_, noLoader := fs.Stat(files, "built/wasm_exec.js")
	return &assets{files, hex.EncodeToString(hash.Sum(nil)[:8]), noProgram == nil && noLoader == nil}, err
}

// assetTypes are those that a browser insists on. Go would ask the system, and any program can change what Windows answers.
var assetTypes = map[string]string{
	".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".svg": "image/svg+xml", ".wasm": "application/wasm",
}

func (s *Server) serveAsset(w http.ResponseWriter, r *http.Request) error {
	name := r.PathValue("path")
	if info, err := fs.Stat(s.assets.files, name); err != nil || info.IsDir() {
		return notFound(name)
	}
	if kind := assetTypes[path.Ext(name)]; kind != "" {
		w.Header().Set("Content-Type", kind)
	}
	w.Header().Set("Cache-Control", "private, no-cache")
	w.Header().Set("ETag", `"`+s.assets.build+`"`)
	http.ServeFileFS(w, r, s.assets.files, name)
	return nil
}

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
	"syscall"
	"unicode"
	"unicode/utf8"

	"pith/backend/internal/store"
	"pith/backend/internal/system"
	"pith/backend/notebook"
)

// maxStem leaves room, in the 255 bytes of a file's name, for a number, an extension and the marks of a draft.
const maxStem = 200

// outcome says what an action of the home page did.
type outcome struct {
	Text string `json:"text"`
	// Notebook is the path, from the folder, of the notebook that it made or moved, and Link is the address of that.
	Notebook string `json:"notebook,omitempty"`
	Link     string `json:"link,omitempty"`
	// Undo is the address of the action that takes it back.
	Undo string `json:"undo,omitempty"`
	// Cell is the text that loads an uploaded file, and Start the address of the action that makes a notebook of it.
	Cell  string   `json:"cell,omitempty"`
	Start string   `json:"start,omitempty"`
	Notes []string `json:"notes,omitempty"`
}

// conclude answers an action. A browser that sent a plain form goes to the notebook that next names, or to the list.
func (s *Server) conclude(w http.ResponseWriter, r *http.Request, o outcome, next string) error {
	if o.Notebook != "" {
		o.Link = s.Link(o.Notebook)
	}
	if wantsJSON(r) {
		sendJSON(w, http.StatusOK, o)
	} else {
		http.Redirect(w, r, s.Link(next), http.StatusSeeOther)
	}
	return nil
}

// checkStem refuses a name, without its extension, that a file in the folder cannot or should not have.
func checkStem(stem string) error {
	why := ""
	switch err := system.CheckNames(stem + ".x"); {
	case stem == "" || strings.HasPrefix(stem, ".") || strings.ContainsAny(stem, `/\`):
		why = "Give a name that has no slash and does not start with a dot."
	case !utf8.ValidString(stem) || strings.ContainsFunc(stem, unicode.IsControl):
		why = "A name is one line of plain text."
	case len(stem) > maxStem:
		why = fmt.Sprintf("A name has at most %d bytes, and this one has %d.", maxStem, len(stem))
	case err != nil:
		why = "That name cannot be used: " + err.Error() + "."
	default:
		return nil
	}
	return problem{http.StatusBadRequest, "Choose another name", why}
}

// chosenStem returns the name that a form gives for a notebook, without the extension.
func chosenStem(r *http.Request) (string, error) {
	stem := strings.TrimSuffix(strings.TrimSpace(r.PostFormValue("name")), notebook.Extension)
	return stem, checkStem(stem)
}

func nameTaken(name string) error {
	return problem{http.StatusConflict, "Choose another name", fmt.Sprintf("There is already a notebook named %s.", name)}
}

// firstFree calls take with a name, and then with that name numbered from 2, for as long as it answers fs.ErrExist.
func firstFree(stem, extension string, take func(name string) error) (string, error) {
	name := stem + extension
	for n := 2; ; n++ {
		if err := take(name); !errors.Is(err, fs.ErrExist) {
			return name, err
		}
		name = fmt.Sprintf("%s-%d%s", stem, n, extension)
	}
}

// writeNew writes a file. If the name is taken, it leaves that file alone and returns fs.ErrExist.
func writeNew(file, text string) error {
	f, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return explainWrite(filepath.Dir(file), filepath.Base(file), err)
	}
	_, err = f.WriteString(text)
	if err = errors.Join(err, f.Sync(), f.Close(), system.SyncFolder(filepath.Dir(file))); err != nil {
		return errors.Join(explainWrite(filepath.Dir(file), filepath.Base(file), err), os.Remove(file))
	}
	return nil
}

// explainWrite words the failures to write in a folder that a person can do something about.
func explainWrite(folder, name string, err error) error {
	switch {
	case errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS):
		return problem{http.StatusInternalServerError, "Cannot make " + name, folder + " is read-only. Start Pith in a folder that you can write to."}
	case system.DiskFull(err):
		return problem{http.StatusInsufficientStorage, "Cannot make " + name, "The disk that holds " + folder + " is full."}
	}
	return err
}

// claim writes a new notebook's file, and is called with the server's lock. A link to an earlier notebook of that
// name, which another program removed, must not show this one.
func (s *Server) claim(file, text string) error {
	if _, err := os.Lstat(file); err != nil && text != "" { // An empty file only holds a name for one that is moved there.
		if err := s.admit("Cannot make "+filepath.Base(file), store.Footprint(int64(len(text)))); err != nil {
			return err
		}
	}
	if err := writeNew(file, text); err != nil {
		return err
	}
	if err := s.dropLink(file); err != nil {
		return errors.Join(err, os.Remove(file))
	}
	return nil
}

// create writes a new notebook at a slash-separated path from the folder, whose folders are not links. If the name is
// taken, it leaves that file alone and returns fs.ErrExist.
func (s *Server) create(name, text string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.claim(s.placeOf(name), text)
}

// placeOf returns the place of a slash-separated path from the folder, without following a link there.
func (s *Server) placeOf(name string) string {
	return filepath.Join(realRoot(s.notebooks), filepath.FromSlash(name))
}

// createNumbered is create with the first name that is free.
func (s *Server) createNumbered(stem, text string) (string, error) {
	return firstFree(stem, notebook.Extension, func(name string) error { return s.create(name, text) })
}

func freshNotebook(title, cell string) string {
	fresh := notebook.Notebook{Blocks: []notebook.Block{{Kind: notebook.Prose, Source: "# " + title}, {Kind: notebook.Cell, Source: cell}}}
	return fresh.String()
}

// createNotebook makes a notebook with a heading and an empty cell, and goes to it.
func (s *Server) createNotebook(w http.ResponseWriter, r *http.Request) error {
	stem, err := chosenStem(r)
	if err != nil {
		return err
	}
	name := stem + notebook.Extension
	if err := s.create(name, freshNotebook(stem, "")); errors.Is(err, fs.ErrExist) {
		return nameTaken(name)
	} else if err != nil {
		return err
	}
	return s.conclude(w, r, outcome{Text: "Made " + name + ".", Notebook: name}, name)
}

// copyExample goes to a copy of a built-in notebook: one that nobody has changed yet, or else a new one.
func (s *Server) copyExample(w http.ResponseWriter, r *http.Request) error {
	example := r.PathValue("path")
	text, err := fs.ReadFile(s.options.Examples, example)
	if err != nil {
		return problem{http.StatusNotFound, "Not found", fmt.Sprintf("Pith has no example named %s.", example)}
	}
	name, err := firstFree(stemOf(example), notebook.Extension, func(name string) error {
		if file, err := s.existingNotebook(name); err == nil {
			if found, _ := s.currentText(file); found == string(text) {
				return nil
			}
		}
		return s.create(name, string(text))
	})
	if err != nil {
		return err
	}
	return s.conclude(w, r, outcome{Text: "The example is in " + name + ".", Notebook: name}, name)
}

// startWithFile makes a notebook whose cell loads a model or a data folder of the workspace, and goes to it.
func (s *Server) startWithFile(w http.ResponseWriter, r *http.Request) error {
	source := r.PathValue("path")
	file, err := confine(s.files, source)
	if err != nil {
		return err
	}
	cell, _ := s.cellThatLoads(file)
	if cell == "" {
		return problem{http.StatusNotFound, "Nothing to load", source + " is neither a model nor a folder of the workspace."}
	}
	stem := path.Base(source)
	if kind, short, _ := uploadKindOf(stem); kind != nil {
		stem = short
	}
	if checkStem(stem) != nil {
		stem = "untitled"
	}
	variable, _, _ := strings.Cut(cell, " ")
	name, err := s.createNumbered(stem, freshNotebook(stem, cell+"\n"+variable))
	if err != nil {
		return err
	}
	return s.conclude(w, r, outcome{Text: "Made " + name + ".", Notebook: name}, name)
}

package server

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"pith/backend/internal/store"
	"pith/backend/notebook"
)

// Notebooks returns the slash-separated paths of the notebooks in a folder, as the home page finds them.
func Notebooks(folder string) []string {
	return slices.Sorted(slices.Values(surveyFolder(folder).notebooks))
}

// Source returns the text of a notebook with the edits that are not saved yet, and when its file last changed.
func (s *Server) Source(name string) (text string, changed time.Time, err error) {
	file, err := s.existingNotebook(name)
	if err != nil {
		return "", changed, err
	}
	if info, err := os.Stat(file); err == nil {
		changed = info.ModTime()
	}
	text, err = s.currentText(file)
	return text, changed, err
}

// Revised follows the name of a notebook that is given beside an earlier version.
const Revised = "-revised"

// Give puts a notebook in the folder, and returns the name under which it is there. earlier is what was given under
// that name before, if anything was. A notebook that still holds just that is replaced. Any other is left alone, and
// a text that is new goes beside it.
func (s *Server) Give(name, text, earlier string) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	give := func(name string) error {
		file, err := s.notebookFile(name)
		if err != nil {
			return err
		}
		open := s.sessions[file]
		if open != nil {
			open.mu.Lock()
			defer open.mu.Unlock()
		}
		found, err := readText(file)
		switch edited := open != nil && open.disk.edited; {
		case errors.Is(err, fs.ErrNotExist) && !edited:
			if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
				return err
			}
		case err != nil && !edited:
			return err
		case text == earlier || found == text:
			return nil
		case edited || found != earlier || earlier == "":
			return fs.ErrExist
		}
		if err := store.Replace(file, []byte(text)); err != nil || open == nil {
			return err
		}
		defer open.changed()
		return open.load(text)
	}
	if err := give(name); !errors.Is(err, fs.ErrExist) {
		return name, err
	}
	return firstFree(strings.TrimSuffix(name, notebook.Extension)+Revised, notebook.Extension, give)
}

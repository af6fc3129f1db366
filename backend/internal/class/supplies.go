package class

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"pith/backend/internal/workspace"
)

// Supplies is what went with a notebook when it was handed out.
type Supplies struct {
	// Folder is where the notebook is in a student's folder, and Files are the paths there that lead to the Shelf.
	Folder, Shelf string
	Files         []string
}

// SuppliesOf returns those of a notebook in the folder of a class, which need not be served. Any other has none.
func SuppliesOf(file string) (Supplies, error) {
	file, err := filepath.Abs(file)
	if err != nil {
		return Supplies{}, err
	}
	for at := file; at != filepath.Dir(at); {
		at = filepath.Dir(at)
		c := &Class{folder: at}
		if _, err := os.Stat(c.path(recordName)); err != nil {
			continue
		}
		record, err := readRecord(c.path(recordName))
		if err != nil {
			return Supplies{}, err
		}
		for _, h := range record.Handouts {
			if len(h.Files) > 0 && filepath.Join(at, h.Notebook) == file {
				s := Supplies{Folder: path.Dir(h.Notebook)}
				for _, n := range h.Files {
					s.Files = append(s.Files, n.Name)
				}
				s.Shelf, err = workspace.Resolve(c.path(filesName))
				return s, err
			}
		}
	}
	return Supplies{}, nil
}

// Lay puts the files into an empty folder, as a student has them.
func (s Supplies) Lay(folder string) error {
	for _, name := range s.Files {
		target := filepath.Join(folder, name)
		if slices.ContainsFunc(s.Files, func(other string) bool { return strings.HasPrefix(name, other+"/") }) {
			continue // It comes with its folder.
		}
		if err := os.MkdirAll(filepath.Dir(target), 0o777); err != nil {
			return err
		}
		if shelved := filepath.Join(s.Shelf, name); os.Symlink(shelved, target) != nil { // Windows may allow none.
			if err := copyNew(shelved, target); err != nil {
				return err
			}
		}
	}
	return os.MkdirAll(filepath.Join(folder, s.Folder), 0o777)
}

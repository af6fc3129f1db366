package class

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"

	"pith/backend/internal/roster"
	"pith/backend/internal/system"
)

// format is the version of the record that this build writes, and the newest that it reads.
const format = 1

// The names in the class's folder.
const (
	recordName    = "class.json"
	linksName     = "links.csv"
	studentsName  = "students"
	notebooksName = "notebooks"
	filesName     = "files"
)

// record is what a class keeps through a restart.
type record struct {
	Format int `json:"format"`
	// Token is the instructor's, unless the command line gives one.
	Token string `json:"token"`
	// Students has everyone who was ever on the roster, so that one who comes back finds their link and their work.
	Students []member `json:"students"`
	// Handouts has the latest last.
	Handouts []handout `json:"handouts"`
}

// member is a student as the roster last described them.
type member struct {
	roster.Student
	// Slug names their folder and their base path. It never changes.
	Slug string `json:"slug"`
	// Token is empty while their link is revoked.
	Token string `json:"token"`
}

var slugForm = regexp.MustCompile(`^[a-z0-9]+(-[a-z0-9]+)*$`)

func newToken() string { return strings.ToLower(rand.Text()) }

func readRecord(file string) (r record, err error) {
	text, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return record{Format: format, Token: newToken()}, nil
	} else if err != nil {
		return r, err
	}
	err = json.Unmarshal(text, &r) // It fills in what it can, so a newer format is known whatever else has changed.
	if r.Format > format {
		return r, fmt.Errorf("%s was written by a newer Pith (format %d, and this one reads up to %d); upgrade Pith", file, r.Format, format)
	}
	if err != nil || !r.sound() {
		return r, fmt.Errorf("%s is damaged; restore it, or move it away to give everyone a new link and folder, beside the old ones", file)
	}
	return r, nil
}

func (r record) sound() bool {
	slugs := map[string]bool{}
	for _, m := range r.Students {
		if slugs[m.Slug] || !slugForm.MatchString(m.Slug) {
			return false
		}
		slugs[m.Slug] = true
	}
	for _, h := range r.Handouts {
		if !fs.ValidPath(h.Notebook) || slices.ContainsFunc(h.Files, func(n need) bool { return !fs.ValidPath(n.Name) }) {
			return false
		}
	}
	return r.Format >= 1 && r.Token != ""
}

// save writes the record, and the links that follow from it. It is called with the lock.
func (c *Class) save() error {
	text, err := json.MarshalIndent(c.record, "", "  ")
	if err == nil {
		err = keep(c.path(recordName), append(text, '\n'))
	}
	if err == nil && keep(c.LinksFile(), linksCSV(c.links())) != nil {
		_ = os.Remove(c.LinksFile()) // The instructor's page has the links, so none is better than a wrong one.
	}
	return err
}

// keep writes a private file, unless it is as it should be. So a class starts again on a disk that is full.
func keep(file string, content []byte) error {
	if found, err := os.ReadFile(file); err == nil && bytes.Equal(found, content) {
		return nil
	}
	return system.Replace(file, content, 0o600)
}

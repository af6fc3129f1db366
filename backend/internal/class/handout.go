package class

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"pith/backend/internal/lab"
	"pith/backend/internal/server"
	"pith/backend/internal/store"
	"pith/backend/notebook"
)

// builtIn starts the name of a notebook that is a part of the program.
const builtIn = "builtin:"

// handout is a notebook that every student gets.
type handout struct {
	// Notebook is its path in the instructor's folder and in each student's, so that relative paths stay true.
	Notebook string `json:"notebook"`
	Files    []need `json:"files,omitempty"`
}

// parcel is a handout that is ready to go.
type parcel struct {
	handout
	// Stripped says that solutions or hidden checks were taken out.
	Stripped bool     `json:"stripped"`
	Notes    []string `json:"notes,omitempty"`
	text     string
	// withheld lists the files and folders that stay behind, even where a folder that goes holds them.
	withheld []string
	// keptBack names the needs among them that the instructor chose.
	keptBack []string
}

// prepare makes the student copy of one of the instructor's notebooks, or of a built-in one, and finds what it needs.
func (c *Class) prepare(choice string) (*parcel, error) {
	name, isBuiltIn := strings.CutPrefix(choice, builtIn)
	var text string
	if isBuiltIn {
		content, err := fs.ReadFile(c.options.Server.Examples, name)
		if err != nil {
			return nil, server.Problem(http.StatusNotFound, "Not found", fmt.Sprintf("Pith has no notebook named %s.", name))
		}
		name, text = path.Base(name), string(content)
	} else {
		var err error
		if text, _, err = c.instructor.Source(name); err != nil {
			return nil, err
		}
	}
	p := &parcel{handout: handout{Notebook: name}, Stripped: lab.HasSecrets(text)}
	var copied *notebook.Notebook
	var err error
	if p.text, err = lab.StudentCopy(text); err == nil {
		copied, err = notebook.Parse(p.text)
	}
	if err != nil {
		return nil, server.Problem(http.StatusUnprocessableEntity, "Cannot hand out "+name, err.Error())
	}
	if !isBuiltIn {
		err = c.findNeeds(p, text, copied)
	}
	return p, err
}

// handOut gives a parcel to every student, and to those who join later.
func (c *Class) handOut(p *parcel) (outcome, error) {
	c.arranging.Lock()
	defer c.arranging.Unlock()
	if c.closed {
		return outcome{}, errClosed
	}
	for _, n := range p.Files {
		if err := c.shelve(p, n); err != nil {
			return outcome{}, fmt.Errorf("%s cannot go with the notebook, so nothing was handed out: %w", n.Name, err)
		}
	}
	if err := c.takeBack(p); err != nil {
		return outcome{}, fmt.Errorf("a file that is kept back cannot be taken from the students, so nothing was handed out: %w", err)
	}
	kept := c.path(notebooksName, p.Notebook)
	earlier, _ := os.ReadFile(kept) // Without it, nobody's notebook is replaced.

	o := outcome{Notes: p.Notes}
	var beside []string
	seats, given := c.seated(), 0
	for _, s := range seats {
		name, notes, err := c.deliver(s, p.handout, p.text, string(earlier))
		if o.Notes = append(o.Notes, notes...); err != nil {
			o.Notes = append(o.Notes, fmt.Sprintf("%s did not get it: %v.", s.Name, err))
			continue
		}
		if given++; name != p.Notebook {
			beside = append(beside, s.Name)
		}
	}
	if o.Text = fmt.Sprintf("%s is with %d of %d students.", p.Notebook, given, len(seats)); len(beside) > 0 {
		o.Notes = append(o.Notes, fmt.Sprintf("These keep their own version, and have yours beside it as %s%s: %s.",
			notebook.Stem(path.Base(p.Notebook)), server.Revised, someOf(beside)))
	}

	err := os.MkdirAll(filepath.Dir(kept), 0o777)
	if err == nil && (given == len(seats) || earlier == nil) { // Or a second try would take the text for one that all have had.
		err = store.Replace(kept, []byte(p.text))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	same := func(h handout) bool { return h.Notebook == p.Notebook }
	c.record.Handouts = append(slices.DeleteFunc(slices.Clone(c.record.Handouts), same), p.handout)
	return o, errors.Join(err, c.save())
}

func (c *Class) handouts() []handout {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.record.Handouts
}

func (c *Class) isHandedOut(name string) bool {
	return slices.ContainsFunc(c.handouts(), func(h handout) bool { return h.Notebook == name })
}

// catchUp gives a new student what the others have.
func (c *Class) catchUp(s *seat) (notes []string) {
	for _, h := range c.handouts() {
		text, err := os.ReadFile(c.path(notebooksName, h.Notebook))
		if err == nil {
			_, _, err = c.deliver(s, h, string(text), "")
		}
		if err != nil {
			notes = append(notes, fmt.Sprintf("%s did not get %s, so hand it out again: %v.", s.Name, h.Notebook, err))
		}
	}
	return notes
}

// deliver puts a handout in a student's folder, and returns the name that the notebook has there.
func (c *Class) deliver(s *seat, h handout, text, earlier string) (name string, notes []string, err error) {
	for _, n := range h.Files {
		if err := c.place(s, n); errors.Is(err, fs.ErrExist) {
			notes = append(notes, fmt.Sprintf("%s keeps their own %s.", s.Name, n.Name))
		} else if err != nil {
			return "", notes, err
		}
	}
	name, err = s.server.Give(h.Notebook, text, earlier)
	return name, notes, err
}

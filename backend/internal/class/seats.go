package class

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"

	"pith/backend/internal/roster"
	"pith/backend/internal/server"
	"pith/backend/internal/store"
	"pith/backend/internal/system"
)

// seat is a student of the roster.
type seat struct {
	roster.Student
	slug   string
	server *server.Server
}

func (c *Class) seat(slug string) *seat {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.bySlug[slug]
}

func (c *Class) seated() []*seat {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.seats
}

// member returns a seat's part of the record. It is called with the lock.
func (c *Class) member(slug string) *member {
	return &c.record.Students[slices.IndexFunc(c.record.Students, func(m member) bool { return m.Slug == slug })]
}

var errClosed = server.Problem(http.StatusServiceUnavailable, "Pith is stopping", "Start it again with pith serve.")

// enrol makes a roster's students the class. Those who are known keep their link and their folder, and the others get
// what has been handed out so far.
func (c *Class) enrol(list *roster.Roster) (notes []string, err error) {
	c.arranging.Lock()
	defer c.arranging.Unlock()
	if c.closed {
		return nil, errClosed
	}
	for _, note := range list.Notes {
		notes = append(notes, "In the roster, "+note+".")
	}
	c.mu.RLock()
	members := slices.Clone(c.record.Students)
	c.mu.RUnlock()
	var known []roster.Student
	for _, m := range members {
		known = append(known, m.Student)
	}

	var seats []*seat
	var joined, left []string
	bySlug := map[string]*seat{}
	for i, match := range roster.Match(known, list.Students) {
		student := list.Students[i]
		if match < 0 {
			match, joined = len(members), append(joined, student.Name)
			members = append(members, member{student, c.freeSlug(student, members), newToken()})
		}
		s := &seat{Student: student, slug: members[match].Slug}
		if s.server, err = c.serverOf(members[match]); err != nil {
			return nil, fmt.Errorf("cannot make the folder of %s: %w", s.Name, err)
		}
		if match >= len(known) {
			notes = append(notes, c.catchUp(s)...)
		}
		seats, bySlug[s.slug] = append(seats, s), s
	}

	c.mu.Lock()
	var leaving []*server.Server
	for _, m := range c.record.Students {
		if s := c.bySlug[m.Slug]; bySlug[m.Slug] == nil && s != nil {
			s.server.SetToken("")
			left, leaving = append(left, m.Name), append(leaving, s.server)
		} else if bySlug[m.Slug] == nil && c.seats == nil {
			left = append(left, m.Name)
		}
	}
	c.record.Students = append(c.record.Students, members[len(known):]...)
	for _, s := range seats {
		// A roster that has lost a column must not make the class forget what tells its students apart.
		m := c.member(s.slug)
		m.Student = roster.Student{Name: s.Name, Email: cmp.Or(s.Email, m.Email), ID: cmp.Or(s.ID, m.ID)}
		s.server.SetStudent(s.Name)
	}
	c.seats, c.bySlug = seats, bySlug
	err = c.save()
	c.mu.Unlock()

	if len(joined) > 0 && len(known) > 0 {
		notes = append(notes, "New on the roster, with a new link: "+someOf(joined)+".")
	}
	if len(left) > 0 {
		notes = append(notes, "Not on the roster, so their links are off and their work is kept: "+someOf(left)+".")
	}
	return notes, errors.Join(err, closeAll(leaving))
}

// someOf lists the first few of some names.
func someOf(names []string) string {
	const most = 8
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], "; "), len(names)-most)
	}
	return strings.Join(names, "; ")
}

// freeSlug returns a name for a folder and a path that nobody has had.
func (c *Class) freeSlug(s roster.Student, members []member) string {
	const mostBytes = 40
	ascii := func(text string) string {
		words := slices.DeleteFunc(roster.Plain(text), func(word string) bool { return !slugForm.MatchString(word) })
		joined := strings.Join(words, "-")
		return strings.TrimSuffix(joined[:min(len(joined), mostBytes)], "-")
	}
	user, _, _ := strings.Cut(s.Email, "@")
	start := cmp.Or(ascii(s.Name), ascii(user), "student")
	slug := start
	for n := 2; ; n++ {
		_, err := os.Lstat(c.path(studentsName, slug))
		if err != nil && system.CheckNames(slug) == nil && !slices.ContainsFunc(members, func(m member) bool { return m.Slug == slug }) {
			return slug
		}
		slug = fmt.Sprintf("%s-%d", start, n)
	}
}

// serverOf returns a student's server, and makes it and their folder if need be.
func (c *Class) serverOf(m member) (*server.Server, error) {
	if s := c.seat(m.Slug); s != nil {
		return s.server, nil
	}
	o, folder := c.optionsFor(m.Slug), c.path(studentsName, m.Slug)
	if err := store.Join(folder, o.Worker.Workspace, c.options.Disk); err != nil {
		return nil, err
	}
	o.Folder, o.Token, o.BasePath = folder, m.Token, o.BasePath+studentPath+m.Slug
	o.Worker.Workspace, o.Worker.Allowance = folder, c.options.Allowance
	o.Worker.Data = append(slices.Clone(o.Worker.Data), c.path(filesName))
	return c.instructor.ForStudent(m.Name, o)
}

// setToken gives a student a new token, or none. Whoever had the old one is cut off, even if that cannot be saved.
func (c *Class) setToken(s *seat, token string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	s.server.SetToken(token)
	c.member(s.slug).Token = token
	if err := c.save(); err != nil {
		return fmt.Errorf("the link has changed, but a restart would bring the old one back: %w", err)
	}
	return nil
}

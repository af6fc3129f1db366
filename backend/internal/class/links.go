package class

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"net/url"

	"pith/backend/internal/roster"
	"pith/backend/internal/server"
	"pith/backend/protocol"
)

// link is a student's private address. It is empty if it was revoked.
type link struct {
	roster.Student
	URL string `json:"url"`
}

// links is called with the lock.
func (c *Class) links() (all []link) {
	for _, s := range c.seats {
		all = append(all, c.linkOf(s))
	}
	return all
}

// linkOf is called with the lock.
func (c *Class) linkOf(s *seat) link {
	l := link{Student: s.Student}
	if token := c.member(s.slug).Token; token != "" {
		l.URL = c.options.Origin + s.server.Link("") + "?token=" + url.QueryEscape(token)
	}
	return l
}

// LinksFile returns the file that holds the students' links.
func (c *Class) LinksFile() string { return c.path(linksName) }

// linksCSV starts with a byte-order mark, without which Excel and Word garble accents.
func linksCSV(links []link) []byte {
	records := [][]string{{"Name", "Email", "ID", "Link"}}
	for _, l := range links {
		records = append(records, []string{protocol.Inert(l.Name), protocol.Inert(l.Email), protocol.Inert(l.ID), l.URL})
	}
	file := bytes.NewBufferString("\ufeff")
	_ = csv.NewWriter(file).WriteAll(records) // A buffer takes everything.
	return file.Bytes()
}

// Warning says why students on other machines cannot use their links, if that is so.
func (c *Class) Warning() string {
	if origin, err := url.Parse(c.options.Origin); err == nil && server.IsLoopback(origin.Hostname()) {
		return fmt.Sprintf("The links lead to %s, a loopback address, which students on other machines cannot reach. "+
			"Start Pith with --addr 0.0.0.0:8765, or behind a proxy with --url.", origin.Host)
	}
	return ""
}

package class

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"pith/backend/internal/queue"
	"pith/backend/internal/roster"
	"pith/backend/internal/server"
	"pith/internal/readable"
)

// state is the one thing that most needs saying about a student.
type state string

const (
	revoked   state = "revoked"
	queued    state = "queued"
	running   state = "running"
	failing   state = "failing"
	connected state = "connected"
	away      state = "away"
)

// status is a student's row of the instructor's page.
type status struct {
	roster.Student
	Slug      string `json:"slug"`
	State     state  `json:"state"`
	Detail    string `json:"detail"`
	Connected bool   `json:"connected"`
	// Home is the path of their list of notebooks, and Current the notebook that they have in hand.
	Home    string           `json:"home"`
	Current *server.Activity `json:"current,omitempty"`
	// Checks are those of the notebook that the page follows.
	Checks []server.Check `json:"checks"`
	Passed int            `json:"passed"`
	Memory string         `json:"memory,omitempty"`
}

// tally is how a check stands in the whole class.
type tally struct {
	Message string `json:"message"`
	Passed  int    `json:"passed"`
	Failed  int    `json:"failed"`
}

// overview is the instructor's page.
type overview struct {
	Students []status `json:"students"`
	// Counts has the students in each state. Connected ones count as that too, whatever their state.
	Counts map[state]int `json:"counts"`
	// Handouts has the latest first. Followed is the one whose checks are shown.
	Handouts []string `json:"handouts"`
	Followed string   `json:"followed"`
	Checks   []tally  `json:"checks"`
	Warning  string   `json:"warning,omitempty"`
	Folder   string   `json:"-"`
}

// mostTallied bounds the list of checks, since a message may hold a number that differs from student to student.
const mostTallied = 60

func (c *Class) overview(followed string) overview {
	o := overview{Counts: map[state]int{}, Warning: c.Warning(), Folder: c.options.Server.Folder}
	for _, h := range slices.Backward(c.handouts()) {
		o.Handouts = append(o.Handouts, h.Notebook)
	}
	if len(o.Handouts) > 0 {
		o.Followed = o.Handouts[max(slices.Index(o.Handouts, followed), 0)]
	}
	versions := c.versionsOf(o.Followed)
	for _, s := range c.seated() {
		row := c.statusOf(s, o.Followed, versions)
		if o.Counts[row.State]++; row.Connected && row.State != connected {
			o.Counts[connected]++
		}
		o.Students = append(o.Students, row)
	}

	// Whoever has come furthest gives the order.
	furthest := slices.Clone(o.Students)
	slices.SortStableFunc(furthest, func(a, b status) int { return len(b.Checks) - len(a.Checks) })
	for _, row := range furthest {
		o.count(row.Checks)
	}
	return o
}

// count adds a student's checks. A message that they have several times counts once, and fails if any does.
func (o *overview) count(checks []server.Check) {
	counted := map[string]bool{}
	for _, check := range checks {
		at := slices.IndexFunc(o.Checks, func(t tally) bool { return t.Message == check.Message })
		if at < 0 && len(o.Checks) < mostTallied {
			at, o.Checks = len(o.Checks), append(o.Checks, tally{Message: check.Message})
		}
		if at < 0 || counted[check.Message] {
			continue
		}
		if counted[check.Message] = true; slices.Contains(checks, server.Check{Message: check.Message}) {
			o.Checks[at].Failed++
		} else {
			o.Checks[at].Passed++
		}
	}
}

func (c *Class) statusOf(s *seat, followed string, isFollowed func(name string) bool) status {
	row := status{Student: s.Student, Slug: s.slug, Home: s.server.Link("")}
	all := s.server.Activities()
	at := slices.IndexFunc(all, func(a server.Activity) bool { return isFollowed(a.Notebook) })
	if at < 0 && followed != "" {
		if stored, ok := s.server.StoredActivity(followed); ok {
			at, all = len(all), append(all, stored)
		}
	}
	if at >= 0 {
		row.Checks = all[at].Checks
	}
	for _, check := range row.Checks {
		if check.Passed {
			row.Passed++
		}
	}
	current := server.Activity{}
	if len(all) > 0 {
		current, row.Current = all[0], &all[0]
	}
	standing := c.queue.Standing(s.slug)
	if standing.Memory > 0 {
		row.Memory = readable.Size(standing.Memory)
	}
	var seen time.Time
	row.Connected, seen = s.server.Presence()
	if row.State, row.Detail = judge(current, standing, row.Connected, time.Since(seen)); seen.IsZero() && row.State == away {
		row.Detail = "Not seen since Pith started"
	}
	c.mu.RLock()
	defer c.mu.RUnlock()
	if c.member(s.slug).Token == "" {
		row.State, row.Detail = revoked, "Their work is kept"
	}
	return row
}

// judge returns a student's state, and a few words on it.
func judge(a server.Activity, standing queue.Standing, isConnected bool, unseen time.Duration) (state, string) {
	failed := slices.IndexFunc(a.Checks, func(c server.Check) bool { return !c.Passed })
	switch {
	case standing.Queued && standing.Position > 0:
		return queued, fmt.Sprintf("Place %d in line, about %s", standing.Position, roughly(standing.Wait))
	case standing.Queued:
		return queued, "Waits for the same call of another"
	case a.Running && a.Progress.Total > 0:
		return running, fmt.Sprintf("%.0f%% · %s", 100*float64(a.Progress.Done)/float64(a.Progress.Total), a.Progress.Label)
	case a.Running:
		return running, "For " + roughly(time.Since(cmp.Or(a.Began, time.Now())))
	case a.Error != "":
		return failing, a.Error
	case failed >= 0:
		return failing, "Check: " + a.Checks[failed].Message
	case isConnected:
		return connected, ""
	case unseen < time.Minute:
		return away, "Seen just now"
	}
	return away, "Seen " + roughly(unseen) + " ago"
}

func roughly(d time.Duration) string {
	switch {
	case d < 90*time.Second:
		return fmt.Sprintf("%.0f s", max(d.Seconds(), 1))
	case d < 90*time.Minute:
		return fmt.Sprintf("%.0f min", d.Minutes())
	}
	return fmt.Sprintf("%.0f h", d.Hours())
}

// tile is a count at the top of the page.
type tile struct {
	State state
	Count int
}

// Tiles returns the counts that the page shows, in order.
func (o overview) Tiles() (tiles []tile) {
	for _, s := range []state{connected, running, queued, failing} {
		tiles = append(tiles, tile{s, o.Counts[s]})
	}
	return tiles
}

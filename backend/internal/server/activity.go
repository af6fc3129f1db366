package server

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"pith/backend/internal/store"
	"pith/backend/protocol"
)

// Activity is how a notebook's runs stand.
type Activity struct {
	// Notebook is a slash-separated path from the folder, and Link is the path of its page.
	Notebook string `json:"notebook"`
	Link     string `json:"link"`
	// Open says that a tab shows it.
	Open    bool `json:"open"`
	Running bool `json:"running"`
	// Began is when the latest run of a cell began, if there has been one since the server started.
	Began    time.Time         `json:"began,omitzero"`
	Progress protocol.Progress `json:"progress,omitzero"`
	// Error is the first line of the error of the first cell whose last run failed.
	Error  string  `json:"error,omitempty"`
	Checks []Check `json:"checks"`
}

// Check is a check as it came out when its cell last ran.
type Check struct {
	Message string `json:"message"`
	Passed  bool   `json:"passed"`
}

// The bounds on an Activity, whose texts and checks are whatever a cell made.
const (
	maxChecks    = 200
	maxLineRunes = 200
)

func firstLine(text string) string {
	line, _, _ := strings.Cut(text[:min(len(text), 4*maxLineRunes)], "\n")
	runes := []rune(line)
	return string(runes[:min(len(runes), maxLineRunes)])
}

func (a *Activity) add(run store.CellRecord) {
	for _, o := range run.Outputs {
		if o.Kind == protocol.KindCheck && len(a.Checks) < maxChecks {
			a.Checks = append(a.Checks, Check{firstLine(o.Text), o.Passed})
		} else if o.Kind == protocol.KindError && a.Error == "" {
			a.Error = firstLine(o.Text)
		}
	}
}

func (s *Server) openSessions() []*session {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.sessions))
}

// Activities tells of each notebook that has been opened, the likeliest to be in hand first.
func (s *Server) Activities() (all []Activity) {
	for _, open := range s.openSessions() {
		name := s.notebooks.Name(open.file)
		a := Activity{Notebook: name, Link: s.Link(name)}
		open.mu.Lock()
		a.Open, a.Running, a.Began = len(open.tabs) > 0, open.running, open.began
		for _, block := range open.notebook.Cells() {
			if c := open.cells[block.ID]; block.ID == open.current && c != nil {
				a.Progress = c.progress
			} else if c != nil && c.last != nil {
				a.add(c.last.CellRecord)
			}
		}
		loaded := a.Open || len(open.cells) > 0
		open.mu.Unlock()
		if a.Progress.Label = firstLine(a.Progress.Label); loaded {
			all = append(all, a)
		}
	}
	rank := func(a Activity) int { return slices.Index([]bool{a.Running, a.Open, true}, true) }
	slices.SortFunc(all, func(a, b Activity) int {
		return cmp.Or(rank(a)-rank(b), b.Began.Compare(a.Began), cmp.Compare(a.Notebook, b.Notebook))
	})
	return all
}

// stamped is the Activity that a manifest gave.
type stamped struct {
	stamp string
	Activity
}

// StoredActivity tells of a notebook that has not been opened since the server started, if there is such a notebook.
func (s *Server) StoredActivity(name string) (Activity, bool) {
	a := Activity{Notebook: name, Link: s.Link(name)}
	file, err := s.existingNotebook(name)
	if err != nil {
		return a, false
	}
	results, err := store.Open(s.workspaceOf(file))
	if err != nil {
		return a, true
	}
	stamp := results.ManifestStamp(file)
	if known, ok := s.activities.Load(file); ok && known.(stamped).stamp == stamp {
		return known.(stamped).Activity, true
	}
	if manifest, err := results.Manifest(file); err == nil { // Opening the notebook would say what is wrong.
		for _, run := range manifest.Cells {
			a.add(run)
		}
	}
	s.activities.Store(file, stamped{stamp, a})
	return a, true
}

// Interrupt stops the runs of every notebook, and reports whether there were any.
func (s *Server) Interrupt() (stopped bool) {
	for _, open := range s.openSessions() {
		open.mu.Lock()
		stopped = stopped || open.running
		open.interrupt()
		open.changed()
		open.mu.Unlock()
	}
	return stopped
}

package server

import (
	"cmp"
	"context"
	"maps"
	"net/http"

	"pith/backend/protocol"
	"pith/internal/limit"
)

// A class has one process for all its servers, so what a student's takes of the memory is bounded, which a worker's
// allowance does not cover. Nothing here applies to any other server.

// weightOf returns about the memory that some outputs take.
func weightOf(outputs []protocol.Output) (bytes int64) {
	for _, o := range outputs {
		bytes += int64(o.Weight())
	}
	return bytes
}

func (c *cell) weight() (bytes int64) {
	if c.last != nil {
		bytes = c.last.weight
	}
	if c.good != nil && c.good != c.last {
		bytes += c.good.weight
	}
	return bytes
}

// reweigh brings the session's part of what is held for its student up to date. It is called with the lock.
func (s *session) reweigh() {
	if s.server.student == nil {
		return
	}
	var weight int64
	if !s.sealed {
		weight = int64(len(s.disk.text))
		for _, c := range s.cells {
			weight += c.weight()
		}
	}
	s.server.student.held.Add(weight - s.weight)
	s.weight = weight
}

func (s *Server) mostHeld() int64 { return cmp.Or(s.options.MostHeld, limit.StudentHeldBytes) }

// tooHeavy refuses more if the student's limit is passed even without some bytes.
func (s *Server) tooHeavy(without int64) error {
	if s.student == nil || s.student.held.Load()-without <= s.mostHeld() {
		return nil
	}
	return limit.Passed("the size of your open notebooks and their outputs", limit.Bytes(s.mostHeld()),
		"close other notebooks, or delete or empty and run the cells that show the most")
}

// mayRun refuses a run whose outputs there is no room for. The outputs of deleted cells, kept for undo, make way first.
// It is called with the lock.
func (s *session) mayRun(c *cell) error {
	if s.reweigh(); s.server.tooHeavy(0) != nil {
		maps.DeleteFunc(s.cells, func(id string, _ *cell) bool { return s.notebook.Index(id) < 0 })
		s.reweigh()
	}
	return s.server.tooHeavy(c.weight())
}

// crowded reports whether a student is halfway to the limit on what is held, so that a run of all cells may reach it.
func (s *Server) crowded() bool { return s.student != nil && s.student.held.Load() > s.mostHeld()/2 }

// closeUnused closes the notebooks that no tab shows, and that lose nothing by it. It is called with the server's lock.
func (s *Server) closeUnused() {
	for file, open := range s.sessions {
		if !open.holdsWork() && open.storeOutputs() {
			delete(s.sessions, file)
			_ = open.close() // It has no edits to save.
		}
	}
}

// relieve makes room for a run. It is called with no lock, and never by a goroutine that a closing session waits for.
func (s *Server) relieve() {
	if s.crowded() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.closeUnused()
	}
}

// mayOpen makes room for one more open notebook, or refuses it. It is called with the server's lock.
func (s *Server) mayOpen(name string) error {
	full := func() bool { return s.student != nil && len(s.sessions) >= limit.StudentNotebooks }
	if full() || s.crowded() {
		s.closeUnused()
	}
	err := s.tooHeavy(0)
	if full() {
		err = limit.Passed("this link", limit.Count(limit.StudentNotebooks, "notebooks at a time"), "close some of its tabs")
	}
	if err != nil {
		return problem{http.StatusTooManyRequests, "Cannot open " + name, sentence(err)}
	}
	return nil
}

// chore is a kind of request that takes much memory or disk. A student's of one kind are served one at a time.
type chore int

const (
	unpacking chore = iota
	exporting
	freeing
	chores
)

// await waits for a chore's turn, and returns the function that ends it.
func (s *Server) await(ctx context.Context, kind chore) (done func(), err error) {
	if s.student == nil {
		return func() {}, nil
	}
	select {
	case s.student.turns[kind] <- struct{}{}:
		return func() { <-s.student.turns[kind] }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

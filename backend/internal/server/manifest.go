package server

import (
	"maps"
	"slices"
	"time"

	"pith/backend/internal/store"
	"pith/backend/protocol"
)

// storedState is how the session stands to its manifest.
type storedState struct {
	// changes counts those of the outputs and parameters, of which the manifest has the first written.
	changes, written int
	wake             chan struct{}
	// stamp and runs are those of the manifest last read or written. They tell whether another process has written since.
	stamp   string
	runs    []store.CellRecord
	problem string
	// unwritten says that the last write failed.
	unwritten bool
}

// saveOutputs has the manifest written soon.
func (s *session) saveOutputs() {
	s.stored.changes++
	nudge(s.stored.wake)
}

// keepOutputs writes the manifest whenever it is due. Large tables take long, so after each time it rests in
// proportion, and the cells that end meanwhile share the next.
func (s *session) keepOutputs() {
	var retry <-chan time.Time
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-s.stored.wake:
		case <-retry:
		}
		began := time.Now()
		if retry = nil; !s.storeOutputs() {
			retry = time.After(10 * s.server.pace.sync)
		}
		select {
		case <-s.ctx.Done():
		case <-time.After(4 * time.Since(began)):
		}
	}
}

// storeOutputs returns when the manifest is current, or reports that it cannot be. It is called without the lock.
func (s *session) storeOutputs() (current bool) {
	s.storing.Lock()
	defer s.storing.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	changes := s.stored.changes
	if changes == s.stored.written && !s.stored.unwritten || s.sealed {
		return true
	}
	manifest := s.manifest() // The outputs of a finished run never change.
	s.mu.Unlock()
	err := s.store.SaveManifest(s.file, manifest)
	stamp := s.store.ManifestStamp(s.file)
	s.mu.Lock()
	s.stored.written, s.stored.problem, s.stored.unwritten = changes, "", err != nil
	if err != nil {
		s.stored.problem = "The outputs could not be stored, so they will be gone after a restart: " + err.Error()
	} else {
		s.stored.stamp, s.stored.runs = stamp, manifest.Cells
	}
	s.changed()
	return err == nil
}

func (s *session) manifest() *store.Manifest {
	manifest := &store.Manifest{Params: maps.Clone(s.params)}
	above := scope{}
	for _, block := range s.notebook.Cells() {
		c := s.cell(block.ID)
		if c.last == nil {
			continue
		}
		run := c.last.CellRecord
		replayed := cell{names: c.names}
		replayed.finish(above, run)
		run.Outdated = replayed.last.inputs != c.last.inputs
		if !run.Failed {
			above.define(replayed.names, c.last.inputs)
		}
		manifest.Cells = append(manifest.Cells, run)
	}
	return manifest
}

// restoreOutputs shows the outputs in the manifest, unless they are the ones that the session has. They are not when
// it has just opened, or when pith run has run the notebook since. It is called without the lock.
func (s *session) restoreOutputs() {
	ahead := func() bool {
		return s.running || s.stored.changes != s.stored.written || s.stored.unwritten || s.ctx.Err() != nil
	}
	stamp := s.store.ManifestStamp(s.file)
	s.mu.Lock()
	current := ahead() || stamp == s.stored.stamp
	s.mu.Unlock()
	if current {
		return
	}
	s.storing.Lock()
	defer s.storing.Unlock()
	manifest, err := s.store.Manifest(s.file)
	s.mu.Lock()
	defer s.mu.Unlock()
	sameRun := func(a, b store.CellRecord) bool { return a.Source == b.Source && a.Seconds == b.Seconds }
	switch {
	case ahead():
	case err != nil:
		s.stored.problem = "The stored outputs could not be read: " + err.Error()
	case len(manifest.Cells) == 0 && len(manifest.Params) == 0, s.stored.stamp != "" && slices.EqualFunc(s.stored.runs, manifest.Cells, sameRun):
	default:
		s.sync() // The outputs may be those of cells that the session has not loaded yet.
		s.stored.stamp, s.stored.runs = stamp, manifest.Cells
		s.adopt(manifest)
	}
}

// adopt replaces the session's outputs and parameters with a manifest's.
func (s *session) adopt(manifest *store.Manifest) {
	s.endWorkerIfIdle()
	clear(s.cells)
	clear(s.params)
	maps.Copy(s.params, manifest.Params)

	// The runs saw each other in the manifest's order, whatever has been done to the file since.
	var ran []*cell
	above := scope{}
	for _, run := range manifest.Cells {
		s.runs++
		c := &cell{status: storedStatus(run), run: s.runs, outputs: run.Outputs}
		c.finish(above, run)
		if run.Outdated {
			c.last.inputs = fingerprint{} // No cell has it.
		}
		if !run.Failed {
			above.define(c.names, c.last.inputs)
		}
		ran = append(ran, c)
	}
	cells := s.notebook.Cells()
	for i, match := range manifest.Match(cells) {
		if match >= 0 {
			s.cells[cells[i].ID] = ran[match]
		}
	}
}

func storedStatus(run store.CellRecord) protocol.Status {
	switch {
	case !run.Failed:
		return protocol.Done
	case slices.ContainsFunc(run.Outputs, func(o protocol.Output) bool { return o.Kind == protocol.KindError }):
		return protocol.Failed
	}
	return protocol.Interrupted
}

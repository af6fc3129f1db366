package server

import (
	"maps"
	"slices"

	"pith/backend/internal/store"
	"pith/backend/protocol"
)

// saveOutputs writes the manifest.
func (s *session) saveOutputs() {
	manifest := &store.Manifest{Params: maps.Clone(s.params)}
	above := scope{}
	for _, block := range s.notebook.Cells() {
		c := s.cell(block.ID)
		if c.last == nil {
			continue
		}
		run := c.last.CellRecord
		var replayed cell
		replayed.finish(above, run)
		run.Outdated = replayed.last.inputs != c.last.inputs
		if !run.Failed {
			above.define(replayed.names, c.last.inputs)
		}
		manifest.Cells = append(manifest.Cells, run)
	}
	s.outputsProblem = ""
	if err := s.store.SaveManifest(s.file, manifest); err != nil {
		s.outputsProblem = "The outputs could not be stored, so they will be gone after a restart: " + err.Error()
		return
	}
	s.manifest = manifest
}

// restoreOutputs shows the outputs in the manifest, unless they are the ones that the session has. They are not when
// it has just opened, or when pith run has run the notebook since.
func (s *session) restoreOutputs() {
	manifest, err := s.store.Manifest(s.file)
	if err != nil {
		s.outputsProblem = "The stored outputs could not be read: " + err.Error()
		return
	}
	sameRun := func(a, b store.CellRecord) bool { return a.Source == b.Source && a.Seconds == b.Seconds }
	if len(manifest.Cells) == 0 && len(manifest.Params) == 0 || s.manifest != nil && slices.EqualFunc(s.manifest.Cells, manifest.Cells, sameRun) {
		return
	}
	s.manifest = manifest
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

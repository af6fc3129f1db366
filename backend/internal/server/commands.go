package server

import (
	"errors"

	"pith/backend/internal/worker"
	"pith/backend/notebook"
	"pith/backend/protocol"
	"pith/internal/limit"
)

// actions says what each of a tab's commands does. One that no longer makes sense, because another tab was quicker,
// does nothing.
var actions = map[protocol.Action]func(*session, *tab, protocol.Command){
	protocol.ActionEdit: (*session).edit,
	protocol.ActionRun:  func(s *session, _ *tab, c protocol.Command) { s.enqueue(c.Cell) },
	protocol.ActionRunAll: func(s *session, _ *tab, _ protocol.Command) {
		s.queue = nil
		for _, block := range s.notebook.Cells() {
			s.enqueue(block.ID)
		}
	},
	protocol.ActionRunStale: func(s *session, _ *tab, _ protocol.Command) {
		for _, id := range s.staleAndNeeded() {
			s.enqueue(id)
		}
	},
	protocol.ActionInterrupt: func(s *session, _ *tab, _ protocol.Command) { s.interrupt() },
	protocol.ActionRestart:   func(s *session, _ *tab, _ protocol.Command) { s.restart() },
	protocol.ActionIdentify: func(s *session, t *tab, c protocol.Command) {
		s.offer(t, &worker.Picture{Name: c.Name, Content: c.Picture})
	},
	protocol.ActionSetParam: func(s *session, t *tab, c protocol.Command) {
		if _, known := s.params[c.Name]; !known && len(s.params) >= limit.Params {
			t.refusal = limit.Passed("the notebook", limit.Count(limit.Params, "changed parameters"), "reset some")
			return
		}
		s.params[c.Name] = c.Value
		s.saveOutputs()
	},
	protocol.ActionResetParam: func(s *session, _ *tab, c protocol.Command) {
		delete(s.params, c.Name)
		s.saveOutputs()
	},
	protocol.ActionKeepMine: func(s *session, _ *tab, _ protocol.Command) { s.settle(true) },
	protocol.ActionUseFile:  func(s *session, _ *tab, _ protocol.Command) { s.settle(false) },
	protocol.ActionHide:     func(_ *session, t *tab, _ protocol.Command) { t.hidden = true },
	protocol.ActionShow:     func(_ *session, t *tab, _ protocol.Command) { t.hidden = false },
}

// handle carries out a tab's command. A session that is closing takes only edits. The error names a limit that it met.
func (s *session) handle(t *tab, c protocol.Command) (refusal error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if act := actions[c.Action]; act != nil && s.tabs[t] && !s.sealed && (s.ctx.Err() == nil || c.Action == protocol.ActionEdit) {
		act(s, t, c)
		s.changed()
	}
	refusal, t.refusal = t.refusal, nil
	return refusal
}

func (s *session) edit(t *tab, c protocol.Command) {
	made, err := s.notebook.Accept(t.seat, c)
	if errors.Is(err, limit.ErrPassed) {
		t.refusal = err
		return
	} else if err != nil { // The page connects again, and brings the edit with it.
		nudge(t.wake)
		delete(s.tabs, t)
		return
	}
	s.disk.noteEdit()
	s.dropDeleted()
	if ran := s.cells[made.ID]; made.Op != notebook.SetSource && ran != nil && ran.last != nil {
		s.saveOutputs()
		s.trimDeleted(made.ID)
	}
}

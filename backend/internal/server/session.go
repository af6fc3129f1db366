package server

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"pith/backend/internal/store"
	"pith/backend/internal/worker"
	"pith/backend/notebook"
	"pith/backend/protocol"
)

// session is an open notebook.
type session struct {
	server *Server
	file   string
	config worker.Config
	store  *store.Store
	// ctx ends when the server closes, and busy counts the goroutines that then have to finish.
	ctx    context.Context
	cancel context.CancelFunc
	busy   sync.WaitGroup

	// mu guards the rest. It is never held while a socket is written or a cell runs.
	mu       sync.Mutex
	tabs     map[*tab]bool
	lastUsed time.Time

	notebook *notebook.Notebook
	disk     diskState
	// loads counts the readings of the file, and beforeLoad is its text before the last of them.
	loads      int
	beforeLoad string

	// cells keeps a deleted cell too, so that undoing the deletion brings its outputs back.
	cells  map[string]*cell
	params map[string]string
	runs   int // the number of the latest run of any cell
	// manifest is the one last read or written, which tells whether another process has written since.
	manifest       *store.Manifest
	outputsProblem string

	queue   []string
	running bool   // a goroutine is working through the queue
	current string // the ID of the cell that it is running
	stop    context.CancelFunc
	worker  Worker
	device  string
	// held has, by cell, the fingerprint of the values that the worker holds.
	held map[string]fingerprint
}

// cell is what the session knows of a cell besides its source.
type cell struct {
	// status is that of the latest run. Being queued does not change it.
	status   protocol.Status
	run      int
	outputs  []protocol.Output
	progress protocol.Progress
	// last is the latest run that ended, and good is the latest that succeeded.
	last, good *record
	names      names
}

// record is a finished run.
type record struct {
	store.CellRecord
	inputs fingerprint
}

func openSession(server *Server, file, text string) (*session, error) {
	config := server.options.Worker
	config.Notebook, config.Workspace = file, server.workspaceOf(file)
	results, err := store.Open(config.Workspace)
	if err != nil {
		return nil, err
	}
	s := &session{
		server: server, file: file, config: config, store: results, notebook: &notebook.Notebook{},
		tabs: map[*tab]bool{}, cells: map[string]*cell{}, params: map[string]string{}, held: map[string]fingerprint{},
	}
	if err := s.load(text); err != nil {
		return nil, err
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.busy.Go(s.watch)
	return s, nil
}

func (s *session) cell(id string) *cell {
	if s.cells[id] == nil {
		s.cells[id] = &cell{}
	}
	return s.cells[id]
}

// changed tells every tab to look for news. It never waits.
func (s *session) changed() {
	for t := range s.tabs {
		select {
		case t.wake <- struct{}{}:
		default:
		}
	}
}

func (s *session) attach() *tab {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sync()
	if !s.running {
		s.restoreOutputs()
	}
	t := &tab{wake: make(chan struct{}, 1), outputs: map[string][]extent{}}
	s.tabs[t] = true
	s.changed()
	return t
}

func (s *session) detach(t *tab) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.tabs, t)
	s.lastUsed = time.Now()
}

func (s *session) isRunning() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.running
}

// holdsWork reports whether the session has something that the file does not.
func (s *session) holdsWork() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.running || s.disk.edited || len(s.tabs) > 0
}

// handle carries out a tab's command. One that no longer makes sense, because another tab was quicker, does nothing.
func (s *session) handle(t *tab, c protocol.Command) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return
	}
	defer s.changed()
	switch c.Action {
	case protocol.ActionEdit:
		t.applied = c.Serial
		if s.notebook.Apply(c.Edit) == nil {
			s.disk.edited = true
			if c.Loads != s.loads {
				s.disk.text = s.beforeLoad // The person had not seen the file's change yet, so this is a conflict.
			}
			s.dropDeleted()
			if c.Edit.Op != notebook.SetSource && s.cell(c.Edit.ID).last != nil {
				s.saveOutputs()
			}
		}
	case protocol.ActionRun:
		s.enqueue(c.Cell)
	case protocol.ActionRunAll:
		s.queue = nil
		for _, block := range s.notebook.Cells() {
			s.enqueue(block.ID)
		}
	case protocol.ActionInterrupt:
		s.interrupt()
	case protocol.ActionSetParam, protocol.ActionResetParam:
		s.params[c.Name] = c.Value
		if c.Action == protocol.ActionResetParam {
			delete(s.params, c.Name)
		}
		s.saveOutputs()
	case protocol.ActionKeepMine, protocol.ActionUseFile:
		s.settle(c.Action == protocol.ActionKeepMine)
	}
}

func (s *session) state() *protocol.State {
	state := &protocol.State{
		Build: s.server.assets.build, Device: s.device, Cells: map[string]protocol.CellState{}, Params: maps.Clone(s.params),
		Save: s.disk.status(), SaveProblem: s.disk.problem, OutputsProblem: s.outputsProblem,
	}
	stale := s.stale()
	for _, block := range s.notebook.Cells() {
		c := s.cell(block.ID)
		shown := protocol.CellState{Status: c.status, Run: c.run, Progress: c.progress}
		if c.last != nil && c.status != protocol.Running {
			shown.Stale, shown.Seconds = stale[block.ID], c.last.Seconds
		}
		if c.status != protocol.Running && slices.Contains(s.queue, block.ID) {
			shown.Status = protocol.Queued
		}
		state.Cells[block.ID] = shown
	}
	return state
}

// watch keeps the file and the session in step, and ends a worker that nobody has used for long.
func (s *session) watch() {
	tick := time.NewTicker(s.server.pace.sync)
	defer tick.Stop()
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-tick.C:
		}
		s.mu.Lock()
		if len(s.tabs) > 0 || s.disk.edited {
			s.sync()
			s.changed()
		}
		if len(s.tabs) == 0 && time.Since(s.lastUsed) > s.server.pace.idle {
			s.endWorkerIfIdle()
		}
		s.mu.Unlock()
	}
}

func (s *session) close() error {
	s.mu.Lock()
	s.cancel()
	s.interrupt()
	s.endWorkerIfIdle()
	err := s.saveOrRescue()
	s.mu.Unlock()
	s.busy.Wait()
	return err
}

// retire tells the tabs that the notebook is closed, and where it went if it was renamed. Then it closes the session.
func (s *session) retire(string) error { return s.close() }

package server

import (
	"context"
	"maps"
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
	// ctx ends when the session starts to close, and busy counts the goroutines that then have to finish.
	ctx    context.Context
	cancel context.CancelFunc
	busy   sync.WaitGroup
	// close saves everything and ends the worker, once. Then ended is closed.
	close func() error
	ended chan struct{}
	// storing is held, before mu, by whoever reads or writes the manifest.
	storing sync.Mutex

	// mu guards the rest. It is never held while a cell runs, or while a socket or the manifest is written.
	mu       sync.Mutex
	tabs     map[*tab]bool
	lastUsed time.Time

	// sealed says that the last save has begun. retired says that the notebook is deleted, or is at movedTo.
	sealed, retired bool
	movedTo         string

	notebook *protocol.Original
	disk     diskState
	// weight is what reweigh last found, and harmless what hasSecrets did.
	weight   int64
	harmless map[string]bool

	// cells keeps a deleted cell too, so that undoing the deletion brings its outputs back. See trimDeleted.
	cells  map[string]*cell
	params map[string]string
	runs   int // the number of the latest run of any cell
	stored storedState

	queue   []string
	running bool   // a goroutine is working through the queue
	current string // the ID of the cell that it is running
	stop    context.CancelFunc
	// began is when the run in hand began, and stopped when it was interrupted, if it was.
	began, stopped time.Time
	// worker may be running a cell. If it is spent, it is ended after that one.
	worker Worker
	spent  bool
	device string
	memory protocol.Memory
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
	// The rest remembers what was worked out from a source.
	names   names
	now     prospect
	checked string
	problem protocol.Problem
}

// record is a finished run.
type record struct {
	store.CellRecord
	inputs fingerprint
	weight int64
}

func openSession(server *Server, file, text string) (*session, error) {
	config := server.options.Worker
	config.Notebook, config.Workspace = file, server.workspaceOf(file)
	results, err := store.Open(config.Workspace)
	if err != nil {
		return nil, err
	}
	read, err := notebook.Parse(text)
	if err != nil {
		return nil, err
	}
	s := &session{
		server: server, file: file, config: config, store: results, ended: make(chan struct{}),
		notebook: protocol.NewOriginal(read, results.Memo(file).For(text)), disk: diskState{text: text, warning: warningOf(read)},
		stored: storedState{wake: make(chan struct{}, 1)},
		tabs:   map[*tab]bool{}, cells: map[string]*cell{}, params: map[string]string{}, held: map[string]fingerprint{},
	}
	s.disk.memo = s.notebook.Memo()
	s.device, s.memory = worker.Expected(config)
	s.reweigh()
	s.close = sync.OnceValue(s.end)
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.busy.Go(s.watch)
	s.busy.Go(s.keepOutputs)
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
		nudge(t.wake)
	}
}

// nudge leaves a value in a channel that has room for one, unless there is one already.
func nudge(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// attach adds a tab. An earlier connection of the same page is dropped, because edits may still be on their way
// through it, which the page is about to send again.
func (s *session) attach(seat *protocol.Seat) *tab {
	s.restoreOutputs()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.sealed {
		s.sync()
	}
	s.reweigh()
	s.changed()
	maps.DeleteFunc(s.tabs, func(t *tab, _ bool) bool { return seat.Page() != "" && t.seat.Page() == seat.Page() })
	t := &tab{seat: seat, wake: make(chan struct{}, 1), outputs: map[string][]extent{}}
	s.tabs[t] = true
	nudge(t.wake)
	return t
}

func (s *session) detach(t *tab) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if delete(s.tabs, t); len(s.tabs) == 0 {
		s.notebook.Forget()
	}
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
			s.syncAside()
			s.measure()
			s.reweigh()
			s.changed()
		}
		if len(s.tabs) == 0 && time.Since(s.lastUsed) > s.server.pace.idle {
			s.endWorkerIfIdle()
		}
		s.mu.Unlock()
	}
}

// end takes edits until the last moment, since a cell may need seconds to save its checkpoint.
func (s *session) end() error {
	defer close(s.ended)
	s.mu.Lock()
	s.cancel()
	s.interrupt()
	s.endWorkerIfIdle()
	if s.disk.edited {
		s.sync()
	}
	s.mu.Unlock()
	s.busy.Wait()
	s.storeOutputs()

	s.mu.Lock()
	defer s.mu.Unlock()
	s.sealed = true
	s.reweigh()
	err := s.saveOrRescue()
	if s.retired {
		_ = s.store.DropMemo(s.file) // It is tiny, and misleads nobody.
	}
	return err
}

// retire saves and closes a notebook that is about to be deleted or renamed. Its tabs are told, with its new address if
// it has one.
func (s *session) retire(movedTo string) error {
	s.mu.Lock()
	s.retired, s.movedTo = true, movedTo
	s.mu.Unlock()
	return s.close()
}

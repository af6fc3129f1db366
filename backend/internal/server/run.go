package server

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"pith/backend/internal/store"
	"pith/backend/internal/worker"
	"pith/backend/notebook"
	"pith/backend/protocol"
)

func (s *session) enqueue(id string) {
	if i := s.notebook.Index(id); i < 0 || s.notebook.Blocks[i].Kind != notebook.Cell || slices.Contains(s.queue, id) {
		return
	}
	s.queue = append(s.queue, id)
	s.start()
}

func (s *session) start() {
	if !s.running {
		s.running = true
		s.busy.Go(s.drain)
	}
}

// interrupt stops the running cell, and forgets those that wait.
func (s *session) interrupt() {
	s.queue = nil
	for t := range s.tabs {
		if t.waiting != nil {
			t.waiting, t.answer.status = nil, protocol.Interrupted
		}
	}
	if s.stop != nil && s.stopped.IsZero() {
		s.stop()
		s.stopped = time.Now()
		time.AfterFunc(stopShown, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.changed()
		})
	}
}

// stopShown is when an interrupted cell counts as stopped. A worker that is still there by then is only saving a checkpoint.
const stopShown = worker.Patience + 100*time.Millisecond

// restart ends the worker as soon as it has stopped.
func (s *session) restart() {
	s.interrupt()
	s.spent = s.stop != nil
	if !s.spent {
		s.endWorker()
	}
}

// dropDeleted stops the runs of cells that are no longer in the notebook.
func (s *session) dropDeleted() {
	gone := func(id string) bool {
		i := s.notebook.Index(id)
		return i < 0 || s.notebook.Blocks[i].Kind != notebook.Cell
	}
	s.queue = slices.DeleteFunc(s.queue, gone)
	if s.current != "" && gone(s.current) {
		s.interrupt()
	}
}

// deletedOutputBytes bounds the outputs of deleted cells, which are kept for an undo that may never come.
const deletedOutputBytes = 8 << 20

// trimDeleted forgets the runs of deleted cells that pass the bound, the oldest first. It spares the one just deleted.
func (s *session) trimDeleted(spared string) {
	bytes := 0
	for _, id := range s.latestRunsFirst() {
		if _, deleted := s.notebook.Deleted[id]; !deleted {
			continue
		}
		for _, o := range s.cells[id].outputs {
			bytes += len(o.Text) + o.Table.Bytes()
		}
		if bytes > deletedOutputBytes && id != spared && id != s.current {
			delete(s.cells, id)
		}
	}
}

// latestRunsFirst returns the IDs of the cells, deleted or not.
func (s *session) latestRunsFirst() []string {
	return slices.SortedFunc(maps.Keys(s.cells), func(a, b string) int { return s.cells[b].run - s.cells[a].run })
}

func (s *session) endWorkerIfIdle() {
	if !s.running {
		s.endWorker()
	}
}

// endWorker lets the worker go. The next one gets its values back from the store.
func (s *session) endWorker() {
	if s.worker != nil {
		s.busy.Go(s.worker.Close)
	}
	s.worker, s.spent, s.memory.Used = nil, false, 0
}

// measure asks the worker about its device. The memory is rounded, so that a page is not told of every page of it.
func (s *session) measure() {
	if s.worker == nil {
		return
	}
	s.device = cmp.Or(s.worker.Device(), s.device)
	if m := s.worker.Memory(); s.worker.Device() != "" || m.Total == s.memory.Total { // Until then it may be another device's.
		s.memory = protocol.Memory{Used: (m.Used + 1<<20 - 1) >> 20 << 20, Total: m.Total}
	}
}

// drain runs the queue until it is empty, and then shows the pictures that wait.
func (s *session) drain() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		if len(s.queue) > 0 {
			id := s.queue[0]
			s.queue = s.queue[1:]
			s.runCell(id)
		} else if t := s.tabWithPicture(); t != nil {
			s.identify(t)
		} else {
			break
		}
	}
	s.running, s.lastUsed = false, time.Now()
	if s.ctx.Err() != nil {
		s.endWorker()
	}
}

func (s *session) runCell(id string) {
	var request worker.Request
	var above scope
	c := s.cell(id)
	s.current = id
	outcome := s.execute(c, func() worker.Request {
		request, above = s.request(id)
		return request
	})
	s.current = ""
	if c.status == protocol.Failed { // After an interrupt, the queue holds only what was asked for since.
		s.queue = nil
	}
	c.finish(above, store.CellRecord{
		Source: request.Cell.Source, Failed: c.status != protocol.Done, Seconds: time.Since(s.began).Seconds(),
		Outputs: c.outputs, Results: outcome.Results, Values: outcome.Values,
	})
	if c.status == protocol.Done {
		s.held[id] = c.good.inputs
	}
	s.reweigh()
	s.saveOutputs()
}

// offer queues a picture for the notebook's models. It takes the place of the tab's last one.
func (s *session) offer(t *tab, picture *worker.Picture) {
	s.runs++
	t.waiting, t.answer = picture, &cell{status: protocol.Queued, run: s.runs}
	s.start()
}

func (s *session) tabWithPicture() *tab {
	for t := range s.tabs {
		if t.waiting != nil {
			return t
		}
	}
	return nil
}

func (s *session) identify(t *tab) {
	picture := t.waiting
	t.waiting = nil
	s.execute(t.answer, func() worker.Request {
		request, _ := s.request(protocol.PictureCell) // It is below every cell.
		request.Picture = picture
		return request
	})
}

// request returns what the worker needs to run a cell, and the values that the cell will see.
func (s *session) request(id string) (worker.Request, scope) {
	request := worker.Request{Params: maps.Clone(s.params)}
	above := scope{}
	if s.worker == nil {
		clear(s.held)
	}
	for _, block := range s.notebook.Cells() {
		next := worker.Cell{ID: block.ID, Source: block.Source}
		if block.ID == id {
			request.Cell = next
			break
		}
		if c := s.cell(block.ID); c.good != nil {
			next.Source, next.Ran, next.Params = c.good.Source, true, c.good.Params()
			names := c.namesOf(next.Source)
			if _, ok := s.held[block.ID]; !ok { // The worker will replay it, on the values that are above it now.
				s.held[block.ID] = above.inputs(names, c.good.Outputs, asRun).fingerprint()
			}
			above.define(names, s.held[block.ID])
		}
		request.Above = append(request.Above, next)
	}
	return request, above
}

// execute runs a request, and gives a cell its outputs and its status. It is called with the lock, and gives it up meanwhile.
// The request depends on what the worker holds, so it is made again if the worker turns out to have ended.
func (s *session) execute(c *cell, request func() worker.Request) worker.Outcome {
	ctx, stop := context.WithCancel(s.ctx)
	defer stop()
	s.runs++
	c.status, c.run, c.outputs = protocol.Running, s.runs, nil
	s.stop, s.began = stop, time.Now()
	s.changed()
	defer s.changed()

	asked := request()
	if err := s.mayRun(c); err != nil {
		s.stop, c.status, c.outputs = nil, protocol.Failed, []protocol.Output{{Kind: protocol.KindError, Text: err.Error()}}
		return worker.Outcome{}
	}
	outcome, err := s.work(ctx, asked, c)
	if errors.Is(err, worker.ErrGone) && ctx.Err() == nil {
		s.endWorker()
		outcome, err = s.work(ctx, request(), c)
	}
	s.stop, s.stopped = nil, time.Time{}
	if s.measure(); err != nil || s.spent {
		s.endWorker()
	}

	c.status, c.progress = protocol.Done, protocol.Progress{}
	switch {
	case outcome.Interrupted || err != nil && ctx.Err() != nil:
		if c.status = protocol.Interrupted; errors.Is(err, worker.ErrStubborn) {
			c.outputs = append(c.outputs, protocol.Output{Kind: protocol.KindNote, Text: err.Error() + "; the next run gets the other cells' values back"})
		}
	case err != nil:
		c.status, c.outputs = protocol.Failed, append(c.outputs, protocol.Output{Kind: protocol.KindError, Text: err.Error()})
	case outcome.Failed:
		c.status = protocol.Failed
	}
	return outcome
}

// work runs a request, without the lock, in a worker that it starts if need be. After an error, there is none that is alive.
func (s *session) work(ctx context.Context, request worker.Request, c *cell) (outcome worker.Outcome, err error) {
	w := s.worker
	s.mu.Unlock()
	defer s.mu.Lock()
	if w == nil {
		if w, err = s.server.options.StartWorker(s.config); err != nil {
			return outcome, err
		}
		s.mu.Lock()
		s.worker = w
		s.mu.Unlock()
	}
	return w.Run(ctx, request, func(event protocol.Event) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if p := event.Progress; p != nil {
			c.progress = *p
			if math.IsNaN(p.SecondsLeft) || math.IsInf(p.SecondsLeft, 0) {
				c.progress.SecondsLeft = -1
			}
		}
		c.outputs = event.AddTo(c.outputs)
		for t := range s.tabs {
			if !t.paused {
				nudge(t.wake)
			}
		}
	})
}

// asRun gives a parameter the value that it had in the run that showed it.
func asRun(p *protocol.Param) string { return p.Value }

// finish records a run that saw the values of a scope.
func (c *cell) finish(above scope, run store.CellRecord) {
	c.last = &record{run, above.inputs(c.namesOf(run.Source), run.Outputs, asRun).fingerprint(), weightOf(run.Outputs)}
	if !run.Failed {
		c.good = c.last
	}
}

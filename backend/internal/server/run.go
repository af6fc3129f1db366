package server

import (
	"context"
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
	if !s.running {
		s.running = true
		s.busy.Go(s.drain)
	}
}

// interrupt stops the running cell, and forgets those that wait.
func (s *session) interrupt() {
	s.queue = nil
	if s.stop != nil {
		s.stop()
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

// endWorkerIfIdle lets the worker go. The next one gets its values back from the store.
func (s *session) endWorkerIfIdle() {
	if w := s.worker; w != nil && !s.running {
		s.worker = nil
		s.busy.Go(w.Close)
	}
}

// drain runs the queue until it is empty.
func (s *session) drain() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.queue) > 0 {
		id := s.queue[0]
		s.queue = s.queue[1:]
		s.runCell(id)
	}
	s.running, s.lastUsed = false, time.Now()
	if s.ctx.Err() != nil {
		s.endWorkerIfIdle()
	}
}

// runCell is called with the lock, and gives it up while the cell runs.
func (s *session) runCell(id string) {
	request, above := s.request(id)
	ctx, stop := context.WithCancel(s.ctx)
	defer stop()
	c := s.cell(id)
	s.runs++
	c.status, c.run, c.outputs = protocol.Running, s.runs, nil
	s.current, s.stop = id, stop
	s.changed()

	w, started := s.worker, time.Now()
	s.mu.Unlock()
	w, outcome, err := s.execute(ctx, w, request, c)
	s.mu.Lock()
	s.worker, s.current, s.stop = w, "", nil

	c.status, c.progress = protocol.Done, protocol.Progress{}
	switch {
	case outcome.Interrupted || err != nil && ctx.Err() != nil:
		c.status = protocol.Interrupted // The queue holds only what was asked for since.
	case err != nil || outcome.Failed:
		c.status, s.queue = protocol.Failed, nil
		if err != nil {
			c.outputs = append(c.outputs, protocol.Output{Kind: protocol.KindError, Text: err.Error()})
		}
	}
	c.finish(above, store.CellRecord{
		Source: request.Cell.Source, Failed: c.status != protocol.Done, Seconds: time.Since(started).Seconds(),
		Outputs: c.outputs, Results: outcome.Results,
	})
	if c.status == protocol.Done {
		s.held[id] = c.good.inputs
	}
	s.saveOutputs()
	s.changed()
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
				s.held[block.ID] = above.fingerprint(names, c.good.Outputs, asRun)
			}
			above.define(names, s.held[block.ID])
		}
		request.Above = append(request.Above, next)
	}
	return request, above
}

// execute runs a request in a worker, which it starts if w is nil. It returns the worker if that is still alive.
func (s *session) execute(ctx context.Context, w Worker, request worker.Request, c *cell) (Worker, worker.Outcome, error) {
	if w == nil {
		var err error
		if w, err = s.server.options.StartWorker(s.config); err != nil {
			return nil, worker.Outcome{}, err
		}
	}
	report := func(event protocol.Event) {
		device := w.Device()
		s.mu.Lock()
		defer s.mu.Unlock()
		if device != "" {
			s.device = device
		}
		if p := event.Progress; p != nil {
			c.progress = *p
			if math.IsNaN(p.SecondsLeft) || math.IsInf(p.SecondsLeft, 0) {
				c.progress.SecondsLeft = -1
			}
		}
		c.outputs = event.AddTo(c.outputs)
		s.changed()
	}
	outcome, err := w.Run(ctx, request, report)
	if err != nil {
		w.Close()
		return nil, outcome, err
	}
	report(protocol.Event{})
	return w, outcome, nil
}

// asRun gives a parameter the value that it had in the run that showed it.
func asRun(p *protocol.Param) string { return p.Value }

// finish records a run that saw the values of a scope.
func (c *cell) finish(above scope, run store.CellRecord) {
	c.last = &record{run, above.fingerprint(c.namesOf(run.Source), run.Outputs, asRun)}
	if !run.Failed {
		c.good = c.last
	}
}

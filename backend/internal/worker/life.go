package worker

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"
)

// ErrGone is the error of a Run whose worker had ended before it, as one does that is idle for long. Nothing has run.
var ErrGone = errors.New("the worker has ended; run the cell again")

// begin marks the start of a Run, unless the worker is gone.
func (p *Process) begin() (alive bool) {
	p.update(func(s *Status) {
		if alive = p.fate == nil && !p.exited(); alive {
			*s = Status{Running: true, OnCPU: s.OnCPU, GPU: s.GPU}
			p.idle.Stop()
		}
	})
	return alive
}

// finish marks the end of a Run, or of the worker's start.
func (p *Process) finish() {
	p.update(func(s *Status) {
		*s = Status{OnCPU: s.OnCPU, GPU: s.GPU}
		p.stopping, p.lastUsed = false, time.Now()
		if p.allowance.Idle > 0 {
			p.idle.Reset(p.allowance.Idle)
		}
	})
}

// activity returns since when the worker is idle, if it is, and whether it is getting on with a cell.
func (p *Process) activity() (idle time.Time, working bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.status.Running {
		return p.lastUsed, false
	}
	return idle, !p.resting && !p.status.Waits(p.orders)
}

// wake ends the worker's rest until the end of the Run, so that it can stop.
func (p *Process) wake() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stopping = true
	p.settle()
}

// end kills the worker. The reason is the error of the Run in hand.
func (p *Process) end(reason error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fate = reason
	p.child.Kill()
}

// endIfIdle ends the worker, unless it has a cell in hand.
func (p *Process) endIfIdle() (ended bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.status.Running {
		p.fate = ErrGone
		p.child.Kill()
	}
	return !p.status.Running
}

func (p *Process) exited() bool {
	select {
	case <-p.child.Exited():
		return true
	default:
		return false
	}
}

// death says why the worker is gone.
func (p *Process) death() error {
	cause := p.child.Cause()
	p.mu.Lock()
	defer p.mu.Unlock()
	return cmp.Or(p.fate, explain("the worker died", cause))
}

// explain says what to do about the usual causes of a worker's end. Any other follows the words of what happened.
func explain(what string, cause error) error {
	switch text := cause.Error(); {
	case strings.Contains(text, "out of memory") || strings.Contains(text, "cannot allocate memory"):
		return fmt.Errorf("the worker ran out of memory; %s", lessMemory)
	case strings.Contains(text, "signal: killed"):
		return fmt.Errorf("the worker was killed, which usually means that the machine ran out of memory; run the cell again, or %s", lessMemory)
	}
	return fmt.Errorf("%s: %w", what, cause)
}

// Close ends the worker, and waits for it. It may be called during Run, and again.
func (p *Process) Close() {
	p.idle.Stop()
	p.wake()
	p.child.Close()
}

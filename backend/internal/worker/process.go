package worker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"pith/backend/internal/link"
	"pith/backend/protocol"
)

// patience is how long an interrupted cell has to stop before its worker is killed.
const patience = 5 * time.Second

// Process is a running worker.
type Process struct {
	child  *link.Child
	device atomic.Value
}

// Start starts a worker. The program must call Intercept.
func Start(config Config) (*Process, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	child, err := link.Start(program, subcommand)
	if err != nil {
		return nil, fmt.Errorf("cannot start the worker: %w", err)
	}
	p := &Process{child: child}
	var answer reply
	if child.Send(config) != nil || child.Receive(&answer) != nil {
		return nil, p.death()
	}
	if answer.Refusal != "" {
		p.Close()
		return nil, errors.New(answer.Refusal)
	}
	return p, nil
}

// Run runs a cell, and gives its events to report on the calling goroutine. Calls must not overlap. Ending ctx
// interrupts the cell. An error means that the process is dead, and says why.
func (p *Process) Run(ctx context.Context, request Request, report func(protocol.Event)) (Outcome, error) {
	if ctx.Err() != nil {
		return Outcome{Failed: true, Interrupted: true}, nil
	}
	if p.child.Send(command{Request: &request}) != nil {
		return Outcome{Failed: true}, p.death()
	}
	finished, killed := make(chan struct{}), make(chan bool)
	go func() { killed <- p.watch(ctx, finished) }()
	outcome, err := p.relay(report)
	close(finished)
	if <-killed {
		p.Close()
		return Outcome{Failed: true, Interrupted: true}, fmt.Errorf("the cell did not stop within %v of the interrupt, so its worker was ended", patience)
	} else if err != nil {
		return Outcome{Failed: true, Interrupted: ctx.Err() != nil}, p.death()
	}
	return outcome, nil
}

// watch passes an interrupt on, and kills the worker if the cell then does not finish.
func (p *Process) watch(ctx context.Context, finished <-chan struct{}) (killed bool) {
	select {
	case <-finished:
		return false
	case <-ctx.Done():
	}
	_ = p.child.Send(command{Interrupt: true}) // If the worker is dead, relay finds out.
	select {
	case <-finished:
		return false
	case <-time.After(patience):
		p.child.Kill()
		return true
	}
}

func (p *Process) relay(report func(protocol.Event)) (Outcome, error) {
	for {
		var r reply
		if err := p.child.Receive(&r); err != nil {
			return Outcome{}, err
		}
		switch {
		case r.Outcome != nil:
			return *r.Outcome, nil
		case r.Progress != nil:
			report(protocol.Event{Progress: r.Progress})
		case r.Output != nil:
			output := &protocol.Output{Table: r.Table}
			if err := json.Unmarshal(r.Output, output); err != nil {
				return Outcome{}, err
			}
			report(protocol.Event{Output: output, Index: r.Index})
		case r.Device != "":
			p.device.Store(r.Device)
		}
	}
}

// death says why the worker is gone.
func (p *Process) death() error {
	cause := p.child.Cause()
	const advice = "use less data, a smaller batch or shorter lists"
	switch text := cause.Error(); {
	case strings.Contains(text, "out of memory") || strings.Contains(text, "cannot allocate memory"):
		return fmt.Errorf("the worker ran out of memory; %s", advice)
	case strings.Contains(text, "signal: killed"):
		return fmt.Errorf("the worker was killed, which usually means that the machine ran out of memory; %s", advice)
	}
	return fmt.Errorf("the worker died: %w", cause)
}

// Device describes the device. It is empty until a cell has needed one, and may be called during Run.
func (p *Process) Device() string {
	device, _ := p.device.Load().(string)
	return device
}

// Close ends the worker, and waits for it. It may be called during Run, and again.
func (p *Process) Close() { p.child.Close() }

package worker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"pith/backend/internal/cells"
	"pith/backend/internal/devices"
	"pith/backend/internal/link"
	"pith/backend/internal/system"
	"pith/backend/protocol"
)

const (
	// Patience is how long an interrupted cell has to stop, or to start saving its work, before its worker is killed.
	Patience = 600 * time.Millisecond
	// savingPatience ends a worker whose disk has stopped answering.
	savingPatience = 5 * time.Minute
)

// Process is a running worker.
type Process struct {
	child    *link.Child
	patience time.Duration

	// mu guards what the worker last said of its device.
	mu     sync.Mutex
	device string
	card   protocol.Memory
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
	p := &Process{child: child, patience: Patience}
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

// ErrStubborn is the error of a Run whose cell was interrupted, and did not stop by itself.
var ErrStubborn = errors.New("the cell did not stop at once, so its worker was ended")

// Run runs a cell, and gives its events to report on the calling goroutine. Calls must not overlap. Ending ctx
// interrupts the cell. An error means that the process is dead, and says why.
func (p *Process) Run(ctx context.Context, request Request, report func(protocol.Event)) (Outcome, error) {
	if ctx.Err() != nil {
		return Outcome{Failed: true, Interrupted: true}, nil
	}
	if p.child.Send(command{Request: &request}) != nil {
		return Outcome{Failed: true}, p.death()
	}
	saving, killed := make(chan bool), make(chan bool)
	go func() { killed <- p.watch(ctx, saving) }()
	outcome, err := p.relay(report, saving)
	close(saving)
	if <-killed {
		p.Close()
		return Outcome{Failed: true, Interrupted: true}, ErrStubborn
	} else if err != nil {
		return Outcome{Failed: true, Interrupted: ctx.Err() != nil}, p.death()
	}
	return outcome, nil
}

// watch passes an interrupt on, and kills the worker if the cell then does not finish. The channel says when the worker
// starts and stops saving its work, and is closed when the cell has finished.
func (p *Process) watch(ctx context.Context, saving <-chan bool) (killed bool) {
	interrupt, patience := ctx.Done(), p.patience
	var deadline <-chan time.Time
	for {
		select {
		case now, running := <-saving:
			if !running {
				return killed
			} else if patience = p.patience; now {
				patience = savingPatience
			}
		case <-interrupt:
			interrupt = nil
			_ = p.child.Send(command{Interrupt: true}) // If the worker is dead, relay finds out.
		case <-deadline:
			p.child.Kill()
			killed = true
		}
		if interrupt == nil && ctx.Err() != nil {
			deadline = time.After(patience)
		}
	}
}

func (p *Process) relay(report func(protocol.Event), saving chan<- bool) (Outcome, error) {
	for {
		var r reply
		if err := p.child.Receive(&r); err != nil {
			return Outcome{}, err
		}
		p.mu.Lock()
		if r.Device != "" {
			p.device = r.Device
		}
		if r.Card.Total > 0 {
			p.card = r.Card
		}
		p.mu.Unlock()
		switch {
		case r.Outcome != nil:
			return *r.Outcome, nil
		case r.Saving || r.Saved:
			saving <- r.Saving
		case r.Progress != nil:
			report(protocol.Event{Progress: r.Progress})
		case r.Output != nil:
			output := &protocol.Output{Table: r.Table}
			if err := json.Unmarshal(r.Output, output); err != nil {
				return Outcome{}, err
			}
			report(protocol.Event{Output: output, Index: r.Index})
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
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.device
}

// Memory returns what the worker holds of a card's memory if it has opened one, and otherwise of the machine's. It may
// be called during Run.
func (p *Process) Memory() protocol.Memory {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.card.Total > 0 {
		return p.card
	}
	return protocol.Memory{Used: system.Resident(p.child.Pid()), Total: machineMemory()}
}

var machineMemory = sync.OnceValue(system.Memory)

// Expected returns the device that a worker will open and its memory, if that can be told without opening a GPU.
func Expected(config Config) (device string, memory protocol.Memory) {
	info, ok := devices.Expected(config.Device, config.Threads)
	if !ok {
		return info.Name, memory
	}
	return cells.Describe(info), protocol.Memory{Total: machineMemory()}
}

// Close ends the worker, and waits for it. It may be called during Run, and again.
func (p *Process) Close() { p.child.Close() }

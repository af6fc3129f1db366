package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"math"
	"os"
	"sync"
	"time"

	"pith/backend/internal/cells"
	"pith/backend/internal/devices"
	"pith/backend/internal/link"
	"pith/backend/internal/stopwatch"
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
	child     *link.Child
	patience  time.Duration
	allowance Allowance
	scheduler Scheduler
	// replies has what the worker says of the cell in hand, and is closed when it has gone.
	replies chan reply
	// ordered and waitChanged hold a value when there are new orders, and when their Wait is new.
	ordered, waitChanged chan struct{}
	// clock stands still while the worker waits or rests. idle ends a worker that is not used.
	clock *stopwatch.Watch
	idle  *time.Timer
	// telling is held, before mu, while the scheduler is told a status.
	telling sync.Mutex

	mu sync.Mutex
	// device and card are what the worker last said of its device.
	device string
	card   protocol.Memory
	status Status
	orders Orders
	// A worker that is stopping does not rest.
	resting, stopping bool
	lastUsed          time.Time
	// fate is why the worker was ended from here, if it was.
	fate error
}

// Start starts a worker that has its device and its allowance to itself. The program must call Intercept.
func Start(config Config) (*Process, error) { return NewPool(0).Start("", config, nil) }

func launch(config Config, scheduler Scheduler) (*Process, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	child, err := link.StartNice(config.Nice, program, subcommand)
	if err != nil {
		return nil, explain("cannot start the worker", err)
	}
	p := &Process{
		child: child, patience: Patience, allowance: config.Allowance, scheduler: scheduler, clock: stopwatch.Start(),
		replies: make(chan reply), ordered: make(chan struct{}, 1), waitChanged: make(chan struct{}, 1),
	}
	var answer reply
	if child.Send(setup{Config: config, Queued: scheduler != nil}) != nil || child.Receive(&answer) != nil {
		return nil, p.death()
	}
	if answer.Refusal != "" {
		child.Close()
		return nil, errors.New(answer.Refusal)
	}
	p.idle = time.AfterFunc(math.MaxInt64, func() { p.endIfIdle() })
	p.finish()
	go p.listen()
	go p.obey()
	return p, nil
}

// listen reads all that the worker says. Its status can change between two cells too.
func (p *Process) listen() {
	defer close(p.replies)
	for {
		var r reply
		if p.child.Receive(&r) != nil {
			p.idle.Stop()
			p.child.Close()
			return
		}
		p.mu.Lock()
		if r.Device != "" {
			p.device = r.Device
		}
		if r.Card.Total > 0 {
			p.card = r.Card
		}
		p.mu.Unlock()
		if told := r.Status; told != nil {
			p.update(func(s *Status) {
				told.Running, told.Done, told.Total = s.Running, s.Done, s.Total
				*s = *told
			})
		} else {
			p.replies <- r
		}
	}
}

// ErrStubborn is the error of a Run whose cell was interrupted, and did not stop by itself.
var ErrStubborn = errors.New("the cell did not stop at once, so its worker was ended")

// Run runs a cell, and gives its events to report on the calling goroutine. Calls must not overlap. Ending ctx
// interrupts the cell. An error means that the process is dead, and says why.
func (p *Process) Run(ctx context.Context, request Request, report func(protocol.Event)) (Outcome, error) {
	if ctx.Err() != nil {
		return Outcome{Failed: true, Interrupted: true}, nil
	}
	defer p.finish()
	if !p.begin() || p.child.Send(command{Request: &request}) != nil {
		p.Close()
		return Outcome{Failed: true}, ErrGone
	}
	limited := ctx
	if limit := p.allowance.RunTime; limit > 0 {
		var release func()
		limited, release = p.clock.Until(ctx, p.clock.Elapsed()+min(limit, math.MaxInt64/2), ErrRunTime)
		defer release()
	}
	saving, killed := make(chan bool), make(chan bool)
	go func() { killed <- p.watch(limited, saving) }()
	outcome, finished := p.relay(report, saving)
	close(saving)
	switch stubborn := <-killed; {
	case stubborn && ctx.Err() == nil:
		p.Close()
		return Outcome{Failed: true}, p.allowance.pastRunTime()
	case stubborn:
		p.Close()
		return Outcome{Failed: true, Interrupted: true}, ErrStubborn
	case !finished:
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
			p.wake()
			// If the worker is dead, relay finds out.
			_ = p.child.Send(command{Interrupt: true, Late: errors.Is(context.Cause(ctx), ErrRunTime)})
		case <-deadline:
			p.child.Kill()
			killed = true
		}
		if interrupt == nil && ctx.Err() != nil {
			deadline = time.After(patience)
		}
	}
}

// relay reports a cell's events until it has finished, or the worker has gone.
func (p *Process) relay(report func(protocol.Event), saving chan<- bool) (outcome Outcome, finished bool) {
	var bar protocol.Progress
	for {
		var r reply
		var alive bool
		select {
		case r, alive = <-p.replies:
		case <-p.waitChanged:
			p.mu.Lock()
			wait := p.orders.Wait
			p.mu.Unlock()
			if wait != bar.Wait {
				bar.Wait = wait
				report(protocol.Event{Progress: new(bar)})
			}
			continue
		}
		switch {
		case !alive:
			return outcome, false
		case r.Outcome != nil:
			return *r.Outcome, true
		case r.Saving || r.Saved:
			saving <- r.Saving
		case r.Progress != nil:
			r.Progress.Wait = bar.Wait
			bar = *r.Progress
			p.update(func(s *Status) { s.Done, s.Total = bar.Done, bar.Total })
			report(protocol.Event{Progress: r.Progress})
		case r.Output != nil:
			output := &protocol.Output{Table: r.Table}
			if err := json.Unmarshal(r.Output, output); err != nil {
				output = &protocol.Output{Kind: protocol.KindNote, Text: "This output cannot be shown: " + err.Error()}
			}
			report(protocol.Event{Output: output, Index: r.Index})
		}
	}
}

// Pid returns the worker's process number.
func (p *Process) Pid() int { return p.child.Pid() }

// Device describes the device. It is empty until a cell has needed one, and may be called during Run.
func (p *Process) Device() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.device
}

// Memory returns what the worker holds of a card's memory if it has opened one, and otherwise of the machine's, or of
// its allowance. It may be called during Run.
func (p *Process) Memory() protocol.Memory {
	p.mu.Lock()
	defer p.mu.Unlock()
	total := p.allowance.hostMemory()
	switch {
	case p.exited():
		return protocol.Memory{Total: cmp.Or(p.card.Total, total)}
	case p.card.Total > 0:
		return p.card
	case p.allowance.Memory > 0:
		return protocol.Memory{Used: system.Private(p.Pid()), Total: total}
	}
	return protocol.Memory{Used: system.Resident(p.Pid()), Total: total}
}

func (a Allowance) hostMemory() int64 { return cmp.Or(a.Memory, machineMemory()) }

var machineMemory = sync.OnceValue(system.Memory)

// Expected returns the device that a worker will open and its memory, if that can be told without opening a GPU.
func Expected(config Config) (device string, memory protocol.Memory) {
	info, ok := devices.Expected(config.Device, config.Threads)
	if !ok {
		return info.Name, memory
	}
	return cells.Describe(info), protocol.Memory{Total: config.Allowance.hostMemory()}
}

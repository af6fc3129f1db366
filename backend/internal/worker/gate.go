package worker

import (
	"cmp"
	"context"
	"sync"
	"time"

	"pith/backend/internal/devices"
	"pith/backend/internal/runner"
	"pith/backend/internal/stopwatch"
	"pith/backend/internal/system"
)

// busyAfter is the processor time that a cell may use between two jobs before it counts as Busy.
const busyAfter = 2 * time.Second

// gate is the runner.Gate in a worker's own process. It sends the Status to the parent, and takes the Orders.
type gate struct {
	out *outbox
	// clock stands still while the cell waits.
	clock   *stopwatch.Watch
	ordered chan struct{}

	mu     sync.Mutex
	status Status
	orders Orders
	// jobs counts those that have asked for the device.
	jobs int
	// cell is the context of the cell in hand, and gpu its runner, if that is a GPU's.
	cell context.Context
	gpu  runner.Runner
	// The job in hand was let in at entered, and took warmUp to get going.
	entered time.Time
	warmUp  time.Duration
	// calm is the processor time at which the cell began, or last waited or had the device.
	calm time.Duration
}

func newGate(out *outbox) *gate {
	return &gate{out: out, clock: stopwatch.Start(), ordered: make(chan struct{}, 1)}
}

// update changes the status, and tells the parent.
func (g *gate) update(change func(*Status)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	atGate := func() bool { return g.status.Job != 0 || g.status.Awaits != "" }
	before := atGate()
	if change(&g.status); before || atGate() {
		g.status.Busy, g.calm = false, system.ProcessorTime()
	}
	g.clock.Pause(g.status.Waits(g.orders))
	g.out.send(reply{Status: new(g.status)})
}

func (g *gate) setClaims(held []string, awaited string) {
	g.update(func(s *Status) { s.Makes, s.Awaits = held, awaited })
}

// order takes new orders.
func (g *gate) order(o Orders) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.orders = o
	nudge(g.ordered)
	if gpu := g.gpu; o.CloseGPU && gpu != nil {
		go func() { _ = gpu.Close() }() // It holds nothing between two jobs.
	}
}

// attend watches a cell for being Busy, until end is called.
func (g *gate) attend(ctx context.Context) (end func()) {
	g.mu.Lock()
	g.cell, g.calm = ctx, system.ProcessorTime()
	g.mu.Unlock()
	ended := make(chan struct{})
	go func() {
		for {
			select {
			case <-ended:
				return
			case <-time.After(busyAfter / 8):
			}
			g.mu.Lock()
			s := g.status
			turned := !s.Busy && s.Job == 0 && s.Awaits == "" && system.ProcessorTime()-g.calm > busyAfter
			g.mu.Unlock()
			if turned {
				g.update(func(s *Status) { s.Busy = true })
			}
		}
	}()
	return func() {
		ended <- struct{}{}
		g.mu.Lock()
		defer g.mu.Unlock()
		g.status.Busy = false // The parent takes that for granted.
	}
}

// open opens a device whose jobs pass the gate. Opening a GPU takes some of its memory, so that waits its turn too.
func (g *gate) open(config Config) (r runner.Runner, note string, err error) {
	if _, onCPU := devices.Expected(config.Device, config.Threads); !onCPU {
		if err := g.Enter(g.cell, runner.Need{}); err != nil {
			return nil, "", err
		}
		defer g.Leave()
	}
	if r, note, err = devices.Open(config.Device, config.Threads); err != nil {
		return nil, "", err
	}
	r = runner.Queued(r, g)
	g.update(func(s *Status) {
		if s.OnCPU, g.gpu = r.Info().Name == "cpu", nil; !s.OnCPU {
			g.gpu = r
		}
	})
	return r, note, nil
}

// Enter implements runner.Gate.
func (g *gate) Enter(ctx context.Context, need runner.Need) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	g.update(func(s *Status) {
		g.jobs++
		s.Job, s.Need = g.jobs, need
	})
	for !g.admitted() {
		select {
		case <-g.ordered:
		case <-ctx.Done():
			g.update(func(s *Status) { s.Job = 0 })
			return ctx.Err()
		}
	}
	g.update(func(s *Status) { s.GPU, g.entered, g.warmUp = g.gpu != nil, time.Now(), 0 })
	return nil
}

func (g *gate) admitted() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.orders.Job == g.status.Job
}

// Wanted implements runner.Gate. Starting CUDA and choosing kernels can take seconds in every turn. So on a GPU a job
// first works for twice as long as that took, or a crowded card would do little else.
func (g *gate) Wanted() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	inside := time.Since(g.entered)
	g.warmUp = cmp.Or(g.warmUp, inside)
	return g.orders.Yield && (g.gpu == nil || inside >= 3*g.warmUp)
}

// Leave implements runner.Gate.
func (g *gate) Leave() { g.update(func(s *Status) { s.Job, s.GPU = 0, g.gpu != nil }) }

// Closed implements runner.Gate.
func (g *gate) Closed() { g.update(func(s *Status) { s.GPU = false }) }

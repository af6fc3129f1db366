package worker

import (
	"pith/backend/internal/runner"
	"pith/backend/protocol"
)

// A worker that shares its device tells a Scheduler its Status, and is given Orders. Both are whole states and not
// changes, so the latest says everything, and one that crosses another on the way does no harm.

// Status is what a worker is doing. That of a worker that has ended is zero.
type Status struct {
	// Running says that it has a cell in hand, of whose progress bar Done of Total are finished.
	Running     bool
	Done, Total int64
	// Job numbers the job that it wants the device for or is running, from 1, or is zero.
	Job  int
	Need runner.Need
	// Makes holds the keys of the results that it is making. Awaits is that of one that it waits for.
	Makes  []string
	Awaits string
	// Busy says that the cell has computed for long without the device.
	Busy bool
	// OnCPU says that its device is the CPU, and GPU that it keeps a GPU open.
	OnCPU, GPU bool
}

// Orders is what a worker is to do.
type Orders struct {
	// Job is the last job that it was given the device for, and Yield asks that one to make way if it can.
	Job   int
	Yield bool
	// CloseGPU asks it to give up the GPU's memory, until its next job.
	CloseGPU bool
	// Rest keeps it off the processors.
	Rest bool
	// Wait is shown in its cell.
	Wait protocol.Wait
}

// Scheduler is told each Status of a worker, in order, and answers then or later with Order. It must not block.
type Scheduler func(*Process, Status)

// Waits reports whether the worker can do nothing until it has the device, or another's result.
func (s Status) Waits(o Orders) bool { return s.Job != 0 && s.Job != o.Job || s.Awaits != "" }

// Order replaces the worker's orders. It never blocks.
func (p *Process) Order(o Orders) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if o.Wait != p.orders.Wait {
		nudge(p.waitChanged)
	}
	p.orders = o
	p.settle()
	nudge(p.ordered)
}

// settle brings the process's rest and its clock in line with its state. The caller holds the lock.
func (p *Process) settle() {
	if rest := p.orders.Rest && p.status.Running && !p.stopping; rest != p.resting {
		p.resting = rest
		p.child.Rest(rest)
	}
	p.clock.Pause(p.resting || p.status.Waits(p.orders))
}

// obey passes orders on for as long as the worker lives, and then tells the scheduler that it has ended.
func (p *Process) obey() {
	var sent Orders
	for {
		select {
		case <-p.child.Exited():
			p.update(func(*Status) {})
			return
		case <-p.ordered:
		}
		p.mu.Lock()
		o := Orders{Job: p.orders.Job, Yield: p.orders.Yield, CloseGPU: p.orders.CloseGPU}
		p.mu.Unlock()
		if o != sent {
			_ = p.child.Send(command{Orders: &o}) // If the worker is dead, Exited says so.
			sent = o
		}
	}
}

// update changes the status, and tells the scheduler.
func (p *Process) update(change func(*Status)) {
	p.telling.Lock()
	defer p.telling.Unlock()
	p.mu.Lock()
	if change(&p.status); p.exited() {
		p.status = Status{}
	}
	status := p.status
	p.settle()
	p.mu.Unlock()
	if p.scheduler != nil {
		p.scheduler(p, status)
	}
}

// nudge leaves a value in a channel that has room for one, unless there is one already.
func nudge(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

package runner

import (
	"context"
	"errors"
	"sync"
)

// Need is what a job asks of a device that others use too.
type Need struct {
	// Yields says that the job can stop for another, and go on later.
	Yields bool
	// Timing says that it measures speed.
	Timing bool
}

// Gate admits jobs to a device that others use too.
type Gate interface {
	// Enter waits until the job has the device alone. Unless it fails, Leave follows.
	Enter(context.Context, Need) error
	// Wanted reports whether the job in hand should make way. A job that can asks as it goes, from its first step on.
	Wanted() bool
	Leave()
	// Closed says that the runner has given its device up.
	Closed()
}

// Queued returns a runner whose jobs wait at a gate. A Train that takes checkpoints makes way when the gate wants
// it to, waits again, and goes on from where it was. Its reports are those of an unbroken run, with more checkpoints.
//
// Close may be called from any goroutine, and waits for the job in hand. A Remote opens again for the next job.
func Queued(r Runner, gate Gate) Runner { return &queued{Runner: r, gate: gate} }

type queued struct {
	Runner
	gate Gate
	// working is held while the device works or closes.
	working sync.Mutex
}

func (q *queued) Close() error {
	q.working.Lock()
	defer q.working.Unlock()
	defer q.gate.Closed()
	return q.Runner.Close()
}

func (q *queued) run(ctx context.Context, job task, report Report) (any, error) {
	var need Need
	switch job := job.(type) {
	case Time, Profile:
		need.Timing = true
	case Train:
		if job.CheckpointEvery > 0 {
			return q.train(ctx, job, report)
		}
	}
	return q.turn(ctx, need, job, report)
}

func (q *queued) turn(ctx context.Context, need Need, job task, report Report) (any, error) {
	if err := q.gate.Enter(ctx, need); err != nil {
		return nil, err
	}
	q.working.Lock()
	defer q.working.Unlock()
	defer q.gate.Leave()
	return q.Runner.run(ctx, job, report)
}

// train runs a job in as many turns as it takes. It stops only at a report of new steps. So no step is cut short, and
// every turn gets further, however long the compiler, a step or a validation takes.
func (q *queued) train(ctx context.Context, job Train, report Report) (any, error) {
	var told tally
	for yields := true; ; {
		turn, yield := context.WithCancel(ctx)
		var seen tally
		from, resume := -1, job.Resume
		result, err := q.turn(turn, Need{Yields: yields}, job, func(e Event) {
			if c := e.Checkpoint; c != nil {
				resume = &Checkpoint{Model: c.Model, State: c.State}
			}
			if e.Total > 0 && from < 0 {
				from = e.Done
			} else if yields && e.Done > from && e.Done < e.Total && q.gate.Wanted() {
				yield()
			}
			e.Points = unheard(e.Points, &seen.points, &told.points)
			e.Epochs = unheard(e.Epochs, &seen.epochs, &told.epochs)
			report(e)
		})
		yielded := turn.Err() != nil && ctx.Err() == nil && errors.Is(err, context.Canceled)
		if yield(); !yielded {
			return result, err
		}
		// A run that could not take a checkpoint would lose the same steps in every turn.
		yields, job.Resume = resume != job.Resume, resume
	}
}

// tally counts what a Train has reported.
type tally struct{ points, epochs int }

// unheard returns those of the next items of a series that were not told before, in a turn that has seen so many.
func unheard[T any](items []T, seen, told *int) []T {
	repeated := min(*told-*seen, len(items))
	*seen += len(items)
	*told = max(*told, *seen)
	return items[repeated:]
}

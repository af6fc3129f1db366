package runner

import (
	"context"
	"encoding/gob"
	"errors"

	"pith/backend/internal/link"
	"pith/kernels"
)

// Request is a message to a runner's process: a job, or else a call to stop the job in hand.
type Request struct{ Job task }

// Response is a message from it. The first has Info or Error. After that, each job gives events, then a result or
// an error.
type Response struct {
	Info   *Info
	Event  *Event
	Result any
	Error  string
	// Memory is in every response, if the device has its own.
	Memory kernels.Memory
}

func init() {
	for _, job := range []any{Train{}, Predict{}, Survey{}, Calibrate{}, Patches{}, Slopes{}, Statistics{}, Time{}, List{}, Profile{}, Differ{}} {
		gob.Register(job)
	}
	for _, result := range []any{Train{}.result(), Predict{}.result(), Survey{}.result(), Calibrate{}.result(), Patches{}.result(), Slopes{}.result(), Time{}.result(), List{}.result(), Profile{}.result(), Differ{}.result()} {
		gob.Register(result)
	}
}

// Remote starts a program that calls Serve, and returns a runner that sends it jobs.
//
// A fault on a GPU poisons the process that met it. So after any job that fails, the process is ended, and the next
// job starts a new one.
func Remote(path string, args ...string) (Runner, error) {
	return Connect(func() (Line, error) { return link.Start(path, args...) })
}

// Line carries each Request to a process, and brings each Response back.
type Line interface {
	Send(message any) error
	Receive(into any) error
	// Cause closes a line on which one of those has failed, and says why.
	Cause() error
	Close()
}

// Connect returns a runner that sends its jobs down a line. After a job that fails, it opens a new one.
func Connect(open func() (Line, error)) (Runner, error) {
	r := &remote{open: open}
	if err := r.start(); err != nil {
		return nil, err
	}
	return r, nil
}

type remote struct {
	open  func() (Line, error)
	info  Info
	child Line
	// memory is what the device last said, and watch is told of it.
	memory kernels.Memory
	watch  func(kernels.Memory)
}

func (r *remote) WatchMemory(watch func(kernels.Memory)) {
	r.watch = watch
	r.setMemory(r.memory)
}

func (r *remote) setMemory(m kernels.Memory) {
	if r.memory = m; r.watch != nil {
		r.watch(m)
	}
}

func (r *remote) start() error {
	child, err := r.open()
	if err != nil {
		return err
	}
	var first Response
	if child.Receive(&first) != nil {
		return child.Cause()
	}
	if first.Info == nil {
		child.Close()
		return errors.New(first.Error)
	}
	r.child, r.info = child, *first.Info
	r.setMemory(first.Memory)
	return nil
}

func (r *remote) Info() Info { return r.info }

func (r *remote) Close() error {
	if r.child != nil {
		r.child.Close()
		r.child = nil
		r.setMemory(kernels.Memory{Total: r.memory.Total})
	}
	return nil
}

func (r *remote) run(ctx context.Context, job task, report Report) (any, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if r.child == nil {
		if err := r.start(); err != nil {
			return nil, err
		}
	}
	result, err := r.exchange(ctx, job, report)
	if err != nil && !errors.Is(err, ctx.Err()) {
		err = errors.Join(err, r.Close())
	}
	return result, err
}

func (r *remote) exchange(ctx context.Context, job task, report Report) (any, error) {
	child := r.child
	if child.Send(Request{Job: job}) != nil {
		return nil, child.Cause()
	}
	defer whenDone(ctx, func() { _ = child.Send(Request{}) })() // if the process has gone, Receive says so
	for {
		var next Response
		if child.Receive(&next) != nil {
			return nil, child.Cause()
		}
		switch r.setMemory(next.Memory); {
		case next.Event != nil:
			report(*next.Event)
		case next.Error == "":
			return next.Result, nil
		default:
			return nil, revive(ctx, next.Error)
		}
	}
}

// revive turns a message back into an error that callers can recognise.
func revive(ctx context.Context, message string) error {
	switch {
	case message == context.Canceled.Error() && ctx.Err() != nil:
		return ctx.Err()
	case message == ErrCheckpoint.Error():
		return ErrCheckpoint
	}
	return errors.New(message)
}

// Package runner does work on a device. A piece of work is a job, and a job is plain data, so the same one can run
// in this process or be sent to another, such as pith-cuda.
package runner

import (
	"context"
	"fmt"

	"pith/backend/internal/model"
	"pith/kernels"
)

// Runner runs jobs on one device, one at a time.
type Runner interface {
	Info() Info
	// WatchMemory has a function told of the memory of a GPU: now, and during each job, on the job's goroutine.
	WatchMemory(func(kernels.Memory))
	Close() error
	run(ctx context.Context, job task, report Report) (any, error)
}

// Info describes a runner's device.
type Info struct {
	// Name is the device as users choose it, and Hardware what does the work.
	Name, Hardware string
	// Precisions lists the arithmetic on offer for training. The first is what "auto" means.
	Precisions []kernels.Precision
	// Ranks is how many such devices share a Train, or zero for one alone.
	Ranks int
}

// Job is work that gives an R: a Train, Predict, Survey, Calibrate, Patches, Time or List.
type Job[R any] interface {
	task
	result() R
}

// task is a job of any result type.
type task interface {
	do(ctx context.Context, device kernels.Device, report Report) (any, error)
}

// Do runs a job. It calls report, which may be nil, on the calling goroutine a few times a second. When ctx ends,
// the job stops, on the CPU within a step and elsewhere after it, frees
// the device's memory, and returns ctx's error.
func Do[R any](ctx context.Context, r Runner, job Job[R], report Report) (R, error) {
	if report == nil {
		report = func(Event) {}
	}
	out, err := r.run(ctx, job, report)
	if err != nil {
		return job.result(), err
	}
	result, ok := out.(R)
	if !ok {
		return result, fmt.Errorf("the runner answered a %T with a %T", job, out)
	}
	return result, nil
}

// Report receives news from a running job.
type Report func(Event)

// Event is news from a running job.
type Event struct {
	// Done of Total units of the work are finished.
	Done, Total int
	// Points continues the curve of a Train. Each is reported once, starting with those of a resumed checkpoint.
	Points []Point
	// Epochs continues its history in the same way.
	Epochs []model.Epoch
	// Saving, in an event that says nothing else, announces a Checkpoint. A large one takes seconds.
	Saving bool
	// Checkpoint, if set, is a state that a Train can resume from.
	Checkpoint *Checkpoint
}

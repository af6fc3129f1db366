package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"pith/kernels"
)

// Local returns a runner that works in this process. Closing it closes the device.
func Local(device kernels.Device) Runner { return local{device} }

type local struct{ device kernels.Device }

func (l local) Info() Info {
	t := l.device.Traits()
	return Info{Name: t.Name, Hardware: t.Hardware, Precisions: t.Precisions}
}

// WatchMemory has nothing to tell: a GPU's runner is never local to its user.
func (local) WatchMemory(func(kernels.Memory)) {}

func (l local) Close() error { return l.device.Close() }

func (l local) run(ctx context.Context, job task, report Report) (any, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if device, ok := l.device.(kernels.Halter); ok {
		device.SetHalt(false)
		defer whenDone(ctx, func() { device.SetHalt(true) })()
	}
	result, err := job.do(ctx, l.device, report)
	if errors.Is(err, kernels.ErrHalted) {
		return nil, ctx.Err()
	}
	return result, l.advise(err)
}

// advise adds the way out to an error that has one.
func (l local) advise(err error) error {
	if errors.Is(err, kernels.ErrOutOfMemory) {
		return fmt.Errorf("%s: %w; try a smaller batch", l.Info().Name, err)
	}
	return err
}

// whenDone calls f when ctx ends. Once withdraw has returned, f has run to its end or never will, so it cannot act on
// the next job instead.
func whenDone(ctx context.Context, f func()) (withdraw func()) {
	done := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		f()
		close(done)
	})
	return func() {
		if !stop() {
			<-done
		}
	}
}

func checkPrecision(device kernels.Device, p kernels.Precision) error {
	if t := device.Traits(); !slices.Contains(t.Precisions, p) {
		return fmt.Errorf("%s does not offer the precision %q, only %v", t.Name, p, t.Precisions)
	}
	return nil
}

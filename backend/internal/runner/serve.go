package runner

import (
	"context"
	"errors"
	"time"

	"pith/backend/internal/link"
	"pith/kernels"
)

// Serve runs the jobs that a Remote in the parent process sends, until the parent closes the link or dies.
func Serve(open func() (kernels.Device, error)) error {
	parent, err := link.Parent()
	if err != nil {
		return err
	}
	device, err := open()
	if err != nil {
		return errors.Join(err, parent.Send(response{Error: err.Error()}))
	}
	send := func(r response) error {
		if gauge, ok := device.(kernels.Gauge); ok {
			r.Memory = gauge.Memory()
		}
		return parent.Send(r)
	}
	r := Local(device)
	if err := send(response{Info: new(r.Info())}); err != nil {
		return errors.Join(err, r.Close())
	}

	// idle holds a value while no job is in hand.
	idle := make(chan struct{}, 1)
	idle <- struct{}{}
	var next request
	for err = parent.Receive(&next); err == nil; {
		ctx, stop := context.WithCancel(context.Background())
		if job := next.Job; job != nil {
			<-idle
			go func() {
				answer(ctx, r, job, send)
				idle <- struct{}{}
			}()
		}
		next = request{}
		err = parent.Receive(&next)
		stop() // Whatever comes next, be it a call to stop or the end of the link, stops the job in hand.
	}
	select {
	case <-idle:
		_ = r.Close() // nobody is left to tell
	case <-time.After(parting): // A job may be deep in a compiler. The end of the process frees the device's memory too.
	}
	return nil
}

// parting is how long a job has to stop once the parent has gone.
const parting = 200 * time.Millisecond

// answer runs a job. If the parent has gone, so that nothing can be sent, Serve finds out.
func answer(ctx context.Context, r Runner, job task, send func(response) error) {
	result, err := r.run(ctx, job, func(e Event) { _ = send(response{Event: &e}) })
	if err == nil {
		err = send(response{Result: result})
	}
	if err != nil {
		_ = send(response{Error: err.Error()})
	}
}

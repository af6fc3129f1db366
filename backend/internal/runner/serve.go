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
		return errors.Join(err, parent.Send(Response{Error: err.Error()}))
	}
	send := Gauged(device, parent.Send)
	r := Local(device)
	if err := send(Response{Info: new(r.Info())}); err != nil {
		return errors.Join(err, r.Close())
	}

	// idle holds a value while no job is in hand.
	idle := make(chan struct{}, 1)
	idle <- struct{}{}
	var next Request
	for err = parent.Receive(&next); err == nil; {
		ctx, stop := context.WithCancel(context.Background())
		if request := next; request.Job != nil {
			<-idle
			go func() {
				_ = Answer(ctx, r, request, send) // the parent has been told
				idle <- struct{}{}
			}()
		}
		next = Request{}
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

// Gauged returns a function that adds a device's memory to a Response, and sends it.
func Gauged(device kernels.Device, send func(any) error) func(Response) error {
	return func(r Response) error {
		if gauge, ok := device.(kernels.Gauge); ok {
			r.Memory = gauge.Memory()
		}
		return send(r)
	}
}

// Answer runs a job, and sends its events, and then its result or its error. If nothing can be sent, whoever receives the
// requests finds out. An ErrRanksLost is only returned, since all the ranks must end on it.
func Answer(ctx context.Context, r Runner, request Request, send func(Response) error) error {
	result, err := r.run(ctx, request.Job, func(e Event) { _ = send(Response{Event: &e}) })
	if err == nil {
		err = send(Response{Result: result})
	}
	if err != nil && !errors.Is(err, ErrRanksLost) {
		_ = send(Response{Error: err.Error()})
	}
	return err
}

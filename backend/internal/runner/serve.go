package runner

import (
	"context"
	"errors"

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
	r := Local(device)
	defer r.Close()
	info := r.Info()
	if err := parent.Send(response{Info: &info}); err != nil {
		return err
	}

	jobs := make(chan func() error)
	go receive(parent, r, jobs)
	for job := range jobs {
		if err := job(); err != nil {
			return err
		}
	}
	return nil
}

// receive turns requests into work. Whatever comes next, be it a call to stop or the end of the link, stops the job
// in hand.
func receive(parent *link.Conn, r Runner, jobs chan<- func() error) {
	defer close(jobs)
	var next request
	err := parent.Receive(&next)
	for err == nil {
		ctx, stop := context.WithCancel(context.Background())
		if job := next.Job; job != nil {
			jobs <- func() error { return answer(ctx, parent, r, job) }
		}
		next = request{}
		err = parent.Receive(&next)
		stop()
	}
}

func answer(ctx context.Context, parent *link.Conn, r Runner, job task) error {
	result, err := r.run(ctx, job, func(e Event) {
		_ = parent.Send(response{Event: &e}) // if the parent has gone, receive stops the job
	})
	if err != nil {
		return parent.Send(response{Error: err.Error()})
	}
	return parent.Send(response{Result: result})
}

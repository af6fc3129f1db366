package ranks

import (
	"context"
	"errors"
	"sync"

	"pith/backend/internal/runner"
)

// member runs jobs on a rank's device.
type member struct {
	runner runner.Runner
	send   func(runner.Response) error
	giveUp func(error)

	// stop ends the context of the job that is running, if there has been one.
	stop    context.CancelFunc
	running sync.WaitGroup
}

// obey starts a job once the last has ended. A request without one stops the job in hand.
func (m *member) obey(request runner.Request) {
	if request.Job == nil {
		if m.stop != nil {
			m.stop()
		}
		return
	}
	m.running.Wait()
	ctx, stop := context.WithCancel(context.Background())
	m.stop = stop
	m.running.Go(func() {
		defer stop()
		if err := runner.Answer(ctx, m.runner, request, m.send); errors.Is(err, runner.ErrRanksLost) {
			m.giveUp(err)
		}
	})
}

func (m *member) close() {
	m.running.Wait()
	_ = m.runner.Close() // nobody is left to tell
}

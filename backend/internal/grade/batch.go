package grade

import (
	"context"
	"iter"
	"sync"

	"pith/backend/internal/system"
	"pith/backend/internal/worker"
)

// mostAtOnce bounds the submissions in hand. They take turns on the device, so more would gain nothing: the point is
// that one with an endless loop does not hold the others up.
const mostAtOnce = 4

// atOnce returns how many submissions can each have all of their memory, so that none is stopped on another's account.
func atOnce(a worker.Allowance) int {
	if a.Memory == 0 {
		return 1
	}
	return int(min(max(system.Memory()/4*3/a.Memory, 1), mostAtOnce))
}

// graded is a submission on its way to a score. The rest is set when done is closed.
type graded struct {
	Submission
	done  chan struct{}
	score Score
	err   error
}

// GradeAll scores submissions, several at a time, and gives the scores to take in the submissions' order. What is wrong
// with one is in its score. An error is the machine's or take's, or the end of ctx.
func (g *Grader) GradeAll(ctx context.Context, submissions iter.Seq[Submission], take func(Submission, Score) error) error {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	var waiting []*graded
	finished, inHand := make(chan struct{}, g.atOnce), 0
	// await waits until one is finished, and gives the scores that are next in order.
	await := func() error {
		<-finished
		for inHand--; len(waiting) > 0; waiting = waiting[1:] {
			next := waiting[0]
			select {
			case <-next.done:
			default:
				return nil
			}
			if next.err != nil {
				return next.err
			} else if err := take(next.Submission, next.score); err != nil {
				return err
			}
		}
		return nil
	}
	for submission := range submissions {
		next := &graded{Submission: Submission{Name: submission.Name, File: submission.File}, done: make(chan struct{})}
		waiting, inHand = append(waiting, next), inHand+1
		running.Go(func() {
			next.score, next.err = g.gradeSubmission(ctx, submission)
			close(next.done)
			finished <- struct{}{}
		})
		if inHand == g.atOnce {
			if err := await(); err != nil {
				return err
			}
		}
	}
	for inHand > 0 {
		if err := await(); err != nil {
			return err
		}
	}
	return nil
}

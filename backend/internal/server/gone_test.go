package server

import (
	"context"
	"testing"

	"pith/backend/internal/worker"
	"pith/backend/protocol"
)

// briefWorker has ended by the time that it is given a second cell.
type briefWorker struct {
	Worker
	used bool
}

func (w *briefWorker) Run(ctx context.Context, r worker.Request, report func(protocol.Event)) (worker.Outcome, error) {
	if w.used {
		return worker.Outcome{Failed: true}, worker.ErrGone
	}
	w.used = true
	return w.Worker.Run(ctx, r, report)
}

func TestAWorkerThatEndedBetweenCellsIsReplacedUnseen(t *testing.T) {
	b := newBench(t, "a = 1", "b = a", "c = b")
	b.restart(func(o *Options) {
		start := o.StartWorker
		o.StartWorker = func(config worker.Config) (Worker, error) {
			w, err := start(config)
			return &briefWorker{Worker: w}, err
		}
	})
	c := b.dial()
	c.do(protocol.ActionRunAll)
	c.expect("done done done")

	// The worker that runs the last cell replays the second on the new value of the first.
	c.set(0, "a = 2")
	c.run(0)
	c.expect("done done* done*")
	c.run(2)
	c.await("the last cell", func() bool {
		requests, _, _ := b.ran()
		return len(requests) == 5 && c.summary() == "done done* done"
	})
	if _, started, _ := b.ran(); started != 5 || len(c.outputs(1)) != 1 {
		t.Errorf("%d workers were started, and the second cell shows %+v", started, c.outputs(1))
	}
}

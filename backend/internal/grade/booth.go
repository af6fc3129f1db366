package grade

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"pith/backend/internal/queue"
	"pith/backend/internal/store"
	"pith/backend/internal/worker"
	"pith/backend/notebook"
	"pith/backend/protocol"
)

// booth is where one submission runs: a worker, and a folder with only the lab's supplies, which is all that it can
// touch besides the data. The folder shares the class's store as a student's does.
type booth struct {
	config  worker.Config
	queue   *queue.Queue
	process *worker.Process
	// life counts the workers that have died, from 1. Values last for one life.
	life int
	sent int
}

func openBooth(o Options, q *queue.Queue) (*booth, error) {
	folder, err := os.MkdirTemp("", "pith-grade-")
	if err != nil {
		return nil, err
	}
	config := o.Worker
	config.Workspace, config.Notebook = folder, filepath.Join(folder, o.Supplies.Folder, "submission"+notebook.Extension)
	if o.Supplies.Shelf != "" {
		config.Data = append(slices.Clip(config.Data), o.Supplies.Shelf)
	}
	config.Terminal, config.Allowance.Idle = true, 0
	b := &booth{config: config, queue: q, life: 1}
	if err := errors.Join(o.Supplies.Lay(folder), store.Join(folder, o.Worker.Workspace, o.Disk)); err != nil {
		b.close()
		return nil, err
	}
	return b, nil
}

func (b *booth) close() {
	if b.process != nil {
		b.process.Close()
	}
	_ = os.RemoveAll(b.config.Workspace) // What is left in the temporary folder harms nothing.
}

// noWorker is a fault of the machine, and not of a submission.
type noWorker struct{ error }

// failure is why a source did not reach its end. line counts in the source, and is 0 if it is not known.
type failure struct {
	message string
	line    int
}

func (f *failure) Error() string { return f.message }

// run runs a source that sees the values of the cells above and no others, and gives its checks to checked. The cell
// that it returns stands for the values that it defined. An error is a *failure if the source is to blame.
func (b *booth) run(ctx context.Context, source string, above []worker.Cell, checked func(*protocol.Output)) (_ worker.Cell, err error) {
	if b.process == nil {
		if b.process, err = b.queue.Start(b.config.Workspace, b.config); err != nil {
			return worker.Cell{}, noWorker{err}
		}
	}
	b.sent++
	cell, cause := worker.Cell{ID: strconv.Itoa(b.sent), Source: source}, &failure{message: "the cell stopped before its end"}
	outcome, err := b.process.Run(ctx, worker.Request{Cell: cell, Above: above}, func(e protocol.Event) {
		switch o := e.Output; {
		case o == nil:
		case o.Kind == protocol.KindCheck && checked != nil:
			checked(o)
		case o.Kind == protocol.KindError:
			cause = &failure{o.Text, o.Line}
		}
	})
	if err != nil {
		b.process.Close()
		b.process, cause = nil, &failure{message: err.Error()}
		b.life++
	}
	switch {
	case ctx.Err() != nil:
		return cell, context.Cause(ctx)
	case errors.Is(err, worker.ErrGone):
		return cell, err
	case outcome.Failed:
		return cell, cause
	}
	cell.Ran = true
	return cell, nil
}

// single returns a cell that holds one value of the last cell above, under the name as.
func (b *booth) single(ctx context.Context, name, as string, above ...worker.Cell) (worker.Cell, error) {
	return b.run(ctx, fmt.Sprintf("%s = %s", as, name), above, nil)
}

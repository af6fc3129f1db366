package worker

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"time"

	"pith/backend/internal/cells"
	"pith/backend/internal/link"
	"pith/backend/internal/runner"
	"pith/backend/internal/store"
	"pith/backend/internal/system"
	"pith/backend/internal/workspace"
	"pith/backend/protocol"
	"pith/internal/limit"
	"pith/kernels"
)

const subcommand = "worker"

// tidyAfter is how long a worker waits for its next cell before it gives the memory of its garbage back.
const tidyAfter = time.Second

// Intercept turns this process into a worker, and never returns, if Start started it. Otherwise it does nothing.
// It is the first call in main, and in the TestMain of any test that starts workers.
func Intercept() {
	if len(os.Args) != 2 || os.Args[1] != subcommand {
		return
	}
	if err := serve(); err != nil {
		fmt.Fprintln(os.Stderr, "pith worker:", err)
		os.Exit(2)
	}
	os.Exit(0)
}

// job is a request with the context that an interrupt ends.
type job struct {
	ctx     context.Context
	request Request
}

func serve() error {
	parent, err := link.Parent()
	if err != nil {
		return err
	}
	var s setup
	if err := parent.Receive(&s); err != nil {
		return err
	}
	out := &outbox{parent: parent}
	gate := newGate(out)
	session, err := newSession(s, gate)
	if err != nil {
		return parent.Send(reply{Refusal: err.Error()})
	}
	defer session.Close()
	out.send(reply{})

	allowance := s.Config.Allowance
	if allowance.Memory > 0 {
		debug.SetMemoryLimit(allowance.Memory / 4 * 3) // so that garbage is not what passes the limit
		system.Expendable()
	}
	tidy := time.AfterFunc(tidyAfter, debug.FreeOSMemory)
	jobs := make(chan job, 1)
	go listen(parent, jobs, gate, allowance)
	book := &book{session: session, kept: map[string]kept{}}
	for job := range jobs {
		tidy.Stop()
		end := gate.attend(job.ctx)
		outcome := book.run(job.ctx, job.request, out.report)
		end()
		if out.send(reply{Outcome: &outcome}); outcome.Interrupted {
			debug.FreeOSMemory()
		}
		tidy.Reset(tidyAfter)
	}
	return nil
}

// listen reads commands while cells run. When the parent goes, the cell in hand has a moment to stop, and the time to save
// a checkpoint.
func listen(parent *link.Conn, jobs chan<- job, gate *gate, allowance Allowance) {
	interrupt := func(error) {}
	for {
		var c command
		err := parent.Receive(&c)
		if err == nil && c.Orders != nil {
			gate.order(*c.Orders)
			continue
		}
		if c.Late {
			interrupt(allowance.pastRunTime())
		}
		interrupt(nil)
		if err != nil {
			break
		}
		if c.Request != nil {
			ctx, cancel := context.WithCancelCause(context.Background())
			interrupt = cancel
			jobs <- job{ctx, *c.Request}
		}
	}
	close(jobs)
	for time.Sleep(2 * time.Second); gate.out.saving.Load(); {
		time.Sleep(time.Second)
	}
	os.Exit(1)
}

func newSession(s setup, gate *gate) (*cells.Session, error) {
	config, out := s.Config, gate.out
	guard, err := workspace.NewGuard(config.Workspace, filepath.Dir(config.Notebook), config.Data)
	if err != nil {
		return nil, err
	}
	results, err := store.Open(config.Workspace)
	if err != nil {
		return nil, err
	}
	open := func() (r runner.Runner, note string, err error) {
		if s.Queued {
			r, note, err = gate.open(config)
		} else {
			r, note, err = config.openDevice()
		}
		if err == nil {
			r.WatchMemory(func(m kernels.Memory) { out.setCard(protocol.Memory(m)) })
			out.send(reply{Device: cells.Describe(r.Info())})
		}
		return r, note, err
	}
	limits := cells.PageLimits
	if config.Terminal {
		limits = cells.TerminalLimits
	} else if config.Allowance.Memory > 0 {
		limits.TableBytes = limit.StudentTableBytes // The server keeps them, in memory that no allowance covers.
	}
	return cells.NewSession(cells.Config{
		Guard: guard, Store: results, Open: open, Saving: out.setSaving, Claims: gate.setClaims, Clock: gate.clock, Fresh: config.Fresh, Limits: limits,
		StartRanks: s.rankStarter(),
	}), nil
}

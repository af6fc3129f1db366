// Package cells holds the functions and values that a notebook's cells use.
//
// Each function is one declaration: its parameters with their defaults and kinds, its help, and its body. The
// declaration checks every call before the body runs, and is the source of the reference in docs/cells.md. Values
// are declared in the same way, as a class with attributes and methods.
//
// The expensive functions map immutable values to an immutable value, and go through the store (stored.go). The
// device is opened only when one of them finds nothing there.
package cells

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"go.starlark.net/starlark"

	"pith/backend/internal/lang"
	"pith/backend/internal/ranks"
	"pith/backend/internal/runner"
	"pith/backend/internal/stopwatch"
	"pith/backend/internal/store"
	"pith/backend/internal/workspace"
	"pith/backend/protocol"
)

// Config is what the cells of one notebook work with.
type Config struct {
	Guard *workspace.Guard
	Store *store.Store
	// Open opens the device. Its note, if any, is shown.
	Open func() (r runner.Runner, note string, err error)
	// StartRanks, if set, starts the ranks that a call of train asks for.
	StartRanks func(context.Context, []ranks.Host) (*ranks.Team, error)
	// Saving, if set, is told when the writing of a checkpoint or a result begins and ends.
	Saving func(bool)
	// Claims, if set, is told the keys of the results that the cell is making, and the key that it waits for because
	// another process is making that result.
	Claims func(held []string, awaited string)
	// Clock, if set, stands still while the cell waits for others.
	Clock *stopwatch.Watch
	// Fresh ignores the results that were stored before the Session began.
	Fresh  bool
	Limits Limits
}

// Session runs the cells of one notebook, one at a time.
type Session struct {
	config   Config
	builtins starlark.StringDict
	runner   runner.Runner
	// made holds the keys of the results that it has stored.
	made map[string]bool
	// claims holds the keys of those that it is making, the outermost first.
	claims []string
	// running is the cell in hand. Values outlive their cells, so their methods find the cell here.
	running *cell
	// saving is what Config.Saving was last told.
	saving bool
}

// NewSession returns a session. It opens nothing yet.
func NewSession(config Config) *Session {
	if config.Clock == nil {
		config.Clock = stopwatch.Start()
	}
	s := &Session{config: config, made: map[string]bool{}}
	s.builtins = s.bindAll(functions())
	return s
}

// Close gives the device back.
func (s *Session) Close() {
	if s.runner != nil {
		_ = s.runner.Close() // Every result is stored by now, so a fault here loses nothing.
		s.runner = nil
	}
}

// Cell is a cell to run.
type Cell struct {
	Source string
	// Scope holds the values of the cells above, and Params the text chosen for parameters.
	Scope  starlark.StringDict
	Params map[string]string
	// Above holds the sources of the cells above, in order.
	Above []string
	// Report receives the cell's outputs and progress.
	Report func(protocol.Event)
	// Replay runs the cell only to get its values back. It shows nothing, writes nothing, and fails rather than
	// compute a result that is not stored.
	Replay bool
}

// Result is what a cell's run leaves behind, whether or not it failed.
type Result struct {
	Values starlark.StringDict
	// Keys lists the stored results that the cell made or used.
	Keys []string
	// FailedChecks counts the checks that did not hold.
	FailedChecks int
	// BadParam says that the cell failed on the value chosen for a parameter.
	BadParam bool
	// Outputs counts the outputs that were reported.
	Outputs int
}

// cell is a Cell while it runs.
type cell struct {
	Cell
	Result
	*Session
	ctx context.Context
	// thread called the function in hand.
	thread *starlark.Thread
	page   page
}

// Run runs a cell, and shows its last expression. A failure is a *lang.Error.
func (s *Session) Run(ctx context.Context, source Cell) (Result, error) {
	c := &cell{Cell: source, Session: s, ctx: ctx}
	s.running = c
	scope := maps.Clone(s.builtins)
	maps.Copy(scope, source.Scope)
	ran, err := lang.Run(ctx, source.Source, scope, c.print)
	if err == nil && ran.Last != starlark.None {
		if cause := c.show(ran.Last); cause != nil {
			err = &lang.Error{Message: cause.Error(), Line: ran.Line}
		}
	}
	c.Values = ran.Values
	return c.Result, err
}

// device returns the session's runner, and opens it if need be.
func (c *cell) device() (runner.Runner, error) {
	if c.runner == nil {
		r, note, err := c.config.Open()
		if err != nil {
			return nil, err
		}
		c.runner = r
		if note != "" {
			c.note("%s", note)
		}
	}
	return c.runner, nil
}

// do runs a job on the device.
func do[R any](c *cell, job runner.Job[R], report runner.Report) (R, error) {
	r, err := c.device()
	if err != nil {
		return *new(R), err
	}
	defer c.setSaving(false)
	result, err := runner.Do(c.ctx, r, job, func(e runner.Event) {
		if e.Saving {
			c.setSaving(true)
			return
		}
		if report != nil {
			report(e)
		}
		if e.Checkpoint != nil {
			c.setSaving(false)
		}
	})
	return result, c.failed(err)
}

func (s *Session) setSaving(saving bool) {
	if s.saving != saving && s.config.Saving != nil {
		s.config.Saving(saving)
	}
	s.saving = saving
}

// failed passes on the error of a job. After one, the device is opened anew, because a GPU may not recover from a fault.
// A checkpoint that does not fit is no fault, and its job runs again on the same device or ranks.
func (c *cell) failed(err error) error {
	if err != nil && c.ctx.Err() == nil && !errors.Is(err, runner.ErrCheckpoint) {
		c.Close()
	}
	return err
}

// Describe names a runner's device for people.
func Describe(info runner.Info) string { return fmt.Sprintf("%s (%s)", info.Name, info.Hardware) }

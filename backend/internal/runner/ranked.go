package runner

import (
	"context"
	"errors"
	"time"

	"pith/backend/internal/engine"
	"pith/kernels"
)

// Parallel says how the ranks of a Ranked runner train together.
type Parallel = engine.Parallel

// The values of a Parallel's Reduce.
const (
	ReduceAll    = engine.ReduceAll
	ReduceServer = engine.ReduceServer
	ReduceAdaSum = engine.ReduceAdaSum
)

// Reductions lists them.
var Reductions = engine.Reductions

// ErrRanksLost is wrapped by an error that the other ranks could not be told of. They may wait for this one for ever, so
// the group can run nothing more, and its processes must be ended.
var ErrRanksLost = errors.New("the ranks have lost each other")

// Ranked returns one rank's runner, which works in this process. Closing it closes the device, and not the group.
//
// Every rank must run each Shared job, at once and in the same order. They all end it alike: with a result, with an
// error, or, if the context of any of them ends, at the same step and with a checkpoint. Rank 0's reports and result are
// the ones that count. Any other job runs as on a Local runner, without the other ranks.
func Ranked(device kernels.Device, group kernels.Group) Runner { return ranked{local{device}, group} }

// Shared reports whether the ranks divide a job among them.
func Shared(job any) bool {
	_, ok := job.(sharedTask)
	return ok
}

// sharedTask is a job that a crew can do. With a nil crew, share is do.
type sharedTask interface {
	share(ctx context.Context, device kernels.Device, c *crew, report Report) (any, error)
}

type ranked struct {
	local
	group kernels.Group
}

func (r ranked) run(ctx context.Context, job task, report Report) (any, error) {
	shared, ok := job.(sharedTask)
	if !ok {
		return r.local.run(ctx, job, report)
	}
	if device, ok := r.device.(kernels.Halter); ok {
		device.SetHalt(false)
	}
	agreed, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	c := &crew{group: r.group, asked: ctx, stop: stop, began: time.Now()}
	var result any
	err := c.meet(nil)
	if err == nil {
		if err = agreed.Err(); err == nil {
			result, err = shared.share(agreed, r.device, c, report)
		}
	}
	if interrupted := err != nil && errors.Is(err, agreed.Err()); !interrupted {
		return result, c.meet(r.advise(err))
	} else if failure := c.meet(nil); failure != nil {
		return nil, failure
	} else if own := ctx.Err(); own != nil {
		return nil, own
	}
	return nil, err
}

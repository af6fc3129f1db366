package nccl

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"time"

	"pith/kernels"
)

const (
	// watchEvery is how often a Comm is checked.
	watchEvery = 50 * time.Millisecond
	// closeWithin is how long Close waits for NCCL, which may in turn wait for a rank that has gone.
	closeWithin = 10 * time.Second

	advice = "run again with NCCL_DEBUG=INFO to see where it stops"
)

var errClosed = errors.New("the ranks' GPUs are no longer connected")

// Comm is one rank's end of a communicator. Its collectives take float32 values, and only put work on a stream, so they
// must be called on a thread that has the stream's context. Their root is rank 0.
//
// A Comm is aborted when NCCL reports an error, when its group has lost a rank, or when an Await takes too long. Its
// kernels then end at once, and leave their results undefined.
type Comm struct {
	lib   *Library
	group kernels.Group
	// freed is closed when NCCL has let go of the communicator.
	freed chan struct{}

	// mu guards the rest, and every use of raw.
	mu  sync.Mutex
	raw handle
	// err is why raw can no longer be used.
	err error
	// patience is that of the Await that is going on, or zero. waited counts the watch's rounds since it began, so a process
	// that was suspended loses none of it.
	patience, waited time.Duration
}

func watch(lib *Library, raw handle, group kernels.Group) *Comm {
	c := &Comm{lib: lib, raw: raw, group: group, freed: make(chan struct{})}
	go func() {
		for c.use(c.tick) == nil && c.Err() == nil {
			time.Sleep(watchEvery)
		}
	}()
	return c
}

// use calls f with the lock held, unless the Comm has ended.
func (c *Comm) use(f func() error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err != nil {
		return c.err
	}
	return f()
}

func (c *Comm) tick() error {
	if c.patience == 0 {
		return nil
	} else if c.waited += watchEvery; c.waited > c.patience {
		c.end(fmt.Errorf("the GPU has waited %v for the other ranks; %s", c.patience, advice), c.lib.abort)
	}
	return c.err
}

// Err returns why the Comm has ended, or nil. It looks for a cause itself, and aborts on one.
func (c *Comm) Err() error {
	var lost error
	if group, ok := c.group.(kernels.Watcher); ok {
		lost = group.Err()
	}
	return c.use(func() error {
		var state status
		if failed := c.lib.asyncError(c.raw, &state); failed != success {
			state = failed
		}
		if cause := cmp.Or(lost, c.lib.check("reach the other ranks", state)); cause != nil {
			c.end(cause, c.lib.abort)
		}
		return c.err
	})
}

// end frees the communicator beside its caller. An abort stops the kernels at once, but returns only when every graph
// that holds one has been destroyed.
func (c *Comm) end(cause error, free func(handle) status) {
	c.err = cause
	go func() {
		defer close(c.freed)
		free(c.raw)
	}()
}

// Await calls wait, which may block until the Comm's kernels have finished. Its error says if they did not end well.
func (c *Comm) Await(patience time.Duration, wait func() error) error {
	allow := func(patience time.Duration) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.patience, c.waited = patience, 0
	}
	allow(patience)
	err := wait()
	allow(0)
	return cmp.Or(c.Err(), err)
}

// Close frees the communicator. Its work must have finished, and its graphs been destroyed.
func (c *Comm) Close() {
	if c.Err() == nil {
		_ = c.use(func() error { c.end(errClosed, c.lib.destroy); return nil })
	}
	select {
	case <-c.freed:
	case <-time.After(closeWithin):
	}
}

// Group returns the ranks that the Comm connects.
func (c *Comm) Group() kernels.Group { return c.group }

func (c *Comm) enqueue(action string, call func() status) error {
	return c.use(func() error { return c.lib.check(action, call()) })
}

// AllReduce gives every rank the sum of their values. to may be from.
func (c *Comm) AllReduce(from, to Address, count int, s Stream) error {
	return c.enqueue("sum over the ranks", func() status { return c.lib.allReduce(from, to, uint64(count), float, sum, c.raw, s) })
}

// AllGather lays count values of each rank end to end, on every rank.
func (c *Comm) AllGather(from, to Address, count int, s Stream) error {
	return c.enqueue("gather from the ranks", func() status { return c.lib.allGather(from, to, uint64(count), float, c.raw, s) })
}

// Reduce replaces the root's values by the sum of every rank's.
func (c *Comm) Reduce(at Address, count int, s Stream) error {
	return c.enqueue("sum on rank 0", func() status { return c.lib.reduce(at, at, uint64(count), float, sum, 0, c.raw, s) })
}

// Broadcast replaces every rank's values by the root's.
func (c *Comm) Broadcast(at Address, count int, s Stream) error {
	return c.enqueue("send from rank 0", func() status { return c.lib.broadcast(at, at, uint64(count), float, 0, c.raw, s) })
}

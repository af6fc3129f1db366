// Package stopwatch measures the time that some work takes, without the time that it waits for others.
package stopwatch

import (
	"context"
	"sync"
	"time"
)

// finest bounds how often a paused watch that is close to a limit is looked at.
const finest = 10 * time.Millisecond

// Watch is a clock that can be paused. Its methods may be called from any goroutine.
type Watch struct {
	mu sync.Mutex
	// before is the time that was counted up to since.
	before time.Duration
	since  time.Time
	paused bool
}

// Start returns a watch that runs.
func Start() *Watch { return &Watch{since: time.Now()} }

// Pause stops the watch, or lets it go on.
func (w *Watch) Pause(paused bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	w.before, w.since, w.paused = w.at(now), now, paused
}

// Elapsed returns how long the watch has run.
func (w *Watch) Elapsed() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.at(time.Now())
}

func (w *Watch) at(now time.Time) time.Duration {
	if w.paused {
		return w.before
	}
	return w.before + now.Sub(w.since)
}

// Until returns a context that ends, with a cause, when the watch shows the limit.
func (w *Watch) Until(parent context.Context, limit time.Duration, cause error) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	left := limit - w.Elapsed()
	if left <= 0 {
		cancel(cause)
	}
	go func() {
		defer cancel(cause)
		for ; left > 0 && ctx.Err() == nil; left = limit - w.Elapsed() {
			select {
			case <-ctx.Done():
			case <-time.After(max(left, finest)):
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}

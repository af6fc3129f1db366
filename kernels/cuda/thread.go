//go:build pith_cuda

package cuda

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
)

var errClosed = errors.New("the CUDA device has been closed")

// thread is an operating-system thread that makes all of one device's calls. A CUDA context belongs to a thread,
// and goroutines move between threads.
type thread struct {
	turn    sync.Mutex
	work    chan func() error // nil once stopped
	results chan error
}

func startThread() *thread {
	t := &thread{work: make(chan func() error), results: make(chan error)}
	go func(work <-chan func() error) {
		runtime.LockOSThread() // never unlocked, so the thread and its context end with the goroutine
		for f := range work {
			t.results <- guarded(f)
		}
	}(t.work)
	return t
}

// do runs f on the thread, and waits for it.
func (t *thread) do(f func() error) error {
	t.turn.Lock()
	defer t.turn.Unlock()
	if t.work == nil {
		return errClosed
	}
	t.work <- f
	return <-t.results
}

func (t *thread) stop() {
	t.turn.Lock()
	defer t.turn.Unlock()
	if t.work != nil {
		close(t.work)
		t.work = nil
	}
}

// guarded turns a panic, such as a malformed op causes, into an error. No caller could recover it on this thread.
func guarded(f func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the CUDA device met an internal error: %v", cause)
		}
	}()
	return f()
}

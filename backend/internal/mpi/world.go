// Package mpi joins processes through Open MPI 4 or 5, which it loads only when asked to.
//
// A World is this process's end of a job, and a Group is a kernels.Group of some of its ranks. Every exchange is one of
// MPI's non-blocking collectives. Those move only while someone calls the library, and its own waits spin. So a
// goroutine that waits does the polling itself, and sleeps for longer the longer it has waited. While none waits, a timer
// polls. One lock keeps the calls apart.
//
// MPI does not notice a peer that falls silent, so the ranks also trade heartbeats (watch.go).
package mpi

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"
	"unsafe"
)

// World is this process's end of an MPI job. A process has one, once.
type World struct {
	// Group has all the ranks.
	*Group

	// mu guards every call of the library, and all that changes in the World and its groups.
	mu     sync.Mutex
	lib    *library
	groups []*Group
	// poller runs poll, if armed says so.
	poller *time.Timer
	armed  bool
	watch  *watch
	// err is why nothing more can be exchanged. ended is closed when it is set.
	err   error
	ended chan struct{}
}

// settings keep Open MPI, and the libraries that it loads, from taking signals that belong to Go's runtime, and from
// giving the processor away in the middle of a poll. The user's own values win.
var settings = map[string]string{
	"OMPI_MCA_opal_signal": "", "UCX_ERROR_SIGNALS": "", "IPATH_NO_BACKTRACE": "1", "HFI_NO_BACKTRACE": "1",
	"OMPI_MCA_mpi_yield_when_idle": "0",
}

// Join loads Open MPI, and returns once every process that the launcher started has called it.
func Join() (*World, error) {
	for name, value := range settings {
		if _, set := os.LookupEnv(name); !set {
			if err := os.Setenv(name, value); err != nil {
				return nil, err
			}
		}
	}
	lib, err := load()
	if err != nil {
		return nil, err
	}
	var provided int32
	if err := lib.call(lib.initThread, 0, 0, threadSerialized, uintptr(unsafe.Pointer(&provided))); err != nil {
		return nil, err
	} else if provided < threadSerialized {
		return nil, fmt.Errorf("%s was built without support for threads", lib.path)
	}
	if err := lib.call(lib.setErrhandler, lib.world, lib.errorsReturn); err != nil {
		return nil, err
	}
	w := &World{lib: lib, ended: make(chan struct{})}
	w.poller = time.AfterFunc(time.Hour, w.poll)
	w.poller.Stop()
	w.Group, err = w.newGroup(lib.world)
	return w, err
}

// Split returns a new group of some ranks, numbered in the order given, or nil on a rank that is not among them. Every
// rank calls it alike, before Watch.
func (w *World) Split(ranks []int) (*Group, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	colour, place := 0, slices.Index(ranks, w.rank)
	if place < 0 {
		colour, place = 1, 0
	}
	var comm uintptr
	if err := w.lib.call(w.lib.split, w.comm, uintptr(colour), uintptr(place), uintptr(unsafe.Pointer(&comm))); err != nil || colour == 1 {
		return nil, err
	}
	return w.newGroup(comm)
}

// pollEvery is how often exchanges are moved on while nobody waits for them. A poll takes some microseconds.
const pollEvery = time.Millisecond

// arm makes sure of a poll soon, if a group has exchanges that nobody attends to.
func (w *World) arm() {
	if !w.armed && w.err == nil && slices.ContainsFunc(w.groups, (*Group).unattended) {
		w.armed = true
		w.poller.Reset(pollEvery)
	}
}

func (w *World) poll() {
	const rounds = 8 // one call of the library takes a collective through at most one of its stages
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, g := range w.groups {
		for i := 0; i < rounds && g.unattended(); i++ {
			g.advance()
		}
	}
	w.armed = false
	w.arm()
}

// end fails every exchange, now and later. The first cause stands.
func (w *World) end(cause error) {
	if w.err == nil {
		w.err = cause
		close(w.ended)
	}
}

// Ended is closed when a rank has been lost or has given up, or the World has been left.
func (w *World) Ended() <-chan struct{} { return w.ended }

// Err says why the World has ended, or is nil.
func (w *World) Err() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.err
}

// ErrLeft is the Err of a World after Leave.
var ErrLeft = errors.New("the ranks have parted")

// Leave waits for every rank to call it, and ends MPI. If a rank is lost first, it says so, and the process should exit
// with a failure: the launcher then ends the others.
func (w *World) Leave() error {
	const patience = 30 * time.Second
	err := w.AllGather(make([]byte, w.size)).Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.end(cmp.Or(err, ErrLeft)); err != nil {
		return err
	}
	w.watch = nil
	done := make(chan error, 1)
	go func() { done <- w.lib.call(w.lib.finalize) }()
	select {
	case err := <-done:
		return err
	case <-time.After(patience):
		return fmt.Errorf("the other ranks did not end within %v", patience)
	}
}

package mpi

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unsafe"
)

const (
	// A rank listens on every tick, and sends a heartbeat on every few.
	tick         = 100 * time.Millisecond
	ticksPerBeat = 3
	// causeBytes is small enough for MPI to send without waiting for the receiver.
	causeBytes = 1000
)

// watch trades heartbeats between a hub and every other rank. A heartbeat is an empty message. One with text is the cause
// for which the job ends, and the hub passes it on.
//
// Heartbeats come from a goroutine of their own, so a rank that is busy or slow still sends them. Silence is counted in
// ticks and not by the clock, so a job that was suspended as a whole goes on.
type watch struct {
	names []string
	limit time.Duration
	// silent holds, for each rank that this one listens to, the ticks since it was heard.
	silent map[int]int
	// heard and cause are buffers for MPI.
	heard, cause []byte
}

// Watch starts the heartbeats. From now on the World ends if the hub and another rank do not hear of each other within
// the limit. Every rank calls it alike. The names are for messages.
func (w *World) Watch(hub int, names []string, limit time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.watch = &watch{names: names, limit: limit, silent: map[int]int{}, heard: make([]byte, causeBytes+1)}
	for rank := range w.size {
		if (rank == hub) != (w.rank == hub) {
			w.watch.silent[rank] = 0
		}
	}
	go func() {
		ticker := time.NewTicker(tick)
		defer ticker.Stop()
		for n := 0; w.tick(n%ticksPerBeat == 0); n++ {
			<-ticker.C
		}
	}()
}

// tick reports whether to go on. It does after a failure too, since the cause leaves only while MPI is called.
func (w *World) tick(beat bool) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.watch == nil {
		return false
	}
	if beat && w.err == nil {
		w.tell(nil)
	}
	if err := w.listen(); err != nil {
		w.giveUp(err)
	}
	var lost []int
	for rank := range w.watch.silent {
		if w.watch.silent[rank]++; time.Duration(w.watch.silent[rank])*tick > w.watch.limit {
			lost = append(lost, rank)
		}
	}
	if lost != nil {
		w.announce(SilenceError{w.watch.names[slices.Min(lost)], w.watch.limit})
	}
	return true
}

// tell sends a message to the ranks that listen to this one. If one cannot be reached, its silence will say so.
func (w *World) tell(message []byte) {
	for rank := range w.watch.silent {
		var request uintptr
		if w.lib.call(w.lib.isend, address(message), uintptr(len(message)), w.lib.byte, uintptr(rank), 0, w.comm, uintptr(unsafe.Pointer(&request))) == nil {
			_ = w.lib.call(w.lib.requestFree, uintptr(unsafe.Pointer(&request)))
		}
	}
}

// listen takes in the messages that have come.
func (w *World) listen() error {
	heard := w.watch.heard
	for misses := 0; misses < 3; { // a probe that finds nothing moves the library on, and the next may find something
		var found int32
		var from status
		if err := w.lib.call(w.lib.iprobe, anySource, 0, w.comm, uintptr(unsafe.Pointer(&found)), uintptr(unsafe.Pointer(&from))); err != nil {
			return err
		} else if found == 0 {
			misses++
			continue
		}
		clear(heard)
		if err := w.lib.call(w.lib.recv, address(heard), causeBytes, w.lib.byte, uintptr(from.source), 0, w.comm, 0); err != nil {
			return err
		}
		if w.watch.silent[int(from.source)] = 0; heard[0] != 0 {
			w.announce(errors.New(string(heard[:bytes.IndexByte(heard, 0)])))
		}
	}
	return nil
}

// GiveUp ends the World on every rank, with this rank's name and a cause. The process must live on for a moment.
func (w *World) GiveUp(cause error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.giveUp(cause)
}

func (w *World) giveUp(cause error) {
	if w.watch == nil {
		w.end(cause)
		return
	}
	w.announce(fmt.Errorf("%s: %w", w.watch.names[w.rank], cause))
}

func (w *World) announce(cause error) {
	if w.err != nil {
		return
	}
	w.end(cause)
	text := cause.Error()
	w.watch.cause = []byte(strings.ToValidUTF8(text[:min(len(text), causeBytes)], ""))
	w.tell(w.watch.cause)
}

// SilenceError is the Err of a World on the rank that noticed another's silence. The rest get its text.
type SilenceError struct {
	Name  string
	Limit time.Duration
}

func (e SilenceError) Error() string {
	return fmt.Sprintf("%s was lost: it has not answered for %v", e.Name, e.Limit)
}

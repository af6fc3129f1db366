package nccl

import (
	"bytes"
	"cmp"
	"fmt"
	"runtime"
	"time"

	"pith/kernels"
)

// Joiner is what one rank needs to make a Comm.
type Joiner struct {
	Group kernels.Group
	// Find loads NCCL.
	Find func() (*Library, error)
	// Enter gives the calling thread the context of the rank's GPU.
	Enter func() error
	// Patience is how long the ranks may take to connect.
	Patience time.Duration
}

// voteEvery is how often ranks that are connecting ask after each other.
const voteEvery = 20 * time.Millisecond

// Join is called on every rank at once, and ends alike on all of them. It returns old, which may be nil, if that is
// still sound on every rank. Otherwise it closes old, whose graphs should have been destroyed.
func (j Joiner) Join(old *Comm) (*Comm, error) {
	stale, err := j.vote(old == nil || old.group != j.Group || old.Err() != nil, nil)
	if err == nil && !stale {
		return old, nil
	}
	if old != nil {
		old.Close()
	}
	if err != nil {
		return nil, err
	}
	var name id
	lib, err := j.Find()
	if err == nil && j.Group.Rank() == 0 {
		err = lib.check("listen for the other ranks", lib.newID(&name))
	}
	if _, err := j.vote(false, err); err != nil {
		return nil, err
	}
	if err := j.Group.Broadcast(name.bytes[:], 0).Wait(); err != nil {
		return nil, err
	}
	return j.connect(lib, name)
}

// connect makes the communicator on a thread of its own, since that call may never return once another rank's has
// failed, and cannot be interrupted. Meanwhile the ranks vote, until all have finished or one has failed.
func (j Joiner) connect(lib *Library, name id) (*Comm, error) {
	var raw handle
	var failure error
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // never unlocked, so the thread and its context end with the goroutine
		if failure = j.Enter(); failure == nil {
			failure = lib.check("connect the GPUs", lib.initRank(&raw, int32(j.Group.Size()), name, int32(j.Group.Rank())))
		}
	}()
	for waited := time.Duration(0); ; waited += voteEvery {
		var own error
		busy := false
		select {
		case <-done:
			own = failure
		case <-time.After(voteEvery):
			if busy = true; waited > j.Patience {
				own = fmt.Errorf("NCCL has not connected the GPUs in %v; %s", j.Patience, advice)
			}
		}
		if busy, err := j.vote(busy, own); err != nil {
			go func() {
				if <-done; failure == nil {
					lib.abort(raw)
				}
			}()
			return nil, err
		} else if !busy {
			return watch(lib, raw, j.Group), nil
		}
	}
}

// vote reports whether any rank says yes. If any brings an error, every rank gets one: its own, or else the first.
func (j Joiner) vote(yes bool, own error) (anyYes bool, _ error) {
	const room = 1024 // a byte for the answer, and the rest for the error's text
	all := make([]byte, room*j.Group.Size())
	ballot := all[room*j.Group.Rank():][:room]
	if yes {
		ballot[0] = 1
	}
	if own != nil {
		copy(ballot[1:], own.Error())
	}
	if err := cmp.Or(j.Group.AllGather(all).Wait(), own); err != nil {
		return false, err
	}
	for rank := range j.Group.Size() {
		ballot := all[room*rank:][:room]
		if text := bytes.TrimRight(ballot[1:], "\x00"); len(text) > 0 {
			return false, fmt.Errorf("rank %d: %s", rank, text)
		}
		anyYes = anyYes || ballot[0] == 1
	}
	return anyYes, nil
}

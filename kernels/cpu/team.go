package cpu

import (
	"sync"
	"sync/atomic"
	"time"
)

// patience is how long a thread spins before it sleeps. It bridges the gap between two stages, since waking a thread
// takes about as long, and it bounds the time lost when other processes want the cores.
const patience = 100 * time.Microsecond

// A team runs the tasks of a stage on several threads, of which the caller's is the first.
//
// Each worker is dealt a run of neighbouring tasks, so that it meets the same part of the tensors in stage after
// stage. When it has done those, it takes from the far end of the others' runs. A stage thus waits only for tasks that
// have begun, and never for a thread that is asleep or has no core.
type team struct {
	workers []*worker
	// stage is set before its tasks are dealt, and stays until they are done. So whoever holds a task may read it.
	stage      *stage
	unfinished atomic.Int64
	closed     atomic.Bool
	helpers    sync.WaitGroup
}

type worker struct {
	// tasks holds the first of the worker's tasks in its upper half, and their end in its lower half.
	tasks  atomic.Uint64
	asleep atomic.Bool
	alarm  chan struct{}
	// local is the scratch memory that lasts for one task.
	local arena
	_     [128]byte // keeps two workers off one cache line
}

func newTeam(threads int) *team {
	t := &team{workers: make([]*worker, threads)}
	for i := range t.workers {
		t.workers[i] = &worker{alarm: make(chan struct{}, 1)}
	}
	for i := 1; i < threads; i++ {
		t.helpers.Go(func() { t.help(i) })
	}
	return t
}

// run returns when every task of the stage is done.
func (t *team) run(s *stage) {
	caller, n := t.workers[0], min(len(t.workers), s.tasks)
	if n <= 1 {
		s.alone(caller)
		return
	}
	t.stage = s
	t.unfinished.Store(int64(s.tasks))
	for i, w := range t.workers[:n] {
		w.tasks.Store(uint64(i*s.tasks/n)<<32 | uint64((i+1)*s.tasks/n))
		w.wake()
	}
	t.work(0)
	caller.await(func() bool { return t.unfinished.Load() == 0 })
	t.stage = nil
}

func (t *team) help(i int) {
	w := t.workers[i]
	for !t.closed.Load() {
		t.work(i)
		w.await(func() bool {
			tasks := w.tasks.Load()
			return uint32(tasks>>32) < uint32(tasks) || t.closed.Load()
		})
	}
}

// work does worker i's own tasks, and then any others that it can find.
func (t *team) work(i int) {
	done := int64(0)
	for distance := range t.workers {
		owner := t.workers[(i+distance)%len(t.workers)]
		for task, ok := owner.take(distance == 0); ok; task, ok = owner.take(distance == 0) {
			t.stage.do(t.workers[i], task)
			done++
		}
	}
	if done > 0 && t.unfinished.Add(-done) == 0 {
		t.workers[0].wake()
	}
}

// take removes the first of the worker's tasks, or else the last.
func (w *worker) take(first bool) (task int, ok bool) {
	for {
		tasks := w.tasks.Load()
		begin, end := uint32(tasks>>32), uint32(tasks)
		switch {
		case begin == end:
			return 0, false
		case first && w.tasks.CompareAndSwap(tasks, tasks+1<<32):
			return int(begin), true
		case !first && w.tasks.CompareAndSwap(tasks, tasks-1):
			return int(end - 1), true
		}
	}
}

// await spins, and then sleeps, until ready is true. Whoever makes it so must call wake.
func (w *worker) await(ready func() bool) {
	for began := time.Now(); !ready(); {
		if time.Since(began) < patience {
			continue
		}
		w.asleep.Store(true)
		// Exactly one of this thread and a waker clears the flag. A waker that does has rung the alarm, or is about to.
		if !ready() || !w.asleep.CompareAndSwap(true, false) {
			<-w.alarm
		}
		began = time.Now()
	}
}

func (w *worker) wake() {
	if w.asleep.Load() && w.asleep.CompareAndSwap(true, false) {
		w.alarm <- struct{}{}
	}
}

func (t *team) close() {
	t.closed.Store(true)
	for _, w := range t.workers {
		w.wake()
	}
	t.helpers.Wait()
	for _, w := range t.workers {
		w.local.free()
	}
}

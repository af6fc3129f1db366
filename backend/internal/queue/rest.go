package queue

import (
	"cmp"
	"slices"
	"time"
)

const (
	// While the CPU is the device and is in use, busy cells together have one part of the time, and rest for restParts.
	restParts = 3
	// spell is how long a busy cell has a processor before the next one does.
	spell = 100 * time.Millisecond
	// mostOwed bounds the time that they make up after a long timing.
	mostOwed = time.Second
)

// rests rations the processors among busy cells, such as one with an endless loop. A cell that is not busy never rests.
type rests struct {
	// awake says that busy cells have the processors. owed is the time that they have earned by resting.
	awake bool
	owed  time.Duration
	// rotated is when the ones to be awake were last chosen, of which there was room for so many.
	rotated time.Time
	room    int
	// mostComputed is the most that anyone's busy cells have had. Nobody counts as more than mostOwed behind that.
	mostComputed time.Duration
}

func (q *Queue) owe(passed time.Duration) {
	if !q.awake {
		q.owed = min(q.owed+passed/restParts, mostOwed)
		return
	}
	q.owed = max(q.owed-passed, -tick)
	for _, s := range q.seats {
		if s.status.Busy && !s.orders.Rest {
			s.owner.computed += passed
			q.mostComputed = max(q.mostComputed, s.owner.computed)
		}
	}
}

// behind reports whether busy cells are owed a spell. They get none during a timing, so a timing waits until they have had it.
func (q *Queue) behind() bool { return q.owed >= spell }

// ration decides which workers rest.
func (q *Queue) ration() {
	var busy []*seat
	room := q.cores
	for _, s := range q.seats {
		if s.status.Running && s.status.Busy {
			busy = append(busy, s)
			continue
		}
		if s.orders.Rest = false; s.status.Running {
			room = max(q.cores-1, 1)
		}
	}
	if h := q.holder; h == nil || !q.onCPU || len(busy) == 0 {
		q.awake = true
	} else {
		timing := h.works() && h.status.Need.Timing
		q.awake = !timing && (q.behind() || q.awake && q.owed > 0)
	}
	if !q.awake {
		room = 0
	}
	if room == q.room && q.now.Sub(q.rotated) < spell {
		return
	}

	q.rotated, q.room = q.now, room
	for _, s := range busy {
		s.orders.Rest, s.owner.computed = true, max(s.owner.computed, q.mostComputed-mostOwed)
	}
	chosen := map[*person]int{}
	for ; room > 0 && len(busy) > 0; room-- {
		next := slices.MinFunc(busy, func(a, b *seat) int {
			return cmp.Or(chosen[a.owner]-chosen[b.owner], cmp.Compare(a.owner.computed, b.owner.computed), a.woken-b.woken)
		})
		next.orders.Rest, next.woken = false, q.stamp()
		chosen[next.owner]++
		busy = slices.DeleteFunc(busy, func(s *seat) bool { return s == next })
	}
}

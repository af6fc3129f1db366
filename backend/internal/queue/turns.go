package queue

import (
	"cmp"
	"slices"
	"time"
)

// linger is how long a worker keeps the device after a job. Work of many short jobs would otherwise wait for a whole
// turn of someone else's before each.
const linger = 250 * time.Millisecond

// turns is who has the device.
type turns struct {
	holder *seat
	// begun says that the holder has been let in, since when it has held the device so long. paused is when its last job ended.
	begun  bool
	held   time.Duration
	paused time.Time
	// floor is the least that anyone who wants the device has been charged. It never falls.
	floor time.Duration
	// usual is the running mean of a turn's length, for work that cannot yield and for work that can.
	usual map[bool]time.Duration
	// yields says which of those the turn in hand is.
	yields bool
}

// asks reports whether a worker has a job that has not been let in, and works whether it has one that has.
func (s *seat) asks() bool  { return s.status.Job != 0 && s.status.Job != s.orders.Job }
func (s *seat) works() bool { return s.status.Job != 0 && s.status.Job == s.orders.Job }

func (q *Queue) charge(passed time.Duration) {
	if q.begun {
		q.held += passed
		q.holder.payer.charged += passed
		q.holder.pace.used += passed
	}
}

// line returns the workers that wait for the device, in the order in which they asked.
func (q *Queue) line() []*seat {
	line := slices.DeleteFunc(slices.Clone(q.seats), func(s *seat) bool { return !s.asks() || s == q.holder })
	slices.SortFunc(line, func(a, b *seat) int { return cmp.Compare(a.asked, b.asked) })
	return line
}

// maker returns the worker that is making the result that another waits for, or nil.
func (q *Queue) maker(waiter *seat) *seat {
	for _, s := range q.seats {
		if key := waiter.status.Awaits; key != "" && slices.Contains(s.status.Makes, key) {
			return s
		}
	}
	return nil
}

// balance chooses who pays for each worker's turn. A run that several people wait for is paid by whichever of them has
// been charged least, so it gets all their shares, and is not held back by what its maker did before.
//
// Time in which someone did not want the device is worth one slice to them, and no more. That slice is what puts a
// short run ahead of the long ones; and because it is all, short runs cannot keep a long one out.
func (q *Queue) balance() {
	for _, p := range q.people {
		p.charged = max(p.charged, q.floor-q.slice)
	}
	for _, s := range q.seats {
		s.payer = s.owner
	}
	for _, s := range q.seats {
		if maker := q.maker(s); maker != nil && s.owner.charged < maker.payer.charged {
			maker.payer = s.owner
		}
	}
	wanting := q.line()
	if q.holder != nil {
		wanting = append(wanting, q.holder)
	}
	if len(wanting) > 0 {
		least := slices.MinFunc(wanting, func(a, b *seat) int { return cmp.Compare(a.payer.charged, b.payer.charged) })
		q.floor = max(q.floor, least.payer.charged)
	}
}

// handicap is what a worker counts as charged besides, if its work looks long: it trains, or its cell has had a slice.
// When a whole class starts to train, a quick look at a model then need not wait until each has had a turn.
func (q *Queue) handicap(s *seat) time.Duration {
	if s.status.Need.Yields || s.pace.used >= q.slice {
		return 2 * q.slice
	}
	return 0
}

func (q *Queue) rank(s *seat) time.Duration { return s.payer.charged + q.handicap(s) }

// next returns the worker in a line that ranks lowest, and of several the first.
func (q *Queue) next(line []*seat) *seat {
	return slices.MinFunc(line, func(a, b *seat) int { return cmp.Compare(q.rank(a), q.rank(b)) })
}

// untilDue returns how much longer a turn may last, whose holder ranks lead above the next in line.
// It ends after a slice once the next has caught up, and after a fifth of one if the next is a whole slice behind.
func (q *Queue) untilDue(held, lead time.Duration) time.Duration {
	return max(0, min(max(q.slice-held, -lead), max(q.slice/5-held, q.slice-lead)))
}

// passDevice ends the turn in hand if it is over, begins the next, and lets the holder's job in.
func (q *Queue) passDevice() {
	q.balance()
	if h, line := q.holder, q.line(); h != nil {
		if q.begun && len(line) > 0 && q.untilDue(q.held, q.rank(h)-q.rank(q.next(line))) == 0 {
			h.orders.Yield = true
		}
		s := h.status
		done := !h.asks() && (!q.begun || !s.Running || s.Awaits != "" || q.now.Sub(q.paused) >= linger)
		if !h.works() && (h.orders.Yield || done) {
			q.endTurn()
		}
	}
	if line := q.line(); q.holder == nil && len(line) > 0 {
		q.holder = q.next(line)
	}
	if h := q.holder; h != nil && h.asks() && q.roomOnGPU(h) && (!h.status.Need.Timing || !q.behind()) {
		h.orders.Job, h.served = h.status.Job, q.stamp()
		q.begun, q.yields = true, q.yields || h.status.Need.Yields
	}
}

func (q *Queue) endTurn() {
	if q.begun {
		if q.yields { // It would have been no longer, had anyone waited.
			q.held = min(q.held, q.slice)
		}
		q.usual[q.yields] += (q.held - q.usual[q.yields]) / 4
	}
	q.holder.orders.Yield = false
	q.holder, q.begun, q.held, q.yields = nil, false, 0, false
}

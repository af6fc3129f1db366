package queue

import (
	"cmp"
	"math"
	"slices"
	"time"

	"pith/backend/protocol"
)

// pace is how fast a worker's progress bar moves for the device's time that the worker gets.
type pace struct {
	// used is the time that its cell has had.
	used time.Duration
	// The bar was at from when the worker had used first, and is at now since it had used last. It counts from its
	// first move, which leaves out compiling and the steps that a checkpoint brought.
	from, now   float64
	first, last time.Duration
}

func (p *pace) see(done, total int64) {
	switch at := float64(done) / float64(max(total, 1)); {
	case p.from == 0 || at < p.now:
		p.from, p.now, p.first, p.last = at, at, p.used, p.used
	case at > p.now:
		p.now, p.last = at, p.used
	}
}

// left returns the device's time that the bar needs to reach its end, if that can be told.
func (p *pace) left() (left time.Duration, known bool) {
	if p.now <= p.from || p.last <= p.first {
		return 0, false
	}
	left = time.Duration(min(float64(p.last-p.first)*(1-p.now)/(p.now-p.from), float64(1000*time.Hour)))
	return max(left-(p.used-p.last), 0), true
}

// plan is the work that a worker is expected to have left.
type plan struct {
	*seat
	left time.Duration
}

// plan goes by a worker's progress, or else by the usual turn, of which it has had held.
func (q *Queue) plan(s *seat, held time.Duration) plan {
	left, known := s.pace.left()
	if usual := q.usual[s.status.Need.Yields]; !known {
		left = max(usual-held, usual/4)
	}
	return plan{s, left}
}

// forecast tells each worker that waits what it waits for.
func (q *Queue) forecast() {
	for _, s := range q.seats {
		s.orders.Wait = protocol.Wait{}
	}
	q.playTurns()
	for _, s := range q.seats {
		if s.status.Awaits == "" {
			continue
		}
		if maker := q.maker(s); maker != nil {
			s.orders.Wait, s.orders.Wait.Percent = maker.orders.Wait, int(100*maker.pace.now)
		}
		s.orders.Wait.Same = true
	}
}

// playTurns plays the turns to come, supposing that nobody else asks, and notes when each worker in line gets its first.
func (q *Queue) playTurns() {
	var line []plan
	charged := map[*person]time.Duration{}
	for _, s := range q.line() {
		line, charged[s.payer] = append(line, q.plan(s, 0)), s.payer.charged
	}
	if len(line) == 0 {
		return
	}
	rank := func(p plan) time.Duration { return charged[p.payer] + q.handicap(p.seat) }
	first := func() int {
		least := slices.MinFunc(line, func(a, b plan) int { return cmp.Compare(rank(a), rank(b)) })
		return slices.Index(line, least)
	}
	turn, held := q.plan(q.holder, q.held), q.held
	charged[turn.payer] = turn.payer.charged
	// A job that cannot yield, and has not ended by when it could have been asked to, is one that runs to its end.
	whole := q.holder.orders.Yield && !q.holder.status.Need.Yields

	var clock time.Duration
	for place, waiting, played := 1, len(line), 0; place <= waiting; played++ {
		// Someone far ahead of the others can wait for many rounds. Those are played in ever longer turns.
		length := q.untilDue(held, rank(turn)-rank(line[first()])) * time.Duration(1+played/(4*waiting))
		if whole || turn.left < length {
			length = turn.left
		}
		clock, charged[turn.payer] = clock+length, charged[turn.payer]+length
		if turn.left -= length; turn.left > 0 {
			line = append(line, turn)
		}
		i := first()
		turn, held, whole = line[i], 0, false
		line = slices.Delete(line, i, i+1)
		if turn.seat != q.holder && turn.orders.Wait.Place == 0 {
			turn.orders.Wait = protocol.Wait{Place: place, Seconds: int(math.Ceil(clock.Seconds()))}
			place++
		}
	}
}

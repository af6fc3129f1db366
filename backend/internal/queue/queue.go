// Package queue shares one device among many people's workers.
//
// One worker has the device at a time. The time that it has it for is charged to its owner, and the next turn goes to
// whoever has been charged least, so more notebooks bring nobody more time (turns.go). A training makes way at a
// checkpoint, and other work between two jobs. The same rules, played forward, give each waiting cell its place and its
// expected wait (forecast.go). Around the device, the queue rations the processors among cells that compute for long
// without it (rest.go), and bounds the workers that keep a GPU open (gpu.go).
//
// The queue runs nothing itself. Each worker tells it a worker.Status, and after every change it works out all the
// worker.Orders afresh. A worker that dies tells a status of zero, so there is nothing to undo.
package queue

import (
	"cmp"
	"runtime"
	"slices"
	"sync"
	"time"

	"pith/backend/internal/system"
	"pith/backend/internal/worker"
	"pith/backend/protocol"
)

// Options tunes a queue. The zero value suits a class.
type Options struct {
	// Slice is how long a turn lasts while others wait, by default five seconds.
	Slice time.Duration
	// Memory is the bytes that all workers may take together, by default three quarters of the machine's.
	Memory int64
}

// tick is how often the queue looks at the time, while any cell runs.
const tick = 50 * time.Millisecond

// Queue is the line for one device.
type Queue struct {
	slice time.Duration
	cores int
	pool  *worker.Pool

	mu     sync.Mutex
	people map[string]*person
	// seats has the workers that run a cell or keep a GPU open.
	seats   []*seat
	ticking bool
	// now is the time of the last review, and stamps counts events whose order matters.
	now    time.Time
	stamps int
	// onCPU says that the device has turned out to be the CPU.
	onCPU bool

	turns
	rests
	// lastClose is when a worker was last told to close its GPU.
	lastClose time.Time
}

// person owns workers.
type person struct {
	// charged is the device's time that has gone to the person, and computed the time that their busy cells have run.
	charged, computed time.Duration
}

// seat is a worker as the queue sees it.
type seat struct {
	owner  *person
	status worker.Status
	// orders is what the worker is to do, and given what it was last told through order.
	orders, given worker.Orders
	order         func(worker.Orders)
	// payer is charged for its turn.
	payer *person
	// These stamp when it last asked for the device, had it, and had the processors though it was busy.
	asked, served, woken int
	pace                 pace
}

// New returns an empty queue.
func New(o Options) *Queue {
	slice := cmp.Or(o.Slice, 5*time.Second)
	return &Queue{
		slice: slice, cores: runtime.GOMAXPROCS(0), pool: worker.NewPool(cmp.Or(o.Memory, system.Memory()/4*3)),
		people: map[string]*person{}, now: time.Now(), turns: turns{usual: map[bool]time.Duration{false: slice / 10, true: slice}},
	}
}

// Start starts a worker for someone, whose work on the device waits its turn. The limit on memory in its allowance is
// for all of that person's workers together.
func (q *Queue) Start(who string, config worker.Config) (*worker.Process, error) {
	s := q.newSeat(who)
	return q.pool.Start(who, config, func(p *worker.Process, status worker.Status) { q.update(s, p.Order, status) })
}

func (q *Queue) newSeat(who string) *seat {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.people[who] == nil {
		q.people[who] = &person{}
	}
	return &seat{owner: q.people[who], payer: q.people[who]}
}

// update takes a worker's new status.
func (q *Queue) update(s *seat, order func(worker.Orders), status worker.Status) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.account()
	if status.Job != s.status.Job {
		s.asked = q.stamp()
		if s == q.holder && s.status.Job != 0 {
			q.paused = q.now
		}
	}
	s.status, s.order, q.onCPU = status, order, q.onCPU || status.OnCPU
	if s.pace.see(status.Done, status.Total); !status.Running {
		s.pace = pace{}
	}
	if !slices.Contains(q.seats, s) {
		q.seats = append(q.seats, s)
	}
	q.review()
}

func (q *Queue) stamp() int {
	q.stamps++
	return q.stamps
}

// account books the time since the last review.
func (q *Queue) account() {
	now := time.Now()
	passed := now.Sub(q.now)
	q.now = now
	q.charge(passed)
	q.owe(passed)
}

// review works out every worker's orders, and gives those that are new.
func (q *Queue) review() {
	q.passDevice()
	q.closeGPUs()
	q.ration()
	q.forecast()
	for _, s := range q.seats {
		if s.orders != s.given {
			s.given = s.orders
			s.order(s.orders)
		}
	}
	q.seats = slices.DeleteFunc(q.seats, func(s *seat) bool { return !s.status.Running && !s.status.GPU })
	timed := slices.ContainsFunc(q.seats, func(s *seat) bool { return s.status.Running })
	if timed && !q.ticking {
		q.ticking = true
		time.AfterFunc(tick, func() {
			q.mu.Lock()
			defer q.mu.Unlock()
			q.ticking = false
			q.account()
			q.review()
		})
	}
}

// Standing is where someone stands.
type Standing struct {
	// Running says that a cell of theirs is in hand, and OnDevice that it has the device.
	Running, OnDevice bool
	// Queued says that one waits, for the device or for another's run of the same call.
	Queued bool
	// Position is that one's place in line, from 1, and Wait about how long it has until its turn. Both are zero if the
	// run that it waits for has the device.
	Position int
	Wait     time.Duration
	// Memory is the bytes that their workers hold.
	Memory int64
}

// Standing returns where someone stands. Of several cells that wait, it describes the first.
func (q *Queue) Standing(who string) Standing {
	standing := Standing{Memory: q.pool.Memory(who)}
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, s := range q.seats {
		if s.owner != q.people[who] || !s.status.Running {
			continue
		}
		standing.Running, standing.OnDevice = true, standing.OnDevice || s == q.holder
		if w := s.orders.Wait; w != (protocol.Wait{}) && (!standing.Queued || w.Place < standing.Position) {
			standing.Queued, standing.Position, standing.Wait = true, w.Place, time.Duration(w.Seconds)*time.Second
		}
	}
	return standing
}

package worker

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"pith/backend/internal/system"
	"pith/internal/readable"
)

// weighEvery is how often the workers that run are weighed. One gains some tens of megabytes in that time.
const weighEvery = 20 * time.Millisecond

// Pool keeps the memory of some workers within limits: each person's within the Allowance, and that of all within the
// pool's own. It watches from outside, since a process that is taking memory is in no state to count it.
type Pool struct {
	memory int64

	mu       sync.Mutex
	members  map[*Process]*member
	watching bool
}

type member struct {
	*Process
	who   string
	bytes int64
	// idle is when its last cell ended, or zero while it runs one.
	idle time.Time
}

// NewPool returns a pool whose workers may take so many bytes together. Zero is no limit.
func NewPool(memory int64) *Pool { return &Pool{memory: memory, members: map[*Process]*member{}} }

// Start starts a worker for someone. With a scheduler, its jobs wait for their turns on the device.
func (pool *Pool) Start(who string, config Config, scheduler Scheduler) (*Process, error) {
	p, err := launch(config, scheduler)
	if err != nil || pool.memory == 0 && config.Allowance.Memory == 0 {
		return p, err
	}
	pool.mu.Lock()
	defer pool.mu.Unlock()
	pool.members[p] = &member{Process: p, who: who}
	if !pool.watching {
		pool.watching = true
		go pool.watch()
	}
	return p, nil
}

// Memory returns the bytes that someone's workers hold.
func (pool *Pool) Memory(who string) int64 {
	pool.mu.Lock()
	defer pool.mu.Unlock()
	return weight(pool.byPerson()[who])
}

// watch keeps the limits for as long as the pool has members.
func (pool *Pool) watch() {
	for round, watching := 0, true; watching; round++ {
		time.Sleep(weighEvery)
		pool.mu.Lock()
		if pool.weigh(round%50 == 0); pool.excess() != nil {
			pool.weigh(true) // Nobody is ended on an old figure.
			pool.shrink()
		}
		watching = len(pool.members) > 0
		pool.watching = watching
		pool.mu.Unlock()
	}
}

// weigh measures the members that are at work, or all of them, and forgets those that have ended.
func (pool *Pool) weigh(all bool) {
	for p, m := range pool.members {
		var working bool
		if m.idle, working = p.activity(); p.exited() {
			delete(pool.members, p)
		} else if all || working {
			m.bytes = system.Private(p.Pid())
		}
	}
}

func (pool *Pool) byPerson() map[string][]*member {
	people := map[string][]*member{}
	for _, m := range pool.members {
		people[m.who] = append(people[m.who], m)
	}
	return people
}

func weight(members []*member) (bytes int64) {
	for _, m := range members {
		bytes += m.bytes
	}
	return bytes
}

// excess is a limit that is passed. One of the workers that count towards it must end: one that is idle if that can
// help, since its values come back by replay, and otherwise the culprit, for the reason.
type excess struct {
	among   []*member
	culprit *member
	reason  error
}

func (pool *Pool) excess() *excess {
	heaviest := func(members []*member) *member {
		return slices.MaxFunc(members, func(a, b *member) int { return cmp.Compare(a.bytes, b.bytes) })
	}
	var total int64
	var most []*member
	for _, members := range pool.byPerson() {
		bytes, culprit := weight(members), heaviest(members)
		if limit := culprit.allowance.Memory; limit > 0 && bytes > limit {
			if culprit.bytes > limit {
				members = nil
			}
			return &excess{members, culprit, culprit.allowance.pastMemory()}
		}
		if total += bytes; bytes > weight(most) {
			most = members
		}
	}
	if pool.memory == 0 || total <= pool.memory {
		return nil
	}
	return &excess{slices.Collect(maps.Values(pool.members)), heaviest(most), fmt.Errorf(
		"%w: the machine has %s for everyone's notebooks, and yours had the most, so this cell was stopped; run it again later, or %s",
		ErrMemory, readable.Size(pool.memory), lessMemory)}
}

// shrink ends workers until every limit is kept.
func (pool *Pool) shrink() {
	for e := pool.excess(); e != nil; e = pool.excess() {
		slices.SortFunc(e.among, func(a, b *member) int { return a.idle.Compare(b.idle) })
		ended := e.culprit
		if i := slices.IndexFunc(e.among, (*member).endIfIdle); i >= 0 {
			ended = e.among[i]
		} else {
			ended.end(e.reason)
		}
		delete(pool.members, ended.Process)
	}
}

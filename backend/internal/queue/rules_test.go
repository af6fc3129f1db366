package queue

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"pith/backend/internal/runner"
	"pith/backend/internal/worker"
	"pith/backend/protocol"
)

// These tests play the workers' parts, on the made-up clock of synctest.

const (
	second = time.Second
	step   = 50 * time.Millisecond
	ever   = 1000 * time.Hour
)

var (
	training = runner.Need{Yields: true}
	timing   = runner.Need{Timing: true}
)

// stage is a queue with actors. It fails the test if two are ever on the device at once.
type stage struct {
	*testing.T
	*Queue
	ctx  context.Context
	gpu  bool
	cast sync.WaitGroup

	book             sync.Mutex
	inside           *actor
	open, mostOpened int
}

func play(t *testing.T, scene func(*stage)) {
	synctest.Test(t, func(t *testing.T) {
		ctx, curtain := context.WithCancel(t.Context())
		s := &stage{T: t, Queue: New(Options{}), ctx: ctx}
		s.cores = 2
		defer func() {
			curtain()
			s.cast.Wait()
			time.Sleep(second)
			if s.mu.Lock(); s.holder != nil || s.ticking {
				t.Error("the queue is still at work when all have left")
			}
			s.mu.Unlock()
		}()
		scene(s)
	})
}

type actor struct {
	*stage
	seat    *seat
	ordered chan struct{}
	jobs    int
	// telling guards status, and the stage's book the rest.
	telling sync.Mutex
	status  worker.Status
	orders  worker.Orders
	// worked is its time on the device, and longest its longest wait for that.
	worked, longest time.Duration
}

func (s *stage) actor(who string) *actor {
	return &actor{stage: s, seat: s.newSeat(who), ordered: make(chan struct{}, 1)}
}

func (a *actor) tell(change func(*worker.Status)) {
	a.telling.Lock()
	defer a.telling.Unlock()
	had := a.status.GPU
	change(&a.status)
	a.status.OnCPU = !a.gpu
	if a.book.Lock(); had && !a.status.GPU {
		a.open--
	} else if !had && a.status.GPU {
		a.open++
		a.mostOpened = max(a.mostOpened, a.open)
	}
	a.book.Unlock()
	a.update(a.seat, a.order, a.status)
}

func (a *actor) order(o worker.Orders) {
	a.book.Lock()
	defer a.book.Unlock()
	if o.CloseGPU && !a.orders.CloseGPU {
		time.AfterFunc(200*time.Millisecond, func() { a.tell(func(s *worker.Status) { s.GPU = s.GPU && !a.told().CloseGPU }) })
	}
	a.orders = o
	select {
	case a.ordered <- struct{}{}:
	default:
	}
}

func (a *actor) told() worker.Orders {
	a.book.Lock()
	defer a.book.Unlock()
	return a.orders
}

func (a *actor) times() (worked, longest time.Duration) {
	a.book.Lock()
	defer a.book.Unlock()
	return a.worked, a.longest
}

// cell runs a cell, and returns how long it took.
func (a *actor) cell(body func()) time.Duration {
	began := time.Now()
	a.tell(func(s *worker.Status) { s.Running = true })
	body()
	a.tell(func(s *worker.Status) { *s = worker.Status{GPU: s.GPU} })
	return time.Since(began)
}

// job needs so much of the device's time.
func (a *actor) job(need runner.Need, length time.Duration) {
	for done := time.Duration(0); done < length && a.ctx.Err() == nil; {
		asked := time.Now()
		a.jobs++
		a.tell(func(s *worker.Status) { s.Job, s.Need = a.jobs, need })
		for a.told().Job != a.jobs {
			select {
			case <-a.ordered:
			case <-a.ctx.Done():
				return
			}
		}
		if a.book.Lock(); a.inside != nil {
			a.Error("two jobs are on the device")
		}
		a.inside, a.longest = a, max(a.longest, time.Since(asked))
		a.book.Unlock()
		a.tell(func(s *worker.Status) { s.GPU = a.gpu })
		for yields := false; done < length && !yields && a.ctx.Err() == nil; yields = need.Yields && a.told().Yield {
			time.Sleep(step)
			done += step
			a.book.Lock()
			a.worked += step
			a.book.Unlock()
			a.tell(func(s *worker.Status) { s.Done, s.Total = int64(done), int64(length) })
		}
		a.book.Lock()
		a.inside = nil
		a.book.Unlock()
		a.tell(func(s *worker.Status) { s.Job = 0 })
	}
	a.tell(func(s *worker.Status) { s.Done, s.Total = 0, 0 })
}

// repeat starts a notebook that runs one cell again and again.
func (s *stage) repeat(who string, body func(*actor)) *actor {
	a := s.actor(who)
	s.cast.Go(func() {
		for s.ctx.Err() == nil {
			a.cell(func() { body(a) })
		}
	})
	synctest.Wait()
	return a
}

func trainForever(a *actor) { a.job(training, ever) }

func (s *stage) short(who string, length time.Duration) time.Duration {
	a := s.actor(who)
	return a.cell(func() { a.job(runner.Need{}, length) })
}

func (s *stage) expectShare(what string, got, of time.Duration, want float64) {
	s.Helper()
	if share := got.Seconds() / of.Seconds(); math.Abs(share-want) > 0.03 {
		s.Errorf("%s had %.3f of the time, not %.3f", what, share, want)
	}
}

func TestNoWayOfAskingGivesALargerShare(t *testing.T) {
	play(t, func(s *stage) {
		people := map[string][]*actor{
			"one training":           {s.repeat("a", trainForever)},
			"many jobs":              {s.repeat("b", manyJobs)},
			"jobs that cannot yield": {s.repeat("c", func(a *actor) { a.job(runner.Need{}, 12*second) })},
		}
		for range 6 {
			people["six notebooks"] = append(people["six notebooks"], s.repeat("d", trainForever))
		}
		const lab = 10 * time.Minute
		time.Sleep(lab)
		for name, actors := range people {
			var sum time.Duration
			for _, a := range actors {
				worked, _ := a.times()
				s.expectShare("a notebook of "+name, worked, lab, 0.25/float64(len(actors)))
				sum += worked
			}
			s.expectShare(name, sum, lab, 0.25)
		}
	})
}

func TestAShortRunPassesThirtyNineLongOnes(t *testing.T) {
	play(t, func(s *stage) {
		for i := range 39 {
			s.repeat(fmt.Sprint(i), trainForever)
		}
		time.Sleep(6 * second)
		if took := s.short("0", second/2); took > 2*second { // whose own training has just had a turn
			s.Errorf("half a second of work took %v", took)
		}
		time.Sleep(39 * s.slice) // by when each has had the slice that it came with
		a := s.actor("late")
		if took := a.cell(func() { a.job(training, 3*second) }); took > 4*second+2*step {
			s.Errorf("a training of three seconds took %v", took)
		}
	})
}

func manyJobs(a *actor) {
	for a.ctx.Err() == nil {
		a.job(runner.Need{}, step)
		time.Sleep(time.Millisecond)
	}
}

func TestOnePersonsNotebooksTakeTurnsToo(t *testing.T) {
	play(t, func(s *stage) {
		long := s.repeat("a", trainForever)
		s.repeat("a", manyJobs)
		time.Sleep(3 * time.Minute)
		worked, _ := long.times()
		s.expectShare("the training", worked, 3*time.Minute, 0.5)
		if took := s.short("a", second); took > 2*second+2*step {
			s.Errorf("a second of work took %v", took)
		}
	})
}

func TestShortRunsDoNotStarveALongOne(t *testing.T) {
	play(t, func(s *stage) {
		long := s.repeat("long", trainForever)
		time.Sleep(time.Minute) // What it had while nobody else asked is not held against it.
		for i := range 9 {
			s.repeat(fmt.Sprint(i), func(a *actor) { a.job(runner.Need{}, 4*step) })
		}
		time.Sleep(9 * 3 * s.slice) // Each of them may get three slices ahead, once.
		before, _ := long.times()
		time.Sleep(4 * time.Minute)
		worked, longest := long.times()
		if s.expectShare("the long run", worked-before, 4*time.Minute, 0.1); longest > 9*4*s.slice {
			s.Errorf("it once waited for %v", longest)
		}
	})
}

func TestTheForecastComesTrue(t *testing.T) {
	play(t, func(s *stage) {
		random := rand.New(rand.NewPCG(1, 2))
		var all []*actor
		for i := range 8 {
			a, length := s.actor(fmt.Sprint(i%6)), time.Duration(12+random.IntN(30))*second
			all = append(all, a)
			s.cast.Go(func() { a.cell(func() { a.job(training, length) }) })
			synctest.Wait()
		}
		time.Sleep(72 * second) // by when each has shown its pace
		synctest.Wait()
		began, promised := time.Now(), map[*actor]worker.Orders{}
		for _, a := range all {
			if o := a.told(); o.Wait.Place > 0 {
				promised[a] = o
			}
		}
		if st := s.Standing("2"); len(promised) < 5 || !st.Running || st.Position != all[2].told().Wait.Place || st.Queued == st.OnDevice {
			s.Fatalf("%d wait, and one stands at %+v", len(promised), st)
		}
		for place := 1; len(promised) > 0; time.Sleep(step) {
			for a, o := range promised {
				if a.told().Job == o.Job {
					continue
				}
				if waited := time.Since(began).Seconds(); o.Wait.Place != place || math.Abs(waited-float64(o.Wait.Seconds)) > 1.5 {
					s.Errorf("promised %+v, and came as number %d after %.1f s", o.Wait, place, waited)
				}
				delete(promised, a)
				place++
			}
		}
	})
}

func TestARunThatOthersWaitForHasTheirShares(t *testing.T) {
	play(t, func(s *stage) {
		s.repeat("other", trainForever)
		maker := s.repeat("maker", func(a *actor) {
			a.tell(func(s *worker.Status) { s.Makes = []string{"key"} })
			a.job(training, 10*time.Minute)
		})
		var waiter *actor
		for _, who := range []string{"a", "b"} {
			waiter = s.repeat(who, func(a *actor) {
				a.tell(func(s *worker.Status) { s.Awaits = "key" })
				<-a.ctx.Done()
			})
		}
		if got, want := waiter.told().Wait, (protocol.Wait{Same: true, Place: 1, Seconds: 5}); got != want {
			s.Errorf("while the maker is in line, a waiter is shown %+v", got)
		}
		time.Sleep(400 * second)
		worked, _ := maker.times()
		s.expectShare("the run of three people in four", worked, 400*second, 0.75)
		if got := waiter.told().Wait; !got.Same || got.Percent < 47 || got.Percent > 53 || !s.Standing("a").Queued {
			s.Errorf("half way, a waiter is shown %+v", got)
		}
	})
}

func TestTheDevicePassesOnWhateverItsHolderDoes(t *testing.T) {
	for name, leave := range map[string]worker.Status{
		"dies": {}, "computes by itself": {Running: true}, "waits for a result": {Running: true, Awaits: "key"},
	} {
		play(t, func(s *stage) {
			a := s.actor("a")
			a.tell(func(s *worker.Status) { s.Running, s.Job = true, 1 })
			a.tell(func(s *worker.Status) { *s = leave })
			if took := s.short("b", step); took > linger+2*step || took > step && name != "computes by itself" {
				s.Errorf("when it %s, the next job takes %v", name, took)
			}
			a.tell(func(s *worker.Status) { *s = worker.Status{} })
		})
	}
}

func loop(a *actor) {
	a.tell(func(s *worker.Status) { s.Busy = true })
	<-a.ctx.Done()
}

func TestEndlessLoopsGetAQuarterAndNoneOfATiming(t *testing.T) {
	for _, need := range []runner.Need{training, timing} {
		play(t, func(s *stage) {
			alone, crowd := s.repeat("a", loop), []*actor{s.repeat("b", loop), s.repeat("b", loop), s.repeat("b", loop)}
			s.repeat("c", func(a *actor) { a.job(need, second) })
			time.Sleep(second + time.Millisecond)
			const look, long = 10 * time.Millisecond, time.Minute
			awake := map[bool]time.Duration{}
			for range long / look {
				time.Sleep(look)
				for _, a := range append(crowd, alone) {
					if s.book.Lock(); !a.orders.Rest {
						if awake[a == alone] += look; s.inside != nil && need.Timing {
							s.Error("a loop runs during a timing")
						}
					}
					s.book.Unlock()
				}
			}
			s.expectShare("one loop", awake[true], long, 0.125)
			s.expectShare("three loops of one person", awake[false], long, 0.125)
		})
	}
}

func TestALoopDoesNotRestWhenThereIsRoom(t *testing.T) {
	play(t, func(s *stage) {
		s.gpu = true
		a := s.repeat("a", loop)
		s.repeat("b", trainForever)
		for range 100 {
			if time.Sleep(7 * time.Millisecond); a.told().Rest {
				s.Fatal("it rests beside a GPU, with a core to spare")
			}
		}
	})
}

func TestFortyWorkersKeepFourGPUsOpen(t *testing.T) {
	play(t, func(s *stage) {
		s.gpu = true
		var all sync.WaitGroup
		for i := range 40 {
			all.Go(func() { s.short(fmt.Sprint(i), step) })
		}
		all.Wait()
		time.Sleep(second)
		if s.book.Lock(); s.mostOpened != mostGPUs || s.open != mostGPUs-1 {
			s.Errorf("%d were open at once, and %d still are", s.mostOpened, s.open)
		}
		s.book.Unlock()
	})
}

package queue

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"pith/backend/internal/worker"
	"pith/backend/protocol"
)

const (
	// lesson prints every weight that it learns, to the last bit.
	lesson  = "w = train(m, data, epochs=20, batch=8, augment=[transforms.flip()]).weights\nprint([w[name].tolist() for name in sorted(w)])"
	endless = "train(m, data, epochs=100000, batch=64, optimizer=optim.sgd(lr=1e-6))"
)

// learned returns the curve and the weights that a lesson showed.
func (r *run) learned() (curve *protocol.Table, weights string) {
	r.Helper()
	for _, o := range r.succeeds().outputs {
		switch o.Kind {
		case protocol.KindChart:
			curve = o.Table
		case protocol.KindText:
			weights = o.Text
		}
	}
	return curve, weights
}

// expectLesson compares a run with that of a worker that has its device and its store to itself.
func (c *class) expectLesson(runs ...*run) {
	c.Helper()
	alone := newClass(c.TB, Options{})
	p, err := worker.Start(alone.config)
	c.must(err)
	defer p.Close()
	wantCurve, want := notebook{alone, p}.begin(lesson).learned()
	for i, r := range runs {
		curve, weights := r.learned()
		if diff := cmp.Diff(wantCurve, curve, cmpopts.EquateNaNs(), cmpopts.EquateEmpty()); diff != "" || weights != want || curve.Rows() != 160 {
			c.Errorf("run %d learned %.80q, not %.80q, along %d points: %.500s", i, weights, want, curve.Rows(), diff)
		}
	}
}

func kill(t *testing.T, pid int) {
	if p, err := os.FindProcess(pid); err != nil || p.Kill() != nil {
		t.Errorf("cannot kill the worker %d", pid)
	}
}

func TestTrainingsTakeTurnsAndEndAsIfAlone(t *testing.T) {
	t.Parallel()
	c := newClass(t, Options{Slice: time.Microsecond})
	long := c.notebook("long").begin(endless).until("it trains", stepping)
	n := c.notebook("a")
	short := n.begin(lesson)
	c.expectLesson(short)
	n.begin("quantize(m, data, samples=8, method='minmax')\nbenchmark(m).latency_ms").succeeds()
	long.until("it trains again", stepping).stop()
	if text := long.text(); !short.yielded || !long.yielded || !long.outcome.Interrupted || strings.Contains(text, "resuming") {
		t.Errorf("they yielded: %v and %v; the long run gave %+v and %q", short.yielded, long.yielded, long.outcome, text)
	}
}

func TestOnlyNewWorkOnTheDeviceWaits(t *testing.T) {
	t.Parallel()
	c := newClass(t, Options{Slice: time.Hour})
	c.notebook("teacher").begin(lesson).succeeds()
	long := c.notebook("long").begin(endless).until("it trains", stepping)
	n := c.notebook("a")
	if r := n.begin(lesson+"\nprint(6 * 7)").ends(false, "42"); r.waited {
		t.Error("a stored result waited")
	}
	first := n.begin("evaluate(m, data)").until("it is in line", inLine)
	next := c.notebook("b").begin("evaluate(m, data, batch=3)").until("it is second", func(p protocol.Progress) bool { return p.Wait.Place == 2 })
	if a, b := c.Standing("long"), c.Standing("b"); !a.OnDevice || a.Queued || !b.Queued || b.Position != 2 || b.Wait <= 0 || c.Standing("teacher").Running {
		t.Errorf("they stand at %+v and %+v", a, b)
	}
	first.stop()
	next.until("it is first", func(p protocol.Progress) bool { return p.Wait.Place == 1 })
	long.stop()
	next.succeeds()
}

func TestTheSameCallRunsOnceWhateverBecomesOfItsMaker(t *testing.T) {
	t.Parallel()
	for _, fate := range []string{"finishes", "is stopped", "is killed"} {
		t.Run(fate, func(t *testing.T) {
			c := newClass(t, Options{Slice: time.Hour})
			long := c.notebook("long").begin(endless).until("it trains", stepping)
			n := c.notebook("maker")
			maker := n.begin(lesson).until("it is in line", inLine)
			var runs []*run
			for i := range 3 {
				r := c.notebook(fmt.Sprint(i)).begin(lesson)
				runs = append(runs, r.until("it shows the maker's place", func(p protocol.Progress) bool { return joined(p) && p.Wait.Place == 1 }))
			}
			switch fate {
			case "finishes":
				runs = append(runs, maker)
			case "is stopped":
				maker.stop()
				<-maker.ended
			case "is killed":
				kill(t, n.Pid())
				maker.fails("the worker was killed")
			}
			long.stop()
			c.expectLesson(runs...)
			made := 0
			for _, r := range runs {
				if !strings.Contains(r.text(), "a stored result") {
					made++
				}
			}
			if made != 1 {
				t.Errorf("it was made %d times", made)
			}
		})
	}
}

func TestWorkersKilledAtAnyMomentHarmNobody(t *testing.T) {
	t.Parallel()
	c, random := newClass(t, Options{Slice: time.Millisecond}), rand.New(rand.NewPCG(7, 5))
	bystander := c.notebook("bystander").begin(endless).until("it trains", stepping)
	for range 6 {
		n := c.notebook("a")
		r := n.begin(lesson)
		time.Sleep(time.Duration(random.IntN(300)) * time.Millisecond)
		kill(t, n.Pid())
		if text := r.text(); r.outcome.Failed && !strings.Contains(text, "run the cell again") {
			t.Errorf("a killed worker says %q", text)
		}
	}
	c.expectLesson(c.notebook("a").begin(lesson))
	bystander.until("it trains again", stepping)
}

func TestWaitingIsNotRunTime(t *testing.T) {
	t.Parallel()
	c := newClass(t, Options{Slice: time.Hour})
	long := c.notebook("long").begin(endless).until("it trains", stepping)
	began := time.Now()
	var before int64 // A search's bar counts the milliseconds that it has spent.
	searcher := c.notebook("c").begin("compress(m, data)").until("it is in line", func(p protocol.Progress) bool {
		before = p.Done
		return inLine(p)
	})
	c.config.Allowance.RunTime = 2 * time.Second
	inQueue := c.notebook("a").begin("evaluate(m, data, batch=5)").until("it is in line", inLine)
	onClaim := c.notebook("b").begin("evaluate(m, data, batch=5)").until("it joins", joined)
	time.Sleep(c.config.Allowance.RunTime + 100*time.Millisecond)
	long.stop()
	searcher.until("it goes on", func(p protocol.Progress) bool {
		if spent := time.Duration(p.Done) * time.Millisecond; spent > time.Since(began)-c.config.Allowance.RunTime {
			t.Errorf("the search has spent %v of its minutes, which includes its wait", spent)
		}
		return p.Done > before
	}).stop()
	inQueue.succeeds()
	onClaim.succeeds()
}

func TestAnEndlessLoopRestsAndCanBeStopped(t *testing.T) {
	t.Parallel()
	c := newClass(t, Options{})
	n := c.notebook("a")
	loop := n.begin("while True:\n    pass")
	resting := func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		return len(c.seats) > 0 && c.seats[0].status.Busy && c.seats[0].orders.Rest
	}
	c.await("the loop to begin", func() bool { return c.Standing("a").Running })
	c.notebook("b").begin(endless)
	c.await("the loop to rest", resting)
	if _, err := os.Stat("/proc/self/stat"); err == nil {
		c.await("the system to stop it", func() bool {
			stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", n.Pid()))
			return strings.Contains(string(stat), ") T ")
		})
	}
	loop.stop()
	if <-loop.ended; !loop.outcome.Interrupted {
		t.Errorf("got %+v, %v", loop.outcome, loop.err)
	}
	if loop.err == nil { // On a loaded machine it may not have been quick enough to be spared.
		n.begin("6 * 7").ends(false, "42")
	}
}

func TestMemoryIsSummedOverAStudentsNotebooks(t *testing.T) {
	t.Parallel()
	c := newClass(t, Options{})
	c.config.Allowance.Memory = 150e6
	const hold = "kept = 'x' * 80000000\n"
	idle, other := c.notebook("a"), c.notebook("b")
	idle.begin(hold).succeeds()
	other.begin(hold).succeeds()

	// One that is idle makes room. Of two that run, one is stopped.
	first := c.notebook("a").begin(hold+endless).until("it trains", stepping)
	c.await("the idle worker to end", func() bool { return idle.Memory().Used == 0 })
	if r := idle.begin("1"); r.text() == "" || !errors.Is(r.err, worker.ErrGone) {
		t.Errorf("the idle worker gives %v", r.err)
	}
	second := c.notebook("a").begin(hold + endless)
	select {
	case <-first.ended:
	case <-second.ended:
		first = second
	}
	first.fails("your notebooks together may use 150.0 MB")
	other.begin("6 * 7").ends(false, "42")
}

func TestAFullMachineStopsWhoeverHasMost(t *testing.T) {
	t.Parallel()
	c := newClass(t, Options{Memory: 150e6})
	modest := c.notebook("a").begin(endless).until("it trains", stepping)
	c.notebook("b").begin("kept = 'x' * 200000000\n" + endless).fails("the machine has 150.0 MB for everyone's notebooks")
	modest.until("it still trains", stepping)
	c.notebook("b").begin("6 * 7").ends(false, "42")
}

func TestAClassSharesAGPUThatHasRoomForFour(t *testing.T) {
	c := newClass(t, Options{Slice: time.Millisecond})
	contexts := c.useCard()
	var all sync.WaitGroup
	for i := range 7 {
		n := c.notebook(fmt.Sprint(i))
		all.Go(func() {
			if i == 0 {
				n.begin("benchmark(m, batch=1000000)").fails("cuda:0: out of memory; try a smaller batch")
			}
			n.begin(fmt.Sprintf("train(m, data, epochs=2, batch=8, seed=%d) and None", i)).succeeds()
			n.begin(fmt.Sprintf("evaluate(m, data, batch=%d).count", i+1)).succeeds()
			if !strings.HasPrefix(n.Device(), "cuda:0") {
				t.Errorf("the device is %q", n.Device())
			}
		})
	}
	all.Wait()
	c.await("room for the next", func() bool {
		open, err := os.ReadDir(contexts)
		return err == nil && len(open) < mostGPUs
	})
}

package queue

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pith/backend/internal/system"
	"pith/backend/internal/worker"
)

// BenchmarkSharing measures what sharing costs and what it gives, on every core. One round takes about two minutes.
func BenchmarkSharing(b *testing.B) {
	const setup = "d = load_data('fashion-mini')\nnet = build_model('resnet20', d)\n"
	c := newClass(b, Options{})
	c.config.Threads, c.config.Allowance = 0, worker.StudentAllowance
	seed := 0
	train := func(who string, epochs int) *run {
		seed++
		return c.notebook(who).begin(setup + fmt.Sprintf("train(net, d, epochs=%d, seed=%d) and None", epochs, seed))
	}
	seconds := func(work func()) float64 {
		began := time.Now()
		work()
		return time.Since(began).Seconds()
	}
	const epochs = 3
	for b.Loop() {
		once := func() float64 { return seconds(func() { train("a", epochs).succeeds() }) }
		alone := min(once(), once(), once())
		b.ReportMetric(alone, "s/training")
		together := seconds(func() {
			for _, r := range []*run{train("a", epochs), train("b", epochs), train("c", epochs)} {
				r.succeeds()
			}
		})
		b.ReportMetric(together/(3*alone), "in-turns/one-by-one")

		long := []*run{train("a", 1000), train("b", 1000), train("c", 1000)}
		time.Sleep(3 * c.slice)
		var waits []float64
		for i := range 7 {
			n := c.notebook("short")
			waits = append(waits, seconds(func() { n.begin(fmt.Sprintf("evaluate(m, data, batch=%d)", seed+i)).succeeds() }))
			time.Sleep(time.Duration(i) * 200 * time.Millisecond)
		}
		b.ReportMetric(slices.Max(waits), "s/slowest-short-run")
		for _, r := range long {
			r.stop()
			<-r.ended
		}

		var loops []*run
		for i := range 8 {
			loops = append(loops, c.notebook(fmt.Sprint("loop", i)).begin("while True: pass"))
		}
		c.await("the loops to count as busy", func() bool {
			c.mu.Lock()
			defer c.mu.Unlock()
			return len(c.seats) == len(loops) && !slices.ContainsFunc(c.seats, func(s *seat) bool { return !s.status.Busy })
		})
		b.ReportMetric(once()/alone, "beside-8-loops/alone")
		for _, r := range loops {
			r.stop()
			<-r.ended
		}

		n := c.notebook("greedy")
		n.begin("1").succeeds()
		b.ReportMetric(float64(system.Private(n.Pid()))/1e6, "MB/idle-worker")
		b.ReportMetric(seconds(func() { n.begin("s = 'x'\nwhile True: s += s").fails("out of memory") }), "s/huge-string")
	}
}

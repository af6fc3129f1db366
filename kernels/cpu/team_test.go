package cpu

import (
	"slices"
	"sync"
	"testing"
	"time"
)

// Workers that are spinning, falling asleep and asleep must all find each task exactly once. The counts are plain
// memory, so the race detector also checks that one stage's writes reach the next.
func TestEveryTaskRunsOnce(t *testing.T) {
	for _, threads := range []int{1, 2, 3, 16} {
		team := newTeam(threads)
		for round := range 1500 {
			counts := make([]int, round%37)
			team.run(&stage{tasks: len(counts), run: func(_ *worker, task int) {
				if task == 1 && round%101 == 0 {
					time.Sleep(2 * patience) // the caller falls asleep too
				}
				counts[task]++
			}})
			for task, n := range counts {
				if n != 1 {
					t.Fatalf("%d threads: task %d of %d ran %d times", threads, task, len(counts), n)
				}
			}
			if round%50 == 0 {
				time.Sleep(patience)
			}
		}
		team.close()
	}
}

// Each of these tasks waits for all the others to begin, so the test hangs unless every worker wakes and takes one.
// It also hangs unless they then go back to sleep.
func TestWorkersWakeAndSleep(t *testing.T) {
	const threads = 4
	team := newTeam(threads)
	defer team.close()
	for range 3 {
		for _, w := range team.workers[1:] {
			for !w.asleep.Load() {
				time.Sleep(patience)
			}
		}
		var begun sync.WaitGroup
		var doers [threads]*worker
		begun.Add(threads)
		team.run(&stage{tasks: threads, run: func(w *worker, task int) {
			doers[task] = w
			begun.Done()
			begun.Wait()
		}})
		for i, w := range team.workers {
			if !slices.Contains(doers[:], w) {
				t.Errorf("worker %d did no task", i)
			}
		}
	}
}

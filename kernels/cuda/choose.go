//go:build pith_cuda

package cuda

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"time"

	"gorgonia.org/cu"

	"pith/kernels"
	"pith/kernels/cuda/internal/cudnn"
	"pith/kernels/cuda/internal/source"
)

// policy says which routes are worth trying.
type policy struct {
	// workspace bounds the bytes that an engine may ask for.
	workspace int
	thresholds
	// patience bounds the search of a route: once that has passed, its leastEngines are all that it gets.
	patience time.Duration
	// prefer names a route that wins wherever it works. Tests set it.
	prefer string
}

func defaultPolicy(g gpu) policy {
	return policy{workspace: min(g.memory/16, 1<<30), thresholds: usualThresholds, patience: 30 * time.Millisecond}
}

const leastEngines = 2

// route is a way to run a convolution op of type O.
type route[O any] struct {
	name string
	// lower adds the launches, using the engine at a rank if the route has engines.
	lower func(b *builder, op *O, rank int)
	// engines is how many of the ranks that work are timed. It is 0 for a route of Pith's own kernels.
	engines int
	// reserve routes are tried only while no other has worked.
	reserve bool
	// doubtful routes are used only if their results pass the contest's check.
	doubtful bool
}

// contest is the routes for one op, and the means to try them.
type contest[O any] struct {
	// key is equal for ops that the same route suits.
	key    string
	routes []route[O]
	// standIn returns an op of the same shapes, whose tensors belong to stage.
	standIn func(stage *builder) *O
	// check reports whether run gives the stand-in the right result.
	check func(stage *builder, standIn *O, run func() error) bool
}

// choice is a winner, as it is stored in the cache.
type choice struct {
	Route string
	Rank  int
}

// choose lowers op by the fastest route that works.
func (c contest[O]) choose(b *builder, op *O) {
	if b.err != nil {
		return
	}
	d := b.device
	// A rank means the same engine only with the same card and libraries.
	key := fmt.Sprintf("route, %v, %d multiprocessors, driver %d, cuDNN %d for %d, kernels %s, %+v\n%T %s",
		d.gpu, d.multiprocessors, cu.Version(), d.cudnn.Version, d.cudnn.CUDA, source.Digest(), d.policy, op, c.key)
	for _, r := range c.routes {
		key += ", " + r.name
	}
	winner, ok := d.chosen[key]
	if !ok {
		defer d.prunePlans()
		if winner, b.err = c.decide(b, op, key); b.err != nil {
			return
		}
	}
	c.route(winner.Route).lower(b, op, winner.Rank)
}

func (c contest[O]) route(name string) *route[O] {
	for i := range c.routes {
		if c.routes[i].name == name {
			return &c.routes[i]
		}
	}
	return nil
}

// decide takes the winner from the cache, or holds the contest.
func (c contest[O]) decide(b *builder, op *O, key string) (winner choice, err error) {
	d := b.device
	stage := d.newBuilder(b.options)
	stage.stream = b.stream
	defer stage.free()
	standIn := c.standIn(stage)
	if errors.Is(stage.err, kernels.ErrOutOfMemory) {
		// With no room for trials, the first route that can be trusted unseen will do for now.
		stage.free()
		winner, _, err = c.fastest(d.policy, func(r *route[O], rank int) (float64, error) {
			if r.doubtful {
				return 0, cudnn.ErrNoMoreEngines
			}
			return 0, stage.try(func(t *builder) { r.lower(t, op, rank) }, nil)
		})
		return winner, err
	}
	if stage.err != nil {
		return winner, stage.err
	}

	// A remembered winner still runs once: an engine's first run may do things that a graph cannot record.
	if stored, ok := d.cache.Get(key); ok && json.Unmarshal(stored, &winner) == nil && c.route(winner.Route) != nil {
		if stage.try(func(t *builder) { c.route(winner.Route).lower(t, standIn, winner.Rank) }, func(run func() error) error { return run() }) == nil {
			d.chosen[key] = winner
			return winner, nil
		}
	}

	winner, crowded, err := c.fastest(d.policy, func(r *route[O], rank int) (milliseconds float64, err error) {
		err = stage.try(func(t *builder) { r.lower(t, standIn, rank) }, func(run func() error) (err error) {
			if r.doubtful && !c.check(stage, standIn, run) {
				return cmp.Or(stage.err, errWrong)
			}
			milliseconds, err = d.time(&d.streams[b.stream], run)
			return err
		})
		return milliseconds, err
	})
	if err == nil && !crowded {
		d.chosen[key] = winner
		stored, _ := json.Marshal(winner) // a string and a number always encode
		d.cache.Put(key, stored)
	}
	return winner, err
}

var errWrong = errors.New("the engine gave a wrong result")

// fastest measures the first few engines of each route, and returns the best. Of equals the first wins.
// crowded says that some could not be measured for lack of memory, so that the result is not worth remembering.
func (c contest[O]) fastest(p policy, measure func(r *route[O], rank int) (float64, error)) (winner choice, crowded bool, err error) {
	routes := c.routes
	if preferred := c.route(p.prefer); preferred != nil {
		routes = append([]route[O]{*preferred}, routes...)
	}
	best := math.Inf(1)
	for _, r := range routes {
		if winner.Route != "" && (r.reserve || winner.Route == p.prefer) {
			continue
		}
		var began time.Time
		for rank, tried := 0, 0; rank == 0 || tried < r.engines && rank < cudnn.MaxEngines; rank++ {
			if rank == 1 { // the first also pays for the heuristics, and for loading libraries
				began = time.Now()
			} else if tried >= leastEngines && time.Since(began) > p.patience {
				break
			}
			var milliseconds float64
			if milliseconds, err = measure(&r, rank); errors.Is(err, cudnn.ErrNoMoreEngines) {
				break
			}
			crowded = crowded || errors.Is(err, kernels.ErrOutOfMemory)
			if err == nil || errors.Is(err, errWrong) {
				tried++
			}
			if err == nil && milliseconds < best {
				winner, best = choice{r.name, rank}, milliseconds
			}
		}
	}
	if winner.Route == "" {
		return winner, crowded, err
	}
	return winner, crowded, nil
}

// try lowers something with a builder of its own. Unless use is nil, it then hands use the function that launches it.
func (b *builder) try(lower func(trial *builder), use func(run func() error) error) error {
	trial := b.device.newBuilder(b.options)
	trial.trial = true
	defer trial.free()
	run := trial.collect(b.stream, func() { lower(trial) })
	if trial.err != nil {
		return trial.err
	}
	if err := trial.link(); err != nil || use == nil {
		return err
	}
	return cmp.Or(use(run), b.device.wait())
}

// time returns the milliseconds that run's launches take. It replays them from a graph, as a program will: launching
// a small convolution directly takes longer than running it, and an engine that cannot be recorded is of no use.
func (d *device) time(s *stream, run func() error) (float64, error) {
	if err := cmp.Or(run(), d.wait()); err != nil {
		return 0, err
	}
	graph, err := d.driver.Record(s.raw(), run)
	if err != nil {
		return 0, err
	}
	defer graph.Destroy()
	var events [2]cu.Event
	for i := range events {
		if events[i], err = cu.MakeEvent(cu.DefaultEvent); err != nil {
			return 0, failure("create an event", err)
		}
		defer cu.DestroyEvent(&events[i]) //nolint:errcheck // nothing could be done about it
	}
	sample := func(repeats int) float64 {
		err = cmp.Or(err, events[0].Record(s.Stream))
		for range repeats {
			err = cmp.Or(err, graph.Launch())
		}
		err = cmp.Or(err, events[1].Record(s.Stream), events[1].Synchronize())
		milliseconds, failed := events[0].Elapsed(events[1])
		err = cmp.Or(err, failed)
		return milliseconds / float64(repeats)
	}
	// One slow run says enough. Quick ones are repeated for up to a millisecond, three times.
	best := sample(1)
	for i := 0; i < 3 && best < 2; i++ {
		best = min(best, sample(int(min(max(1/best, 1), 8))))
	}
	return best, failure("time a convolution", err)
}

// prunePlans frees the plans that only trials used.
func (d *device) prunePlans() {
	for _, s := range d.streams {
		for _, search := range s.searches {
			search.Prune()
		}
	}
}

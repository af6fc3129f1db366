package cpu

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"reflect"
	"runtime"
	"sync/atomic"

	"pith/kernels"
	"pith/kernels/cpu/internal/micro"
	"pith/kernels/host"
)

// A stage is a number of tasks that may run in any order, or at once.
type stage struct {
	tasks int
	run   func(w *worker, task int)
	// check, if set, runs first, and may stop the program: if the tasks would read an index that is out of range, or
	// if an exchange has failed.
	check func() error
	// exact keeps denormal numbers, which are otherwise taken as zero.
	exact bool
	// halt, once it is true, skips the remaining tasks. A stage that must be finished has none.
	halt *atomic.Bool
}

func (s *stage) halted() bool { return s.halt != nil && s.halt.Load() }

func (s *stage) do(w *worker, task int) {
	if s.halted() {
		return
	}
	if s.exact {
		s.run(w, task)
		return
	}
	runtime.LockOSThread()
	mode := micro.FlushDenormals()
	s.run(w, task)
	micro.RestoreDenormals(mode)
	runtime.UnlockOSThread()
}

// alone runs all the tasks on one thread.
func (s *stage) alone(w *worker) {
	for task := range s.tasks {
		s.do(w, task)
	}
}

type program struct {
	device *device
	stages []*stage
	// constants holds the filters that were packed once and for all.
	constants arena
	// twins holds float32 copies of 16-bit tensors.
	twins arena
	// lanes holds each thread's plan for the ops that run in slices of the batch.
	lanes []*lane
	// started holds the exchanges that this run has not yet waited for.
	started []kernels.Exchange
	freed   bool
}

func (p *program) Run() error {
	if p.freed || p.device.team.closed.Load() {
		return errors.New("cpu: the program cannot run, because it was freed or its device was closed")
	}
	err := p.runStages()
	return cmp.Or(err, p.await(len(p.started)))
}

func (p *program) runStages() error {
	for _, s := range p.stages {
		if s.check != nil {
			if err := s.check(); err != nil {
				return err
			}
		}
		if p.device.team.run(s); s.halted() {
			return kernels.ErrHalted
		}
	}
	return nil
}

func (p *program) Free() {
	if d := p.device; !p.freed {
		if d.programs--; d.programs == 0 {
			d.shared.free()
			for _, w := range d.team.workers {
				w.local.free()
			}
		}
	}
	p.constants.free()
	p.twins.free()
	p.freeLanes()
	p.stages, p.freed = nil, true
}

// A compiler appends the stages of one op after another to a program.
type compiler struct {
	*device
	program *program
	// setup holds the stages that Compile itself runs, to fill the program's constants.
	setup []*stage
	// The plans of the device's shared arena, each worker's local arena and the program's constants.
	sharedPlan, localPlan, constantPlan floorPlan
	// exact is set while an integer op is compiled.
	exact bool
	// group carries the collectives. travelling holds the memory of those that no stage so far waits for.
	group      kernels.Group
	travelling []*kernels.Tensor
}

func (d *device) Compile(ops []kernels.Op, options kernels.Options) (kernels.Program, error) {
	if d.refused != nil {
		return nil, d.refused
	}
	c := &compiler{device: d, program: &program{device: d}, group: options.Group}
	if options.Group != nil { // the other ranks would wait for ever for one that was halted
		options.Firm = len(ops)
	}
	d.programs++
	twins, err := c.program.makeTwins(ops)
	if err != nil {
		c.program.Free()
		return nil, fmt.Errorf("cpu: scratch memory: %w", err)
	}
	sliced := c.inSlices(ops)
	haltable := 0 // the stages before those of the firm ops
	if sliced <= len(ops)-options.Firm {
		haltable = len(c.program.stages)
	}
	for i := sliced; i < len(ops); i++ {
		op := ops[i]
		c.sharedPlan.used, c.localPlan.used = 0, 0
		c.awaitOperands(op)
		if err := c.widened(op, twins[i]); err != nil {
			c.program.Free()
			return nil, fmt.Errorf("cpu: op %d (%T): %w", i, op, err)
		}
		if i < len(ops)-options.Firm {
			haltable = len(c.program.stages)
		}
	}
	for _, s := range c.program.stages[:haltable] {
		s.halt = &d.halt
	}
	err = errors.Join(d.shared.grow(c.sharedPlan.most), c.program.constants.grow(c.constantPlan.most))
	for _, w := range d.team.workers {
		if err == nil {
			err = w.local.grow(c.localPlan.most)
		}
	}
	if err != nil {
		c.program.Free()
		return nil, fmt.Errorf("cpu: scratch memory: %w", err)
	}
	for _, s := range c.setup {
		d.team.run(s)
	}
	c.setup = nil
	return c.program, nil
}

func (c *compiler) compile(op kernels.Op) error {
	plan, ok := plans[reflect.TypeOf(op)]
	if !ok {
		return errors.New("the device has no such op")
	}
	reads, writes := op.Operands()
	c.exact = false
	for _, t := range append(reads, writes...) {
		switch {
		case t == nil:
		case t.Len() <= 0:
			return fmt.Errorf("a tensor of %v is empty", t)
		case t.Type == kernels.I8:
			c.exact = true
		}
	}
	return plan(c, op)
}

// A planner checks the shapes of an op, and appends its stages.
type planner func(*compiler, kernels.Op) error

var plans = map[reflect.Type]planner{}

func register[O kernels.Op](plan func(*compiler, O) error) {
	plans[reflect.TypeFor[O]()] = func(c *compiler, op kernels.Op) error { return plan(c, op.(O)) }
}

func init() {
	register((*compiler).conv)
	register((*compiler).convGradInput)
	register((*compiler).convGradFilter)
	register((*compiler).channelSum)
	register((*compiler).add)
	register((*compiler).reluGrad)
	register((*compiler).maxPool)
	register((*compiler).maxPoolGrad)
	register((*compiler).avgPool)
	register((*compiler).avgPoolGrad)
	register((*compiler).moments)
	register((*compiler).normalize)
	register((*compiler).normalizeGradSums)
	register((*compiler).normalizeGradInput)
	register((*compiler).softmaxLoss)
	register((*compiler).tick)
	register((*compiler).intConv)
	register((*compiler).intAdd)
	register((*compiler).intAvgPool)
	register((*compiler).quantize)
	register((*compiler).dequantize)
}

// parallel appends a stage.
func (c *compiler) parallel(tasks int, run func(w *worker, task int)) *stage {
	s := &stage{tasks: tasks, run: run, exact: c.exact}
	c.program.stages = append(c.program.stages, s)
	return s
}

// serial appends a stage of one task.
func (c *compiler) serial(run func()) *stage { return c.parallel(1, func(*worker, int) { run() }) }

// grain is the number of values in a task that does little with each. It takes a few microseconds.
const grain = 16 << 10

// spans appends a stage that goes through n items in runs of the given size.
func (c *compiler) spans(n, size int, run func(w *worker, lo, hi int)) *stage {
	size = max(size, 1)
	return c.parallel(ceilDiv(n, size), func(w *worker, task int) { run(w, task*size, min(n, (task+1)*size)) })
}

func floats(t *kernels.Tensor) []float32 { return host.View[float32](t) }
func int8s(t *kernels.Tensor) []int8     { return host.View[int8](t) }

// linear is the floor that changes nothing.
var linear = float32(math.Inf(-1))

// floor expresses an activation as the least value that it lets through.
func floor(a kernels.Activation) float32 {
	if a == kernels.Linear {
		return linear
	}
	return 0
}

// ceiling is the most that an activation lets through, or zero if it has no limit.
func ceiling(a kernels.Activation) float32 {
	if a == kernels.ReLU6 {
		return 6
	}
	return 0
}

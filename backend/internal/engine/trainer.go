package engine

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"pith/backend/internal/model"
	"pith/backend/internal/optim"
	"pith/kernels"
)

// Trainer runs training steps on a device. Each Run gathers the batch at the cursor, goes forward and backward,
// updates the weights, logs its scores and moves the clock, with no help from the host.
//
// Steps that differ in their work, such as those that only accumulate, have programs of their own. The host counts
// the steps too, so it chooses among them without waiting for the device.
type Trainer struct {
	*machine
	options TrainOptions
	// learned holds what the optimizer updates, and running what the batch norms do.
	learned    []*group
	running    group
	rates, log *kernels.Tensor
	// hits logs the top-k accuracy, if that is asked for.
	hits *kernels.Tensor
	// ledger is nil where gradients go straight to the optimizer.
	ledger *kernels.Tensor
	// saved is the running statistics after the last batch that did not overflow. It is there with a loss scale.
	saved   *kernels.Tensor
	factors []*factors
	// constraints keeps masks and shared weights, and centres is its part of the State.
	constraints map[*group]constraints
	centres     map[string]*model.Tensor
	// slimming holds the factors of that penalty, for the groups that have one.
	slimming map[*group]*kernels.Tensor
	// taught picks the student's classes from a teacher's logits.
	taught routing
	// These are there with a group: the clock of the log, a log of the rank's own scores, and by the size of the batch
	// the ops that average the running statistics.
	logClock, ownLog *kernels.Tensor
	averaging        map[int][]kernels.Op

	course course
	// variants describes each of the machine's programs.
	variants []variant
	// step is the clock's. moved says that it has been set since the last Run.
	step  int
	moved bool
	// before holds the running statistics from before the step in hand.
	before []byte
}

// TrainOptions describe a Trainer.
type TrainOptions struct {
	// Batches lists the sizes that Run will be given.
	Batches   []int
	Precision kernels.Precision
	// Picks is the most rows that SetPicks will be given.
	Picks int
	// Rates holds the learning rate of each step. An update of several steps takes that of its last.
	Rates []float32
	// StepsPerEpoch says where epochs end.
	StepsPerEpoch int
	Update        optim.Options
	Smoothing     float32
	// Teacher is optional.
	Teacher *Teacher
	// TopK, unless it is zero, is how many guesses Hits allows.
	TopK int
	// Seed decides what dropout drops, and the levels of gradient freezing.
	Seed uint32
	// State, if set, is what an earlier Trainer's State returned.
	State map[string]*model.Tensor
	// Group, if set, is ranks that all make the same calls of a Trainer with the same options. Batches are still whole
	// ones, and Log is of those, but each rank's picks are only its Rows of each batch.
	Group    kernels.Group
	Parallel Parallel
}

// NewTrainer compiles the training step of a valid float model.
func NewTrainer(device kernels.Device, m *model.Model, images *Images, o TrainOptions) (*Trainer, error) {
	if m.Quantized() {
		return nil, errors.New("an int8 model cannot be trained; train the float model, and quantize it again")
	} else if err := o.Parallel.Check(); err != nil {
		return nil, err
	}
	c, err := newMachine(device, m, images, o.Precision, o.Picks)
	if err != nil {
		return nil, err
	}
	c.training, c.seed, c.ranks = true, o.Seed, o.Group
	if o.Precision == kernels.Float16 {
		o.Update.Scale = cmp.Or(o.Update.Scale, optim.UsualScale())
	}
	levels, groups := o.Update.Freezing.Split(m, o.Update.Frozen)
	t := &Trainer{machine: c, options: o, course: newCourse(o, groups), moved: true}
	c.firm = t.firmOps
	if t.sortOperands(levels); len(t.learned) == 0 {
		return nil, errors.New("the model has no weights to train, or all of them are frozen")
	}
	for _, g := range t.groups() {
		t.addWeights(g)
	}
	t.addSlimming()
	if err := cmp.Or(t.addOptimizer(), t.addTeacher()); err != nil {
		return nil, err
	}
	t.rates = c.statics.constant(floats(kernels.F32, o.Rates, len(o.Rates)))
	t.log = c.statics.zeros(kernels.F32, len(o.Rates), kernels.ScoreLen)
	if o.Group != nil {
		t.logClock, t.ownLog = c.statics.zeros(kernels.I32, kernels.ClockLen), c.statics.zeros(kernels.F32, t.log.Shape...)
		t.averaging = map[int][]kernels.Op{}
	}

	t.variants = t.course.variants(o.Batches, len(t.factors) > 0)
	numbers := make([]int, len(t.variants))
	for i := range numbers {
		numbers[i] = i
	}
	err = c.compile(numbers, func(i int) ([]kernels.Op, []*kernels.Tensor, error) {
		ops, err := t.program(t.variants[i])
		return ops, nil, err
	})
	if err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

func (t *Trainer) groups() []*group { return append(slices.Clone(t.learned), &t.running) }

// backward builds the graph from a gathered batch to its scores and to the gradient of every operand that learns at
// the variant's level of gradient freezing. The answers are a teacher's, or nil.
func (t *Trainer) backward(gather *kernels.Gather, answers *kernels.Tensor, v variant) (f *forward, scores node, grads []node, err error) {
	f = t.forward(gather.X, t.shareOf(v))
	var scale node
	if t.scaled() {
		scale = f.leaf(t.lossScale())
	}
	if output := t.model.Output(); answers != nil {
		f.values[output] = f.distil(t.options.Teacher, f.leaf(answers), scale, f.values[output])
	}
	losses := f.losses(t.options.Smoothing, scale, f.leaf(gather.Targets))

	// Gorgonia refuses a loss that depends on no parameter, as that of a frozen head might. So it is asked for
	// every gradient, and lowering drops those that nothing needs.
	var parameters []node
	for i := range t.model.Layers {
		for _, r := range []role{filters, bias, affine, learned} {
			if n := f.operand(&t.model.Layers[i], r); n != nil {
				parameters = append(parameters, n)
			}
		}
	}
	all, err := f.differentiate(losses, parameters)
	if err != nil {
		return nil, nil, nil, err
	}
	for _, g := range t.learning(v.level) {
		for i, o := range g.members {
			grad := all[slices.Index(parameters, f.leaf(t.operands[o.operandKey]))]
			// For one image, a constant's gradient may be that of a value too. It would then be in use for longer on
			// some ranks than on others, and their buckets would leave in different orders.
			if t.ranks != nil && o.role == learned {
				grad = f.function(kernels.Function{Kind: kernels.Line, Alpha: 1}, grad)
			}
			grads = append(grads, f.into(g.within(&t.statics, g.written(), i), grad))
		}
	}
	return f, losses[0], grads, nil
}

// learning returns the groups that learn at a level.
func (t *Trainer) learning(level int) []*group {
	return slices.DeleteFunc(slices.Clone(t.learned), func(g *group) bool { return g.level < level })
}

// optimized returns those of them whose gradients this rank turns into updates.
func (t *Trainer) optimized(level int) []*group {
	if t.follows() {
		return nil
	}
	return t.learning(level)
}

func (t *Trainer) labelledGather(batch int) *kernels.Gather {
	gather := t.gather(batch)
	gather.Labels, gather.Targets = t.images.labels, kernels.NewTensor(kernels.I32, batch)
	return gather
}

func (t *Trainer) program(v variant) ([]kernels.Op, error) {
	_, rows := Rows(v.batch, t.ranks)
	gather := t.labelledGather(rows)
	ops, answers := []kernels.Op{gather}, (*kernels.Tensor)(nil)
	if t.teacher != nil {
		var asking []kernels.Op
		asking, answers = t.ask(gather.X)
		ops = append(ops, asking...)
	}
	f, scores, grads, err := t.backward(gather, answers, v)
	if err != nil {
		return nil, err
	}
	if v.work == estimate {
		return append(ops, t.estimates(f)...), nil
	}
	if t.ranks != nil {
		f.into(t.statics.zeros(kernels.F32, f.shape(scores)...), scores)
	}
	ops, logged := append(ops, f.lower(append(grads, scores)...)...), f.tensor(scores)
	if t.ranks != nil {
		ops, logged = t.exchange(ops, f.share, v.level, logged)
	}
	for _, g := range t.optimized(v.level) {
		ops = slices.Concat(ops, t.slim(g), t.project(g, g.grads, nil))
	}
	if t.ledger != nil {
		judged := kernels.NewTensor(kernels.F32, logged.Shape...)
		ops, logged = append(ops, t.bookkeeping(v, logged, judged)...), judged
	}
	if v.work == update {
		for _, g := range t.learning(v.level) {
			ops = append(ops, t.advance(g)...)
		}
	}
	return append(t.countHits(ops, f, gather.Targets), t.tick(f.tensor(scores), logged)...), nil
}

// SetPicks chooses the images of the coming steps, as rows of kernels.PickLen.
func (t *Trainer) SetPicks(picks []int32) error { return kernels.Upload(t.picks, picks) }

// Seek sets the clock: the next batch starts at a row of the picks, and is that step of the run.
func (t *Trainer) Seek(cursor, step int) error {
	if t.step, t.moved = step, true; t.logClock != nil {
		if err := kernels.Upload(t.logClock, []int32{kernels.ClockStep: int32(step)}); err != nil {
			return err
		}
	}
	return t.machine.Seek(cursor, step)
}

// Run starts the next step, on a batch of one of the sizes. It may return before the device has finished. After
// kernels.ErrHalted, the step has not happened.
func (t *Trainer) Run(batch int) error {
	if !slices.Contains(t.options.Batches, batch) {
		return fmt.Errorf("no program was built for a batch of %d", batch)
	} else if t.step < 0 || t.step >= len(t.options.Rates) {
		return fmt.Errorf("step %d lies outside the %d steps of the run", t.step, len(t.options.Rates))
	}
	// A new run may start from the state of one that was halfway through an update. Those sums are not its own.
	if t.moved && t.ledger != nil && t.course.opens(t.step) {
		if err := t.ledger.Buffer.Write(t.ledger.Offset+kernels.LedgerImages*kernels.F32.Size(), kernels.FloatBytes(kernels.F32, []float32{0})); err != nil {
			return err
		}
	}
	if len(t.factors) > 0 && t.step%t.options.Update.Curvature.Frequency == 0 {
		if err := t.refreshFactors(batch); err != nil {
			return err
		}
	}
	if err := t.runWhole(t.course.at(t.step, batch)); err != nil {
		return err
	}
	t.step, t.moved = t.step+1, false
	return nil
}

func (t *Trainer) run(v variant) error { return t.programs[slices.Index(t.variants, v)].Run() }

// Log waits for the device, and returns the summed scores of a range of steps, as rows of kernels.ScoreLen. It fails
// if the updates keep overflowing.
func (t *Trainer) Log(from, to int) ([]float32, error) {
	rows := make([]float32, (to-from)*kernels.ScoreLen)
	if err := t.log.Buffer.Read(t.log.Offset+from*kernels.ScoreLen*kernels.F32.Size(), kernels.Cast[uint8](rows)); err != nil {
		return nil, err
	}
	return rows, t.checkOverflows()
}

// Weights returns all the model's tensors as they are now.
func (t *Trainer) Weights() (map[string]*model.Tensor, error) {
	weights := maps.Clone(t.model.Weights) // the frozen ones stay
	for _, g := range t.groups() {
		if err := g.download(g.weights, t.model, "", weights); err != nil {
			return nil, err
		}
	}
	return weights, nil
}

// Gradients returns those of the last step, times any loss scale, named and shaped as the learned tensors.
func (t *Trainer) Gradients() (map[string]*model.Tensor, error) {
	grads := map[string]*model.Tensor{}
	for _, g := range t.learned {
		if err := g.download(g.grads, t.model, "", grads); err != nil {
			return nil, err
		}
	}
	return grads, nil
}

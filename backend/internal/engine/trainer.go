package engine

import (
	"errors"
	"slices"

	"pith/backend/internal/model"
	"pith/backend/internal/optim"
	"pith/kernels"
)

// Trainer runs training steps on a device. Each Run gathers the batch at the cursor, goes forward and backward,
// updates the weights, logs its scores and moves the clock, with no help from the host.
type Trainer struct {
	*machine
	options TrainOptions
	// filters and vectors are learned, and differ in type and in weight decay. running is the batch norms' own.
	filters, vectors, running group
	// grads holds the place of each learned operand's gradient.
	grads      map[operandKey]*kernels.Tensor
	rates, log *kernels.Tensor
}

// TrainOptions describe a Trainer.
type TrainOptions struct {
	// Batches lists the sizes that Run will be given.
	Batches   []int
	Precision kernels.Precision
	// Picks is the most rows that SetPicks will be given.
	Picks int
	// Rates holds the learning rate of each step.
	Rates []float32
	// StepsPerEpoch says where epochs end.
	StepsPerEpoch int
	Update        optim.Options
	Smoothing     float32
	// Seed decides what dropout drops.
	Seed uint32
	// State, if set, is what an earlier Trainer's State returned.
	State map[string]*model.Tensor
}

// ErrState is the error for a State that another model or optimizer gave.
var ErrState = errors.New("the optimizer's state does not fit this model and optimizer")

// NewTrainer compiles the training step of a valid float model.
func NewTrainer(device kernels.Device, m *model.Model, images *Images, o TrainOptions) (*Trainer, error) {
	if m.Quantized() {
		return nil, errors.New("an int8 model cannot be trained; train the float model, and quantize it again")
	}
	c, err := newMachine(device, m, images, o.Precision, o.Picks)
	if err != nil {
		return nil, err
	}
	c.training, c.seed = true, o.Seed
	t := &Trainer{machine: c, options: o, grads: map[operandKey]*kernels.Tensor{}}
	groups := map[role]*group{filters: &t.filters, bias: &t.vectors, affine: &t.vectors, learned: &t.vectors, running: &t.running, fixed: &t.running}
	for i := range m.Layers {
		for _, o := range c.layout.operands(&m.Layers[i]) {
			groups[o.role].add(o)
		}
	}
	for _, member := range slices.Concat(t.filters.members, t.vectors.members) {
		for _, name := range member.sources {
			if o.State != nil && (o.State[name] == nil || len(o.State[name].F32) != m.Weights[name].Len()) {
				return nil, ErrState
			}
		}
	}
	t.addGroup(&t.filters, o.Precision.DType(), true)
	t.addGroup(&t.vectors, kernels.F32, true)
	t.addGroup(&t.running, kernels.F32, false)
	t.rates = c.statics.constant(floats(kernels.F32, o.Rates, len(o.Rates)))
	t.log = c.statics.zeros(kernels.F32, len(o.Rates), kernels.ScoreLen)
	if err := c.compile(o.Batches, t.step); err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

// addGroup gives a group its lists. The layers read it, and write its gradients, as the type.
func (t *Trainer) addGroup(g *group, dtype kernels.DType, learned bool) {
	weights := g.pack(t.model.Weights)
	g.weights = t.statics.add(floats(kernels.F32, weights, g.len))
	read := g.weights
	if dtype != kernels.F32 {
		g.rounded = t.statics.add(floats(dtype, weights, g.len))
		read = g.rounded
	}
	if learned {
		g.grads = t.statics.zeros(dtype, g.len)
		if t.options.State == nil {
			g.velocity = t.statics.zeros(kernels.F32, g.len)
		} else {
			g.velocity = t.statics.add(floats(kernels.F32, g.pack(t.options.State), g.len))
		}
	}
	for i, o := range g.members {
		t.operands[o.operandKey] = t.statics.within(read, g.starts[i], o.shape)
		if learned {
			t.grads[o.operandKey] = t.statics.within(g.grads, g.starts[i], o.shape)
		}
	}
}

// backward builds the graph from a gathered batch to its scores and to the gradient of every learned operand.
func (t *Trainer) backward(gather *kernels.Gather) (g *graph, scores node, grads []node, err error) {
	f := t.forward(gather.X)
	losses := f.losses(t.options.Smoothing, f.leaf(gather.Targets))

	members := slices.Concat(t.filters.members, t.vectors.members)
	parameters := make([]node, len(members))
	for i, o := range members {
		parameters[i] = f.leaf(t.operands[o.operandKey])
	}
	if grads, err = f.differentiate(losses, parameters); err != nil {
		return nil, nil, nil, err
	}
	for i, o := range members {
		grads[i] = f.into(t.grads[o.operandKey], grads[i])
	}
	return f.graph, losses[0], grads, nil
}

func (t *Trainer) labelledGather(batch int) *kernels.Gather {
	gather := t.gather(batch)
	gather.Labels, gather.Targets = t.images.labels, kernels.NewTensor(kernels.I32, batch)
	return gather
}

func (t *Trainer) step(batch int) ([]kernels.Op, []*kernels.Tensor, error) {
	gather := t.labelledGather(batch)
	g, scores, grads, err := t.backward(gather)
	if err != nil {
		return nil, nil, err
	}
	ops := slices.Concat([]kernels.Op{gather}, g.lower(append(grads, scores)...))
	update := func(g *group, decay float32) {
		if g.len > 0 {
			ops = append(ops, &kernels.SGD{
				Momentum: t.options.Update.Momentum, Nesterov: t.options.Update.Nesterov, Decay: decay, Rates: t.rates, Clock: t.clock,
				Grad: g.grads, Weights: g.weights, Velocity: g.velocity, Rounded: g.rounded,
			})
		}
	}
	update(&t.filters, t.options.Update.WeightDecay)
	if t.options.Update.DecayAll {
		update(&t.vectors, t.options.Update.WeightDecay)
	} else {
		update(&t.vectors, 0)
	}
	return append(ops, &kernels.Tick{Scores: g.tensor(scores), Clock: t.clock, Log: t.log}), nil, nil
}

// SetPicks chooses the images of the coming steps, as rows of kernels.PickLen.
func (t *Trainer) SetPicks(picks []int32) error { return kernels.Upload(t.picks, picks) }

// Log waits for the device, and returns the summed scores of a range of steps, as rows of kernels.ScoreLen.
func (t *Trainer) Log(from, to int) ([]float32, error) {
	rows := make([]float32, (to-from)*kernels.ScoreLen)
	return rows, t.log.Buffer.Read(t.log.Offset+from*kernels.ScoreLen*kernels.F32.Size(), kernels.Cast[uint8](rows))
}

// Weights returns all the model's tensors as they are now.
func (t *Trainer) Weights() (map[string]*model.Tensor, error) {
	return t.download(func(g *group) *kernels.Tensor { return g.weights })
}

// State returns all that the optimizer needs to go on exactly, on any device.
func (t *Trainer) State() (map[string]*model.Tensor, error) {
	return t.download(func(g *group) *kernels.Tensor { return g.velocity })
}

// Gradients returns those of the last step, named and shaped as the learned tensors.
func (t *Trainer) Gradients() (map[string]*model.Tensor, error) {
	return t.download(func(g *group) *kernels.Tensor { return g.grads })
}

func (t *Trainer) download(list func(*group) *kernels.Tensor) (map[string]*model.Tensor, error) {
	tensors := map[string]*model.Tensor{}
	for _, g := range []*group{&t.filters, &t.vectors, &t.running} {
		if list(g) != nil {
			if err := g.download(list(g), t.model, tensors); err != nil {
				return nil, err
			}
		}
	}
	return tensors, nil
}

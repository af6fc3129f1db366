// Package engine compiles a model into a static program for a device. It has four stages:
//
//  1. Layout widens channel counts to those at which the device is fast, and rearranges weights to match.
//  2. The layers become ops in a gorgonia graph, and gorgonia derives the backward graph from their gradients.
//  3. The graph becomes a list of kernel ops, and neighbours are fused.
//  4. The memory plan gives every intermediate tensor a place in one arena, reusing what has died.
//
// A Trainer runs whole steps, from choosing the batch to updating the weights, and a Predictor runs inference. Each
// has a program for every batch size that it needs, and those programs share their weights and their arena.
package engine

import (
	"fmt"
	"slices"

	"pith/backend/internal/model"
	"pith/kernels"
)

// machine is what a Trainer and a Predictor have in common: programs that read batches of images, and their memory.
type machine struct {
	device    kernels.Device
	model     *model.Model
	layout    layout
	precision kernels.Precision
	images    *Images
	// training turns dropout on, and seed decides what it drops.
	training bool
	seed     uint32
	// teacher, if set, is another model that runs inside this one's programs. It has only static tensors of its own.
	teacher *machine
	// ranks, if set, run the same programs on their own shares of each batch.
	ranks kernels.Group
	// firm, if set, counts the ops at the end of a program that must not be halted.
	firm func([]kernels.Op) int

	// statics holds the tensors that outlive a run, and operands those of them that belong to layers.
	statics             statics
	operands            map[operandKey]*kernels.Tensor
	table, picks, clock *kernels.Tensor
	// changes and standard are there for augmented images.
	changes, standard *kernels.Tensor

	arena      kernels.Buffer
	arenaBytes int
	programs   map[int]kernels.Program
	// compiled holds the ops of each program, and owners the layer that each came from.
	compiled [][]kernels.Op
	owners   map[kernels.Op]string
}

func newMachine(device kernels.Device, m *model.Model, images *Images, precision kernels.Precision, picks int) (*machine, error) {
	if s := m.Input.Shape; s.C != images.shape.C || s != images.shape && !images.Augmented {
		return nil, fmt.Errorf("the model takes images of the shape %v, not %v", s, images.shape)
	}
	dtype := precision.DType()
	if m.Quantized() {
		dtype = kernels.I8
	}
	layout, err := newLayout(m, device.Traits(), dtype)
	if err != nil {
		return nil, err
	}
	c := &machine{
		device: device, model: m, layout: layout, precision: precision, images: images,
		operands: map[operandKey]*kernels.Tensor{}, programs: map[int]kernels.Program{}, owners: map[kernels.Op]string{},
	}
	c.table = c.statics.constant(pixelTable(m.Input, precision.DType()))
	c.picks = c.statics.zeros(kernels.I32, picks, kernels.PickLen)
	c.clock = c.statics.zeros(kernels.I32, kernels.ClockLen)
	if images.Augmented {
		c.changes = c.statics.zeros(kernels.F32, picks, kernels.ChangeLen)
		c.standard = c.statics.constant(floats(kernels.F32, slices.Concat(m.Input.Mean, m.Input.Std), 2, m.Input.Shape.C))
	}
	return c, nil
}

// gather returns the op that starts a program.
func (c *machine) gather(batch int) *kernels.Gather {
	s := c.layout[model.InputName]
	return &kernels.Gather{
		Images: c.images.pixels, Picks: c.picks, Clock: c.clock, Table: c.table,
		X: kernels.NewTensor(c.table.Type, batch, s.H, s.W, s.padded),
	}
}

// augment puts an Augment in the place of a program's Gather, if the images need one.
func (c *machine) augment(ops []kernels.Op) {
	for i, op := range ops {
		if g, ok := op.(*kernels.Gather); ok && c.changes != nil {
			ops[i] = &kernels.Augment{
				BGR: c.model.Input.Color == "bgr", Images: g.Images, Picks: g.Picks, Changes: c.changes, Clock: g.Clock,
				Standard: c.standard, X: g.X, Labels: g.Labels, Targets: g.Targets,
			}
		}
	}
}

// SetChanges says how the images of the picks are augmented, as rows of kernels.ChangeLen.
func (c *machine) SetChanges(changes []float32) error {
	if c.changes == nil {
		return nil
	}
	return kernels.Upload(c.changes, changes)
}

// compile builds a program for each key, and places the static tensors. build returns the ops of one, and the
// tensors that the host reads when it has run.
func (c *machine) compile(keys []int, build func(key int) (ops []kernels.Op, results []*kernels.Tensor, err error)) error {
	lists, results := make([][]kernels.Op, len(keys)), make([][]*kernels.Tensor, len(keys))
	for i, key := range keys {
		var err error
		if lists[i], results[i], err = build(key); err != nil {
			return err
		}
		c.augment(lists[i])
	}
	if err := c.statics.place(c.device); err != nil {
		return err
	}
	if c.teacher != nil {
		if err := c.teacher.statics.place(c.device); err != nil {
			return err
		}
	}
	var planned []*kernels.Tensor
	for i := range lists {
		lists[i] = fuse(lists[i], results[i], c.device.Traits().Fusions)
		tensors, bytes := plan(lists[i], results[i], c.device.Traits().Overlaps)
		planned, c.arenaBytes = append(planned, tensors...), max(c.arenaBytes, bytes)
	}
	var err error
	if c.arena, err = c.device.Alloc(c.arenaBytes); err != nil {
		return err
	}
	for _, t := range planned {
		t.Buffer = c.arena
	}
	for i, key := range keys {
		options := kernels.Options{TF32: c.precision == kernels.TF32, Group: c.ranks}
		if c.firm != nil {
			options.Firm = c.firm(lists[i])
		}
		program, err := c.device.Compile(lists[i], options)
		if err != nil {
			return err
		}
		c.programs[key] = program
	}
	c.compiled = lists
	return nil
}

// Seek sets the clock: the next batch starts at a row of the picks, and is that step of the run.
func (c *machine) Seek(cursor, step int) error {
	return kernels.Upload(c.clock, []int32{kernels.ClockCursor: int32(cursor), kernels.ClockStep: int32(step)})
}

// Bytes returns the device memory that the weights, the optimizer and the intermediate tensors take.
func (c *machine) Bytes() int {
	bytes := c.statics.bytes + c.arenaBytes
	if c.teacher != nil {
		bytes += c.teacher.Bytes()
	}
	return bytes
}

// Close frees the device's memory.
func (c *machine) Close() {
	_ = c.device.Wait() // an error here belongs to work whose result nobody wants
	for _, program := range c.programs {
		program.Free()
	}
	if c.arena != nil {
		c.arena.Free()
	}
	if c.teacher != nil {
		c.teacher.Close()
	}
	c.statics.free()
}

package cpu

import (
	"errors"
	"slices"

	"pith/kernels"
	"pith/kernels/host"
)

// The first layers of a model have large tensors and few weights. A batch that goes through them one op at a time
// leaves the cache between any two, and the threads meet after each. Inference treats every image apart, so there a
// thread can instead take a slice of a few images through all those ops, in memory of its own.

const (
	// sliceBytes bounds a slice's largest tensor, unless that of one image is larger.
	sliceBytes = 128 << 10
	// Filters up to nearBytes stay in the cache from one slice to the next.
	nearBytes = 32 << 10
)

// A lane is one thread's copy of the plan for a slice.
type lane struct {
	device  *device
	tensors arena
	twins   twins
	stages  []*stage
}

func (l *lane) free() {
	l.tensors.free()
	l.device.shared.free()
}

// opening is the ops that run in slices.
type opening struct {
	ops   []kernels.Op
	clock *kernels.Tensor
	// made lists what they write, and kept those of them that outlive the slices.
	made, kept []*kernels.Tensor
	// images is the size of the batch, and each that of a slice.
	images, each int
}

// apart reports whether an op treats each image on its own, and returns its filters if it has any.
func apart(op kernels.Op) (w *kernels.Tensor, ok bool) {
	switch o := op.(type) {
	case *kernels.Conv:
		return o.W, true
	case *kernels.IntConv:
		return o.W, true
	case *kernels.Add, *kernels.Normalize, *kernels.MaxPool, *kernels.AvgPool, *kernels.Map, *kernels.Combine, *kernels.Reduce,
		*kernels.Concat, *kernels.Route, *kernels.IntAdd, *kernels.IntAvgPool, *kernels.Quantize, *kernels.Dequantize:
		return nil, true
	}
	return nil, false
}

func operands(op kernels.Op) (reads, writes []*kernels.Tensor) {
	reads, writes = op.Operands()
	missing := func(t *kernels.Tensor) bool { return t == nil }
	return slices.DeleteFunc(reads, missing), slices.DeleteFunc(writes, missing)
}

// findOpening returns the ops from the start of a program that gain by running in slices, or nil.
func findOpening(ops []kernels.Op, threads int) *opening {
	if len(ops) == 0 {
		return nil
	}
	gather, ok := ops[0].(*kernels.Gather)
	if !ok || gather.Targets != nil || !gather.X.Scratch || gather.X.Type.Half() {
		return nil
	}
	o := &opening{ops: ops[:1], clock: gather.Clock, made: []*kernels.Tensor{gather.X}, images: gather.X.Shape[0]}
	largest := 0
	for _, op := range ops[1:] {
		reads, writes := operands(op)
		w, ok := apart(op)
		if !ok || len(writes) != 1 || writes[0].Shape[0] != o.images || len(halvesOf(op)) > 0 ||
			slices.ContainsFunc(reads, func(t *kernels.Tensor) bool { return !t.Constant && !slices.Contains(o.made, t) }) {
			break
		}
		y := writes[0]
		largest = max(largest, y.Bytes()/o.images)
		each := sliceSize(o.images, largest, threads)
		// Larger filters are better read once for many images.
		if w != nil && w.Bytes() > max(nearBytes, (reads[0].Bytes()+y.Bytes())/o.images*each) {
			break
		}
		if o.ops, o.made, o.each = ops[:len(o.ops)+1], append(o.made, y), each; !y.Scratch {
			break
		}
	}
	if o.each == 0 || o.each == o.images {
		return nil
	}
	for _, t := range o.made {
		if !t.Scratch || slices.ContainsFunc(ops[len(o.ops):], reading(t)) {
			o.kept = append(o.kept, t)
		}
	}
	return o
}

func reading(t *kernels.Tensor) func(kernels.Op) bool {
	return func(op kernels.Op) bool {
		reads, _ := op.Operands()
		return slices.Contains(reads, t)
	}
}

// sliceSize returns the largest divisor of the batch that is small enough, and keeps the threads busy for seven eighths
// of the time. It returns zero if there is none.
func sliceSize(images, imageBytes, threads int) int {
	for each := min(images, max(1, sliceBytes/max(1, imageBytes))); each > 0; each-- {
		if count := images / each; images%each == 0 && 8*count >= 7*roundUp(count, threads) {
			return each
		}
	}
	return 0
}

// place gives a lane a twin of the clock, and of each tensor with a slice's images. A twin takes the most recently
// used of the slots whose tensors have died, or the slot of the input that its tensor overwrites.
func (o *opening) place(l *lane) error {
	slotOf, sizes := map[*kernels.Tensor]int{o.clock: 0}, []int{o.clock.Bytes()}
	var free []int
	l.twins = twins{o.clock: kernels.NewTensor(o.clock.Type, o.clock.Shape...)}
	for i, t := range o.made {
		reads, _ := operands(o.ops[i])
		reads = slices.DeleteFunc(reads, func(in *kernels.Tensor) bool {
			return !slices.Contains(o.made, in) || slices.Contains(o.kept, in) || slices.ContainsFunc(o.ops[i+1:], reading(in))
		})
		switch same := slices.IndexFunc(reads, func(in *kernels.Tensor) bool { return in.Buffer == t.Buffer && in.Offset == t.Offset }); {
		case same >= 0:
			slotOf[t] = slotOf[reads[same]]
		case len(free) > 0:
			slotOf[t], free = free[len(free)-1], free[:len(free)-1]
		default:
			slotOf[t], sizes = len(sizes), append(sizes, 0)
		}
		for _, in := range reads {
			if slot := slotOf[in]; slot != slotOf[t] && !slices.Contains(free, slot) {
				free = append(free, slot)
			}
		}
		l.twins[t] = kernels.NewTensor(t.Type, slices.Concat([]int{o.each}, t.Shape[1:])...)
		sizes[slotOf[t]] = max(sizes[slotOf[t]], l.twins[t].Bytes())
	}
	offsets := []int{0}
	for i, size := range sizes {
		offsets = append(offsets, offsets[i]+roundUp(size, kernels.Alignment))
	}
	err := l.tensors.grow(offsets[len(sizes)])
	for t, twin := range l.twins {
		twin.Buffer, twin.Offset = l.tensors.buffer, offsets[slotOf[t]]
	}
	return err
}

// newLane plans the opening for one thread. Every lane lays the same constants out alike, so they share one copy.
func (c *compiler) newLane(o *opening) error {
	l := &lane{device: &device{micro: c.micro, team: &team{workers: c.team.workers[:1]}}}
	c.program.lanes = append(c.program.lanes, l)
	if err := o.place(l); err != nil {
		return err
	}
	own := &compiler{device: l.device, program: c.program}
	var err error
	for _, op := range o.ops {
		own.sharedPlan.used, own.localPlan.used = 0, 0
		err = errors.Join(err, own.compile(l.twins.into(op)))
	}
	l.stages, c.program.stages = c.program.stages, nil
	c.setup, c.constantPlan, c.localPlan = own.setup, own.constantPlan, own.localPlan
	return errors.Join(err, l.device.shared.grow(own.sharedPlan.most))
}

// inSlices plans the opening of a program, if it has one, and returns how many ops that took care of. Whatever goes
// wrong is left to the ordinary plan, which reports it for the op's own tensors.
func (c *compiler) inSlices(ops []kernels.Op) int {
	o := findOpening(ops, len(c.team.workers))
	if o == nil {
		return 0
	}
	for range c.team.workers {
		if c.newLane(o) != nil {
			c.program.freeLanes()
			c.setup, c.constantPlan = nil, floorPlan{}
			return 0
		}
	}
	lanes, clock, gather := c.program.lanes, int32s(o.clock), ops[0].(*kernels.Gather)
	c.parallel(o.images/o.each, func(w *worker, slice int) {
		l := lanes[slices.Index(c.team.workers, w)]
		int32s(l.twins[o.clock])[kernels.ClockCursor] = clock[kernels.ClockCursor] + int32(slice*o.each)
		for _, s := range l.stages {
			s.alone(w)
		}
		for _, t := range o.kept {
			part := host.View[uint8](l.twins[t])
			copy(host.View[uint8](t)[slice*len(part):], part)
		}
	}).check = func() error {
		return checkPicks(int32s(gather.Picks), int(clock[kernels.ClockCursor]), o.images, gather.Images.Shape[0])
	}
	c.program.stages[0].exact = true // each of the lanes' stages says for itself
	return len(o.ops)
}

func (p *program) freeLanes() {
	for _, l := range p.lanes {
		l.free()
	}
	p.lanes = nil
}

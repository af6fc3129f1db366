//go:build pith_cuda

package cuda

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"gorgonia.org/cu"

	"pith/kernels"
	"pith/kernels/cuda/internal/capture"
	"pith/kernels/cuda/internal/schedule"
)

// program is a CUDA graph, and the memory that its launches use.
type program struct {
	device   *device
	graph    *capture.Graph
	builder  *builder
	operands map[*buffer]bool
}

func (d *device) Compile(ops []kernels.Op, options kernels.Options) (kernels.Program, error) {
	p := &program{device: d, builder: d.newBuilder(options), operands: map[*buffer]bool{}}
	if err := d.thread.do(func() error { return p.compile(ops) }); err != nil {
		p.Free()
		return nil, err
	}
	return p, nil
}

func (p *program) compile(ops []kernels.Op) error {
	d, b := p.device, p.builder
	d.programs[p] = true
	// Choosing a route runs trials, in the workspaces that earlier programs may still be using.
	if err := d.wait(); err != nil {
		return err
	}
	for i, op := range ops {
		if err := p.admit(op); err != nil {
			return fmt.Errorf("op %d (%T): %w", i, op, err)
		}
	}
	slots := schedule.Plan(ops)
	launches := make([]func() error, len(ops))
	// The convolutions come last, so that NVRTC works on all the other ops' kernels while those are being timed.
	for _, convolutions := range []bool{false, true} {
		for i, op := range ops {
			if kernels.WorkOf(op).MACs > 0 != convolutions {
				continue
			}
			if launches[i] = b.collect(slots[i].Stream, func() { b.lower(op) }); b.err != nil {
				return fmt.Errorf("op %d (%T): %w", i, op, b.err)
			}
		}
	}
	if err := b.link(); err != nil {
		return err
	}
	var err error
	p.graph, err = d.record(slots, launches)
	return err
}

// admit checks where an op's tensors lie. A stray address would not fail at once, and would end the CUDA context.
func (p *program) admit(op kernels.Op) error {
	gather, _ := op.(*kernels.Gather)
	for _, t := range slices.Concat(op.Operands()) {
		if t == nil {
			continue
		}
		b, ok := t.Buffer.(*buffer)
		if !ok || b.device != p.device || t.Offset%kernels.Alignment != 0 {
			return fmt.Errorf("the tensor %v is not at an aligned place in a buffer of this device", t)
		}
		if err := b.holds(t.Offset, t.Bytes()); err != nil {
			return fmt.Errorf("the tensor %v: %w", t, err)
		}
		if t.Len() > math.MaxInt32 && (gather == nil || t != gather.Images) {
			return fmt.Errorf("the tensor %v has more than 2^31 values; use a smaller batch", t)
		}
		p.operands[b] = true
	}
	return nil
}

// record captures the launches of all ops as one graph. The events only become its edges.
func (d *device) record(slots []schedule.Slot, launches []func() error) (*capture.Graph, error) {
	// Event i marks the end of op i. One more serves to fork the other streams from the main one, and to join them again.
	events := make([]cu.Event, len(slots)+1)
	for i := range events {
		var err error
		if events[i], err = cu.MakeEvent(cu.DisableTiming); err != nil {
			return nil, failure("create an event", err)
		}
		defer cu.DestroyEvent(&events[i]) //nolint:errcheck // nothing could be done about it
	}
	order := func(first, second cu.Stream) error {
		event := events[len(slots)]
		return failure("order its streams", cmp.Or(event.Record(first), second.Wait(event, 0)))
	}
	main := &d.streams[schedule.Main]
	return d.driver.Record(main.raw(), func() (err error) {
		for i, other := range d.streams {
			if i == schedule.Main || !slices.ContainsFunc(slots, func(slot schedule.Slot) bool { return slot.Stream == i }) {
				continue
			}
			if err := order(main.Stream, other.Stream); err != nil {
				return err
			}
			defer func() { err = cmp.Or(err, order(other.Stream, main.Stream)) }()
		}
		for i, slot := range slots {
			s := d.streams[slot.Stream].Stream
			for _, after := range slot.After {
				if after != schedule.None {
					err = cmp.Or(err, failure("order its streams", s.Wait(events[after], 0)))
				}
			}
			if err = cmp.Or(err, launches[i](), failure("order its streams", events[i].Record(s))); err != nil {
				return fmt.Errorf("op %d: %w", i, err)
			}
		}
		return nil
	})
}

func (p *program) Run() error {
	return p.device.thread.do(func() error {
		if !p.device.programs[p] {
			return errors.New("the program has been freed")
		}
		for b := range p.operands {
			if !p.device.buffers[b] {
				return errors.New("a buffer that the program uses has been freed")
			}
		}
		if comm := p.builder.comm; comm != nil {
			if err := comm.Err(); err != nil {
				return err
			}
			p.device.exchanging = comm
		}
		return p.device.await(p.graph.Launch) // which blocks once enough work is queued
	})
}

func (p *program) Free() {
	_ = p.device.thread.do(func() error { p.free(); return nil }) // closing the device has freed it
}

func (p *program) free() {
	if !p.device.programs[p] {
		return
	}
	delete(p.device.programs, p)
	_ = p.device.wait() // if the GPU has faulted, the next Wait says so
	if p.graph != nil {
		p.graph.Destroy()
	}
	p.builder.free()
}

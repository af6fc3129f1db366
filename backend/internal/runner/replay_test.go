package runner_test

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"testing"

	"pith/backend/internal/engine"
	"pith/backend/internal/model/modeltest"
	"pith/backend/internal/runner"
	"pith/kernels"
	"pith/kernels/cpu"
	"pith/kernels/grouptest"
)

// Ranks add in another order than one device, so their values differ in the last bit. Where a value is then rounded
// coarsely, by a quantizer or to 16 bits, that bit now and then decides which way it goes, and the runs part for good.
//
// So one device records each rounding of its forward passes, and the ranks follow it: their own values must be close
// to the recorded ones, and they go on with the recorded result. Gradients, weights and ranges stay their own.

// recorded is one run of an op that rounds coarsely.
type recorded struct {
	// compared holds a quantizer's inputs, or else the op's 16-bit results. written holds all that it wrote.
	compared [][]float32
	written  [][]byte
	// rows is the first dimension of its result, which is the batch unless that is a filter.
	rows int
}

// replaying is a device that records its roundings, or follows those of another if it has a group.
type replaying struct {
	kernels.Device
	tape  []recorded
	group kernels.Group
	// furthest is how far the compared values have been from the recorded ones.
	furthest float64
}

// pieces is a program that runs in several parts.
type pieces struct {
	runs     []func() error
	programs []kernels.Program
}

func (p *pieces) Run() error {
	for _, run := range p.runs {
		if err := run(); err != nil {
			return err
		}
	}
	return nil
}

func (p *pieces) Free() {
	for _, program := range p.programs {
		program.Free()
	}
}

// quantizerInputs returns the inputs of an op that quantizes, or nil.
func quantizerInputs(op kernels.Op) (inputs []*kernels.Tensor) {
	switch op.(type) {
	case *kernels.FakeQuantize, *kernels.FakeFilters:
		inputs, _ = op.Operands()
	}
	return inputs
}

func results(op kernels.Op) []*kernels.Tensor {
	_, writes := op.Operands()
	return slices.DeleteFunc(writes, func(t *kernels.Tensor) bool { return t == nil })
}

func halves(op kernels.Op) []*kernels.Tensor {
	return slices.DeleteFunc(results(op), func(t *kernels.Tensor) bool { return !t.Type.Half() })
}

// Compile makes a program of each op of the forward pass, and one of the rest.
func (d *replaying) Compile(ops []kernels.Op, options kernels.Options) (kernels.Program, error) {
	for _, op := range ops {
		for _, t := range slices.Concat(op.Operands()) {
			if t != nil {
				t.Scratch = false
			}
		}
	}
	p := &pieces{}
	for options.Firm = 0; len(ops) > 0; {
		op, n := ops[0], 1
		_, backward := op.(*kernels.SoftmaxLoss)
		if backward {
			n = len(ops)
		}
		program, err := d.Device.Compile(ops[:n], options)
		if err != nil {
			return nil, err
		}
		run := program.Run
		if !backward && len(quantizerInputs(op))+len(halves(op)) > 0 {
			run = func() error { return d.round(op, program) }
		}
		p.runs, p.programs, ops = append(p.runs, run), append(p.programs, program), ops[n:]
	}
	return p, nil
}

func (d *replaying) round(op kernels.Op, program kernels.Program) (err error) {
	writes := results(op)
	own := recorded{rows: writes[0].Shape[0]}
	compare := func(tensors []*kernels.Tensor) {
		for _, t := range tensors {
			values, failed := kernels.DownloadFloats(t)
			own.compared, err = append(own.compared, values), cmp.Or(err, failed)
		}
	}
	compare(quantizerInputs(op))
	if err = cmp.Or(err, program.Run()); own.compared == nil {
		compare(halves(op))
	}
	if d.group == nil {
		for _, t := range writes {
			raw, failed := kernels.Download[uint8](t)
			own.written, err = append(own.written, raw), cmp.Or(err, failed)
		}
		d.tape = append(d.tape, own)
		return err
	} else if len(d.tape) == 0 {
		return errors.New("a rank rounds more often than one device")
	}
	want := d.tape[0]
	d.tape = d.tape[1:]
	for i, values := range own.compared {
		d.furthest = max(d.furthest, modeltest.Distance(values, rowsOf(want.compared[i], len(values), want.rows, d.group), 0))
	}
	for i, t := range writes {
		err = cmp.Or(err, kernels.Upload(t, rowsOf(want.written[i], t.Bytes(), want.rows, d.group)))
	}
	return err
}

// rowsOf returns a rank's part, of a length, of what one device has. That is all of a filter or a range.
func rowsOf[T any](whole []T, length, rows int, group kernels.Group) []T {
	if length == len(whole) {
		return whole
	}
	first, _ := engine.Rows(rows, group)
	return whole[first*len(whole)/rows:][:length]
}

// record trains on one device, which must give what it does when it is not watched. Validation must fit in one batch, so
// that ranks divide it as they do a step.
func record(t *testing.T, j runner.Train, unwatched runner.Trained) []recorded {
	t.Helper()
	device := &replaying{Device: cpu.New(cpu.Options{Threads: 1})}
	r := runner.Local(device)
	defer r.Close()
	if sameRun(t, do(t, r, j), unwatched); len(device.tape) == 0 {
		t.Error("nothing was rounded")
	}
	return device.tape
}

// replay trains on some ranks that follow a tape. Their own values must be nearer to it than a last bit of fp16.
func replay(t *testing.T, size int, j runner.Train, tape []recorded) runner.Trained {
	t.Helper()
	all, errs, furthest := make([]runner.Trained, size), make([]error, size), make([]float64, size)
	grouptest.Run(size, func(group kernels.Group) {
		device, rank := &replaying{Device: cpu.New(cpu.Options{Threads: 1}), tape: tape, group: group}, group.Rank()
		r := runner.Ranked(device, group)
		defer r.Close()
		if all[rank], errs[rank] = runner.Do(t.Context(), r, j, nil); errs[rank] == nil && len(device.tape) > 0 {
			errs[rank] = fmt.Errorf("rank %d left out %d roundings", rank, len(device.tape))
		}
		furthest[rank] = device.furthest
	})
	must(t, errors.Join(errs...))
	if t.Logf("values off by %.2g", slices.Max(furthest)); slices.Max(furthest) > 0x1p-10 {
		t.Errorf("the values that the ranks round are off by %.2g of their length", furthest)
	}
	return all[0]
}

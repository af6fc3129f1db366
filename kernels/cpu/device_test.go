package cpu

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"pith/kernels"
	"pith/kernels/devicetest"
	"pith/kernels/host"
	"pith/kernels/reference"
)

// open returns a device that is closed when the test ends.
func open(t testing.TB, options Options) kernels.Device {
	d := New(options)
	t.Cleanup(func() {
		if err := d.Close(); err != nil {
			t.Error(err)
		}
	})
	return d
}

// A jury runs each program with several counts of threads, and fails unless all of them write the same bits.
// The reference has a seat too when the ops are all integer ones, unless peersOnly is set.
type jury struct {
	kernels.Device
	others    []kernels.Device
	peersOnly bool
}

func newJury(t testing.TB, set string) jury {
	with := func(threads int) kernels.Device { return open(t, Options{Threads: threads, Set: set}) }
	return jury{Device: with(1), others: []kernels.Device{with(2), with(5)}}
}

func (j jury) Compile(ops []kernels.Op, options kernels.Options) (kernels.Program, error) {
	var programs []kernels.Program
	devices := slices.Concat(j.others, []kernels.Device{j.Device})
	if !j.peersOnly && !slices.ContainsFunc(ops, func(op kernels.Op) bool { return !isInteger(op) }) {
		devices = append(devices, reference.New())
	}
	for _, d := range devices {
		p, err := d.Compile(ops, options)
		if err != nil {
			return nil, err
		}
		programs = append(programs, p)
	}
	return newTrial(ops, programs...), nil
}

func isInteger(op kernels.Op) bool {
	reads, writes := op.Operands()
	return slices.ContainsFunc(append(reads, writes...), func(t *kernels.Tensor) bool { return t != nil && t.Type == kernels.I8 })
}

// A trial is programs of the same ops, with the memory that those write.
type trial struct {
	programs []kernels.Program
	outputs  [][]byte
}

func newTrial(ops []kernels.Op, programs ...kernels.Program) trial {
	t := trial{programs: programs}
	for _, op := range ops {
		_, writes := op.Operands()
		for _, tensor := range writes {
			t.outputs = append(t.outputs, host.View[uint8](tensor))
		}
	}
	return t
}

func (t trial) snapshot() []byte { return slices.Concat(t.outputs...) }

func (t trial) restore(snapshot []byte) {
	for _, output := range t.outputs {
		snapshot = snapshot[copy(output, snapshot):]
	}
}

func (t trial) Run() error {
	before := t.snapshot()
	var results [][]byte
	for _, p := range t.programs {
		t.restore(before)
		if err := p.Run(); err != nil {
			return err
		}
		if results = append(results, t.snapshot()); !bytes.Equal(results[0], results[len(results)-1]) {
			return errors.New("the bits depend on the threads or the kernels, or are integers that differ from the reference's")
		}
	}
	return nil
}

func (t trial) Free() {
	for _, p := range t.programs {
		p.Free()
	}
}

// A narrowed device offers only some precisions. One mechanism serves both 16-bit types, and the sets of kernels
// differ in it only by their conversions, so TestConformance and TestRunAllocatesNothing take one type each, on one set.
type narrowed struct {
	kernels.Device
	precisions []kernels.Precision
}

func at(d kernels.Device, precisions ...kernels.Precision) narrowed { return narrowed{d, precisions} }

func (n narrowed) Traits() kernels.Traits {
	traits := n.Device.Traits()
	traits.Precisions = n.precisions
	return traits
}

func TestConformance(t *testing.T) {
	precisions := []kernels.Precision{kernels.FP32, kernels.BFloat16}
	for _, set := range Sets() {
		t.Run(set, func(t *testing.T) { devicetest.Run(t, at(newJury(t, set), precisions...)) })
		precisions = precisions[:1]
	}
}

func BenchmarkOneThread(b *testing.B)  { devicetest.Benchmark(b, open(b, Options{Threads: 1})) }
func BenchmarkAllThreads(b *testing.B) { devicetest.Benchmark(b, open(b, Options{})) }

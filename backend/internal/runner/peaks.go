package runner

import (
	"math"
	"math/bits"
	"slices"

	"pith/kernels"
)

// peaks measures the best rates of a device, on ops that suit it, as they are asked for.
type peaks struct {
	device  kernels.Device
	options kernels.Options
	// rates holds milliseconds for each MAC by the operands' type, and for each byte by the size of all the operands.
	rates map[any]float64
}

const (
	// Sizes are rounded down to a power of four. Beyond these, the rate of memory hardly changes.
	fewestBytes, mostBytes = 1 << 16, 1 << 28
	// A trial is repeated within one program until it is worth this many bytes, so that starting it counts for nothing.
	trialBytes, mostRepeats = 1 << 24, 64
	trials                  = 5
)

// floors returns the milliseconds that an op's MACs take at best, and those that its bytes do.
func (p *peaks) floors(w kernels.Work, reads []*kernels.Tensor) (arithmetic, memory float64, err error) {
	size := min(max(1<<((bits.Len64(uint64(w.Bytes)|1)-1)&^1), fewestBytes), mostBytes)
	if p.rates[size] == 0 {
		floats := func() *kernels.Tensor { return kernels.NewTensor(kernels.F32, 1, 1, size/8/64, 64) }
		op := &kernels.Add{Activation: kernels.ReLU, A: floats(), Y: floats()}
		took, err := p.best(op, min(max(trialBytes/size, 1), mostRepeats))
		if err != nil {
			return 0, 0, err
		}
		p.rates[size] = took / float64(size)
	}
	if memory = p.rates[size] * float64(w.Bytes); w.MACs == 0 {
		return 0, memory, nil
	}
	t := reads[0].Type
	if p.rates[t] == 0 {
		if p.rates[t], err = p.perMAC(t); err != nil {
			return 0, 0, err
		}
	}
	return p.rates[t] * float64(w.MACs), memory, nil
}

// perMAC times a matrix product, and makes it larger until it keeps the device busy for a few milliseconds.
func (p *peaks) perMAC(t kernels.DType) (rate float64, err error) {
	one := kernels.Size{H: 1, W: 1}
	geometry := kernels.Geometry{Window: kernels.Window{Size: one, Stride: one}, Groups: 1}
	rate = math.Inf(1)
	for side, took := 256, 0.0; side <= 8192 && took < 2; side *= 2 {
		x, w, y := kernels.NewTensor(t, side/64, 16, 16, side), kernels.NewTensor(t, side, 1, 1, side), kernels.NewTensor(t, side/64, 16, 16, side)
		w.Constant = true
		var op kernels.Op = &kernels.Conv{Geometry: geometry, X: x, W: w, Y: y}
		if t == kernels.I8 {
			bias, multiplier := kernels.NewTensor(kernels.I32, side), kernels.NewTensor(kernels.F32, side)
			bias.Constant, multiplier.Constant = true, true
			op = &kernels.IntConv{Geometry: geometry, X: x, W: w, Bias: bias, Multiplier: multiplier, Y: y}
		}
		if took, err = p.best(op, 1); err != nil {
			return 0, err
		}
		rate = min(rate, took/float64(kernels.WorkOf(op).MACs))
	}
	return rate, nil
}

// best returns the fewest milliseconds that an op takes on tensors of zeros.
func (p *peaks) best(op kernels.Op, repeats int) (float64, error) {
	for _, t := range slices.Concat(op.Operands()) {
		if t == nil {
			continue
		}
		var err error
		if t.Buffer, err = p.device.Alloc(t.Bytes()); err != nil {
			return 0, err
		}
		defer t.Buffer.Free()
		if err := t.Buffer.Write(0, make([]byte, t.Bytes())); err != nil {
			return 0, err
		}
	}
	program, err := p.device.Compile(slices.Repeat([]kernels.Op{op}, repeats), p.options)
	if err != nil {
		return 0, err
	}
	defer program.Free()
	least := math.Inf(1)
	for range trials {
		took, err := timeOnce(p.device, program)
		if err != nil {
			return 0, err
		}
		least = min(least, took/float64(repeats))
	}
	return least, nil
}

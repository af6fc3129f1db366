package devicetest

import (
	"bytes"
	"math/rand/v2"

	"pith/kernels"
)

// garbage fills outputs and the gaps between tensors. As a float of any type it is NaN.
const garbage = 0xff

// Builder makes the tensors of a case, and remembers what each starts with.
type Builder struct {
	// Float is the type of activations and filters at the precision under test.
	Float kernels.DType
	Rand  *rand.Rand

	tensors []*kernels.Tensor
	memory  []byte
	group   kernels.Group
}

func newRand() *rand.Rand { return rand.New(rand.NewPCG(1, 2)) }

// Empty returns a tensor of garbage, for an output.
func (b *Builder) Empty(t kernels.DType, shape ...int) *kernels.Tensor {
	tensor := kernels.NewTensor(t, shape...)
	tensor.Offset = len(b.memory)
	room := (tensor.Bytes()/kernels.Alignment + 2) * kernels.Alignment
	b.memory = append(b.memory, bytes.Repeat([]byte{garbage}, room)...)
	b.tensors = append(b.tensors, tensor)
	return tensor
}

// Like returns an output of another tensor's type and shape.
func (b *Builder) Like(t *kernels.Tensor) *kernels.Tensor { return b.Empty(t.Type, t.Shape...) }

// Fill returns a tensor whose element i is value(i), rounded to its type.
func (b *Builder) Fill(t kernels.DType, value func(i int) float64, shape ...int) *kernels.Tensor {
	tensor := b.Empty(t, shape...)
	raw := b.memory[tensor.Offset:][:tensor.Bytes()]
	for i := range tensor.Len() {
		switch v := value(i); t {
		case kernels.F32:
			kernels.Cast[float32](raw)[i] = float32(v)
		case kernels.BF16, kernels.F16:
			kernels.Cast[uint16](raw)[i] = t.Round(float32(v))
		case kernels.I32:
			kernels.Cast[int32](raw)[i] = int32(v)
		case kernels.I8, kernels.U8:
			raw[i] = byte(int(v))
		}
	}
	return tensor
}

// Normal returns a tensor of standard normal values.
func (b *Builder) Normal(t kernels.DType, shape ...int) *kernels.Tensor {
	return b.Fill(t, func(int) float64 { return b.Rand.NormFloat64() }, shape...)
}

// Between returns a tensor of values spread evenly from low to high.
func (b *Builder) Between(t kernels.DType, low, high float64, shape ...int) *kernels.Tensor {
	return b.Fill(t, func(int) float64 { return low + (high-low)*b.Rand.Float64() }, shape...)
}

// Whole returns a tensor of whole numbers from low to high, both included.
func (b *Builder) Whole(t kernels.DType, low, high int, shape ...int) *kernels.Tensor {
	return b.Fill(t, func(int) float64 { return float64(low + b.Rand.IntN(high-low+1)) }, shape...)
}

// List returns a one-dimensional tensor of the values.
func (b *Builder) List(t kernels.DType, values ...float64) *kernels.Tensor {
	return b.Fill(t, func(i int) float64 { return values[i] }, len(values))
}

func constant(t *kernels.Tensor) *kernels.Tensor {
	t.Constant = true
	return t
}

// alias returns another tensor in the same place, as the engine makes for an op that works in place.
func (b *Builder) alias(t *kernels.Tensor) *kernels.Tensor {
	other := *t
	b.tensors = append(b.tensors, &other)
	return &other
}

// instance is a case that is ready to run on a device.
type instance struct {
	*Builder
	device  kernels.Device
	ops     []kernels.Op
	buffer  kernels.Buffer
	program kernels.Program
}

func prepare(t T, device kernels.Device, precision kernels.Precision, build func(*Builder) []kernels.Op) *instance {
	t.Helper()
	in := &instance{device: device, Builder: &Builder{
		Float:  precision.DType(),
		Rand:   newRand(),
		memory: bytes.Repeat([]byte{garbage}, kernels.Alignment),
	}}
	in.ops = build(in.Builder)
	var err error
	in.buffer, err = device.Alloc(len(in.memory))
	must(t, err)
	must(t, in.buffer.Write(0, in.memory))
	for _, tensor := range in.tensors {
		tensor.Buffer = in.buffer
	}
	in.program, err = device.Compile(in.ops, kernels.Options{TF32: precision == kernels.TF32, Group: in.group})
	must(t, err)
	return in
}

func (in *instance) run(t T) {
	t.Helper()
	must(t, in.program.Run())
	must(t, in.device.Wait())
}

func (in *instance) snapshot(t T) []byte {
	t.Helper()
	memory := make([]byte, len(in.memory))
	must(t, in.buffer.Read(0, memory))
	return memory
}

func (in *instance) free() {
	in.program.Free()
	in.buffer.Free()
}

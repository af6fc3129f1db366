// Package kernels is the contract that a device fulfils: memory, and static programs of ops over it.
//
// The engine allocates a few large buffers, places every tensor in them, and hands the device a list of ops. The
// device compiles that list once and runs it many times. Everything that changes from step to step, such as the
// position in the epoch and the learning rate, is read from tensors, so a compiled program takes no arguments.
//
// Package reference defines what each op computes, and package devicetest holds every device to that definition.
package kernels

import "errors"

// Alignment is the multiple of bytes at which every tensor starts within its buffer.
const Alignment = 256

// ErrOutOfMemory is wrapped by the error of a call that the device has no room for.
var ErrOutOfMemory = errors.New("out of memory")

// Device runs programs. Its methods, and those of its buffers and programs, may be called from any goroutine, but
// from one at a time. Their effects happen in the order of the calls.
type Device interface {
	Traits() Traits
	// Alloc returns a buffer whose contents are undefined.
	Alloc(bytes int) (Buffer, error)
	// Compile prepares ops to run in order. It may read constant tensors, and leaves every tensor as it found it.
	// A device may merge neighbouring ops, as long as every tensor that is not Scratch ends as defined.
	Compile(ops []Op, options Options) (Program, error)
	// Wait returns when all work has finished, with the first error that the work met.
	Wait() error
	// Close frees the device's own resources. Buffers and programs are freed first.
	Close() error
}

// Traits is what the engine needs to know about a device.
type Traits struct {
	// Name is the device as users choose it: "cpu", "cuda:0".
	Name string
	// Hardware describes what does the work: "AMD EPYC, AVX2, 2 threads".
	Hardware string
	// Precisions lists the float arithmetic that the device offers. The first is its choice for training.
	Precisions []Precision
	// Pad returns the channel count, at least the given one, at which the device is fast for tensors of a type.
	// The engine widens layers to it with zeros where it can, but every op must be right at any count.
	// image is set for a program's input, which has few channels and gets no gradient.
	Pad func(channels int, t DType, image bool) int
	// Fusions lists the optional forms of ops that the device runs.
	Fusions Fusions
	// Overlaps says that the device runs a ConvGradFilter beside the ops after it, if those leave its operands alone.
	Overlaps bool
}

// Fusions is a set of optional forms of ops. Each does the work of several plain ops, which every device runs.
type Fusions uint

// The fusions.
const (
	// FuseReLU6 is that Activation.
	FuseReLU6 Fusions = 1 << iota
	// FuseMasks is the Mask of a batch norm's ops, and a ReLU6 in a Normalize that has one.
	FuseMasks
	// FusePools is NormalizePool and NormalizePoolGrad.
	FusePools
	// FuseFake is a Normalize's Range and Peaks, a Moments' Extremes, and FakeLayers.
	FuseFake
	// FuseIntAdd is an IntConv's Then.
	FuseIntAdd
	// FuseCapped is a NormalizeGradSums' Capped.
	FuseCapped
)

// AllFusions is what the reference device offers.
const AllFusions = ^Fusions(0)

// Has reports whether a fusion is in the set.
func (set Fusions) Has(f Fusions) bool { return set&f == f }

// Precision is a choice of float arithmetic.
type Precision string

// The precisions.
const (
	FP32     Precision = "fp32"
	TF32     Precision = "tf32" // float32 tensors, whose convolutions may multiply with 10-bit mantissas
	BFloat16 Precision = "bf16" // bfloat16 activations and filters, float32 sums
	Float16  Precision = "fp16" // the same with IEEE halves, whose narrow range needs a loss scale
)

// DType returns the type of activations and filters at this precision.
func (p Precision) DType() DType {
	switch p {
	case BFloat16:
		return BF16
	case Float16:
		return F16
	}
	return F32
}

// Options apply to a whole program.
type Options struct {
	// TF32 lets float32 convolutions round their operands to 10-bit mantissas.
	TF32 bool
	// Firm counts the ops at the end that a Halter runs either all or not at all.
	Firm int
	// Group is the ranks among which the program's collectives move values.
	Group Group
}

// Buffer is a block of device memory. Both copies have finished when they return.
type Buffer interface {
	Write(offset int, from []byte) error
	Read(offset int, into []byte) error
	Free()
}

// Program is a compiled list of ops.
type Program interface {
	// Run starts the ops, and may return before they finish.
	Run() error
	Free()
}

// ErrHalted is the error of a program that was halted. What its ops write is undefined, but for the firm ones.
var ErrHalted = errors.New("the program was halted")

// Halter is a device that can give up in the middle of a program.
type Halter interface {
	// SetHalt makes the running program and all later ones return ErrHalted as soon as they may, or lets them run
	// again. It may halt them at any time, but must let them run only while none does.
	SetHalt(halt bool)
}

// Memory is the bytes of a device's memory that its buffers take, and the bytes that it has.
type Memory struct{ Used, Total int64 }

// Gauge is a device with memory of its own.
type Gauge interface{ Memory() Memory }

// Stager is a device that can take in bytes while its programs run.
type Stager interface {
	// Stage returns host memory that the device copies from at full speed.
	Stage(bytes int) (Stage, error)
}

// Stage is a Stager's host memory. It is freed before the device is closed.
type Stage interface {
	// Bytes returns the memory. Any goroutine may fill it, except during a Send.
	Bytes() []byte
	// Send copies a part of the memory to a buffer, and has finished when it returns. It does not wait for the programs
	// that were started before it, so those must not use the bytes that it replaces.
	Send(from, bytes int, to Buffer, offset int) error
	Free()
}

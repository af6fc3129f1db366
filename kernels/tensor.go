package kernels

import (
	"fmt"
	"unsafe"
)

// DType is the type of a tensor's elements.
type DType uint8

// The element types. In the description of an op, "float" means F32, BF16 or F16, the same for all of them.
const (
	F32 DType = iota
	BF16
	I8
	U8
	I32
	F16
)

// Half reports whether the type is a 16-bit float.
func (t DType) Half() bool { return t == BF16 || t == F16 }

// Size returns the bytes in one element.
func (t DType) Size() int { return [...]int{F32: 4, BF16: 2, I8: 1, U8: 1, I32: 4, F16: 2}[t] }

func (t DType) String() string {
	return [...]string{F32: "f32", BF16: "bf16", I8: "i8", U8: "u8", I32: "i32", F16: "f16"}[t]
}

// Tensor is a dense, row-major array in a device's memory. Activations are (N,H,W,C), and filters (K,R,S,C/Groups).
//
// Tensors overlap in memory: the engine reuses the bytes of one that no later op reads, and one that an op treats
// as a flat list may span several others. Within one op, an output overlaps an input only where the op allows it.
type Tensor struct {
	Type  DType
	Shape []int
	// Buffer holds the tensor from Offset, a multiple of Alignment.
	Buffer Buffer
	Offset int
	// Constant says that the values were written before Compile and never change, so a device may repack them once.
	Constant bool
	// Scratch says that only the program's own ops use the values, all through this same *Tensor.
	Scratch bool
}

// NewTensor returns a tensor that has no place in memory yet.
func NewTensor(t DType, shape ...int) *Tensor { return &Tensor{Type: t, Shape: shape} }

// Len returns the number of elements.
func (t *Tensor) Len() int {
	n := 1
	for _, side := range t.Shape {
		n *= side
	}
	return n
}

// Bytes returns the size in memory.
func (t *Tensor) Bytes() int { return t.Len() * t.Type.Size() }

// NHWC returns the sides of a four-dimensional tensor.
func (t *Tensor) NHWC() (n, h, w, c int) { return t.Shape[0], t.Shape[1], t.Shape[2], t.Shape[3] }

// Channels returns the last side.
func (t *Tensor) Channels() int { return t.Shape[len(t.Shape)-1] }

// Overlaps reports whether two placed tensors share a byte. A nil one has none.
func (t *Tensor) Overlaps(other *Tensor) bool {
	return t != nil && other != nil && t.Buffer == other.Buffer && t.Offset < other.Offset+other.Bytes() && other.Offset < t.Offset+t.Bytes()
}

func (t *Tensor) String() string { return fmt.Sprint(t.Type, t.Shape) }

// Element is a Go type that holds one element. A 16-bit float is held as its bits, in a uint16.
type Element interface {
	float32 | uint16 | int8 | uint8 | int32
}

// Cast views a slice as one of another element type, without copying.
func Cast[To, From Element](values []From) []To {
	var from From
	var to To
	n := len(values) * int(unsafe.Sizeof(from)) / int(unsafe.Sizeof(to))
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(values))), n)
}

// Upload copies values to the start of t.
func Upload[T Element](t *Tensor, values []T) error {
	raw := Cast[uint8](values)
	if len(raw) > t.Bytes() {
		return fmt.Errorf("%d bytes do not fit in a tensor of %v", len(raw), t)
	}
	return t.Buffer.Write(t.Offset, raw)
}

// Download returns a copy of t's elements.
func Download[T Element](t *Tensor) ([]T, error) {
	var element T
	values := make([]T, t.Bytes()/int(unsafe.Sizeof(element)))
	return values, t.Buffer.Read(t.Offset, Cast[uint8](values))
}

// FloatBytes returns values as a float tensor of the type holds them.
func FloatBytes(t DType, values []float32) []byte {
	if t == F32 {
		return Cast[uint8](values)
	}
	bits := make([]uint16, len(values))
	for i, v := range values {
		bits[i] = t.Round(v)
	}
	return Cast[uint8](bits)
}

// DownloadFloats returns the elements of a float tensor.
func DownloadFloats(t *Tensor) ([]float32, error) {
	if t.Type == F32 {
		return Download[float32](t)
	}
	bits, err := Download[uint16](t)
	values := make([]float32, len(bits))
	for i, b := range bits {
		values[i] = t.Type.Widen(b)
	}
	return values, err
}

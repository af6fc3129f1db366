package model

import (
	"slices"

	"pith/kernels"
)

// Tensor is a row-major array. Exactly one of its lists holds the values.
type Tensor struct {
	Shape []int
	F32   []float32
	I8    []int8
	I32   []int32
}

// Floats returns a float tensor of zeros.
func Floats(shape ...int) *Tensor {
	t := &Tensor{Shape: shape}
	t.F32 = make([]float32, t.Len())
	return t
}

// Len returns the number of elements that the shape has.
func (t *Tensor) Len() int { return kernels.NewTensor(kernels.F32, t.Shape...).Len() }

// Type returns the type of the elements.
func (t *Tensor) Type() kernels.DType {
	switch {
	case t.I8 != nil:
		return kernels.I8
	case t.I32 != nil:
		return kernels.I32
	}
	return kernels.F32
}

// Bytes returns the values' memory, not a copy.
func (t *Tensor) Bytes() []byte {
	switch t.Type() {
	case kernels.I8:
		return kernels.Cast[uint8](t.I8)
	case kernels.I32:
		return kernels.Cast[uint8](t.I32)
	}
	return kernels.Cast[uint8](t.F32)
}

// Distinct returns the different values of a float tensor, in rising order.
func (t *Tensor) Distinct() []float32 { return slices.Compact(slices.Sorted(slices.Values(t.F32))) }

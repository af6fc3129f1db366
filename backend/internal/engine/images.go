package engine

import (
	"pith/backend/internal/model"
	"pith/kernels"
	"pith/kernels/reference"
)

// Images is a list of labelled pictures in a device's memory, as bytes.
type Images struct {
	shape          model.Shape
	pixels, labels *kernels.Tensor
	statics        statics
}

// Upload copies pixels (count,H,W,C) and their labels to a device.
func Upload(device kernels.Device, shape model.Shape, pixels []uint8, labels []int32) (*Images, error) {
	s := &Images{shape: shape}
	s.pixels = s.statics.constant(kernels.NewTensor(kernels.U8, len(labels), shape.H, shape.W, shape.C), pixels)
	s.labels = s.statics.constant(kernels.NewTensor(kernels.I32, len(labels)), kernels.Cast[uint8](labels))
	if err := s.statics.place(device); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Count returns the number of images.
func (s *Images) Count() int { return s.labels.Len() }

// Close frees the device's memory.
func (s *Images) Close() { s.statics.free() }

// pixelTable returns what each byte of each channel becomes as the model's input. Working out all 256 cases once
// makes standardising and quantizing free, and the same on every device.
func pixelTable(in model.Input, float kernels.DType) (*kernels.Tensor, []byte) {
	values := make([]float32, in.Shape.C*256)
	for i := range values {
		values[i] = in.Standardize(i/256, uint8(i))
	}
	if in.Grid == nil {
		return floats(float, values, in.Shape.C, 256)
	}
	steps := make([]int8, len(values))
	for i, v := range values {
		steps[i] = reference.Round(v/in.Grid.Scale, in.Grid.Zero)
	}
	return kernels.NewTensor(kernels.I8, in.Shape.C, 256), kernels.Cast[uint8](steps)
}

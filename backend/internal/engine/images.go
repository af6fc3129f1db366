package engine

import (
	"fmt"

	"pith/backend/internal/model"
	"pith/kernels"
	"pith/kernels/reference"
)

// Images is room for labelled pictures in a device's memory, as bytes. It holds a whole list, or the part in hand.
type Images struct {
	// Augmented says that programs resample the pictures to their model's size, as SetChanges says.
	Augmented bool

	shape          model.Shape
	pixels, labels *kernels.Tensor
	statics        statics
}

// NewImages makes room for some pictures on a device.
func NewImages(device kernels.Device, shape model.Shape, count int) (*Images, error) {
	s := &Images{shape: shape}
	s.pixels = s.statics.add(kernels.NewTensor(kernels.U8, count, shape.H, shape.W, shape.C), nil)
	s.labels = s.statics.add(kernels.NewTensor(kernels.I32, count), nil)
	if err := s.statics.place(device); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Upload copies pixels (count,H,W,C) and their labels to a device.
func Upload(device kernels.Device, shape model.Shape, pixels []uint8, labels []int32) (*Images, error) {
	s, err := NewImages(device, shape, len(labels))
	if err != nil {
		return nil, err
	}
	if err := s.Write(0, pixels, labels); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Write replaces the pictures from an index onwards, after the programs that were started have read the old ones.
func (s *Images) Write(first int, pixels []uint8, labels []int32) error {
	if first+len(labels) > s.Count() || len(pixels) != len(labels)*s.shape.Len() {
		return fmt.Errorf("%d bytes and %d labels do not fit from place %d of %d images of the shape %v", len(pixels), len(labels), first, s.Count(), s.shape)
	}
	if err := s.pixels.Buffer.Write(s.pixels.Offset+first*s.shape.Len(), pixels); err != nil {
		return err
	}
	return s.labels.Buffer.Write(s.labels.Offset+first*kernels.I32.Size(), kernels.Cast[uint8](labels))
}

// StageBytes returns the size of a stage from which Send takes up to count pictures.
func StageBytes(shape model.Shape, count int) int { return count * (shape.Len() + kernels.I32.Size()) }

// Send is Write for the pixels at the start of a stage. It does not wait for programs, which must be reading other places.
func (s *Images) Send(first int, stage kernels.Stage, labels []int32) error {
	if first+len(labels) > s.Count() || len(stage.Bytes()) < StageBytes(s.shape, len(labels)) {
		return fmt.Errorf("%d images do not fit in their stage, or from place %d of %d", len(labels), first, s.Count())
	}
	pixels := len(labels) * s.shape.Len()
	rest := copy(stage.Bytes()[pixels:], kernels.Cast[uint8](labels))
	if err := stage.Send(0, pixels, s.pixels.Buffer, s.pixels.Offset+first*s.shape.Len()); err != nil {
		return err
	}
	return stage.Send(pixels, rest, s.labels.Buffer, s.labels.Offset+first*kernels.I32.Size())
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

package data

import (
	"fmt"

	"pith/backend/internal/model"
)

// Images is a list of labelled pictures of one shape. It is never changed once it is made.
type Images struct {
	Shape model.Shape
	// Pixels is (count,H,W,C). Every list that Fit, For or ForCropping returns has them, in memory or in a mapped
	// file, for as long as the list itself is reachable. Read is the way through a list that may be large.
	Pixels []uint8
	Labels []int32
	// Aspects holds each original's width over its height, where ForCropping has stretched them to one shape.
	Aspects []float32

	// original is the list that this one was fitted from, or nil.
	original *Images
}

// Count returns the number of images. A nil list has none.
func (s *Images) Count() int {
	if s == nil {
		return 0
	}
	return len(s.Labels)
}

// Read copies the images at those indices, one after another. Resident memory does not grow with the list, and
// several goroutines may read at once.
func (s *Images) Read(into []byte, indices []int32) error {
	size := s.Shape.Len()
	if len(into) < len(indices)*size {
		return fmt.Errorf("%d images of the shape %v do not fit in %d bytes", len(indices), s.Shape, len(into))
	}
	for n, i := range indices {
		if i < 0 || int(i) >= s.Count() {
			return fmt.Errorf("there is no image %d in a list of %d", i, s.Count())
		}
		copy(into[n*size:], s.image(int(i)))
	}
	return nil
}

// ForCropping returns every whole picture in the input's channels and order of colours, for random crops to be cut
// from. Photographs are stretched to the input's size divided by 0.875, and Aspects has their true proportions.
// Pictures that all have one size keep it, with nil Aspects.
func (s *Images) ForCropping(in model.Input) (*Images, error) {
	if s == nil {
		return nil, nil
	}
	if s.original != nil {
		s = &Images{Shape: s.original.Shape, Pixels: s.original.Pixels, Labels: s.Labels}
	}
	in.Shape.H, in.Shape.W = s.Shape.H, s.Shape.W
	return s.Fit(in)
}

package data

import "pith/backend/internal/model"

// Images is a list of labelled pictures of one shape. It is never changed once it is made.
type Images struct {
	Shape model.Shape
	// Pixels is (count,H,W,C).
	Pixels []uint8
	Labels []int32
}

// Count returns the number of images. A nil list has none.
func (s *Images) Count() int {
	if s == nil {
		return 0
	}
	return len(s.Labels)
}

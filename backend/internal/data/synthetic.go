package data

import (
	"fmt"
	"math/rand/v2"

	"pith/backend/internal/data/format"
	"pith/backend/internal/model"
)

// maxBytes bounds synthetic data, which is held in memory.
const maxBytes = 4 << 30

// Synthetic returns count training images of uniform noise, and a tenth as many for validation: at most 256, unless
// it takes more to have one of each class that training has. Labels are dealt evenly and shuffled. The same call
// gives the same images.
func Synthetic(shape model.Shape, classes, count int) (*Data, error) {
	switch {
	case min(shape.C, shape.H, shape.W) < 1:
		return nil, fmt.Errorf("shape must be (channels, height, width), each at least 1, not %v", shape)
	case classes < 2 || classes > format.MaxClasses:
		return nil, fmt.Errorf("classes must be between 2 and %d, not %d", format.MaxClasses, classes)
	case count < 1:
		return nil, fmt.Errorf("count must be at least 1, not %d", count)
	}
	if err := fitsMemory(count, shape); err != nil {
		return nil, fmt.Errorf("%w; lower count", err)
	}
	source := rand.NewChaCha8([32]byte{})
	noise := func(n int) *Images {
		s := &Images{Shape: shape, Pixels: make([]uint8, n*shape.Len()), Labels: make([]int32, n)}
		_, _ = source.Read(s.Pixels) // it never fails
		for i, place := range rand.New(source).Perm(n) {
			s.Labels[place] = int32(i % classes)
		}
		return s
	}
	d := &Data{Name: "synthetic", Classes: format.Numbers(classes)}
	d.Train = noise(count)
	d.Val = noise(max(min(count/10, 256), min(classes, count)))
	return d, nil
}

// fitsMemory refuses more images than one part may hold.
func fitsMemory(count int, shape model.Shape) error {
	const label = 4
	if bytes := float64(count) * (float64(shape.C)*float64(shape.H)*float64(shape.W) + label); bytes > maxBytes {
		return fmt.Errorf("%d images of the shape %v take %.1f GiB, and Pith holds at most %d GiB",
			count, shape, bytes/(1<<30), maxBytes>>30)
	}
	return nil
}

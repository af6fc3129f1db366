// Package data loads labelled images, and fits them to models.
//
// Load turns a name or a path into a Data: a training part, a validation part and the names of the classes. Package
// format reads the path. A name is a row of the table of sets, which says where to look for such a path and how to
// download it. Encoded pictures are then decoded on all cores, which finds the unreadable ones.
//
// Pixels stay bytes. A small list of them is in memory, and a large one in a file of package cache, of which a split
// or a sample is only a list of rows. A model's own settings decide what it is fed: For fits a Data to them, always
// from the originals, ReadImage does so for one picture, and the device standardises each batch.
package data

import (
	"cmp"
	"math"
	"slices"

	"pith/backend/internal/model"
)

// Data is a set of labelled images. It is never changed once it is made.
type Data struct {
	// Name is the source as the user gave it.
	Name string
	// Train is nil in data that is only for evaluation, and Test unless it was asked for. All have one shape.
	Train, Val, Test *Images
	// Classes has a name for each label. Where the source has none, they are "0", "1" and so on.
	Classes []string
	// Named is set if the source gives each image a name, as folders do, and not a number. Its classes then never
	// match by index.
	Named bool
	// Resize is how a model built on this data fits other pictures to its shape. Empty means "crop".
	Resize string
	// Seed decides which images Sample draws.
	Seed int64
	// Notes says what Pith assumed or chose, and Problems which files it skipped.
	Notes, Problems []string
}

// Shape returns the shape of each image.
func (d *Data) Shape() model.Shape { return cmp.Or(d.Train, d.Val).Shape }

// Input returns the preprocessing for a new model: each channel is standardised by its mean and deviation over the
// training part, or over the validation part if that is all there is. A constant channel gets a deviation of 1.
func (d *Data) Input() model.Input {
	images := cmp.Or(d.Train, d.Val)
	in := model.Input{Shape: images.Shape, Resize: cmp.Or(d.Resize, "crop"), Color: "rgb"}
	channels := images.Shape.C
	count := float64(images.Count() * images.Shape.H * images.Shape.W)
	// A file that cannot be read fails in whatever uses the model next.
	moments := remembered(images, "moments", images.moments)
	for c := range channels {
		sum, squares := moments[c][0], moments[c][1]
		mean := float64(sum) / count
		// The conversion keeps the product from being fused, so every processor gives the same bits.
		variance := float64(squares)/count - float64(mean*mean)
		std := 1.0
		if variance > 0 {
			std = math.Sqrt(variance) / 255
		}
		in.Mean, in.Std = append(in.Mean, float32(mean/255)), append(in.Std, float32(std))
	}
	return in
}

// moments returns the sum of each channel's values, and that of their squares.
func (s *Images) moments() ([][2]uint64, error) {
	moments := make([][2]uint64, s.Shape.C)
	return moments, s.scan(func(pixels []uint8) error {
		for c := range moments {
			sum, squares := moments[c][0], moments[c][1]
			for i := c; i < len(pixels); i += len(moments) {
				v := uint64(pixels[i])
				sum, squares = sum+v, squares+v*v
			}
			moments[c] = [2]uint64{sum, squares}
		}
		return nil
	})
}

// clone returns a copy to which notes may be added. The images are shared.
func (d *Data) clone() *Data {
	c := *d
	c.Notes = slices.Clone(d.Notes)
	return &c
}

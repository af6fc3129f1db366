// Package data reads labelled images into memory.
//
// Load turns a name or a path into a Data: a training part, a validation part and the names of the classes. A path
// becomes a folder, which is a list of files on disk, in an archive or in the program itself. The first row of the
// table of formats that claims one of those files then reads it. A name is a row of the table of sets, which says
// where to look for such a folder and how to download it.
//
// Pixels stay bytes, as the source has them. A model's own settings decide what it is fed: For fits a Data to them,
// ReadImage does so for one picture, and the device standardises each batch.
package data

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"pith/backend/internal/model"
)

// maxBytes bounds one file, unpacked, and the pixels of one part. Everything is held in memory.
const maxBytes = 4 << 30

// Data is a set of labelled images. It is never changed once it is made.
type Data struct {
	// Name is the source as the user gave it.
	Name string
	// Train is nil in data that is only for evaluation, and Test unless it was asked for. All have one shape.
	Train, Val, Test *Images
	// Classes has a name for each label. Where the source has none, they are "0", "1" and so on.
	Classes []string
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
	count := float64(len(images.Pixels) / channels)
	for c := range channels {
		var sum, squares uint64
		for i := c; i < len(images.Pixels); i += channels {
			v := uint64(images.Pixels[i])
			sum, squares = sum+v, squares+v*v
		}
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

// clone returns a copy to which notes may be added. The images are shared.
func (d *Data) clone() *Data {
	c := *d
	c.Notes = slices.Clone(d.Notes)
	return &c
}

// numbers returns the names of classes that have none.
func numbers(count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = strconv.Itoa(i)
	}
	return names
}

// unnamed reports whether a list of classes says no more than their order.
func unnamed(classes []string) bool { return slices.Equal(classes, numbers(len(classes))) }

package kernels

// A pick is a row of an I32 tensor that chooses an image and says how to augment it.
const (
	PickImage = iota // its index
	PickDown         // added to each row number, to read a shifted crop
	PickRight        // added to each column number, after any mirroring
	PickFlip         // 1 to mirror it left to right
	PickLen
)

// Gather builds a batch from images that live on the device.
//
// Image n of X (N,H,W,C) is chosen by row cursor+n of Picks. Its pixel (i, j) is pixel (i+down, j'+right) of that
// image in Images (U8; count,H,W,c), where j' is W-1-j for a flip, and is black outside it. Table (c,256), of X's type,
// holds what each byte of each channel becomes. The channels of X beyond c are zero.
// Targets (I32; N) receives the images' Labels (I32; count).
type Gather struct {
	Images, Picks, Clock, Table *Tensor
	X                           *Tensor
	Labels, Targets             *Tensor // optional: both or neither
}

// Operands implements Op.
func (o *Gather) Operands() (reads, writes []*Tensor) {
	return list(o.Images, o.Picks, o.Clock, o.Table, o.Labels), list(o.X, o.Targets)
}

// A change is a row of an F32 tensor that says what more is done to the image of the pick in the same row.
const (
	// The crop is a box of whole pixels within the image.
	ChangeTop = iota
	ChangeLeft
	ChangeHeight
	ChangeWidth
	// The angle of a turn, anticlockwise.
	ChangeCos
	ChangeSin
	// The four adjustments of colour. The first three are factors, and the hue moves by a share of the colour circle.
	ChangeBrightness
	ChangeContrast
	ChangeSaturation
	ChangeHue
	// ChangeOrder has four digits in base 4. From the lowest, each counts from ChangeBrightness to an adjustment.
	ChangeOrder
	// The hole is a box of whole pixels of the result. It may be empty, and may reach outside.
	ChangeHoleTop
	ChangeHoleLeft
	ChangeHoleSide
	ChangeLen
)

// Adjustment returns the column of the adjustment of colour that a change makes at a place in its order, from 0 to 3.
func Adjustment(change []float32, place int) int {
	return ChangeBrightness + int(change[ChangeOrder])>>(2*place)&3
}

// Luma returns the share that each channel of a grey or a colour image has in its brightness.
func Luma(channels int, bgr bool) [3]float32 {
	switch {
	case channels == 1:
		return [3]float32{1, 0, 0}
	case bgr:
		return [3]float32{0.114, 0.587, 0.2989}
	}
	return [3]float32{0.2989, 0.587, 0.114}
}

// Augment is Gather for images that are resampled or recoloured. Images (U8; count,h,w,c) are grey or have three
// colours, and X (N,H,W,C) is float. Image n of X is made from row cursor+n of Picks and of Changes, with pixels on
// the scale of 0 to 1, in steps that are torchvision's:
//
//  1. The crop is scaled to H by W, with a triangle filter that widens as it shrinks and sees nothing outside the crop.
//  2. That is shifted and mirrored as in Gather.
//  3. That is turned about its centre, with bilinear sampling, in a black surround.
//  4. Its colours are adjusted, in the change's order. A factor scales each pixel's distance from black (brightness),
//     from the image's mean luma (contrast) or from its own luma (saturation), and clips it to 0 to 1.
//  5. Each channel is standardised by its mean and its deviation, the rows of Standard (F32; 2,c).
//  6. The hole is set to zero, and so are the channels beyond c.
type Augment struct {
	// BGR says that the colours are in the order blue, green, red.
	BGR                                     bool
	Images, Picks, Changes, Clock, Standard *Tensor
	X                                       *Tensor
	Labels, Targets                         *Tensor // optional: both or neither
}

// Operands implements Op.
func (o *Augment) Operands() (reads, writes []*Tensor) {
	return list(o.Images, o.Picks, o.Changes, o.Clock, o.Standard, o.Labels), list(o.X, o.Targets)
}

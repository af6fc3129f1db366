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

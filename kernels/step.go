package kernels

// A clock is an I32 tensor (2) that tells a program where it is. Tick moves it.
const (
	ClockCursor = iota // the first row of Picks in this batch
	ClockStep          // the row of Rates and of Log for this step
	ClockLen
)

// A pick is a row of an I32 tensor that chooses an image and says how to augment it.
const (
	PickImage = iota // its index
	PickDown         // added to each row number, to read a shifted crop
	PickRight        // added to each column number, after any mirroring
	PickFlip         // 1 to mirror it left to right
	PickLen
)

// A score is a row of an F32 tensor that says how well an image, or in sum a batch, was classified.
const (
	ScoreLoss    = iota
	ScoreCorrect // 1 if the label has the first of the largest logits
	ScoreLen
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

// SoftmaxLoss computes the cross-entropy of the float Logits (N,1,1,C) against Targets (I32; N), into Scores (N,2).
// Only the first Classes logits count. The share Smoothing of each target is spread evenly over all the classes.
// DLogits is the gradient of the batch's mean loss, and is zero beyond Classes.
type SoftmaxLoss struct {
	Classes                 int
	Smoothing               float32
	Logits, Targets, Scores *Tensor
	DLogits                 *Tensor // optional
}

// Operands implements Op.
func (o *SoftmaxLoss) Operands() (reads, writes []*Tensor) {
	return list(o.Logits, o.Targets), list(o.Scores, o.DLogits)
}

// SGD updates flat lists of Weights and Velocity (both F32) from the float Grad, at the rate Rates[step]:
//
//	g = grad + Decay·weight;  velocity = Momentum·velocity + g;  weight -= rate·velocity
//
// With Nesterov the last term is rate·(g + Momentum·velocity). Rounded, of Grad's type, receives a copy of the new weights.
type SGD struct {
	Momentum, Decay   float32
	Nesterov          bool
	Grad, Rates       *Tensor
	Clock             *Tensor
	Weights, Velocity *Tensor
	Rounded           *Tensor // optional
}

// Operands implements Op.
func (o *SGD) Operands() (reads, writes []*Tensor) {
	return list(o.Grad, o.Rates, o.Clock, o.Weights, o.Velocity), list(o.Weights, o.Velocity, o.Rounded)
}

// Tick ends a step. It sums Scores (N,2) into row step of Log (steps,2), then adds N to the cursor and 1 to the step.
type Tick struct{ Scores, Clock, Log *Tensor }

// Operands implements Op.
func (o *Tick) Operands() (reads, writes []*Tensor) {
	return list(o.Scores, o.Clock, o.Log), list(o.Clock, o.Log)
}

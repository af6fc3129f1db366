package kernels

// A clock is an I32 tensor (2) that tells a program where it is. Tick moves it.
const (
	ClockCursor = iota // the first row of Picks in this batch
	ClockStep          // the row of Rates and of Log for this step
	ClockLen
)

// A score is a row of an F32 tensor that says how well an image, or in sum a batch, was classified.
const (
	ScoreLoss    = iota
	ScoreCorrect // 1 if the label has the first of the largest logits
	ScoreLen
)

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

// Tick ends a step. It sums Scores (N,2) into row step of Log (steps,2), then adds N to the cursor and 1 to the step.
type Tick struct{ Scores, Clock, Log *Tensor }

// Operands implements Op.
func (o *Tick) Operands() (reads, writes []*Tensor) {
	return list(o.Scores, o.Clock, o.Log), list(o.Clock, o.Log)
}

package kernels

// A ledger is an F32 tensor (LedgerLen) in which the ops between the backward pass and the update keep their books,
// so that the host never has to decide anything. After each batch, Accumulate takes in each list of gradients, and
// Judge then says what is to be done with the sums.
const (
	LedgerScale   = iota // what the loss was multiplied by
	LedgerGood           // the good updates in a row since the scale last changed
	LedgerBad            // the skipped updates in a row since then
	LedgerStuck          // the skipped updates in a row at a scale that cannot fall
	LedgerSkipped        // all the skipped updates
	LedgerImages         // the images in the sums; zero when the next batch starts new ones
	LedgerSkip           // 1 if the sums have overflowed
	LedgerSquares        // the sum of the squares of the sums that Judge has yet to see
	LedgerFactor         // what an update multiplies the sums by, to get its gradient
	LedgerLen
)

// The bounds of a loss scale.
const (
	LeastScale = 1
	MostScale  = 1 << 24
)

// Accumulate adds the float Grad, the scaled gradient of the mean loss of some Images, to Sum (F32):
//
//	sum += grad·Images/scale
//
// If the ledger counts no images, Sum's old values are ignored. The squares of the new ones are added to the ledger's.
type Accumulate struct {
	Images            int
	Grad, Sum, Ledger *Tensor
}

// Operands implements Op.
func (o *Accumulate) Operands() (reads, writes []*Tensor) {
	return list(o.Grad, o.Sum, o.Ledger), list(o.Sum, o.Ledger)
}

// Judge enters a batch in the ledger. It counts the images of Scores (N,2), clears the squares, and sets the factor that
// makes the sums a mean and keeps its length to Clip, if that is above zero:
//
//	factor = min(1, Clip/(√squares/images + 1e-6))/images
//
// With Guard, squares or a loss that are not finite set skip, which stays set until new sums start. Logged is a copy
// of Scores. With Guard, an image whose loss is not finite has the loss Guess there, and is not correct.
//
// Final says that an update follows. The count of images is then cleared, and the update counted as good or bad. If
// Interval is above zero, the scale is multiplied by Growth after that many good ones and by Backoff after Patience bad
// ones, within its bounds.
type Judge struct {
	Guard, Final           bool
	Clip, Guess            float32
	Growth, Backoff        float32
	Interval, Patience     int
	Scores, Ledger, Logged *Tensor
}

// Operands implements Op.
func (o *Judge) Operands() (reads, writes []*Tensor) {
	return list(o.Scores, o.Ledger), list(o.Ledger, o.Logged)
}

// Rollback copies Saved to Live if the ledger says skip, and otherwise Live to Saved. Both are F32.
type Rollback struct{ Ledger, Live, Saved *Tensor }

// Operands implements Op.
func (o *Rollback) Operands() (reads, writes []*Tensor) {
	return list(o.Ledger, o.Live, o.Saved), list(o.Live, o.Saved)
}

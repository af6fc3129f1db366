package kernels

// The ops in this file serve a program that every rank of Options.Group runs on its own device. All their values are F32.

// Collective is an op that moves values between ranks. The ranks' programs have the same collectives in the same order
// and of the same lengths, though their other ops may differ. Such a program is never halted.
//
// A collective has the effect of running in its place. A device should only start it there, and wait for it before the
// first later op that shares bytes with its operands, or else at the program's end.
type Collective interface {
	Op
	collective()
}

// Joiner is a device that needs all of a group's ranks at once to set up its own way between them.
type Joiner interface {
	// Join is called on every rank before each job that has collectives. It returns on every rank, even if it fails.
	Join(group Group) error
}

// Share returns the stretch of count items that falls to a rank. The lowest ranks take one more if some are left over.
func Share(count, rank, ranks int) (first, n int) {
	if n = count / ranks; rank < count%ranks {
		return rank * (n + 1), n + 1
	}
	return rank*n + count%ranks, n
}

// AllReduce sets Y to the sum of every rank's X, with the same bits on all of them. Y may be X.
type AllReduce struct{ X, Y *Tensor }

// Operands implements Op.
func (o *AllReduce) Operands() (reads, writes []*Tensor) { return list(o.X), list(o.Y) }

// AllGather lays every rank's X end to end in Y, in the order of the ranks.
type AllGather struct{ X, Y *Tensor }

// Operands implements Op.
func (o *AllGather) Operands() (reads, writes []*Tensor) { return list(o.X), list(o.Y) }

// Collect replaces rank 0's X by the sum of every rank's. The others keep theirs.
type Collect struct{ X *Tensor }

// Operands implements Op.
func (o *Collect) Operands() (reads, writes []*Tensor) { return list(o.X), list(o.X) }

// Broadcast replaces every rank's X by that of rank 0.
type Broadcast struct{ X *Tensor }

// Operands implements Op.
func (o *Broadcast) Operands() (reads, writes []*Tensor) { return list(o.X), list(o.X) }

func (*AllReduce) collective() {}
func (*AllGather) collective() {}
func (*Collect) collective()   {}
func (*Broadcast) collective() {}

// MergeMoments is the Moments of a whole batch, from the Stats that each rank found for its Share of the Images.
// Those are the rows of Shares (ranks,2,C), made with the same Epsilon. An image has Pixels values in each channel.
// With w a rank's part of the images, and only over ranks that have some:
//
//	mean = Σ w·meanᵣ;  variance + Epsilon = Σ w·(1/invStdᵣ² + (meanᵣ - mean)²)
//
// No sums of squares are subtracted, so this is as accurate far from zero as Moments is.
type MergeMoments struct {
	Epsilon, Momentum float32
	Images, Pixels    int
	Shares, Stats     *Tensor
	Running           *Tensor // optional
}

// Operands implements Op.
func (o *MergeMoments) Operands() (reads, writes []*Tensor) {
	return list(o.Shares, o.Running), list(o.Stats, o.Running)
}

// AdaSumEpsilon is added to each of an AdaSum's dot products.
const AdaSumEpsilon = 1e-12

// AdaSum sets the flat list Weights to Before plus the merge of each rank's change, which is its row of
// Proposed (ranks,…) less Before. Each stretch from Starts[i] to Starts[i+1] is merged on its own. Starts is constant,
// and I32, and rises from 0 to the list's length. Two changes merge as
//
//	(1 - a·b/(2 a·a))·a + (1 - a·b/(2 b·b))·b
//
// which is their sum if they are orthogonal, and their mean if they are equal. Neighbours are paired, (0,1), (2,3) and
// so on, round after round. One that has no partner goes on to the next round as it is.
type AdaSum struct{ Starts, Before, Proposed, Weights *Tensor }

// Operands implements Op.
func (o *AdaSum) Operands() (reads, writes []*Tensor) {
	return list(o.Starts, o.Before, o.Proposed), list(o.Weights)
}

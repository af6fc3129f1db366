package kernels

// Fake quantization rounds floats to the numbers that a symmetric integer stands for, and leaves them floats. With a
// clipping range r, which is raised to LeastRange, and the integer's largest magnitude Limit, all in float32:
//
//	q = x·(Limit/r), rounded half to even and clamped to ±Limit
//	y = q·(r/Limit)
//
// NaN passes through. These ops have no backward ops, since their gradient is taken to be the identity.

// LeastRange is the floor of every clipping range, which keeps the steps of dead filters and layers finite.
const LeastRange = 1e-10

// FakeQuantize rounds the float X to the float Y, within the range that is the first element of the F32 Range.
// X may be F32 while Y is not.
type FakeQuantize struct {
	Limit       int
	X, Range, Y *Tensor
}

// Operands implements Op.
func (o *FakeQuantize) Operands() (reads, writes []*Tensor) { return list(o.X, o.Range), list(o.Y) }

// MayOverwrite implements InPlace.
func (o *FakeQuantize) MayOverwrite() (*Tensor, []*Tensor) {
	if o.X.Type != o.Y.Type {
		return o.Y, nil
	}
	return o.Y, list(o.X)
}

// FakeFilters rounds the F32 filters W to the float Y. The range of each is its largest magnitude, or NaN if it holds one.
type FakeFilters struct {
	Limit int
	W, Y  *Tensor
}

// Operands implements Op.
func (o *FakeFilters) Operands() (reads, writes []*Tensor) { return list(o.W), list(o.Y) }

// FakeLayers is the FakeFilters of several layers as one op. Their results have one type, and overlap no other operand.
type FakeLayers struct{ Layers []*FakeFilters }

// Operands implements Op.
func (o *FakeLayers) Operands() (reads, writes []*Tensor) {
	for _, l := range o.Layers {
		reads, writes = append(reads, l.W), append(writes, l.Y)
	}
	return reads, writes
}

// RangeRule is how Observe learns a range from the peaks of batches, which are their largest magnitudes.
type RangeRule uint8

// The rules. Each also counts the batch in steps.
const (
	// BatchPeak gives the batch its own peak, and keeps the highest so far in scale.
	BatchPeak RangeRule = iota
	// WindowPeak writes the peak to the window at the place steps, which wraps around. A higher peak becomes the scale. If
	// the one that was overwritten lay within 1e-6 of the scale, the highest in the window does. The batch gets that scale.
	WindowPeak
	// AveragePeak gives the batch the new scale, where m is RangeMemory:
	//
	//	weight = m·weight + 1;  sum = m·sum + peak;  scale = sum/weight
	AveragePeak
)

// RangeMemory is the share of a moving average that carries over to the next batch.
const RangeMemory = 0.9

// The elements of an Observe's State.
const (
	RangeScale = iota
	RangeWeight
	RangeSum
	RangeSteps
	RangeLen
)

// Observe takes the peak of the float X into State (RangeLen), and writes the batch's range to Range (1). All but X are
// F32. If the peak is not finite, or would make the sum overflow, the batch is not counted and gets the scale as it is.
type Observe struct {
	Rule RangeRule
	// Dry leaves State and Window as they are. Range is the same either way.
	Dry      bool
	X, Range *Tensor
	State    *Tensor // optional: without it, Range is the peak, whatever that is
	Window   *Tensor // for WindowPeak only
}

// Operands implements Op.
func (o *Observe) Operands() (reads, writes []*Tensor) {
	if o.Dry {
		return list(o.X, o.State, o.Window), list(o.Range)
	}
	return list(o.X, o.State, o.Window), list(o.Range, o.State, o.Window)
}

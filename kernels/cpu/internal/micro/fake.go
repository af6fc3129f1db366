package micro

import "math"

// Peak raises one or more of the Peaks, which are Lanes long, so that the highest is at least the largest magnitude in
// X. They hold the bits of floats, which sort as the magnitudes do, with NaN above infinity.
type Peak struct {
	X     []float32
	Peaks []uint32
}

func peak(p Peak, lo, hi int) {
	largest := p.Peaks[0]
	for _, x := range p.X[lo:hi] {
		largest = max(largest, math.Float32bits(x)&math.MaxInt32)
	}
	p.Peaks[0] = largest
}

// FakeQuantize computes Y = q·Step, where q is X·PerStep, rounded half to even and clamped to ±Limit.
type FakeQuantize struct {
	X, Y                 []float32
	PerStep, Step, Limit float32
}

func fakeQuantize(p FakeQuantize, lo, hi int) {
	for i := lo; i < hi; i++ {
		p.Y[i] = float32(math.RoundToEven(float64(min(max(p.X[i]*p.PerStep, -p.Limit), p.Limit)))) * p.Step
	}
}

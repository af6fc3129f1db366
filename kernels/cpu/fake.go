package cpu

import (
	"errors"
	"math"
	"slices"

	"pith/kernels"
	"pith/kernels/cpu/internal/micro"
	"pith/kernels/reference"
)

func init() {
	register((*compiler).observe)
	register((*compiler).fakeQuantize)
	register((*compiler).fakeFilters)
}

// peaks returns the function by which a task finds the largest magnitude of some values.
func (c *compiler) peaks() func(w *worker, values []float32) float32 {
	room := reserve[uint32](&c.localPlan, micro.Lanes)
	return func(w *worker, values []float32) float32 {
		lanes := room.in(&w.local)
		clear(lanes)
		c.micro.Peak(micro.Peak{X: values, Peaks: lanes}, 0, len(values))
		return math.Float32frombits(slices.Max(lanes))
	}
}

func (c *compiler) observe(o *kernels.Observe) error {
	x, reach, state, window := floats(o.X), floats(o.Range), floats(o.State), floats(o.Window)
	peak, parts := c.peaks(), make([]float32, ceilDiv(len(x), grain))
	c.spans(len(x), grain, func(w *worker, lo, hi int) { parts[lo/grain] = peak(w, x[lo:hi]) })
	c.serial(func() { reach[0] = reference.Observe(o, slices.Max(parts), state, window) })
	if o.Rule == kernels.WindowPeak && o.Window == nil {
		return errors.New("its rule needs a window")
	}
	return errors.Join(holds(kernels.F32, o.X.Len(), o.X), holds(kernels.F32, 1, o.Range), holds(kernels.F32, kernels.RangeLen, o.State))
}

// roundWithin fake-quantizes x to y.
func (c *compiler) roundWithin(reach float32, limit int, x, y []float32) {
	reach, top := max(reach, kernels.LeastRange), float32(limit)
	c.micro.FakeQuantize(micro.FakeQuantize{X: x, Y: y, PerStep: top / reach, Step: reach / top, Limit: top}, 0, len(x))
}

func (c *compiler) fakeQuantize(o *kernels.FakeQuantize) error {
	x, reach, y := floats(o.X), floats(o.Range), floats(o.Y)
	c.spans(len(x), grain, func(_ *worker, lo, hi int) { c.roundWithin(reach[0], o.Limit, x[lo:hi], y[lo:hi]) })
	return errors.Join(holds(kernels.F32, o.X.Len(), o.X, o.Y), holds(kernels.F32, o.Range.Len(), o.Range))
}

func (c *compiler) fakeFilters(o *kernels.FakeFilters) error {
	filters, y, size, peak := floats(o.W), floats(o.Y), o.W.Len()/o.W.Shape[0], c.peaks()
	c.spans(o.W.Shape[0], grain/size, func(w *worker, lo, hi int) {
		for k := lo; k < hi; k++ {
			filter := filters[k*size:][:size]
			c.roundWithin(peak(w, filter), o.Limit, filter, y[k*size:][:size])
		}
	})
	return holds(kernels.F32, o.W.Len(), o.W, o.Y)
}

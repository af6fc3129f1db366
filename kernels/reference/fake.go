package reference

import (
	"math"
	"slices"

	"pith/kernels"
	"pith/kernels/host"
)

// runFake runs an op of fake quantization, and reports whether op was one.
func runFake(op kernels.Op) bool {
	switch o := op.(type) {
	case *kernels.Observe:
		host.View[float32](o.Range)[0] = Observe(o, peak(load(o.X)), host.View[float32](o.State), host.View[float32](o.Window))
	case *kernels.FakeQuantize:
		x := load(o.X)
		fakeQuantize(x, host.View[float32](o.Range)[0], float32(o.Limit))
		store(o.Y, x)
	case *kernels.FakeFilters:
		fakeFilters(o)
	case *kernels.FakeLayers:
		for _, layer := range o.Layers {
			fakeFilters(layer)
		}
	default:
		return false
	}
	return true
}

func fakeFilters(o *kernels.FakeFilters) {
	w := load(o.W)
	for filter := range slices.Chunk(w, len(w)/o.W.Shape[0]) {
		fakeQuantize(filter, peak(filter), float32(o.Limit))
	}
	store(o.Y, w)
}

func peak(values []float64) (largest float32) {
	for _, v := range values {
		largest = max(largest, float32(math.Abs(v)))
	}
	return largest
}

func fakeQuantize(values []float64, reach, limit float32) {
	reach = max(reach, kernels.LeastRange)
	for i, x := range values {
		q := float32(math.RoundToEven(float64(float32(float32(x) * (limit / reach)))))
		values[i] = float64(float32(min(max(q, -limit), limit) * (reach / limit)))
	}
}

// Observe runs that op on a batch's peak, and returns its range. It is a few steps of bookkeeping, so the CPU device
// uses it too.
func Observe(o *kernels.Observe, peak float32, state, window []float32) float32 {
	if state == nil {
		return peak
	}
	scale, weight, sum, steps := state[kernels.RangeScale], state[kernels.RangeWeight], state[kernels.RangeSum], state[kernels.RangeSteps]
	if !(peak+sum <= math.MaxFloat32) {
		return scale
	}
	switch o.Rule {
	case kernels.BatchPeak:
		scale = max(scale, peak)
	case kernels.AveragePeak:
		weight, sum = float32(kernels.RangeMemory*weight)+1, float32(kernels.RangeMemory*sum)+peak
		scale = sum / weight
	case kernels.WindowPeak:
		place := int(min(steps, 1e9)) % len(window)
		oldest := window[place]
		if window[place] = peak; peak > scale {
			scale = peak
		} else if math.Abs(float64(oldest-scale)) < 1e-6 {
			scale = slices.Max(window)
		}
		if o.Dry {
			window[place] = oldest
		}
	}
	if !o.Dry {
		state[kernels.RangeScale], state[kernels.RangeWeight], state[kernels.RangeSum], state[kernels.RangeSteps] = scale, weight, sum, steps+1
	}
	if o.Rule == kernels.BatchPeak {
		return peak
	}
	return scale
}

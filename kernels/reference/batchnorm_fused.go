package reference

import (
	"math"
	"slices"

	"pith/kernels"
	"pith/kernels/host"
)

// These are the parts of a batch norm that only some devices offer.

// extremes returns each channel's lowest value, and then each one's highest.
func extremes(x []float64, channels int) []float64 {
	lowest, highest := slices.Clone(x[:channels]), slices.Clone(x[:channels])
	for i, v := range x {
		c := i % channels
		lowest[c], highest[c] = min(lowest[c], v), max(highest[c], v)
	}
	return slices.Concat(lowest, highest)
}

// rounded returns a value as a tensor of a float type holds it.
func rounded(t kernels.DType, v float64) float64 {
	if t.Half() {
		return float64(t.Widen(t.Round(float32(v))))
	}
	return float64(float32(v))
}

// roundWithin fake-quantizes values as if they had been stored before that, and after it.
func roundWithin(o *kernels.Normalize, values []float64) {
	for i, v := range values {
		values[i] = rounded(o.Y.Type, v)
	}
	fakeQuantize(values, host.View[float32](o.Range)[0], float32(o.Limit))
	for i, v := range values {
		values[i] = rounded(o.Y.Type, v)
	}
}

// bundle returns how many of a tensor's values make one.
func bundle(t *kernels.Tensor) int { return kernels.BundleBytes / t.Type.Size() }

func storeMask(o *kernels.Normalize, activated []float64) {
	mask, n := host.View[uint8](o.Mask), bundle(o.Y)
	clear(mask)
	for i, v := range activated {
		if v = rounded(o.Y.Type, v); v > 0 && (o.Activation != kernels.ReLU6 || v < 6) {
			mask[i/n] |= 1 << (i % n)
		}
	}
}

// throughMask returns a gradient's values, with zeros where an optional mask has them.
func throughMask(dy, mask *kernels.Tensor) []float64 {
	values, bits, n := load(dy), host.View[uint8](mask), bundle(dy)
	for i := range values {
		if mask != nil && bits[i/n]>>(i%n)&1 == 0 {
			values[i] = 0
		}
	}
	return values
}

func storePeaks(to, y *kernels.Tensor) {
	peaks := make([]float64, to.Len())
	for i, v := range load(y) {
		place := i / bundle(y) % len(peaks)
		peaks[place] = max(peaks[place], math.Abs(v))
	}
	store(to, peaks)
}

func normalizePool(o *kernels.NormalizePool) {
	x := load(o.X)
	scale, _ := rows(o.Affine)
	winners, argmax, seen := make([]float64, o.Y.Len()), make([]float64, o.Y.Len()), make([]bool, o.Y.Len())
	pooled(o.Window, o.X, o.Y, func(i, k, place int) {
		if s := scale[i%len(scale)]; !seen[k] || x[i]*s > winners[k]*s || math.IsNaN(x[i]) {
			winners[k], argmax[k], seen[k] = x[i], float64(place), true
		}
	})
	store(o.Winners, winners)
	store(o.Argmax, argmax)
	normalize(&kernels.Normalize{Activation: kernels.ReLU, X: o.Winners, Stats: o.Stats, Affine: o.Affine, Y: o.Y})
}

func normalizePoolGrad(o *kernels.NormalizePoolGrad) {
	dy, argmax, g := load(o.DY), load(o.Argmax), make([]float64, o.X.Len())
	pooled(o.Window, o.X, o.DY, func(i, k, place int) {
		if argmax[k] == float64(place) {
			g[i] += dy[k]
		}
	})
	store(o.DX, throughNorm(g, o.X, o.Stats, o.Affine, o.DAffine))
}

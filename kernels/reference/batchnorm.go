package reference

import (
	"math"
	"slices"

	"pith/kernels"
)

// rows returns the two halves of a (2,C) tensor.
func rows(t *kernels.Tensor) (first, second []float64) {
	values := load(t)
	return values[:len(values)/2], values[len(values)/2:]
}

func moments(o *kernels.Moments) {
	x, channels := load(o.X), o.X.Channels()
	count := float64(len(x) / channels)
	mean, variance, invStd := make([]float64, channels), make([]float64, channels), make([]float64, channels)
	for i, v := range x {
		mean[i%channels] += v / count
	}
	for i, v := range x {
		d := v - mean[i%channels]
		variance[i%channels] += d * d / count
	}
	for c := range invStd {
		invStd[c] = 1 / math.Sqrt(variance[c]+float64(o.Epsilon))
	}
	store(o.Stats, slices.Concat(mean, invStd))

	if o.Running == nil {
		return
	}
	runningMean, runningVariance := rows(o.Running)
	for c := range mean {
		unbiased := variance[c] * count / max(count-1, 1)
		runningMean[c] += float64(o.Momentum) * (mean[c] - runningMean[c])
		runningVariance[c] += float64(o.Momentum) * (unbiased - runningVariance[c])
	}
	store(o.Running, slices.Concat(runningMean, runningVariance))
}

// standardized returns x̂: each value less its channel's mean, over its channel's deviation.
func standardized(x, stats *kernels.Tensor) []float64 {
	values := load(x)
	mean, invStd := rows(stats)
	for i := range values {
		c := i % len(mean)
		values[i] = (values[i] - mean[c]) * invStd[c]
	}
	return values
}

func normalize(o *kernels.Normalize) {
	y, residual := standardized(o.X, o.Stats), loadOrZeros(o.Residual, o.Y.Len())
	scale, shift := rows(o.Affine)
	for i := range y {
		c := i % len(scale)
		y[i] = activate(o.Activation, y[i]*scale[c]+shift[c]+residual[i])
	}
	store(o.Y, y)
}

func normalizeGradSums(o *kernels.NormalizeGradSums) {
	g, channels := load(o.DY), o.X.Channels()
	if o.Y != nil {
		g = throughReLU(g, load(o.Y))
	}
	dScale, dShift := make([]float64, channels), make([]float64, channels)
	for i, xHat := range standardized(o.X, o.Stats) {
		dScale[i%channels] += g[i] * xHat
		dShift[i%channels] += g[i]
	}
	store(o.G, g)
	store(o.DAffine, slices.Concat(dScale, dShift))
}

// normalizeGradInput follows the three ways in which a value moves the outputs: directly, through its channel's
// mean, and through its channel's variance. The last two need only the sums that are also the affine's gradients.
func normalizeGradInput(o *kernels.NormalizeGradInput) {
	dx, channels := load(o.DY), o.X.Channels()
	count := float64(len(dx) / channels)
	_, invStd := rows(o.Stats)
	scale, _ := rows(o.Affine)
	dScale, dShift := rows(o.DAffine)
	for i, xHat := range standardized(o.X, o.Stats) {
		c := i % channels
		dx[i] = scale[c] * invStd[c] * (dx[i] - dShift[c]/count - xHat*dScale[c]/count)
	}
	store(o.DX, dx)
}

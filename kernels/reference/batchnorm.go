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
	if o.Extremes != nil {
		store(o.Extremes, extremes(x, channels))
	}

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
		y[i] = y[i]*scale[c] + shift[c]
	}
	if o.Range != nil && o.Residual != nil {
		roundWithin(o, y)
	}
	for i := range y {
		y[i] = activate(o.Activation, y[i]+residual[i])
	}
	if o.Mask != nil {
		storeMask(o, y)
	}
	if o.Range != nil && o.Residual == nil {
		roundWithin(o, y)
	}
	if store(o.Y, y); o.Peaks != nil {
		storePeaks(o.Peaks, o.Y)
	}
}

func normalizeGradSums(o *kernels.NormalizeGradSums) {
	g, channels := throughMask(o.DY, o.Mask), o.X.Channels()
	if o.Y != nil {
		y := load(o.Y)
		for i, v := range y {
			if o.Capped && v >= 6 {
				g[i] = 0
			}
		}
		g = throughReLU(g, y)
	}
	dScale, dShift := make([]float64, channels), make([]float64, channels)
	for i, xHat := range standardized(o.X, o.Stats) {
		dScale[i%channels] += g[i] * xHat
		dShift[i%channels] += g[i]
	}
	store(o.G, g)
	store(o.DAffine, slices.Concat(dScale, dShift))
}

func normalizeGradInput(o *kernels.NormalizeGradInput) {
	store(o.DX, throughNorm(throughMask(o.DY, o.Mask), o.X, o.Stats, o.Affine, o.DAffine))
}

// throughNorm follows the three ways in which a value moves the outputs: directly, through its channel's
// mean, and through its channel's variance. The last two need only the sums that are also the affine's gradients.
func throughNorm(dy []float64, x, stats, affine, dAffine *kernels.Tensor) []float64 {
	dx, channels := make([]float64, len(dy)), x.Channels()
	count := float64(len(dx) / channels)
	_, invStd := rows(stats)
	scale, _ := rows(affine)
	dScale, dShift := rows(dAffine)
	for i, xHat := range standardized(x, stats) {
		c := i % channels
		dx[i] = scale[c] * invStd[c] * (dy[i] - dShift[c]/count - xHat*dScale[c]/count)
	}
	return dx
}

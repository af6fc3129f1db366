package cpu

import (
	"errors"
	"math"

	"pith/kernels"
	"pith/kernels/cpu/internal/micro"
)

func (c *compiler) channelSum(o *kernels.ChannelSum) error {
	x, out, l := floats(o.X), floats(o.Sum), linesOf(o.X)
	s := c.sum(l, func(_ *worker, lo, hi int, sum, _ []float32) {
		for i := lo; i < hi; i += l.line {
			c.micro.Add(micro.Add{A: x[i:], B: sum, Y: sum, Floor: linear}, 0, min(l.line, hi-i))
		}
	})
	c.finish(s, func(channel int) {
		sum, _ := s.total(channel)
		out[channel] = float32(sum)
	})
	return errors.Join(holds(kernels.F32, l.all, o.X), holds(kernels.F32, l.channels, o.Sum))
}

// moments reads X once. Summing squares would lose the variance of values far from zero, so each chunk measures its
// values from a pivot that lies among them, and the chunks are brought to one pivot in float64.
func (c *compiler) moments(o *kernels.Moments) error {
	x, stats, running, l := floats(o.X), floats(o.Stats), floats(o.Running), linesOf(o.X)
	pivots := reserve[float32](&c.sharedPlan, l.chunks()*l.channels)
	local := reserve[float32](&c.localPlan, l.line)
	s := c.sum(l, func(w *worker, lo, hi int, sum, squares []float32) {
		// The pivot is the mean of the chunk's first line. One pixel would do, but could be an outlier.
		pivot := local.in(&w.local)
		n := copy(pivot, x[lo:hi])
		for i, v := range c.fold(pivot[:n], l.channels) {
			pivot[i] = v / float32(n/l.channels)
		}
		copy(pivots.in(&c.shared)[lo/l.chunk*l.channels:], pivot[:l.channels])
		l.repeat(pivot)
		for i := lo; i < hi; i += l.line {
			c.micro.Moments(micro.Moments{X: x[i:], Pivot: pivot, Sum: sum, Squares: squares}, 0, min(l.line, hi-i))
		}
	})
	epsilon, momentum, count := float64(o.Epsilon), float64(o.Momentum), float64(l.pixels())
	c.finish(s, func(channel int) {
		pivot, sum, squares := pivots.in(&c.shared)[channel:], 0.0, 0.0
		for chunk := range l.chunks() {
			first, second := s.of(chunk)
			n := float64(min(l.chunk, l.all-chunk*l.chunk) / l.channels)
			shift := float64(pivot[chunk*l.channels]) - float64(pivot[0])
			sum += float64(first[channel]) + n*shift
			squares += float64(second[channel]) + shift*(2*float64(first[channel])+n*shift)
		}
		mean, variance := float64(pivot[0])+sum/count, max(0, (squares-sum*sum/count)/count)
		stats[channel], stats[l.channels+channel] = float32(mean), float32(1/math.Sqrt(variance+epsilon))
		if running != nil {
			for row, v := range [...]float64{mean, variance * count / max(count-1, 1)} {
				old := &running[row*l.channels+channel]
				*old = float32(float64(*old) + momentum*(v-float64(*old)))
			}
		}
	})
	return normalizes(o.X, nil, []*kernels.Tensor{o.Stats, o.Running})
}

// coefficients are one channel's numbers in a micro.Affine.
type coefficients struct{ mean, scale, shift, gain float32 }

// affine appends the stages of y = activation((x - mean)·scale + shift + other·gain).
func (c *compiler) affine(x, other, y *kernels.Tensor, activation kernels.Activation, of func(channel int) coefficients) {
	l := linesOf(x)
	n := c.numbers(l, 4, func(n numbers) {
		mean, scale, shift, gain := n.get(0), n.get(1), n.get(2), n.get(3)
		for i := range l.channels {
			k := of(i)
			mean[i], scale[i], shift[i], gain[i] = k.mean, k.scale, k.shift, k.gain
		}
	})
	xs, others, ys := floats(x), floats(other), floats(y)
	local := reserve[float32](&c.localPlan, affineOperands*micro.Lanes)
	c.spans(l.all, l.chunk, func(w *worker, lo, hi int) {
		p := micro.Affine{Mean: n.get(0), Scale: n.get(1), Shift: n.get(2), Gain: n.get(3), Floor: floor(activation), Ceiling: ceiling(activation)}
		for i := lo; i < hi; i += l.line {
			p.X, p.Other, p.Y = xs[i:], micro.Skip(others, i), ys[i:]
			c.affineByVectors(p, min(l.line, hi-i), local.in(&w.local))
		}
	})
}

const affineOperands = 6

// affineByVectors makes the last few of n values up to a vector, in some spare memory. The portable kernel would round
// them differently, and which values come last depends on the batch.
func (d *device) affineByVectors(p micro.Affine, n int, spare []float32) {
	rest := n - n%micro.Lanes
	if d.micro.Affine(p, 0, rest); rest == n {
		return
	}
	vector := func(i int, values []float32) []float32 {
		if values == nil {
			return nil
		}
		v := spare[i*micro.Lanes:][:micro.Lanes]
		copy(v, values[rest:n])
		return v
	}
	last := p
	last.X, last.Other, last.Mean = vector(0, p.X), vector(1, p.Other), vector(2, p.Mean)
	last.Scale, last.Shift, last.Gain = vector(3, p.Scale), vector(4, p.Shift), vector(5, p.Gain)
	last.Y = last.X
	d.micro.Affine(last, 0, micro.Lanes)
	copy(p.Y[rest:n], last.Y)
}

// halves returns the two rows of a (2,C) tensor.
func halves(t *kernels.Tensor) (first, second []float32) {
	values := floats(t)
	return values[:len(values)/2], values[len(values)/2:]
}

func (c *compiler) normalize(o *kernels.Normalize) error {
	mean, invStd := halves(o.Stats)
	scale, shift := halves(o.Affine)
	c.affine(o.X, o.Residual, o.Y, o.Activation, func(i int) coefficients {
		return coefficients{mean: mean[i], scale: invStd[i] * scale[i], shift: shift[i], gain: 1}
	})
	return normalizes(o.X, []*kernels.Tensor{o.Residual, o.Y}, []*kernels.Tensor{o.Stats, o.Affine})
}

func (c *compiler) normalizeGradSums(o *kernels.NormalizeGradSums) error {
	if (o.Y == nil) != (o.G == nil) || o.Capped && o.Y == nil {
		return errors.New("it needs both Y and G, or neither and no cap")
	}
	x, dy, y, g, l := floats(o.X), floats(o.DY), floats(o.Y), floats(o.G), linesOf(o.X)
	mean, invStd := halves(o.Stats)
	dScale, dShift := halves(o.DAffine)
	means := c.numbers(l, 1, func(n numbers) { copy(n.get(0), mean) })
	s := c.sum(l, func(_ *worker, lo, hi int, sum, products []float32) {
		p := micro.GradSums{Mean: means.get(0), Sum: sum, Products: products}
		for i := lo; i < hi; i += l.line {
			p.X, p.DY, p.Y, p.G = x[i:], dy[i:], micro.Skip(y, i), micro.Skip(g, i)
			n := min(l.line, hi-i)
			if o.Capped { // the line is then still in the nearest cache for the sums
				c.micro.Functions[kernels.Clip](micro.Function{X: p.Y, DY: p.DY, Y: p.G, Beta: ceiling(kernels.ReLU6)}, 0, n)
				p.DY, p.Y = p.G, nil
			}
			c.micro.GradSums(p, 0, n)
		}
	})
	c.finish(s, func(i int) {
		sum, products := s.total(i)
		dScale[i], dShift[i] = float32(products*float64(invStd[i])), float32(sum)
	})
	return normalizes(o.X, []*kernels.Tensor{o.DY, o.Y, o.G}, []*kernels.Tensor{o.Stats, o.DAffine})
}

// normalizeGradInput multiplies out gain·(dy - dShift/count - x̂·dScale/count), where gain is scale·invStd.
func (c *compiler) normalizeGradInput(o *kernels.NormalizeGradInput) error {
	mean, invStd := halves(o.Stats)
	scale, _ := halves(o.Affine)
	dScale, dShift := halves(o.DAffine)
	count := float32(o.X.Len() / o.X.Channels())
	c.affine(o.X, o.DY, o.DX, kernels.Linear, func(i int) coefficients {
		gain := scale[i] * invStd[i]
		return coefficients{mean: mean[i], scale: -gain * invStd[i] * (dScale[i] / count), shift: -gain * (dShift[i] / count), gain: gain}
	})
	return normalizes(o.X, []*kernels.Tensor{o.DY, o.DX}, []*kernels.Tensor{o.Stats, o.Affine, o.DAffine})
}

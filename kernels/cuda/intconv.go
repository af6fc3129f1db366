//go:build pith_cuda

package cuda

import (
	"pith/kernels"
	"pith/kernels/cuda/internal/source"
)

// intConvPixels is PIXELS of intconv.cu, and depthwisePixels that of narrow.cu.
const intConvPixels, depthwisePixels = 4, 2

// intConv runs large layers on tensor cores through cuDNN, where that is faster and is seen to be right, and the
// rest through Pith's exact kernels.
func (b *builder) intConv(op *kernels.IntConv) {
	if !b.device.policy.suitsTensorCores(op) || !b.roundsAlike(op) {
		b.exactIntConv(op)
		return
	}
	b.intContest(op).choose(b, op)
}

// foldedBias takes the input's zero point out of the sum: Σ (x - zero)·w + bias = Σ x·w + (bias - zero·Σ w).
// Overflow along the way does no harm, since the true total fits in an int32.
func (b *builder) foldedBias(o *kernels.IntConv, weights []int8) []int32 {
	bias := download[int32](b, o.Bias)
	taps := len(weights) / len(bias)
	for k := range bias {
		for _, w := range weights[k*taps:][:taps] {
			bias[k] -= o.XZero * int32(w)
		}
	}
	return bias
}

// depthwise launches the kernel for layers with one filter for each channel, which takes 16 channels at once.
func (b *builder) depthwise(o *kernels.IntConv, weights []int8) {
	m, channels, places := source.For(source.Narrow, kernels.I8, 0), o.Y.Channels(), o.Size.H*o.Size.W
	packed := make([]int8, len(weights))
	for i, w := range weights {
		packed[i%places*channels+i/places] = w
	}
	pixels, depth := o.Y.Len()/channels, channels/m.Width
	b.launch(m, "depthwise", line(divideUp(pixels, depthwisePixels)*depth), pixels, depth, sliding{o.Window, o.X, o.Y}, o.X, o.XZero,
		upload(b, kernels.I8, packed, len(packed)), upload(b, kernels.I32, b.foldedBias(o, weights), channels),
		o.Multiplier, o.Activation, o.YZero, o.Y, o.Then)
}

// exactIntConv launches one of Pith's own kernels.
func (b *builder) exactIntConv(o *kernels.IntConv) {
	weights, filters := download[int8](b, o.W), o.Y.Channels()
	if o.Groups == filters && o.W.Channels() == 1 && filters%16 == 0 && o.Y.Type == kernels.I8 {
		b.depthwise(o, weights)
		return
	}
	// The dp4a instruction multiplies four channels at once. Groups that have fewer are merged, and each filter gets
	// zeros for the channels of its new neighbours.
	m, merged, unit := scalar(source.IntConv, kernels.I8), 1, 1
	for _, n := range []int{4, 2, 1} {
		if o.Groups%n == 0 && n*o.W.Channels()%4 == 0 {
			m.Type, merged, unit = kernels.I32, n, 4
		}
	}
	groups := o.Groups / merged
	for _, width := range []int{4, 8} {
		if filters/groups%width == 0 {
			m.Width = width
		}
	}

	packed := packFilters(o, weights, merged, unit)
	y, logits := o.Y, (*kernels.Tensor)(nil)
	if o.Y.Type == kernels.F32 {
		y, logits = logits, y
	}
	pixels, depth := o.Y.Len()/filters, filters/m.Width
	b.launch(m, "int_conv", line(divideUp(pixels, intConvPixels)*depth),
		pixels, depth, sliding{o.Window, o.X, o.Y}, o.X.Channels()/unit, groups, o.X, o.XZero,
		upload(b, kernels.I32, packed, len(packed)), upload(b, kernels.I32, b.foldedBias(o, weights), filters),
		o.Multiplier, o.Activation, o.YZero, y, logits, o.Then)
}

// packFilters lays the weights out for intconv.cu, with every `merged` groups made one, and `unit` channels to an int.
func packFilters(o *kernels.IntConv, weights []int8, merged, unit int) []int32 {
	filters, places, inputs := o.Y.Channels(), o.Size.H*o.Size.W, o.W.Channels()
	units := merged * inputs / unit
	packed := make([]int32, places*units*filters)
	for k := range filters {
		first := k / (filters / o.Groups) % merged * inputs // the filter's first channel within its merged group
		for place := range places {
			for i, w := range weights[(k*places+place)*inputs:][:inputs] {
				c := first + i
				if word := &packed[(place*units+c/unit)*filters+k]; unit == 1 {
					*word = int32(w)
				} else {
					*word |= int32(uint8(w)) << (c % unit * 8)
				}
			}
		}
	}
	return packed
}

package cuda

import (
	"math/bits"

	"pith/kernels"
)

// This file holds the decisions that need no GPU, so that a Counter makes them as a device does.

// traits describes a card of an architecture, such as 90 for sm_90.
func traits(name, hardware string, arch int) kernels.Traits {
	precisions := []kernels.Precision{kernels.FP32, kernels.Float16}
	if arch >= 80 {
		precisions = []kernels.Precision{kernels.BFloat16, kernels.TF32, kernels.FP32, kernels.Float16}
	}
	return kernels.Traits{
		Name: name, Hardware: hardware, Precisions: precisions, Pad: pad, Overlaps: true,
		Fusions: kernels.FuseReLU6 | kernels.FuseMasks | kernels.FusePools | kernels.FuseFake | kernels.FuseIntAdd,
	}
}

// pad rounds a pixel up to 16 bytes, which is what tensor cores and the wide kernels load. An image is rounded only to
// four channels: cuDNN has engines for those, and more would multiply the first layer's work.
func pad(channels int, t kernels.DType, image bool) int {
	multiple := 16 / t.Size()
	if image && channels <= 4 {
		multiple = 4
	}
	return roundUp(channels, multiple)
}

// thresholds say which layers are large. cuDNN compiles a kernel for each fused graph, in about half a second, in every
// process. That pays only for a float layer with fuseFrom outputs, or an int8 one with tensorCoresFrom multiplications.
type thresholds struct{ fuseFrom, tensorCoresFrom int }

var usualThresholds = thresholds{fuseFrom: 1 << 22, tensorCoresFrom: 1 << 26}

// suitsTensorCores reports whether cuDNN is worth trying for an int8 layer. It has no engine, or only slow ones, for
// groups of few channels.
func (t thresholds) suitsTensorCores(o *kernels.IntConv) bool {
	return o.Y.Type == kernels.I8 && (o.W.Channels() > 4 || unfolds(o)) && kernels.WorkOf(o).MACs >= int64(t.tensorCoresFrom)
}

// unfolds reports whether an int8 layer reads an image, whose four channels would leave the tensor cores mostly idle.
func unfolds(o *kernels.IntConv) bool { return o.X.Channels() == 4 && o.Groups == 1 }

// copyShape returns the shape of the copy of an int8 layer's input that cuDNN reads, or nil if it needs none. cuDNN can
// pad only with zeros, so the copy holds the padding. An unfolded one has a whole row of the window in each pixel.
func copyShape(o *kernels.IntConv) []int {
	n, h, w, c := o.X.NHWC()
	switch h += o.Pad.Top + o.Pad.Bottom; {
	case unfolds(o):
		return []int{n, h, o.Y.Shape[2], roundUp(o.Size.W*c, 16)}
	case o.Pad != (kernels.Insets{}) && o.XZero != 0:
		return []int{n, h, o.Pad.Left + w + o.Pad.Right, c}
	}
	return nil
}

// smallPeak is the most values whose peak is found by the one block that also applies an Observe's rule.
const smallPeak = 1 << 13

// adaSumRounds returns how often the ranks' changes are merged in pairs. That of a lone rank still goes through one round.
func adaSumRounds(o *kernels.AdaSum) int {
	return max(bits.Len(uint(o.Proposed.Len()/o.Weights.Len()-1)), 1)
}

func divideUp(n, by int) int { return (n + by - 1) / by }

func roundUp(n, multiple int) int { return divideUp(n, multiple) * multiple }

package tflite

import (
	"math"
	"slices"

	"pith/backend/internal/model"
)

// An integer operator ends by multiplying a whole number by the ratio of two scales, and XNNPACK refuses a ratio
// outside these bounds. Keeping to them changes nothing: above the one, every number but zero saturates anyway, and
// below the other, every int32 rounds to zero.
const minMultiplier, maxMultiplier = 0x1.1p-32, 255.5

// bounded returns the scale for a constant that multiplies x, which is its own unless that passes the bounds.
func (s site) bounded(x *tensor, scale float32) float32 {
	unit := float64(s.grid.Scale) / float64(x.grid.Scale)
	return float32(min(max(float64(scale), minMultiplier*unit), maxMultiplier*unit))
}

// filters are the constants of a convolution, as an integer layer holds them.
type filters struct {
	// weights is (K,C/groups,R,S). scales has one for each filter, or one for all.
	weights []int8
	scales  []float32
	bias    []int32
	groups  int
}

// conv writes a dense layer too, as a 1×1 convolution: older runtimes have no dense operator with a scale for each unit.
func conv(s site) *tensor {
	get := func(suffix string) *model.Tensor { return s.model.Weights[s.Name+suffix] }
	f, w := filters{get(model.Weight).I8, get(model.WeightScale).F32, get(model.Bias).I32, s.Groups}, s.Window
	if s.Kind == model.Dense {
		f.groups, w = 1, model.Square(1, 1, 0)
	}
	return s.convolve(s.x[0], f, w.WithoutCeil(s.in))
}

// convolve slides filters over x, and rounds the result to the layer's grid.
func (s site) convolve(x *tensor, f filters, w model.Window) *tensor {
	channels, count, area := x.shape[channelAxis], len(f.bias), w.Size[0]*w.Size[1]
	out := slid(x, w, count)
	x, padding := s.padFor(x, w)

	op, shape, axis := opConv, []int{count, w.Size[0], w.Size[1], channels / f.groups}, 0
	weights := transposed(f.weights, channels/f.groups, area)
	options := []any{padding, w.Stride[1], w.Stride[0], s.activation(), w.Gap[1] + 1, w.Gap[0] + 1}
	switch f.groups {
	case 1:
	case channels:
		op, shape, axis = opDepthwise, []int{1, w.Size[0], w.Size[1], count}, channelAxis
		weights, options = transposed(f.weights, count, area), slices.Insert(options, 3, any(count/channels))
	default:
		op = opGroupedConv
	}
	kernel, bias := s.constant(model.Weight, shape, model.Grid{}, weights), s.wholes(model.Bias, f.bias)
	kernel.axis = int32(axis)
	for _, scale := range f.scales {
		scale = s.bounded(x, scale)
		kernel.scales, bias.scales = append(kernel.scales, scale), append(bias.scales, scale*x.grid.Scale)
	}
	return s.step(op, options, out, s.grid, x, kernel, bias)
}

// transposed turns each of the matrices that lie one after another in a list.
func transposed[T any](values []T, rows, columns int) []T {
	out := make([]T, len(values))
	for i, v := range values {
		within := i % (rows * columns)
		out[i-within+within%columns*rows+within/columns] = v
	}
	return out
}

// slid returns the shape that a window without Ceil makes of x.
func slid(x *tensor, w model.Window, channels int) []int {
	places := func(axis int) int {
		return (x.shape[rowAxis+axis]+w.Pad[axis]+w.Pad[axis+2]-span(w, axis))/w.Stride[axis] + 1
	}
	return []int{1, places(0), places(1), channels}
}

func span(w model.Window, axis int) int { return (w.Size[axis]-1)*(w.Gap[axis]+1) + 1 }

// ownPadding returns the padding of LiteRT's that gives a window's places on x, if there is one. "Same" pads just
// enough for one place in each stride, with any odd pixel at the far side.
func ownPadding(x *tensor, w model.Window) (padding int8, found bool) {
	if w.Pad == [4]int{} {
		return padValid, true
	}
	out := slid(x, w, 0)
	for axis := range 2 {
		side := x.shape[rowAxis+axis]
		places := (side + w.Stride[axis] - 1) / w.Stride[axis]
		if total := max((places-1)*w.Stride[axis]+span(w, axis)-side, 0); places != out[rowAxis+axis] || w.Pad[axis] != total/2 {
			return 0, false
		}
	}
	return padSame, true
}

// padFor returns what an operator should slide over, and with which of its own paddings.
func (s site) padFor(x *tensor, w model.Window) (*tensor, int8) {
	if padding, found := ownPadding(x, w); found {
		return x, padding
	}
	return s.border(x, w.Pad), padValid
}

// scaleAndShift computes a·x + b in each channel, as a depthwise convolution. Each channel's scale keeps all of a's
// digits, unless it must grow for b to fit the bias.
func (s site) scaleAndShift(x *tensor, line func(channel int) (a, b float64)) *tensor {
	const maxBias = 1 << 30
	f := filters{groups: x.shape[channelAxis]}
	for c := range f.groups {
		a, b := line(c)
		b /= float64(x.grid.Scale)
		scale := max(math.Abs(a)/math.MaxInt8, math.Abs(b)/maxBias, model.LeastRange)
		f.weights, f.scales = append(f.weights, int8(math.RoundToEven(a/scale))), append(f.scales, float32(scale))
		f.bias = append(f.bias, int32(math.RoundToEven(b/scale)))
	}
	return s.convolve(x, f, model.Square(1, 1, 0))
}

package onnximport

import (
	"math"
	"slices"

	"pith/backend/internal/model"
)

// sweep is a window along one axis.
type sweep struct{ size, stride, dilation, before, after int }

var still = sweep{size: 1, stride: 1, dilation: 1}

func (s sweep) span() int { return (s.size-1)*s.dilation + 1 }

// sweeps returns the node's window along each axis of x after the channels.
func (n *node) sweeps(x *value, sizes []int) []sweep {
	rank := len(x.dims) - 2
	need(len(sizes) == rank, "its window %v does not suit the shape %v", sizes, x.dims)
	strides, dilations, pads := n.ints("strides", ones(rank)), n.ints("dilations", ones(rank)), n.ints("pads", make([]int, 2*rank))
	need(slices.Min(slices.Concat(sizes, strides, dilations)) > 0 && slices.Min(pads) >= 0,
		"no window has the size %v, strides %v, dilations %v and pads %v", sizes, strides, dilations, pads)
	sweeps := make([]sweep, rank)
	for i, side := range x.dims[2:] {
		s := sweep{sizes[i], strides[i], dilations[i], pads[i], pads[rank+i]}
		total := max((side-1)/s.stride*s.stride+s.span()-side, 0)
		switch mode := n.text("auto_pad", "NOTSET"); mode {
		case "SAME_UPPER":
			s.before, s.after = total/2, total-total/2
		case "SAME_LOWER":
			s.before, s.after = total-total/2, total/2
		case "VALID":
			s.before, s.after = 0, 0
		default:
			need(mode == "NOTSET", "there is no auto_pad %q", mode)
		}
		sweeps[i] = s
	}
	return sweeps
}

// slide adds a layer whose window moves along one axis of x, or two neighbours, starting at first.
func (b *builder) slide(x *value, settings model.Layer, first int, sweeps ...sweep) *value {
	last := first + len(sweeps) - 1
	f := frame{slices.Concat(span(0, first), span(last+1, len(x.dims))), span(first, last), {last}}
	down, across, w := still, sweeps[len(sweeps)-1], &settings.Window
	if len(sweeps) == 2 {
		down = sweeps[0]
	}
	w.Size, w.Stride = [2]int{down.size, across.size}, [2]int{down.stride, across.stride}
	w.Pad, w.Gap = [4]int{down.before, across.before, down.after, across.after}, [2]int{down.dilation - 1, across.dilation - 1}
	l, dims := b.add(settings, b.arrange(x, f, false)), slices.Clone(x.dims)
	dims[first] = l.out.Shape.H
	dims[last] = l.out.Shape.W
	if settings.Kind == model.Conv {
		dims[1] = settings.Channels
	}
	return f.view(l, dims)
}

// pool slides a window along all the axes after the channels. Means and maxima can both be taken an axis at a time,
// so a window that no one layer can have becomes several.
func (b *builder) pool(x *value, settings model.Layer, sweeps []sweep) *value {
	const largestMax = 256
	cells, whole := 1.0, true
	for i, s := range sweeps {
		cells *= float64(s.size)
		whole = whole && s.size == x.dims[i+2] && s.span() == s.size && s.before+s.after == 0
	}
	tooLarge := settings.Kind == model.MaxPool && cells > largestMax
	switch {
	case whole && settings.Kind == model.AvgPool:
		return b.mean(x, span(2, len(x.dims)))
	case whole && tooLarge:
		return b.largest(x, span(2, len(x.dims)))
	}
	for end := len(sweeps); end > 0; {
		start := max(end-2, 0)
		if tooLarge {
			start = end - 1
		}
		if part := sweeps[start:end]; slices.ContainsFunc(part, func(s sweep) bool { return s != still }) {
			x = b.slide(x, settings, start+2, part...)
		}
		end = start
	}
	return x
}

func maxPool(b *builder, n *node) *value {
	x, ceil := n.image(3), n.int("ceil_mode", 0) == 1
	sweeps := n.sweeps(x, n.ints("kernel_shape", nil))
	if !ceil {
		x = absorb(x, sweeps, -math.MaxFloat32)
	}
	return b.pool(x, model.Layer{Kind: model.MaxPool, Window: model.Window{Ceil: ceil}}, sweeps)
}

func averagePool(b *builder, n *node) *value {
	x, ceil := n.image(3), n.int("ceil_mode", 0) == 1
	sweeps := n.sweeps(x, n.ints("kernel_shape", nil))
	padded := slices.ContainsFunc(sweeps, func(s sweep) bool { return s.before+s.after > 0 })
	return b.pool(x, model.Layer{Kind: model.AvgPool, Window: model.Window{Ceil: ceil}, ExcludePad: padded && n.int("count_include_pad", 0) == 0}, sweeps)
}

func globalPool(operator string) operator {
	return func(b *builder, n *node) *value {
		x := n.image(3)
		if operator == "mean" && len(x.dims) == 4 { // even on one pixel, so that the model can take larger images later
			return b.in(naturalFrame(4), []int{x.dims[0], x.dims[1], 1, 1}, model.Layer{Kind: model.GlobalPool}, x)
		}
		return b.reduce(operator, x, span(2, len(x.dims)))
	}
}

func (b *builder) adaptivePool(x *value, dims []int) *value {
	f := naturalFrame(4)
	return b.in(f, dims, model.Layer{Kind: model.AdaptivePool, To: model.Shape{H: dims[2], W: dims[3]}}, x)
}

// averages reports whether a matrix (to, from) is that of an adaptive pool along one axis.
func (b *builder) averages(matrix *value) bool {
	b.spend(matrix.count())
	pool, to, from := model.Layer{Kind: model.AdaptivePool}, matrix.dims[0], matrix.dims[1]
	for i := range matrix.count() {
		want := float32(0)
		if first, end := pool.Sources(0, i/from, from, to); first <= i%from && i%from < end {
			want = 1 / float32(end-first)
		}
		if matrix.at(i) != float64(want) {
			return false
		}
	}
	return true
}

// resize repeats each pixel a whole number of times, which an adaptive pool does too.
func resize(b *builder, n *node) *value {
	const only = "Pith reads it only where it repeats each pixel of a map a whole number of times"
	x, rounding := n.image(4), n.text("nearest_mode", "round_prefer_floor")
	var repeats bool
	switch n.text("coordinate_transformation_mode", "half_pixel") {
	case "asymmetric":
		repeats = rounding == "floor"
	case "half_pixel", "pytorch_half_pixel":
		repeats = rounding == "round_prefer_floor" || rounding == "round_prefer_ceil"
	}
	need(repeats && n.text("mode", "nearest") == "nearest" && n.attributes["axes"] == nil && len(x.dims) == 4 && len(n.in) > 0, only)
	given, dims := n.constant(len(n.in)-1), slices.Clone(x.dims) // the sizes or else the scales
	need(given.count() == 4, only)
	for axis := 1; axis < 4; axis++ {
		times := given.at(axis)
		if given.whole() {
			times /= float64(dims[axis])
		}
		need(times == 1 || axis > 1 && times > 1 && times == math.Trunc(times), only)
		dims[axis] *= toInt(times)
	}
	return b.adaptivePool(x, dims)
}

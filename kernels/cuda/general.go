//go:build pith_cuda

package cuda

import (
	"fmt"
	"slices"

	"pith/kernels"
	"pith/kernels/cuda/internal/source"
)

// lowerGeneral lowers one of the ops from which the rarer layers are built, and reports whether op was one.
func (b *builder) lowerGeneral(op kernels.Op) bool {
	switch o := op.(type) {
	case *kernels.Map:
		b.function("map", o.Function, o.X, o.Y)
	case *kernels.MapGrad:
		b.function("map_grad", o.Function, o.X, o.DY, o.DX)
	case *kernels.Combine:
		b.combine(o)
	case *kernels.Reduce:
		b.reduce(o)
	case *kernels.Concat:
		b.concat(o)
	case *kernels.Convert:
		if o.X.Type == kernels.F32 {
			b.eachValue(source.General, "from_float", o.Y, o.X, o.Y)
		} else {
			b.eachValue(source.General, "to_float", o.X, o.X, o.Y)
		}
	case *kernels.Route:
		images := o.X.Shape[0]
		b.launch(scalar(source.General, o.Y.Type), "route", line(o.Y.Len()),
			o.Y.Len(), o.X.Len()/images, o.Y.Len()/images, o.X, o.Starts, o.Sources, o.Y)
	case *kernels.Dropout:
		b.eachValue(source.General, "dropout", o.Y, int(o.Key), int(o.First), int(o.Rate*(1<<24)), 1/(1-o.Rate), o.Clock, o.X, o.Y)
	default:
		return false
	}
	return true
}

// wideFunctions lists the kinds that function.cu has at its full width.
var wideFunctions = []kernels.FunctionKind{
	kernels.Line, kernels.Clip, kernels.LeakyReLU, kernels.Sigmoid, kernels.HardSigmoid, kernels.HardSwish, kernels.SiLU,
}

func (b *builder) function(name string, f kernels.Function, x *kernels.Tensor, others ...any) {
	m := scalar(source.Function, x.Type)
	if slices.Contains(wideFunctions, f.Kind) {
		m = source.For(source.Function, x.Type, x.Len())
	} else if f.Kind >= kernels.FunctionKinds {
		b.fail(fmt.Errorf("there is no function number %d", f.Kind))
	}
	count := x.Len() / m.Width
	b.launch(m, name, line(count), append([]any{count, int(f.Kind), f.Alpha, f.Beta, x}, others...)...)
}

// sides is a number for each side of a tensor (N,H,W,C). A kernel receives it as SIDES_ARGUMENTS.
type sides [4]int

// shapeOf returns a tensor's sides, with its channels counted in vectors.
func shapeOf(t *kernels.Tensor, width int) sides {
	n, h, w, c := t.NHWC()
	return sides{n, h, w, c / width}
}

// steps returns how far apart neighbours lie along each side. Along a side of 1 that is zero, which repeats it.
func (s sides) steps() (steps sides) {
	step := 1
	for i, side := range slices.Backward(s[:]) {
		if side > 1 {
			steps[i], step = step, step*side
		}
	}
	return steps
}

// repeats checks that each side of small is that of whole, or 1.
func (b *builder) repeats(small, whole *kernels.Tensor) {
	if !slices.EqualFunc(small.Shape, whole.Shape, func(side, full int) bool { return side == full || side == 1 }) {
		b.fail(fmt.Errorf("%v cannot be repeated to make %v", small, whole))
	}
}

func (b *builder) combine(o *kernels.Combine) {
	b.repeats(o.A, o.Y)
	b.repeats(o.B, o.Y)
	m := source.For(source.General, o.Y.Type, min(o.A.Channels(), o.B.Channels()))
	count := o.Y.Len() / m.Width
	b.launch(m, "combine", line(count), count, int(o.Operator), shapeOf(o.Y, m.Width),
		o.A, shapeOf(o.A, m.Width).steps(), o.B, shapeOf(o.B, m.Width).steps(), o.Y)
}

func (b *builder) reduce(o *kernels.Reduce) {
	b.repeats(o.Y, o.X)
	whole, kept := shapeOf(o.X, 1), shapeOf(o.Y, 1)
	// A sum over each image's pixels, or over all pixels, goes down the columns of one table for each pixel of Y.
	if o.Operator == kernels.Plus && kept[1]*kept[2] == 1 && kept[3] == whole[3] {
		m := source.For(source.Sums, o.X.Type, o.X.Channels())
		rows, columns := o.X.Len()/o.Y.Len(), o.Y.Len()/m.Width
		g := b.device.tableGrid(rows, columns)
		partials := b.temporary(kernels.F32, g.blocks.x, g.blocks.y, m.Width, g.threads.x)
		b.launch(m, "sum_rows", g, rows, o.X.Channels()/m.Width, columns, partials, b.device.tickets, o.X, o.Factor, o.Scale, o.Y)
		return
	}
	folded := whole
	for i, side := range kept {
		folded[i] /= side
	}
	b.launch(scalar(source.General, o.X.Type), "reduce", line(o.Y.Len()*warp),
		o.Y.Len(), int(o.Operator), o.Scale, kept, folded, whole.steps(), o.X, o.Factor, o.Y)
}

// concat is one launch however many parts there are: a table says where each vector of a pixel comes from.
func (b *builder) concat(o *kernels.Concat) {
	counts, end := o.Y.Channels()|o.At, o.At // a power of two divides the OR of some numbers only if it divides them all
	for _, p := range o.Parts {
		counts, end = counts|p.From|p.Count|p.X.Channels(), end+p.Count
		if p.From+p.Count > p.X.Channels() || end > o.Y.Channels() || counts < 0 {
			b.fail(fmt.Errorf("%d channels of %v, from channel %d on, do not exist or do not fit in %v", p.Count, p.X, p.From, o.Y))
			return
		}
	}
	m := source.For(source.General, o.Y.Type, counts)
	const words = 4 // in an Origin
	depth, count := o.Y.Channels()/m.Width, o.Y.Len()/m.Width
	origins, at := make([]int32, depth*words), o.At/m.Width*words
	for _, p := range o.Parts {
		for channel := p.From; channel < p.From+p.Count; channel += m.Width {
			first := uint64(address(p.X)) + uint64(channel*p.X.Type.Size())
			at += copy(origins[at:], []int32{int32(first), int32(first >> 32), int32(p.X.Channels() / m.Width), 0})
		}
	}
	b.launch(m, "concat", line(count), count, depth, upload(b, kernels.I32, origins, len(origins)), o.Y)
}

//go:build pith_cuda

package cuda

import (
	"errors"

	"pith/kernels"
	"pith/kernels/cuda/internal/source"
)

// lowerFake lowers an op of fake quantization, and reports whether op was one.
func (b *builder) lowerFake(op kernels.Op) bool {
	const least = float32(kernels.LeastRange)
	switch o := op.(type) {
	case *kernels.Observe:
		b.observe(o)
	case *kernels.FakeQuantize:
		x, wideX := o.X, (*kernels.Tensor)(nil)
		if o.X.Type != o.Y.Type {
			x, wideX = nil, o.X
		}
		b.eachValue(source.Fake, "fake_quantize", o.Y, least, float32(o.Limit), x, wideX, o.Range, o.Y)
	case *kernels.FakeFilters:
		b.fakeFilters(o)
	case *kernels.FakeLayers:
		b.fakeFilters(o.Layers...)
	default:
		return false
	}
	return true
}

// fakeFilters is one launch however many layers there are: a table says where each block finds its filter.
func (b *builder) fakeFilters(layers ...*kernels.FakeFilters) {
	var table []int32
	filters := 0
	for _, l := range layers {
		count := l.W.Len() / l.W.Shape[0]
		for k := range l.W.Shape[0] {
			w, y := uint64(address(l.W))+uint64(k*count*l.W.Type.Size()), uint64(address(l.Y))+uint64(k*count*l.Y.Type.Size())
			table, filters = append(table, int32(w), int32(w>>32), int32(y), int32(y>>32), int32(count), int32(l.Limit)), filters+1
		}
	}
	wide := source.For(source.Fake, layers[0].Y.Type, 0)
	b.launch(wide, "fake_filters", line(filters*lineThreads), float32(kernels.LeastRange), upload(b, kernels.I32, table, len(table)))
}

// observe has one block. For a large tensor, a launch comes first in which each block finds a part of the peak.
func (b *builder) observe(o *kernels.Observe) {
	m, places := source.For(source.Fake, o.X.Type, o.X.Len()), 0
	if o.Window != nil {
		places = o.Window.Len()
	} else if o.Rule == kernels.WindowPeak {
		b.fail(errors.New("its rule needs a window"))
	}
	count, x, partials := o.X.Len()/m.Width, o.X, (*kernels.Tensor)(nil)
	if o.X.Len() > smallPeak {
		g := summing(count)
		partials = b.temporary(kernels.F32, g.blocks.x)
		b.launch(m, "peaks", g, count, x, partials)
		count, x = g.blocks.x, nil
	}
	b.launch(m, "observe", line(1), count, x, partials, int(o.Rule), o.Dry, float32(kernels.RangeMemory), places, o.State, o.Window, o.Range)
}

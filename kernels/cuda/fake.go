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
		filters := o.W.Shape[0]
		m := source.For(source.Fake, o.Y.Type, o.W.Len()/filters)
		b.launch(m, "fake_filters", line(filters*lineThreads), o.W.Len()/filters/m.Width, least, float32(o.Limit), o.W, o.Y)
	default:
		return false
	}
	return true
}

// observe takes two launches: each block of the first finds a part of the peak, and the second has one block.
func (b *builder) observe(o *kernels.Observe) {
	m, places := source.For(source.Fake, o.X.Type, o.X.Len()), 0
	if o.Window != nil {
		places = o.Window.Len()
	} else if o.Rule == kernels.WindowPeak {
		b.fail(errors.New("its rule needs a window"))
	}
	g := summing(o.X.Len() / m.Width)
	partials := b.temporary(kernels.F32, g.blocks.x)
	b.launch(m, "peaks", g, o.X.Len()/m.Width, o.X, partials)
	b.launch(m, "observe", line(1), g.blocks.x, partials, int(o.Rule), o.Dry, float32(kernels.RangeMemory), places, o.State, o.Window, o.Range)
}

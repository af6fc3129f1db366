//go:build pith_cuda

package cuda

import (
	"pith/kernels"
	"pith/kernels/cuda/internal/source"
)

// lowerAugment lowers an op that builds a batch, and reports whether op was one.
func (b *builder) lowerAugment(op kernels.Op) bool {
	o, ok := op.(*kernels.Gather)
	if ok {
		b.gather(o)
	}
	return ok
}

// gather writes four channels at once, which is all of a padded image's pixel.
func (b *builder) gather(o *kernels.Gather) {
	_, height, width, channels := o.X.NHWC()
	m := scalar(source.Gather, o.X.Type)
	if channels%4 == 0 {
		m.Width = 4
	}
	count := o.X.Len() / m.Width
	b.launch(m, "gather", line(count), count, channels/m.Width, height, width, o.Images.Channels(),
		o.Images, o.Picks, o.Clock, o.Table, o.Labels, o.X, o.Targets)
}

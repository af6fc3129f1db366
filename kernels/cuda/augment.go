//go:build pith_cuda

package cuda

import (
	"pith/kernels"
	"pith/kernels/cuda/internal/source"
)

// lowerAugment lowers an op that builds a batch or counts its hits, and reports whether op was one.
func (b *builder) lowerAugment(op kernels.Op) bool {
	switch o := op.(type) {
	case *kernels.Gather:
		b.gather(o)
	case *kernels.Augment:
		b.augment(o)
	case *kernels.Hits:
		b.launch(scalar(source.Hits, o.Logits.Type), "hits", newGrid(1, 1, hitsWarps*warp, 1),
			o.Logits.Shape[0], o.Logits.Channels(), o.Classes, o.K, o.Logits, o.Targets, o.Clock, o.Log)
	default:
		return false
	}
	return true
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

// augmentThreads is THREADS of augment.cu, and hitsWarps is WARPS of hits.cu.
const augmentThreads, hitsWarps = 256, 32

// augment takes three launches, since a turn needs the whole crop, and the contrast needs the whole turned image.
func (b *builder) augment(o *kernels.Augment) {
	batch, height, width, padded := o.X.NHWC()
	_, fromHeight, fromWidth, channels := o.Images.NHWC()
	m, count, luma := scalar(source.Augment, o.X.Type), batch*height*width, kernels.Luma(channels, o.BGR)
	crops, means := b.temporary(kernels.F32, count, 3), b.temporary(kernels.F32, batch)
	b.launch(m, "crop", line(count), count, height, width, fromHeight, fromWidth, channels,
		o.Images, o.Picks, o.Changes, o.Clock, o.Labels, crops, o.Targets)
	pictures := []any{height, width, luma[0], luma[1], luma[2], o.BGR, crops, o.Changes, o.Clock, means}
	b.launch(m, "mean_luma", newGrid(batch, 1, augmentThreads, 1), pictures...)
	b.launch(m, "finish", line(count), append(pictures, count, channels, padded, o.Standard, o.X)...)
}

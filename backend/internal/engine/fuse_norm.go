package engine

import (
	"pith/kernels"
)

// These passes are for a device whose batch norms are bound by memory. Each saves passes over the largest tensors.

// bundles returns how many bundles make a pixel of a tensor, or zero if it is no whole number.
func bundles(t *kernels.Tensor) int {
	if bytes := t.Channels() * t.Type.Size(); bytes%kernels.BundleBytes == 0 {
		return bytes / kernels.BundleBytes
	}
	return 0
}

// maskOf returns the mask of a batch norm's activation, which it writes from now on.
func maskOf(n *kernels.Normalize) *kernels.Tensor {
	if n.Mask == nil {
		n.Mask = kernels.NewTensor(kernels.U8, n.Y.Shape[0], n.Y.Shape[1], n.Y.Shape[2], bundles(n.Y))
	}
	return n.Mask
}

// maskAsBits has a batch norm's backward pass read a mask in place of its activation's input or output.
func (f *fuser) maskAsBits(i int) {
	sums, ok := f.ops[i].(*kernels.NormalizeGradSums)
	if !ok || bundles(sums.DY) == 0 {
		return
	}
	if n, _, ok := writerOf[*kernels.Normalize](f, sums.Y); ok && n.Activation == kernels.ReLU {
		sums.Y, sums.Mask = nil, maskOf(n)
		return
	}
	f.relu6IntoNorm(i, sums, func(n *kernels.Normalize) { sums.Mask = maskOf(n) })
}

// maskByOutput has a batch norm's backward pass read its ReLU6's output in place of the input.
func (f *fuser) maskByOutput(i int) {
	if sums, ok := f.ops[i].(*kernels.NormalizeGradSums); ok {
		f.relu6IntoNorm(i, sums, func(n *kernels.Normalize) { sums.Y, sums.Capped = n.Y, true })
	}
}

// relu6IntoNorm merges a ReLU6 into the batch norm before it, in both directions. Its gradient reads its input, which
// has kept it out until now. mask gives the sums something else to read.
func (f *fuser) relu6IntoNorm(i int, sums *kernels.NormalizeGradSums, mask func(n *kernels.Normalize)) {
	slope, j, ok := writerOf[*kernels.MapGrad](f, sums.DY)
	if !ok || slope.Function != relu6 || sums.G != nil || !f.private(slope.X, 2) {
		return
	}
	n, at, ok := writerOf[*kernels.Normalize](f, slope.X)
	clip, clipped := earlier(f, j, func(m *kernels.Map) bool { return m.X == slope.X && m.Function == relu6 })
	if !ok || !clipped || n.Activation != kernels.Linear || n.Peaks != nil || roundsLast(n) {
		return
	}
	n.Activation, n.Y = kernels.ReLU6, clip.Y
	sums.DY, sums.G = slope.DY, slope.DX
	mask(n)
	f.ops[f.writer[clip.Y]], f.ops[i], f.ops[j] = nil, nil, sums
	f.noteWrites(at)
	f.noteWrites(j)
}

// dropMasked leaves out a masked gradient that only batch norms read. Each of them applies the mask for itself.
func (f *fuser) dropMasked(i int) {
	first, ok := f.ops[i].(*kernels.NormalizeGradSums)
	if !ok || first.Mask == nil || first.G == nil {
		return
	}
	var readers [][2]**kernels.Tensor
	for _, o := range f.ops[i+1:] {
		if o, ok := o.(*kernels.NormalizeGradSums); ok && o.DY == first.G && o.Mask == nil && o.Y == nil {
			readers = append(readers, [2]**kernels.Tensor{&o.DY, &o.Mask})
		}
		if o, ok := o.(*kernels.NormalizeGradInput); ok && o.DY == first.G && o.Mask == nil {
			readers = append(readers, [2]**kernels.Tensor{&o.DY, &o.Mask})
		}
	}
	if f.private(first.G, len(readers)) {
		for _, fields := range readers {
			*fields[0], *fields[1] = first.DY, first.Mask
		}
		first.G = nil
	}
}

// poolIntoNorm merges a batch norm, its ReLU and a max pool, forward and backward. It starts from the last of those ops.
func (f *fuser) poolIntoNorm(i int) {
	last, ok := f.ops[i].(*kernels.NormalizeGradInput)
	if !ok {
		return
	}
	sums, _, ok := writerOf[*kernels.NormalizeGradSums](f, last.DY)
	if !ok || sums.X != last.X || !f.private(sums.G, 1) || !f.private(sums.DY, 1) || !f.private(sums.Y, 2) {
		return
	}
	spread, spreadAt, ok := writerOf[*kernels.MaxPoolGrad](f, sums.DY)
	if !ok || !f.private(spread.Argmax, 1) {
		return
	}
	pool, poolAt, pooled := writerOf[*kernels.MaxPool](f, spread.Argmax)
	n, normAt, ok := writerOf[*kernels.Normalize](f, sums.Y)
	if !pooled || !ok || pool.X != n.Y || n.X != last.X || n.Residual != nil {
		return
	}
	like := func() *kernels.Tensor { return kernels.NewTensor(pool.Y.Type, pool.Y.Shape...) }
	sums.X, sums.DY, sums.Y, sums.G = like(), spread.DY, pool.Y, like()
	f.ops[normAt], f.ops[spreadAt] = nil, nil
	f.ops[poolAt] = &kernels.NormalizePool{
		Window: pool.Window, X: n.X, Stats: n.Stats, Affine: n.Affine, Y: pool.Y, Argmax: pool.Argmax, Winners: sums.X,
	}
	f.ops[i] = &kernels.NormalizePoolGrad{
		Window: pool.Window, X: n.X, Stats: n.Stats, Affine: n.Affine, DY: sums.G, Argmax: pool.Argmax, DAffine: last.DAffine, DX: last.DX,
	}
}

// roundsLast reports whether a batch norm ends with fake quantization.
func roundsLast(n *kernels.Normalize) bool { return n.Range != nil && n.Residual == nil }

// quantizerIntoNorm has a batch norm round its own result, and find the peak that the range is learned from.
func (f *fuser) quantizerIntoNorm(i int) {
	switch o := f.ops[i].(type) {
	case *kernels.Observe:
		f.observeEarly(i, o)
	case *kernels.FakeQuantize:
		n, j, ok := writerOf[*kernels.Normalize](f, o.X)
		rangeAt, learned := f.writer[o.Range]
		if ok && n.Range == nil && n.Residual == nil && n.Peaks == nil && f.private(o.X, 1) && (!learned || rangeAt < j) {
			n.Limit, n.Range, n.Y, f.ops[i] = o.Limit, o.Range, o.Y, nil
			f.noteWrites(j)
		}
	}
}

// observeEarly spares an observer of a batch norm its own pass.
//
// Within a channel, normalising and the activation keep values in order, or else reverse it. So the peak comes from the
// channel's lowest value or its highest. Moments finds those two, and the range is known before the batch is
// normalised. A shortcut's values spoil that, so there the peaks are taken as the result is written.
func (f *fuser) observeEarly(i int, o *kernels.Observe) {
	n, j, ok := writerOf[*kernels.Normalize](f, o.X)
	if !ok {
		return
	}
	m, at, live := writerOf[*kernels.Moments](f, n.Stats)
	if live && n.X == m.Extremes { // an earlier pass has done this
		return
	}
	if live && n.X == m.X && n.Residual == nil && n.Range == nil {
		f.readers[o.X]--
		if m.Extremes == nil {
			m.Extremes = kernels.NewTensor(n.X.Type, 2, 1, 1, n.X.Channels())
		}
		o.X = kernels.NewTensor(n.Y.Type, m.Extremes.Shape...)
		ends := &kernels.Normalize{Activation: n.Activation, X: m.Extremes, Stats: n.Stats, Affine: n.Affine, Y: o.X}
		f.before[j], f.ops[i], f.writer[o.Range] = append(f.before[j], ends, o), nil, at
	} else if bundles(n.Y) > 0 {
		if n.Peaks == nil {
			n.Peaks = kernels.NewTensor(kernels.F32, bundles(n.Y))
		}
		o.X = n.Peaks
	}
}

// filtersTogether rounds all layers' filters where the first were rounded. They depend on nothing but the weights.
func (f *fuser) filtersTogether(i int) {
	o, ok := f.ops[i].(*kernels.FakeFilters)
	if !ok {
		return
	}
	if all, ok := earlier(f, i, func(l *kernels.FakeLayers) bool { return l.Layers[0].Y.Type == o.Y.Type }); ok {
		all.Layers, f.ops[i] = append(all.Layers, o), nil
	} else {
		f.ops[i] = &kernels.FakeLayers{Layers: []*kernels.FakeFilters{o}}
	}
}

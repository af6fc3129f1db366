package kernels

import "slices"

// Work is the least that an op must do, counted from its definition and not from any device's way of doing it.
type Work struct {
	// MACs counts the multiply-adds of a convolution or of one of its gradients, those on padding included.
	MACs int64
	// Bytes counts each operand once for reading it, and once for writing it.
	Bytes int64
}

// WorkOf counts an op's work.
func WorkOf(op Op) (w Work) {
	reads, writes := op.Operands()
	// All that these read of a set of images is one batch, which has at most a byte for each value that they write.
	switch o := op.(type) {
	case *Gather:
		reads, w.Bytes = nil, int64(o.X.Len())
	case *Augment:
		reads, w.Bytes = nil, int64(o.X.Len())
	case *Conv:
		w.MACs = products(o.Y, o.W)
	case *IntConv:
		w.MACs = products(o.Y, o.W)
	case *ConvGradInput:
		w.MACs = products(o.DY, o.W)
	case *ConvGradFilter:
		w.MACs = products(o.DY, o.DW)
	}
	for _, tensors := range [][]*Tensor{reads, writes} {
		for i, t := range tensors {
			if t != nil && !slices.Contains(tensors[:i], t) {
				w.Bytes += int64(t.Bytes())
			}
		}
	}
	return w
}

// products is one for each weight and each pixel of the output.
func products(y, w *Tensor) int64 { return int64(y.Len()/y.Channels()) * int64(w.Len()) }

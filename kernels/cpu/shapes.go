package cpu

import (
	"errors"
	"fmt"
	"slices"

	"pith/kernels"
)

// The assembly checks no bounds, so an op whose tensors do not fit each other is refused before it can run.

// holds checks that each tensor that is present has n elements of a type.
func holds(t kernels.DType, n int, tensors ...*kernels.Tensor) error {
	for _, tensor := range tensors {
		if tensor != nil && (tensor.Type != t || tensor.Len() != n) {
			return fmt.Errorf("a tensor of %v should hold %d values of %v", tensor, n, t)
		}
	}
	return nil
}

// slides checks that a window over x, of type t, makes the pixels of y.
func slides(w kernels.Window, t kernels.DType, x, y *kernels.Tensor) error {
	if min(w.Size.H, w.Size.W, w.Stride.H, w.Stride.W) < 1 || min(w.Pad.Top, w.Pad.Left, w.Pad.Bottom, w.Pad.Right, w.Gap.H, w.Gap.W) < 0 {
		return fmt.Errorf("the window %+v needs a size and a stride of at least 1, and no negative padding or gap", w)
	}
	if len(x.Shape) != 4 || len(y.Shape) != 4 || x.Shape[0] != y.Shape[0] || w.Positions(sides(x)) != sides(y) {
		return fmt.Errorf("the window %+v over %v does not make %v", w, x, y)
	}
	return holds(t, x.Len(), x)
}

// pools checks that y is x pooled, and that both are of type t.
func pools(w kernels.Window, t kernels.DType, x, y *kernels.Tensor) error {
	if err := slides(w, t, x, y); err != nil {
		return err
	}
	return holds(t, y.Len()/y.Channels()*x.Channels(), y)
}

// averages is pools for an average, whose window has no gaps.
func averages(w kernels.Window, t kernels.DType, x, y *kernels.Tensor) error {
	if w.Gap != (kernels.Size{}) {
		return fmt.Errorf("the window %+v has gaps, which an average pool cannot have", w)
	}
	return pools(w, t, x, y)
}

// convolves checks that filters w take x to y. x and w are of type t.
func convolves(g kernels.Geometry, t kernels.DType, x, w, y *kernels.Tensor) error {
	if err := slides(g.Window, t, x, y); err != nil {
		return err
	}
	if g.Groups < 1 || x.Channels()%g.Groups != 0 || y.Channels()%g.Groups != 0 {
		return fmt.Errorf("%d groups do not divide the channels of %v and %v", g.Groups, x, y)
	}
	if want := []int{y.Channels(), g.Size.H, g.Size.W, x.Channels() / g.Groups}; !slices.Equal(w.Shape, want) {
		return fmt.Errorf("filters of %v should have the shape %v", w, want)
	}
	return holds(t, w.Len(), w)
}

// normalizes checks the tensors of a batch norm: maps like x, and pairs of values for each channel.
func normalizes(x *kernels.Tensor, maps, pairs []*kernels.Tensor) error {
	return errors.Join(holds(kernels.F32, x.Len(), append(maps, x)...), holds(kernels.F32, 2*x.Channels(), pairs...))
}

func sides(t *kernels.Tensor) kernels.Size { return kernels.Size{H: t.Shape[1], W: t.Shape[2]} }

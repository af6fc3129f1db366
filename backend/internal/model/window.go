package model

import (
	"errors"
	"fmt"
	"slices"

	"pith/kernels"
)

// Window is a patch that slides over a padded image.
type Window struct {
	Size   [2]int `json:"size"`   // height, width
	Stride [2]int `json:"stride"` // down, across
	Pad    [4]int `json:"pad"`    // top, left, bottom, right
	// Gap is the dilation, less one. An AvgPool has none.
	Gap [2]int `json:"gap,omitzero"`
	// Ceil says that a pool keeps a last place that hangs over the padding's edge, as PyTorch's ceil_mode does.
	Ceil bool `json:"ceil,omitempty"`
}

// Square returns a window that is the same in both directions.
func Square(size, stride, pad int) Window {
	return Window{Size: [2]int{size, size}, Stride: [2]int{stride, stride}, Pad: [4]int{pad, pad, pad, pad}}
}

func (w Window) span(axis int) int { return w.Size[axis] + (w.Size[axis]-1)*w.Gap[axis] }

// WithoutCeil returns a window that takes the same places on an input by having more padding at its far sides.
func (w Window) WithoutCeil(in Shape) Window {
	for axis, side := range []int{in.H, in.W} {
		room, stride := side+w.Pad[axis]+w.Pad[axis+2]-w.span(axis), w.Stride[axis]
		// The place must start before the far padding.
		if extra := (stride - room%stride) % stride; w.Ceil && room+extra >= 0 && room+extra < side+w.Pad[axis] {
			w.Pad[axis+2] += extra
		}
	}
	w.Ceil = false
	return w
}

// ForKernels returns the window on an input as devices take it.
func (w Window) ForKernels(in Shape) kernels.Window {
	w = w.WithoutCeil(in)
	return kernels.Window{
		Size:   kernels.Size{H: w.Size[0], W: w.Size[1]},
		Stride: kernels.Size{H: w.Stride[0], W: w.Stride[1]},
		Pad:    kernels.Insets{Top: w.Pad[0], Left: w.Pad[1], Bottom: w.Pad[2], Right: w.Pad[3]},
		Gap:    kernels.Size{H: w.Gap[0], W: w.Gap[1]},
	}
}

// Covered counts the cells of the window, at a place along an axis of that side, that lie on the image, or also on
// its stated padding.
func (w Window) Covered(axis, place, side int, padding bool) (cells int) {
	first, end := 0, side
	if padding {
		first, end = -w.Pad[axis], side+w.Pad[axis+2]
	}
	for cell := range w.Size[axis] {
		if at := place*w.Stride[axis] - w.Pad[axis] + cell*(1+w.Gap[axis]); first <= at && at < end {
			cells++
		}
	}
	return cells
}

// ErrTooSmall is wrapped by the error of a graph whose maps shrink to less than one of its windows.
var ErrTooSmall = errors.New("use larger images")

func (w Window) slide(in Shape) (Shape, error) {
	spacing := slices.Concat(w.Pad[:], w.Gap[:])
	if !fits(w.Size[:]...) || !fits(w.Stride[:]...) || slices.Min(spacing) < 0 || slices.Max(spacing) > maxValues {
		return Shape{}, fmt.Errorf("no window has the size %v, stride %v, padding %v and gaps %v", w.Size, w.Stride, w.Pad, w.Gap)
	}
	out := w.ForKernels(in).Positions(kernels.Size{H: in.H, W: in.W})
	if out.H == 0 || out.W == 0 {
		return Shape{}, fmt.Errorf("its %dx%d window is larger than its %dx%d input; %w", w.span(0), w.span(1), in.H, in.W, ErrTooSmall)
	}
	return Shape{C: in.C, H: out.H, W: out.W}, nil
}

func (l *Layer) pool(in Shape) (Shape, error) {
	w := l.Window
	out, err := w.slide(in)
	switch {
	case err != nil:
		return out, err
	case max(w.Pad[0], w.Pad[2]) >= w.span(0) || max(w.Pad[1], w.Pad[3]) >= w.span(1):
		return out, errors.New("a pool's padding must be smaller than its window")
	case l.Kind == MaxPool && w.Size[0]*w.Size[1] > 256:
		return out, errors.New("a max pool's window can hold at most 256 values")
	case l.Kind == AvgPool && w.Gap != [2]int{}:
		return out, errors.New("an average pool cannot be dilated")
	case w.Gap[0] >= in.H || w.Gap[1] >= in.W: // the image could fall between its cells
		return out, fmt.Errorf("its window's gaps are larger than its %dx%d input; %w", in.H, in.W, ErrTooSmall)
	}
	return out, nil
}

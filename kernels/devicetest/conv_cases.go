package devicetest

import (
	"fmt"
	"math"

	"pith/kernels"
)

// Conv is the size of a convolution: N images of H×W×C, and K filters.
type Conv struct {
	kernels.Geometry
	N, H, W, C, K int
}

// Square returns a window that is the same in both directions.
func Square(size, stride, pad int) kernels.Window {
	return kernels.Window{
		Size:   kernels.Size{H: size, W: size},
		Stride: kernels.Size{H: stride, W: stride},
		Pad:    kernels.Insets{Top: pad, Left: pad, Bottom: pad, Right: pad},
	}
}

func conv(n, side, c, k int, w kernels.Window, groups int) Conv {
	return Conv{Geometry: kernels.Geometry{Window: w, Groups: groups}, N: n, H: side, W: side, C: c, K: k}
}

// lopsided differs in every pair of numbers that a device might mix up.
var lopsided = kernels.Window{
	Size:   kernels.Size{H: 3, W: 4},
	Stride: kernels.Size{H: 2, W: 3},
	Pad:    kernels.Insets{Top: 0, Left: 2, Bottom: 1, Right: 1},
}

// dilated returns a window with gaps between its cells.
func dilated(w kernels.Window, down, across int) kernels.Window {
	w.Gap = kernels.Size{H: down, W: across}
	return w
}

var convs = []Conv{
	conv(2, 8, 16, 16, Square(3, 1, 1), 1),
	conv(3, 9, 16, 32, Square(3, 2, 1), 1),
	conv(2, 8, 16, 32, Square(1, 2, 0), 1),
	conv(2, 5, 64, 48, Square(1, 1, 0), 1),
	conv(1, 4, 80, 64, Square(3, 1, 1), 1),
	conv(2, 12, 1, 8, Square(5, 1, 2), 1),
	conv(2, 9, 6, 16, Square(5, 1, 0), 1),
	conv(2, 16, 3, 16, Square(7, 2, 3), 1),
	conv(1, 16, 4, 16, Square(7, 2, 3), 1),
	conv(3, 7, 13, 27, Square(3, 1, 1), 1),
	conv(2, 3, 5, 3, Square(2, 1, 2), 1),    // some windows lie wholly in the padding
	conv(2, 10, 8, 8, Square(2, 3, 0), 1),   // some pixels lie under no window
	conv(2, 6, 32, 32, Square(3, 1, 1), 4),  // grouped
	conv(2, 6, 9, 6, Square(3, 2, 1), 3),    // grouped, at odd counts
	conv(2, 8, 16, 16, Square(3, 1, 1), 16), // depthwise
	conv(2, 9, 11, 11, Square(5, 2, 2), 11),
	conv(2, 8, 27, 27, Square(3, 2, 1), 27), // depthwise, with padding before, on both sides, and on neither
	conv(1, 3, 40, 40, Square(3, 2, 1), 40),
	conv(1, 5, 24, 24, Square(3, 1, 0), 24),
	conv(1, 7, 24, 24, Square(5, 1, 2), 24),
	conv(2, 5, 4, 8, Square(3, 1, 1), 4),     // two filters for each channel
	conv(5, 1, 120, 10, Square(1, 1, 0), 1),  // dense
	conv(13, 5, 16, 120, Square(5, 1, 0), 1), // dense, on a flattened map
	conv(2, 8, 16, 16, dilated(Square(3, 1, 2), 1, 1), 1),
	conv(2, 11, 5, 9, dilated(Square(3, 2, 1), 1, 2), 1),
	conv(2, 9, 16, 16, dilated(Square(3, 1, 3), 2, 2), 16),
	conv(1, 1, 64, 16, Square(1, 1, 0), 1),
	{Geometry: kernels.Geometry{Window: lopsided, Groups: 1}, N: 2, H: 7, W: 11, C: 8, K: 24},
	{Geometry: kernels.Geometry{Window: lopsided, Groups: 8}, N: 2, H: 7, W: 11, C: 8, K: 8},
}

func (c Conv) String() string {
	return fmt.Sprintf("%dx%dx%dx%d_k%d_%dx%d_s%d_p%d_g%d", c.N, c.H, c.W, c.C, c.K, c.Size.H, c.Size.W, c.Stride.H, c.Pad.Top, c.Groups)
}

func (c Conv) shapes() (x, w, y []int) {
	out := c.Positions(kernels.Size{H: c.H, W: c.W})
	return []int{c.N, c.H, c.W, c.C}, []int{c.K, c.Size.H, c.Size.W, c.C / c.Groups}, []int{c.N, out.H, out.W, c.K}
}

func (c Conv) fanIn() float64 { return float64(c.Size.H * c.Size.W * c.C / c.Groups) }

// filters are scaled to keep the outputs near 1, so that an error in a bias or a residual shows.
func (c Conv) filters(b *Builder) *kernels.Tensor {
	_, w, _ := c.shapes()
	bound := math.Sqrt(3 / c.fanIn())
	return b.Between(b.Float, -bound, bound, w...)
}

// Training returns the forward op and both gradients, bare.
func (c Conv) Training() Case {
	return Case{"conv/" + c.String(), func(b *Builder) []kernels.Op {
		xShape, _, yShape := c.shapes()
		x, w, dy := b.Normal(b.Float, xShape...), c.filters(b), b.Normal(b.Float, yShape...)
		return []kernels.Op{
			&kernels.Conv{Geometry: c.Geometry, X: x, W: w, Y: b.Like(dy)},
			&kernels.ConvGradInput{Geometry: c.Geometry, DY: dy, W: w, DX: b.Like(x)},
			&kernels.ConvGradFilter{Geometry: c.Geometry, X: x, DY: dy, DW: b.Like(w)},
		}
	}}
}

// Fused returns the forward op and the input's gradient with their optional operands.
func (c Conv) Fused() Case {
	return Case{"fused/" + c.String(), func(b *Builder) []kernels.Op {
		xShape, _, yShape := c.shapes()
		x, w, dy := b.Normal(b.Float, xShape...), c.filters(b), b.Normal(b.Float, yShape...)
		bias, addend := b.Normal(kernels.F32, c.K), b.Normal(b.Float, xShape...)
		return []kernels.Op{
			&kernels.Conv{Geometry: c.Geometry, X: x, W: w, Bias: bias, Y: b.Like(dy)},
			&kernels.Conv{
				Geometry: c.Geometry, Activation: kernels.ReLU, X: x, W: constant(c.filters(b)),
				Bias: constant(b.Normal(kernels.F32, c.K)), Residual: dy, Y: b.Like(dy),
			},
			&kernels.ConvGradInput{Geometry: c.Geometry, DY: dy, W: w, Addend: addend, DX: b.Like(x)},
			&kernels.ConvGradInput{Geometry: c.Geometry, DY: dy, W: w, Addend: addend, DX: b.alias(addend)},
		}
	}}
}

func convCases() []Case {
	cases := []Case{{"conv/filters that change between runs", func(b *Builder) []kernels.Op {
		c := convs[0]
		xShape, _, _ := c.shapes()
		x, w := b.Normal(b.Float, xShape...), c.filters(b)
		return []kernels.Op{
			&kernels.Conv{Geometry: c.Geometry, X: x, W: w, Y: b.Like(x)},
			&kernels.ConvGradInput{Geometry: c.Geometry, DY: x, W: w, DX: b.Like(x)},
			&kernels.Add{A: w, B: c.filters(b), Y: b.alias(w)},
		}
	}}}
	for _, c := range convs {
		cases = append(cases, c.Training(), c.Fused())
	}
	return cases
}

package inspect

import (
	"image"
	"image/color"
	"math"
	"slices"

	"pith/backend/internal/model"
)

// longestSide bounds a picture of a filter or a map, in values.
const longestSide = 256

// Peak returns the largest magnitude of some numbers.
func Peak(values []float32) float32 { return max(slices.Max(values), -slices.Min(values), 0) }

// Filter is the weights of one filter: a kernel of H by W for each of its C input channels.
type Filter struct {
	model.Shape
	Weights []float32
}

// Filters takes weights (K,C,H,W) or (K,C) apart.
func Filters(w *model.Tensor) (filters []Filter) {
	sides := slices.Concat(w.Shape, []int{1, 1})
	shape := model.Shape{C: sides[1], H: sides[2], W: sides[3]}
	for weights := range slices.Chunk(w.F32, shape.Len()) {
		filters = append(filters, Filter{shape, weights})
	}
	return filters
}

// InColour draws a filter of three channels as the colours that it responds to. Mid grey is zero.
func (f Filter) InColour(bgr bool) string {
	picture, peak := image.NewNRGBA(image.Rect(0, 0, f.W, f.H)), max(float64(Peak(f.Weights)), math.SmallestNonzeroFloat32)
	for i := range f.H * f.W {
		level := func(channel int) uint8 {
			return uint8(math.Round(127.5 + 127.5*(float64(f.Weights[channel*f.H*f.W+i])/peak)))
		}
		c := color.NRGBA{level(0), level(1), level(2), 255}
		if bgr {
			c.R, c.B = c.B, c.R
		}
		picture.SetNRGBA(i%f.W, i/f.W, c)
	}
	return encode(picture)
}

// Kernels returns how many of the filter's kernels Mosaic has room for.
func (f Filter) Kernels() int {
	const mostAcross = 8
	across := min(mostAcross, max(1, longestSide/max(f.H, f.W)))
	return min(f.C, across*across)
}

// Mosaic draws the filter's first kernels row by row, with a gap around each.
func (f Filter) Mosaic(s Scale) string {
	count := f.Kernels()
	across := int(math.Ceil(math.Sqrt(float64(count))))
	canvas, shown := s.canvas(across*(f.W+1)-1, (count+across-1)/across*(f.H+1)-1), f.Weights[:count*f.H*f.W]
	peak := Peak(shown)
	for i, w := range shown {
		kernel := i / (f.H * f.W)
		s.paint(canvas, kernel%across*(f.W+1)+i%f.W, kernel/across*(f.H+1)+i/f.W%f.H, 1, w, peak)
	}
	return encode(canvas)
}

// Corner is a picture of the first rows and columns of a matrix.
type Corner struct {
	PNG           string
	Rows, Columns int
}

// The room that a page has for one large picture, in pixels.
const roomAcross, roomDown = 800, 320

// Matrix draws filters of one weight to a channel as one picture, with a row for each.
func Matrix(filters []Filter, s Scale) Corner {
	const largestSquare = 12
	c := Corner{Rows: min(len(filters), roomDown/2), Columns: min(filters[0].C, roomAcross/2)}
	side, peak := min(roomDown/c.Rows, roomAcross/c.Columns, largestSquare), float32(0)
	for _, f := range filters[:c.Rows] {
		peak = max(peak, Peak(f.Weights[:c.Columns]))
	}
	canvas := s.canvas(side*c.Columns, side*c.Rows)
	for row, f := range filters[:c.Rows] {
		for column, w := range f.Weights[:c.Columns] {
			s.paint(canvas, side*column, side*row, side, w, peak)
		}
	}
	c.PNG = encode(canvas)
	return c
}

// Zeros draws which weights are zero, with a row for each filter. Along a row the input channels run fastest, as 2:4
// sparsity counts them, and a gap follows every four. A small picture shows a smaller corner, and has one size
// whatever the layer's, so that many line up.
func Zeros(filters []Filter, small bool) Corner {
	const group = 4
	pitch, rows, columns := 9, 24, 72
	if small {
		pitch, rows, columns = 8, 12, 20
	}
	first, s := filters[0], Binary()
	c := Corner{Rows: min(len(filters), rows), Columns: min(first.Len(), columns)}
	left := func(column int) int { return (column + column/group) * pitch }
	if !small {
		rows, columns = c.Rows, c.Columns
	}
	canvas := s.canvas(left(columns-1)+pitch-1, rows*pitch-1)
	for row, f := range filters[:c.Rows] {
		for column := range c.Columns {
			kept := float32(0)
			if f.Weights[column%f.C*f.H*f.W+column/f.C] != 0 {
				kept = 1
			}
			s.paint(canvas, left(column), row*pitch, pitch-1, kept, 1)
		}
	}
	c.PNG = encode(canvas)
	return c
}

// Plane is one channel of a value, row by row.
type Plane struct {
	H, W   int
	Values []float32
}

// Planes takes the first image of a value (N,H,W,C) apart.
func Planes(t *model.Tensor) []Plane {
	h, w, planes := t.Shape[1], t.Shape[2], make([]Plane, t.Shape[3])
	for c := range planes {
		planes[c] = Plane{h, w, make([]float32, h*w)}
		for i := range h * w {
			planes[c].Values[i] = t.F32[i*len(planes)+c]
		}
	}
	return planes
}

// Stride returns the distance between the values that Draw takes, which is 1 unless the plane is very large.
func (p Plane) Stride() int { return (max(p.H, p.W) + longestSide - 1) / longestSide }

// Draw returns the plane's picture, in which its own largest magnitude ends the scale.
func (p Plane) Draw(s Scale) string {
	stride, peak := p.Stride(), Peak(p.Values)
	canvas := s.canvas((p.W+stride-1)/stride, (p.H+stride-1)/stride)
	for y := 0; y < p.H; y += stride {
		for x := 0; x < p.W; x += stride {
			s.paint(canvas, x/stride, y/stride, 1, p.Values[y*p.W+x], peak)
		}
	}
	return encode(canvas)
}

// Units draws a list of numbers as squares, in rows of ten if they are few, and of 64 if not.
func Units(values []float32, s Scale) Corner {
	across, side := min(len(values), 10), 24
	if len(values) > 130 {
		across, side = 64, 10
	}
	values = values[:min(len(values), across*(roomDown/side))]
	c := Corner{Rows: (len(values) + across - 1) / across, Columns: across}
	canvas, peak := s.canvas(across*side-1, c.Rows*side-1), Peak(values)
	for i, x := range values {
		s.paint(canvas, i%across*side, i/across*side, side-1, x, peak)
	}
	c.PNG = encode(canvas)
	return c
}

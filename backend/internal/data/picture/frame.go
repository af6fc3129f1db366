package picture

import (
	"cmp"
	"fmt"
	"math"

	"pith/backend/internal/model"
)

// centralShare is the part of a picture's shorter side that "crop" keeps by default: 224 of 256, as on ImageNet.
const centralShare = 0.875

// Frame is the part of a model's input that decides which bytes it is fed. The fields are those of model.Input.
type Frame struct {
	Shape          model.Shape
	Resize, Filter string
	Crop           float32
	BGR            bool
}

// FrameOf returns the frame of an input.
func FrameOf(in model.Input) Frame {
	f := Frame{Shape: in.Shape, Resize: in.Resize, Filter: in.Filter, BGR: in.Color == "bgr" && in.Shape.C == 3}
	if f.Resize == "crop" {
		f.Crop = in.Crop
	}
	return f
}

// Whole returns the frame that stretches all of a picture to a little more than f, for crops to be cut from.
func (f Frame) Whole() Frame {
	f.Shape.H, f.Shape.W = enlarge(f.Shape.H, centralShare), enlarge(f.Shape.W, centralShare)
	f.Resize, f.Crop = "stretch", 0
	return f
}

// enlarge divides a side by a share and rounds down, as timm does. The margin absorbs the error of a float32 share.
func enlarge(side int, share float32) int { return int(float64(side)/float64(share) + 1e-3) }

// Scales reports whether pictures of a shape are resampled. One that has the frame's size is taken to be ready,
// unless the model states a crop of its own.
func (f Frame) Scales(from model.Shape) bool {
	return from.H != f.Shape.H || from.W != f.Shape.W || f.Crop != 0 && f.Crop != 1
}

// Keeps reports whether pictures of a shape pass through unchanged.
func (f Frame) Keeps(from model.Shape) bool { return from == f.Shape && !f.BGR && !f.Scales(from) }

// Check returns an error unless Fit can take pictures of a shape.
func (f Frame) Check(from model.Shape) error {
	switch {
	case from.C != 1 && from.C != 3 || f.Shape.C != 1 && f.Shape.C != 3:
		return fmt.Errorf("images of the shape %v cannot be fitted to the model's %v: only grey and colour images can be converted", from, f.Shape)
	case f.Shape.H < 1 || f.Shape.W < 1 || f.Shape.W > MaxPixels/f.Shape.H:
		return fmt.Errorf("size must be from 1 to %d million pixels, not %dx%d", MaxPixels/1_000_000, f.Shape.H, f.Shape.W)
	case placements[f.Resize] == nil:
		return fmt.Errorf("resize must be crop, stretch or pad, not %q", f.Resize)
	case filters[f.Filter].weight == nil:
		return fmt.Errorf("the model's filter must be bilinear or bicubic, not %q", f.Filter)
	case f.Crop != 0 && !(f.Crop >= 0.01 && f.Crop <= 2):
		return fmt.Errorf("the model's crop must keep a share between 0.01 and 2, not %g", f.Crop)
	}
	return nil
}

// placements gives the size to which each way of resizing scales a picture, rounded down as torchvision's Resize does.
var placements = map[string]func(f Frame, h, w int) (int, int){
	"stretch": func(f Frame, _, _ int) (int, int) { return f.Shape.H, f.Shape.W },
	"pad": func(f Frame, h, w int) (int, int) {
		return min(f.Shape.H, h*f.Shape.W/w), min(f.Shape.W, w*f.Shape.H/h)
	},
	"crop": func(f Frame, h, w int) (int, int) {
		share := cmp.Or(f.Crop, centralShare)
		high, wide := enlarge(f.Shape.H, share), enlarge(f.Shape.W, share)
		return max(high, h*wide/w), max(wide, w*high/h)
	},
}

// Fit returns the pixels of a picture that Check accepts, scaled and then centred on the frame, which is black.
// They may be the picture's own.
func (f Frame) Fit(p Picture) []uint8 {
	if f.Scales(p.Shape) {
		h, w := placements[f.Resize](f, p.Shape.H, p.Shape.W)
		filter := filters[f.Filter]
		p = p.resample(filter.taps(p.Shape.H, max(h, 1), f.Shape.H), filter.taps(p.Shape.W, max(w, 1), f.Shape.W))
	}
	return p.recolour(f.Shape.C, f.BGR).Pixels
}

// filter weighs a pixel by its distance, out to the radius.
type filter struct {
	radius float64
	weight func(distance float64) float64
}

// The conversions keep products from being fused, so every processor gives the same bits.
var filters = map[string]filter{
	"": {1, func(d float64) float64 { return 1 - d }},
	"bicubic": {2, func(d float64) float64 { // Catmull and Rom's
		if d < 1 {
			return float64((float64(1.5*d)-2.5)*d*d) + 1
		}
		return -0.5 * (float64((float64((d-5)*d)+8)*d) - 4)
	}},
}

// tap makes one value from a run of them. The weights are fixed-point numbers, and a tap with none makes black.
type tap struct {
	first   int
	weights []int32
}

// precision leaves an int32 room for a byte, a sign and the overshoot of a cubic.
const precision = 22

// taps scales one axis from a side to another, and returns the taps of a centred window on that. The filter widens as
// the picture shrinks, so that every pixel counts.
func (f filter) taps(side, scaled, window int) []tap {
	step := float64(side) / float64(scaled)
	spread := max(step, 1)
	reach, start := float64(f.radius*spread), int(math.RoundToEven(float64(scaled-window)/2))
	taps := make([]tap, window)
	var weights []float64
	for i := max(start, 0); i < min(start+window, scaled); i++ {
		centre := float64((float64(i) + 0.5) * step)
		first, end := max(int(centre-reach+0.5), 0), min(int(centre+reach+0.5), side)
		weights = weights[:0]
		sum := 0.0
		for at := first; at < end; at++ {
			weight := f.weight(min(math.Abs(float64(at)-centre+0.5)/spread, f.radius))
			weights, sum = append(weights, weight), sum+weight
		}
		t := tap{first, make([]int32, len(weights))}
		for k, weight := range weights {
			t.weights[k] = int32(math.Round(weight / sum * (1 << precision)))
		}
		taps[i-start] = t
	}
	return taps
}

// resample filters along the rows and then down the columns, rounding to bytes after each.
func (p Picture) resample(down, across []tap) Picture {
	const half = 1 << (precision - 1)
	c := p.Shape.C
	top, bottom := p.Shape.H, 0
	for _, t := range down {
		if t.weights != nil {
			top, bottom = min(top, t.first), max(bottom, t.first+len(t.weights))
		}
	}
	width := len(across) * c
	rows := make([]uint8, (bottom-top)*width)
	for y := top; y < bottom; y++ {
		from, to := p.Pixels[y*p.Shape.W*c:], rows[(y-top)*width:]
		for x, t := range across {
			for channel := range c {
				sum, run := int32(half), from[t.first*c+channel:]
				for k, weight := range t.weights {
					sum += weight * int32(run[k*c])
				}
				to[x*c+channel] = clamp(sum >> precision)
			}
		}
	}
	out := Picture{model.Shape{C: c, H: len(down), W: len(across)}, make([]uint8, len(down)*width)}
	sums := make([]int32, width)
	for y, t := range down {
		clear(sums)
		for k, weight := range t.weights {
			for i, v := range rows[(t.first+k-top)*width:][:width] {
				sums[i] += weight * int32(v)
			}
		}
		for i, sum := range sums {
			out.Pixels[y*width+i] = clamp((sum + half) >> precision)
		}
	}
	return out
}

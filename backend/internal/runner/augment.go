package runner

import (
	"math"
	"math/rand/v2"

	"pith/backend/internal/data"
	"pith/backend/internal/model"
	"pith/kernels"
)

// Augment says how training images are varied, in the order in which it happens. The host draws a few numbers for
// each image, and the device does the work.
type Augment struct {
	// Crop, unless it is zero, cuts a box out of each picture, which is scaled to the model's size.
	Crop Crop
	// PadCrop shifts each image by up to this many pixels each way, and fills with black.
	PadCrop int
	// Flip mirrors half of the images.
	Flip bool
	// Rotate turns each image by up to this many degrees each way.
	Rotate float64
	// Jitter is the most that brightness, contrast and saturation are scaled by, as a distance from 1, and then the
	// most that the hue moves, as a share of the colour circle.
	Jitter [4]float64
	// Cutout is the side of a square that is blanked, in a share CutoutChance of the images.
	Cutout       int
	CutoutChance float64
}

// Crop gives the ranges of a random box: of its share of the picture's area, and of its width over its height.
type Crop struct{ Area, Aspect [2]float64 }

// Resamples reports whether images need more than kernels.Gather can do on their way from one shape to another.
func (a Augment) Resamples(from, to model.Shape) bool {
	return from != to || a != Augment{PadCrop: a.PadCrop, Flip: a.Flip}
}

func between(r *rand.Rand, low, high float64) float64 { return low + (high-low)*r.Float64() }

// draw fills in the change for one image.
func (a Augment) draw(change []float32, r *rand.Rand, images *data.Images, image int, to model.Shape) {
	from := images.Shape
	height, width := from.H, from.W
	if a.Crop != (Crop{}) {
		stretch := 1.0
		if images.Aspects != nil {
			stretch = float64(from.W) / float64(from.H) / float64(images.Aspects[image])
		}
		height, width = a.Crop.sides(r, from, stretch)
	}
	change[kernels.ChangeTop], change[kernels.ChangeLeft] = float32(r.IntN(from.H-height+1)), float32(r.IntN(from.W-width+1))
	change[kernels.ChangeHeight], change[kernels.ChangeWidth] = float32(height), float32(width)

	sin, cos := math.Sincos(between(r, -a.Rotate, a.Rotate) * math.Pi / 180)
	change[kernels.ChangeCos], change[kernels.ChangeSin] = float32(cos), float32(sin)

	for i, most := range a.Jitter[:3] {
		change[kernels.ChangeBrightness+i] = float32(between(r, max(1-most, 0), 1+most))
	}
	change[kernels.ChangeHue] = float32(between(r, -a.Jitter[3], a.Jitter[3]))
	order := [4]int{0, 1, 2, 3}
	r.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
	change[kernels.ChangeOrder] = float32(order[0] | order[1]<<2 | order[2]<<4 | order[3]<<6)

	if r.Float64() < a.CutoutChance {
		change[kernels.ChangeHoleTop], change[kernels.ChangeHoleLeft] = float32(r.IntN(to.H)-a.Cutout/2), float32(r.IntN(to.W)-a.Cutout/2)
		change[kernels.ChangeHoleSide] = float32(a.Cutout)
	}
}

// sides draws the size of a box, as torchvision's RandomResizedCrop does: the first of ten tries that fits, or else
// the largest box of an allowed aspect. The picture is stretch times as wide as it should be, so the box is too.
func (c Crop) sides(r *rand.Rand, picture model.Shape, stretch float64) (height, width int) {
	h, w := float64(picture.H), float64(picture.W)
	narrowest, widest := c.Aspect[0]*stretch, c.Aspect[1]*stretch
	for range 10 {
		area, aspect := h*w*between(r, c.Area[0], c.Area[1]), math.Exp(between(r, math.Log(narrowest), math.Log(widest)))
		down, across := math.Round(math.Sqrt(area/aspect)), math.Round(math.Sqrt(area*aspect))
		if min(down, across) >= 1 && down <= h && across <= w {
			return int(down), int(across)
		}
	}
	return int(max(math.Round(min(h, w/narrowest)), 1)), int(max(math.Round(min(w, h*widest)), 1))
}

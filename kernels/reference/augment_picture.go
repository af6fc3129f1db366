package reference

import (
	"math"

	"pith/kernels"
	"pith/kernels/host"
)

// picture is an image on the scale of 0 to 1. A grey pixel is held as three equal colours.
type picture struct {
	height, width int
	pixels        []color
}

type color = [3]float64

// paint returns the picture whose pixel (i, j) is value(i, j).
func paint(height, width int, value func(i, j int) color) picture {
	p := picture{height, width, make([]color, height*width)}
	for at := range p.pixels {
		p.pixels[at] = value(at/width, at%width)
	}
	return p
}

// at is black outside the picture.
func (p picture) at(i, j int) color {
	if i < 0 || i >= p.height || j < 0 || j >= p.width {
		return color{}
	}
	return p.pixels[i*p.width+j]
}

// around sums the pixels near a point, with weights that fall from 1 there to 0 at the reach.
func (p picture) around(y, x, reachY, reachX float64) (sum color, weights float64) {
	for i := max(int(y-reachY), 0); i < min(int(y+reachY)+1, p.height); i++ {
		for j := max(int(x-reachX), 0); j < min(int(x+reachX)+1, p.width); j++ {
			weight := max(1-math.Abs(float64(i)-y)/reachY, 0) * max(1-math.Abs(float64(j)-x)/reachX, 0)
			for c, v := range p.at(i, j) {
				sum[c] += weight * v
			}
			weights += weight
		}
	}
	return sum, weights
}

func (p picture) scaled(height, width int) picture {
	down, across := float64(p.height)/float64(height), float64(p.width)/float64(width)
	return paint(height, width, func(i, j int) color {
		sum, weights := p.around((float64(i)+0.5)*down-0.5, (float64(j)+0.5)*across-0.5, max(down, 1), max(across, 1))
		return color{sum[0] / weights, sum[1] / weights, sum[2] / weights}
	})
}

func (p picture) shifted(pick []int32) picture {
	return paint(p.height, p.width, func(i, j int) color {
		if pick[kernels.PickFlip] == 1 {
			j = p.width - 1 - j
		}
		return p.at(i+int(pick[kernels.PickDown]), j+int(pick[kernels.PickRight]))
	})
}

func (p picture) turned(cos, sin float64) picture {
	middleY, middleX := float64(p.height-1)/2, float64(p.width-1)/2
	return paint(p.height, p.width, func(i, j int) color {
		y, x := float64(i)-middleY, float64(j)-middleX
		sum, _ := p.around(middleY+sin*x+cos*y, middleX+cos*x-sin*y, 1, 1)
		return sum
	})
}

// adjusted makes one of the adjustments of colour.
func (p picture) adjusted(column int, amount float64, shares [3]float32, bgr bool) picture {
	luma := func(c color) float64 {
		return c[0]*float64(shares[0]) + c[1]*float64(shares[1]) + c[2]*float64(shares[2])
	}
	mean := 0.0
	for _, c := range p.pixels {
		mean += luma(c) / float64(len(p.pixels))
	}
	return paint(p.height, p.width, func(i, j int) color {
		c, base := p.at(i, j), 0.0
		switch column {
		case kernels.ChangeContrast:
			base = mean
		case kernels.ChangeSaturation:
			base = luma(c)
		case kernels.ChangeHue:
			if bgr {
				return shiftHue(c, -amount) // swapping red and blue mirrors the circle
			}
			return shiftHue(c, amount)
		}
		for k, v := range c {
			c[k] = min(max(base+amount*(v-base), 0), 1)
		}
		return c
	})
}

// shiftHue moves a colour around the circle, and keeps its largest and its smallest channel. Hues are counted in
// sixths: channel k is at its brightest from 2k-1 to 2k+1, and has faded a sixth further on.
func shiftHue(c color, share float64) color {
	most, least := max(c[0], c[1], c[2]), min(c[0], c[1], c[2])
	hue := 0.0
	for k, v := range c {
		if v == most && most > least {
			hue = float64(2*k) + (c[(k+1)%3]-c[(k+2)%3])/(most-least)
		}
	}
	for k := range c {
		distance := math.Abs(math.Remainder(hue+6*share-float64(2*k), 6))
		c[k] = most - (most-least)*min(max(distance-1, 0), 1)
	}
	return c
}

func augment(o *kernels.Augment) {
	batch, height, width, padded := o.X.NHWC()
	_, fromHeight, fromWidth, channels := o.Images.NHWC()
	cursor := int(host.View[int32](o.Clock)[kernels.ClockCursor])
	standard, x := load(o.Standard), make([]float64, o.X.Len())
	for n := range batch {
		pick := host.View[int32](o.Picks)[(cursor+n)*kernels.PickLen:]
		change := host.View[float32](o.Changes)[(cursor+n)*kernels.ChangeLen:]
		image, whole := int(pick[kernels.PickImage]), func(column int) int { return int(change[column]) }
		if o.Targets != nil {
			host.View[int32](o.Targets)[n] = host.View[int32](o.Labels)[image]
		}
		p := paint(whole(kernels.ChangeHeight), whole(kernels.ChangeWidth), func(i, j int) (c color) {
			at := (image*fromHeight+whole(kernels.ChangeTop)+i)*fromWidth + whole(kernels.ChangeLeft) + j
			for k := range c {
				c[k] = float64(host.View[uint8](o.Images)[at*channels+k%channels]) / 255
			}
			return c
		})
		p = p.scaled(height, width).shifted(pick).turned(float64(change[kernels.ChangeCos]), float64(change[kernels.ChangeSin]))
		for place := range 4 {
			column := kernels.Adjustment(change, place)
			p = p.adjusted(column, float64(change[column]), kernels.Luma(channels, o.BGR), o.BGR)
		}
		for at, c := range p.pixels {
			i, j, side := at/width-whole(kernels.ChangeHoleTop), at%width-whole(kernels.ChangeHoleLeft), whole(kernels.ChangeHoleSide)
			if min(i, j) >= 0 && max(i, j) < side {
				continue
			}
			for k := range channels {
				x[(n*height*width+at)*padded+k] = (c[k] - standard[k]) / standard[channels+k]
			}
		}
	}
	store(o.X, x)
}

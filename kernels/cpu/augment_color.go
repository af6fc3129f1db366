package cpu

import "pith/kernels"

// adjust makes one of the adjustments of colour, in place.
func (p picture) adjust(column int, amount float32, luma [3]float32, bgr bool) {
	switch {
	case column == kernels.ChangeHue:
		if bgr {
			amount = -amount // swapping red and blue mirrors the circle
		}
		for i := 0; i < len(p.values) && p.channels == 3 && amount != 0; i += 3 {
			shiftHue((*[3]float32)(p.values[i:]), amount)
		}
	case amount == 1:
	case column == kernels.ChangeBrightness:
		spreadFrom(p.values, 0, amount)
	case column == kernels.ChangeContrast:
		mean := 0.0
		for k := range p.channels {
			sum := 0.0
			for i := k; i < len(p.values); i += p.channels {
				sum += float64(p.values[i])
			}
			mean += float64(luma[k]) * sum / float64(p.height*p.width)
		}
		spreadFrom(p.values, float32(mean), amount)
	case p.channels == 3:
		for i := 0; i < len(p.values); i += 3 {
			c := p.values[i : i+3]
			spreadFrom(c, luma[0]*c[0]+luma[1]*c[1]+luma[2]*c[2], amount)
		}
	}
}

// spreadFrom scales the distance of values from a base.
func spreadFrom(values []float32, base, factor float32) {
	for i, v := range values {
		values[i] = clipShare(base + factor*(v-base))
	}
}

func clipShare(v float32) float32 { return min(max(v, 0), 1) }

// shiftHue counts hues in sixths of the colour circle, from red.
func shiftHue(c *[3]float32, share float32) {
	most := max(c[0], c[1], c[2])
	spread, hue := most-min(c[0], c[1], c[2]), 6*share
	switch {
	case spread == 0:
		return
	case most == c[0]:
		hue += (c[1] - c[2]) / spread
	case most == c[1]:
		hue += 2 + (c[2]-c[0])/spread
	default:
		hue += 4 + (c[0]-c[1])/spread
	}
	for channel, offset := range [3]float32{5, 3, 1} {
		k := hue + offset
		k -= float32(6 * (int(k/6+2) - 2)) // into 0 to 6; the 2 makes the conversion round down
		c[channel] = most - spread*clipShare(min(k, 4-k))
	}
}

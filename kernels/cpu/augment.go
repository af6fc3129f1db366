package cpu

import (
	"errors"
	"fmt"

	"pith/kernels"
	"pith/kernels/host"
)

func init() {
	register((*compiler).gather)
	register((*compiler).augment)
}

func (c *compiler) gather(o *kernels.Gather) error {
	if len(o.X.Shape) != 4 || len(o.Images.Shape) != 4 || sides(o.X) != sides(o.Images) || o.X.Channels() < o.Images.Channels() {
		return fmt.Errorf("images of %v do not fit a batch of %v", o.Images, o.X)
	}
	if (o.Labels == nil) != (o.Targets == nil) {
		return errors.New("it needs both Labels and Targets, or neither")
	}
	if o.X.Type == kernels.I8 {
		planGather[int8](c, o)
	} else {
		planGather[float32](c, o)
	}
	return errors.Join(
		holds(o.X.Type, 256*o.Images.Channels(), o.Table), holds(kernels.I32, kernels.ClockLen, o.Clock),
		holds(kernels.I32, o.Images.Shape[0], o.Labels), holds(kernels.I32, o.X.Shape[0], o.Targets),
	)
}

func planGather[T float32 | int8](c *compiler, o *kernels.Gather) {
	x, table, images := host.View[T](o.X), host.View[T](o.Table), host.View[uint8](o.Images)
	clock, picks, labels, targets := int32s(o.Clock), int32s(o.Picks), int32s(o.Labels), int32s(o.Targets)
	batch, height, width, _ := o.X.NHWC()
	count, from, to := o.Images.Shape[0], layoutOf(o.Images), layoutOf(o.X)
	pickOf := func(n int) []int32 { return picks[(int(clock[kernels.ClockCursor])+n)*kernels.PickLen:] }

	c.spans(batch*height, grain/2/to.row, func(_ *worker, lo, hi int) {
		for i := lo; i < hi; i++ {
			n, pick := i/height, pickOf(i/height)
			if targets != nil && i%height == 0 {
				targets[n] = labels[pick[kernels.PickImage]]
			}
			var pixels []uint8 // stays empty for a row outside the image
			if row := i%height + int(pick[kernels.PickDown]); 0 <= row && row < height {
				pixels = images[from.at(int(pick[kernels.PickImage]), row, 0):][:from.row]
			}
			first, step := int(pick[kernels.PickRight])*from.pixel, from.pixel
			if pick[kernels.PickFlip] == 1 {
				first, step = first+(width-1)*from.pixel, -step
			}
			line := x[i*to.row:][:to.row]
			if from.pixel == 3 && to.pixel == 3 {
				lookUpColors(line, pixels, first, step, (*[3 * 256]T)(table))
				continue
			}
			if to.pixel > from.pixel {
				clear(line)
			}
			for channel := range from.pixel {
				lookUp(line[channel:], to.pixel, pixels, first+channel, step, (*[256]T)(table[256*channel:]))
			}
		}
	}).check = func() error { return checkPicks(picks, int(clock[kernels.ClockCursor]), batch, count) }
}

// checkPicks checks that a batch has its picks, and that they choose among count images.
func checkPicks(picks []int32, cursor, batch, count int) error {
	if cursor < 0 || (cursor+batch)*kernels.PickLen > len(picks) {
		return fmt.Errorf("cpu: a batch of %d from row %d runs past the %d picks", batch, cursor, len(picks)/kernels.PickLen)
	}
	for row := cursor; row < cursor+batch; row++ {
		if image := int(picks[row*kernels.PickLen+kernels.PickImage]); image < 0 || image >= count {
			return fmt.Errorf("cpu: a pick asks for image %d of %d", image, count)
		}
	}
	return nil
}

// lookUpColors is lookUp for the three channels at once.
func lookUpColors[T float32 | int8](line []T, pixels []uint8, i, step int, table *[3 * 256]T) {
	for ; len(line) >= 3; line, i = line[3:], i+step {
		var r, g, b int
		if i >= 0 && i < len(pixels)-2 {
			r, g, b = int(pixels[i]), int(pixels[i+1]), int(pixels[i+2])
		}
		line[0], line[1], line[2] = table[r], table[256+g], table[512+b]
	}
}

// lookUp translates one channel of a row of pixels, from element i on. Whatever lies outside the row is black.
func lookUp[T float32 | int8](line []T, lineStep int, pixels []uint8, i, step int, table *[256]T) {
	if i == 0 && step == 1 && len(pixels) == len(line) { // a grey row, as it is
		for j, pixel := range pixels {
			line[j] = table[pixel]
		}
		return
	}
	for j := 0; j < len(line); j, i = j+lineStep, i+step {
		pixel := uint8(0)
		if uint(i) < uint(len(pixels)) {
			pixel = pixels[i]
		}
		line[j] = table[pixel]
	}
}

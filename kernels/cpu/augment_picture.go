package cpu

import (
	"errors"
	"fmt"
	"math"

	"pith/kernels"
	"pith/kernels/host"
)

// augment gives each image a task, which takes it through every step in the worker's own memory.
func (c *compiler) augment(o *kernels.Augment) error {
	if len(o.X.Shape) != 4 || len(o.Images.Shape) != 4 || o.X.Channels() < o.Images.Channels() || (o.Labels == nil) != (o.Targets == nil) {
		return fmt.Errorf("images of %v do not fit a batch of %v, or only one of Labels and Targets is there", o.Images, o.X)
	}
	batch, height, width, padded := o.X.NHWC()
	count, fromHeight, fromWidth, channels := o.Images.NHWC()
	if channels != 1 && channels != 3 {
		return fmt.Errorf("images of %v are neither grey nor of three colours", o.Images)
	}
	if err := errors.Join(
		holds(kernels.F32, o.X.Len(), o.X), holds(kernels.F32, 2*channels, o.Standard), holds(kernels.I32, kernels.ClockLen, o.Clock),
		holds(kernels.F32, o.Picks.Len()/kernels.PickLen*kernels.ChangeLen, o.Changes), holds(kernels.I32, count, o.Labels), holds(kernels.I32, batch, o.Targets),
	); err != nil {
		return err
	}
	x, images, changes, standard := floats(o.X), host.View[uint8](o.Images), floats(o.Changes), floats(o.Standard)
	clock, picks, labels, targets := int32s(o.Clock), int32s(o.Picks), int32s(o.Labels), int32s(o.Targets)
	size, luma := height*width*channels, kernels.Luma(channels, o.BGR)
	first, second, line := reserve[float32](&c.localPlan, size), reserve[float32](&c.localPlan, size), reserve[float32](&c.localPlan, fromWidth*channels)
	columns := reserve[taps](&c.localPlan, width)

	c.parallel(batch, func(w *worker, n int) {
		row := int(clock[kernels.ClockCursor]) + n
		pick, change := picks[row*kernels.PickLen:], changes[row*kernels.ChangeLen:]
		image := int(pick[kernels.PickImage])
		if targets != nil {
			targets[n] = labels[image]
		}
		p := picture{height, width, channels, first.in(&w.local)}
		corner := (image*fromHeight+int(change[kernels.ChangeTop]))*fromWidth + int(change[kernels.ChangeLeft])
		p.crop(images[corner*channels:], fromWidth*channels, pick, change, line.in(&w.local), columns.in(&w.local))
		if cos, sin := change[kernels.ChangeCos], change[kernels.ChangeSin]; cos != 1 || sin != 0 {
			p = p.turn(cos, sin, second.in(&w.local))
		}
		for place := range 4 {
			column := kernels.Adjustment(change, place)
			p.adjust(column, change[column], luma, o.BGR)
		}
		p.finish(x[n*height*width*padded:][:height*width*padded], standard, change)
	}).check = func() error {
		cursor := int(clock[kernels.ClockCursor])
		err := checkPicks(picks, cursor, batch, count)
		for row := cursor; row < cursor+batch && err == nil; row++ {
			box := changes[row*kernels.ChangeLen:][:kernels.ChangeCos]
			top, left, h, w := box[kernels.ChangeTop], box[kernels.ChangeLeft], box[kernels.ChangeHeight], box[kernels.ChangeWidth]
			if inside := min(top, left) >= 0 && min(h, w) >= 1 && top+h <= float32(fromHeight) && left+w <= float32(fromWidth); !inside {
				err = fmt.Errorf("cpu: the crop %v does not lie within images of %v", box, o.Images)
			}
		}
		return err
	}
	return nil
}

// picture is an image (H,W,C) on the scale of 0 to 1.
type picture struct {
	height, width, channels int
	values                  []float32
}

// taps are the pixels along one side of a crop that make one pixel of the result. Their weights form a triangle.
type taps struct {
	first, end        int
	centre, peak, sag float32
}

// tapsAt returns no taps for a place outside the result.
func tapsAt(at, from, to int) taps {
	if at < 0 || at >= to {
		return taps{}
	}
	scale := float32(from) / float32(to)
	centre, reach := scale*(float32(at)+0.5), max(scale, 1)
	t := taps{max(int(centre-reach+0.5), 0), min(int(centre+reach+0.5), from), centre - 0.5, 1, 1 / reach}
	total := float32(0)
	for i := t.first; i < t.end; i++ {
		total += t.weight(i)
	}
	t.peak, t.sag = t.peak/total, t.sag/total
	return t
}

func (t *taps) weight(i int) float32 {
	const sign = 1 << 31
	return t.peak - t.sag*math.Float32frombits(math.Float32bits(float32(i)-t.centre)&^sign)
}

// crop fills the picture from the crop that starts at from. For each row it blends the crop's rows into a line, and
// then that line's pixels.
func (p picture) crop(from []uint8, stride int, pick []int32, change, line []float32, columns []taps) {
	height, width := int(change[kernels.ChangeHeight]), int(change[kernels.ChangeWidth])
	for j := range columns {
		at := j
		if pick[kernels.PickFlip] == 1 {
			at = p.width - 1 - j
		}
		columns[j] = tapsAt(at+int(pick[kernels.PickRight]), width, p.width)
	}
	line = line[:width*p.channels]
	for i := range p.height {
		clear(line)
		rows := tapsAt(i+int(pick[kernels.PickDown]), height, p.height)
		for r := rows.first; r < rows.end; r++ {
			weight := rows.weight(r) / 255
			for k, v := range from[r*stride:][:len(line)] {
				line[k] += weight * float32(v)
			}
		}
		to := p.values[i*p.width*p.channels:]
		for j := range columns {
			p.blend(to[j*p.channels:], line, &columns[j])
		}
	}
}

func (p picture) blend(to, line []float32, t *taps) {
	var r, g, b float32
	if p.channels == 1 {
		for i := t.first; i < t.end; i++ {
			r += t.weight(i) * line[i]
		}
		to[0] = r
		return
	}
	for i := t.first; i < t.end; i++ {
		weight, pixel := t.weight(i), (*[3]float32)(line[3*i:])
		r, g, b = r+weight*pixel[0], g+weight*pixel[1], b+weight*pixel[2]
	}
	to[0], to[1], to[2] = r, g, b
}

// turn returns the turned picture, in other memory.
func (p picture) turn(cos, sin float32, into []float32) picture {
	clear(into)
	middleY, middleX := float32(p.height-1)/2, float32(p.width-1)/2
	for i := range p.height {
		for j := range p.width {
			dy, dx := float32(i)-middleY, float32(j)-middleX
			y, x := middleY+sin*dx+cos*dy, middleX+cos*dx-sin*dy
			if y <= -1 || x <= -1 {
				continue
			}
			top, left, to := int(y+1)-1, int(x+1)-1, into[(i*p.width+j)*p.channels:][:p.channels]
			down := [2]float32{1 - (y - float32(top)), y - float32(top)}
			across := [2]float32{1 - (x - float32(left)), x - float32(left)}
			for r := max(top, 0); r < min(top+2, p.height); r++ {
				for c := max(left, 0); c < min(left+2, p.width); c++ {
					weight := down[r-top] * across[c-left]
					for k, v := range p.values[(r*p.width+c)*p.channels:][:len(to)] {
						to[k] += weight * v
					}
				}
			}
		}
	}
	p.values = into
	return p
}

// finish writes the standardised picture, with its hole, to an image of the batch.
func (p picture) finish(x, standard, change []float32) {
	padded := len(x) / (p.height * p.width)
	if padded > p.channels {
		clear(x)
	}
	for k := range p.channels {
		mean, scale := standard[k], 1/standard[p.channels+k]
		for at := range p.height * p.width {
			x[at*padded+k] = (p.values[at*p.channels+k] - mean) * scale
		}
	}
	top, left, side := int(change[kernels.ChangeHoleTop]), int(change[kernels.ChangeHoleLeft]), int(change[kernels.ChangeHoleSide])
	for i := max(top, 0); i < min(top+side, p.height); i++ {
		if first, end := max(left, 0), min(left+side, p.width); first < end {
			clear(x[(i*p.width+first)*padded : (i*p.width+end)*padded])
		}
	}
}

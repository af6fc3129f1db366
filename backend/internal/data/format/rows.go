package format

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"pith/backend/internal/data/picture"
	"pith/backend/internal/model"
)

// rows turns flat lists of numbers into pixels. Such files seldom state their shape, the order of their channels or
// their scale, so the first rows wait until there are enough to tell.
type rows struct {
	// shape, if the reader sets it, is known, and so is planar. Otherwise planar only breaks a tie.
	shape model.Shape
	// planar is set for whole channels one after another, and not for a pixel's channels side by side.
	planar bool
	// scale is zero until all this is decided.
	scale   float64
	waiting []row
	pixels  []uint8
}

type row struct {
	name, label string
	values      []float64
}

// addRow adds an image. It does not keep values.
func (c *collector) addRow(name, label string, values []float64) error {
	const enough = 64
	if err := c.full(); err != nil {
		return err
	}
	if label == "" {
		c.skip(name, noLabel)
		return nil
	}
	if c.rows.scale != 0 {
		return c.writeRow(row{name, label, values})
	}
	if c.rows.waiting = append(c.rows.waiting, row{name, label, slices.Clone(values)}); len(c.rows.waiting) < enough {
		return nil
	}
	return c.flushRows()
}

// flushRows decides how the waiting rows are read, and writes them.
func (c *collector) flushRows() error {
	r := &c.rows
	waiting := r.waiting
	if r.waiting = nil; waiting == nil {
		return nil
	}
	if r.shape == (model.Shape{}) {
		length := commonest(waiting, func(w row) int { return len(w.values) })
		if r.shape = squareShape(length); r.shape.C == 0 {
			return fmt.Errorf("%s has %d values, which make no square image in grey or in colour; remove any that are not pixels", waiting[0].name, length)
		}
		order := ""
		if r.shape.C == 3 {
			r.planar = r.looksPlanar(waiting)
			order = map[bool]string{true: ", one channel after another", false: ", with each pixel's channels together"}[r.planar]
		}
		c.note("each row of %d values is taken as an image of the shape %v%s", length, r.shape, order)
	}
	votes := 0
	for _, w := range waiting {
		if peak := slices.Max(append(w.values, 0)); peak > 1 {
			votes--
		} else if peak > 0 {
			votes++
		}
	}
	if r.scale = 1; votes > 0 {
		r.scale = 255
		c.note("the pixels run from 0 to 1, so they are multiplied by 255")
	}
	c.Shape = r.shape
	for _, w := range waiting {
		if err := c.writeRow(w); err != nil {
			return err
		}
	}
	return nil
}

func (c *collector) writeRow(w row) error {
	r := &c.rows
	if len(w.values) != r.shape.Len() {
		c.skip(w.name, fmt.Sprintf("it has %d values, but an image of the shape %v has %d", len(w.values), r.shape, r.shape.Len()))
		return nil
	}
	r.pixels = r.pixels[:0]
	for p := range r.shape.H * r.shape.W {
		for channel := range r.shape.C {
			value := w.values[r.index(r.planar, p, channel)]
			if level := math.Round(value * r.scale); level >= 0 && level <= 255 {
				r.pixels = append(r.pixels, uint8(level))
				continue
			}
			c.skip(w.name, fmt.Sprintf("it has the value %g, but these pixels run from 0 to %g; Pith standardises them itself", value, 255/r.scale))
			return nil
		}
	}
	c.addLabel(w.label)
	_, err := c.writer.Write(r.pixels)
	return err
}

// index returns the place in a row of one channel of pixel p.
func (r *rows) index(planar bool, p, channel int) int {
	if planar {
		return channel*r.shape.H*r.shape.W + p
	}
	return p*r.shape.C + channel
}

// looksPlanar tells the two orders of channels apart. Read in the wrong one, neighbouring values are of different
// channels or of distant pixels, so the picture is much rougher.
func (r *rows) looksPlanar(sample []row) bool {
	roughness := func(planar bool) (sum float64) {
		for _, w := range sample {
			for p := 0; len(w.values) == r.shape.Len() && p+r.shape.W < r.shape.H*r.shape.W; p++ {
				for channel := range r.shape.C {
					at := func(p int) float64 { return w.values[r.index(planar, p, channel)] }
					sum += math.Abs(at(p)-at(p+1)) + math.Abs(at(p)-at(p+r.shape.W))
				}
			}
		}
		return sum
	}
	return r.planar != (roughness(!r.planar) < 0.8*roughness(r.planar))
}

// squareShape returns the square image that has that many values, or zero. No count fits both grey and colour.
func squareShape(length int) model.Shape {
	for _, channels := range []int{1, 3} {
		if side := int(math.Sqrt(float64(length / channels))); side > 0 && channels*side*side == length {
			return model.Shape{C: channels, H: side, W: side}
		}
	}
	return model.Shape{}
}

// checkShape refuses a shape that a file states, unless pictures can have it.
func checkShape(s model.Shape) error {
	if s.C != 1 && s.C != 3 || s.H < 1 || s.W < 1 || s.W > picture.MaxPixels/s.H {
		return fmt.Errorf("it gives the shape %v, but an image has 1 or 3 channels, and from 1 to %d million pixels", s, picture.MaxPixels/1_000_000)
	}
	return nil
}

// statedShape returns the shape that a list gives as [channels, height, width].
func statedShape(sides []int) (model.Shape, error) {
	if len(sides) != 3 {
		return model.Shape{}, fmt.Errorf("it gives the shape %v, but a shape is [channels, height, width]", sides)
	}
	s := model.Shape{C: sides[0], H: sides[1], W: sides[2]}
	return s, checkShape(s)
}

// commonest returns the measure that most items have, and the largest of those that tie.
func commonest[T any](items []T, measure func(T) int) int {
	counts, best := map[int]int{}, 0
	for _, item := range items {
		m := measure(item)
		if counts[m]++; cmp.Or(cmp.Compare(counts[m], counts[best]), cmp.Compare(m, best)) > 0 {
			best = m
		}
	}
	return best
}

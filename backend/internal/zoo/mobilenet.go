package zoo

import "pith/backend/internal/model"

// mobileUnit adds a convolution, a batch norm and an activation, named as the three layers of an nn.Sequential.
func mobileUnit(b *builder, name string, x Value, channels int, w model.Window, groups int, activation func(string, Value) Value) Value {
	return activation(name+".2", b.convNorm(name+".0", name+".1", x, channels, w, groups))
}

// mobileNetV1 is a stem and thirteen pairs of a depthwise and a pointwise convolution.
func mobileNetV1(b *builder, widths []int) Value {
	next := sequence("features")
	x := mobileUnit(b, next(), b.Image, b.scale(widths[0]), same(3, 2), 1, b.relu)
	for i, stride := range []int{1, 2, 1, 2, 1, 2, 1, 1, 1, 1, 1, 2, 1} {
		pair := next()
		x = mobileUnit(b, pair+".depthwise", x, x.Shape.C, same(3, stride), x.Shape.C, b.relu)
		x = mobileUnit(b, pair+".pointwise", x, b.scale(widths[i+1]), same(1, 1), 1, b.relu)
	}
	return b.average("", x)
}

// inverted is a run of inverted residual blocks. Each widens its input by expand, filters each channel on its own
// with a window of that size, and narrows again with no activation. Only the first strides.
type inverted struct{ expand, count, stride, size int }

// block adds one of them, without its shortcut. An expand of zero leaves out the first convolution.
func (s inverted) block(b *builder, name string, x Value, width, stride int) Value {
	next := sequence(name + ".conv")
	if s.expand > 0 {
		x = mobileUnit(b, next(), x, s.expand*x.Shape.C, same(1, 1), 1, b.relu6)
	}
	x = mobileUnit(b, next(), x, x.Shape.C, same(s.size, stride), x.Shape.C, b.relu6)
	conv := next()
	return b.convNorm(conv, next(), x, width, same(1, 1), 1)
}

// invertedNet returns a network whose widths are those of its stem, of each run, and of its last convolution. A block
// has a shortcut wherever it keeps its input's shape.
func invertedNet(runs ...inverted) body {
	return func(b *builder, widths []int) Value {
		next, factor := sequence("features"), b.multiplier()
		x := mobileUnit(b, next(), b.Image, eights(widths[0], factor), same(3, 2), 1, b.relu6)
		for i, run := range runs {
			for stride := run.stride; run.count > 0; run.count, stride = run.count-1, 1 {
				name := next()
				y := run.block(b, name, x, eights(widths[i+1], factor), stride)
				if stride == 1 && y.Shape.C == x.Shape.C {
					y = b.plain(model.Add, name+".add", y, x)
				}
				x = y
			}
		}
		// A multiplier below 1 leaves the last layer wide.
		x = mobileUnit(b, next(), x, eights(widths[len(runs)+1], max(1, factor)), same(1, 1), 1, b.relu6)
		return b.average("", x)
	}
}

// eights multiplies a width and rounds it to the nearest multiple of 8, or upwards where that would lose over a tenth.
// A factor of 1 leaves any width as it is.
func eights(width int, factor float64) int {
	if factor == 1 {
		return width
	}
	exact := float64(width) * factor
	rounded := max(8, int(exact+4)/8*8)
	if float64(rounded) < 0.9*exact {
		return rounded + 8
	}
	return rounded
}

var (
	mobileNetV2 = withDropout(0.2, invertedNet([]inverted{
		{0, 1, 1, 3}, {6, 2, 2, 3}, {6, 3, 2, 3}, {6, 4, 2, 3}, {6, 3, 1, 3}, {6, 3, 2, 3}, {6, 1, 1, 3},
	}...))
	lightNASNet = invertedNet([]inverted{
		{1, 1, 1, 3}, {3, 3, 2, 3}, {3, 3, 2, 5}, {6, 3, 2, 5}, {6, 2, 1, 3}, {6, 4, 2, 5}, {6, 1, 1, 3},
	}...)
)

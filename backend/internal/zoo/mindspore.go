package zoo

import (
	"fmt"

	"pith/backend/internal/model"
)

// covering returns a square window that takes a place at every stride of x. Where that needs an odd amount of
// padding, the spare pixel goes at the bottom or the right, as MindSpore puts it.
func covering(x Value, size, stride int) model.Window {
	w := valid(size, stride)
	for axis, side := range []int{x.Shape.H, x.Shape.W} {
		total := max((side-1)/stride*stride+size-side, 0)
		w.Pad[axis], w.Pad[axis+2] = total/2, total-total/2
	}
	return w
}

// mindSporeSEResNet is a ResNet-50 with a stem of three small convolutions. It halves its maps by max pooling, and has
// a gate only in the last block of each of its last two stages.
func mindSporeSEResNet(b *builder, widths []int) Value {
	unit := func(prefix string, n int, x Value, channels int, w model.Window) Value {
		return b.convNorm(fmt.Sprint(prefix, "conv", n), fmt.Sprint(prefix, "bn", n), x, channels, w, 1)
	}
	width := b.scale(widths[0])
	x := b.relu("relu1", unit("", 1, b.Image, max(1, width/2), covering(b.Image, 3, 2)))
	x = b.relu("relu2", unit("", 2, x, max(1, width/2), same(3, 1)))
	x = b.relu("relu3", unit("", 3, x, width, same(3, 1)))
	x = b.pool(model.MaxPool, "maxpool", x, covering(x, 3, 2))
	for stage, depth := range depths50 {
		width = b.scale(widths[stage])
		for i := range depth {
			prefix := fmt.Sprintf("layer%d.%d.", stage+1, i)
			y := b.relu(prefix+"relu1", unit(prefix, 1, x, width, same(1, 1)))
			y = b.relu(prefix+"relu2", unit(prefix, 2, y, width, same(3, 1)))
			if blockStride(stage, i) > 1 {
				halve := covering(x, 2, 2)
				x, y = b.pool(model.MaxPool, prefix+"downsample.pool", x, halve), b.pool(model.MaxPool, prefix+"pool", y, halve)
			}
			y = unit(prefix, 3, y, 4*width, same(1, 1))
			if stage >= 2 && i == depth-1 {
				y = b.excite(prefix+"se.", y, 4, Normal(0.01))
			}
			if i == 0 {
				x = b.convNorm(prefix+"downsample.0", prefix+"downsample.1", x, y.Shape.C, same(1, 1), 1)
			}
			x = b.relu(prefix+"relu", b.plain(model.Add, prefix+"add", y, x))
		}
	}
	return b.average("", x)
}

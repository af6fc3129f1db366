package zoo

import (
	"fmt"

	"pith/backend/internal/model"
)

// A stem takes the image to the first stage's width.
type stem func(b *builder, width int) value

// A branch is the part of a block that the shortcut goes around. Its layers' names start with the prefix.
type branch func(b *builder, prefix string, x value, width, stride int) value

// resnet returns a residual network with depths[i] blocks in stage i. Each stage after the first halves the map.
func resnet(start stem, residual branch, depths ...int) func(*builder, []int) value {
	return func(b *builder, widths []int) value {
		x := start(b, widths[0])
		for stage, depth := range depths {
			for i := range depth {
				prefix, stride := fmt.Sprintf("layer%d.%d.", stage+1, i), 1
				if stage > 0 && i == 0 {
					stride = 2
				}
				y := residual(b, prefix, x, widths[stage], stride)
				if stride > 1 || x.channels != y.channels {
					x = b.convNorm(prefix+"downsample.0", prefix+"downsample.1", x, y.channels, 1, stride)
				}
				x = b.relu(prefix+"relu", b.plain(model.Add, prefix+"add", y, x))
			}
		}
		return b.plain(model.Flatten, "flatten", b.plain(model.GlobalPool, "avgpool", x))
	}
}

// smallStem keeps every pixel of a thumbnail.
func smallStem(b *builder, width int) value {
	return b.relu("relu", b.convNorm("conv1", "bn1", b.image, width, 3, 1))
}

// largeStem takes a photograph to a quarter of its side.
func largeStem(b *builder, width int) value {
	x := b.relu("relu", b.convNorm("conv1", "bn1", b.image, width, 7, 2))
	return b.maxPool("maxpool", x, model.Square(3, 2, 1))
}

func basicBlock(b *builder, prefix string, x value, width, stride int) value {
	x = b.relu(prefix+"relu1", b.convNorm(prefix+"conv1", prefix+"bn1", x, width, 3, stride))
	return b.convNorm(prefix+"conv2", prefix+"bn2", x, width, 3, 1)
}

// bottleneck strides in its 3×3 convolution, which makes the network the version called 1.5.
func bottleneck(b *builder, prefix string, x value, width, stride int) value {
	x = b.relu(prefix+"relu1", b.convNorm(prefix+"conv1", prefix+"bn1", x, width, 1, 1))
	x = b.relu(prefix+"relu2", b.convNorm(prefix+"conv2", prefix+"bn2", x, width, 3, stride))
	return b.convNorm(prefix+"conv3", prefix+"bn3", x, 4*width, 1, 1)
}

package zoo

import (
	"fmt"

	"pith/backend/internal/model"
)

// depths50 is the number of blocks in each stage of a ResNet-50, and of a ResNet-34.
var depths50 = []int{3, 4, 6, 3}

// A stem takes the image to the first stage's width.
type stem func(b *builder, width int) Value

// A branch is the part of a block that the shortcut goes around. Its layers' names start with the prefix.
type branch func(b *builder, prefix string, x Value, width, stride int) Value

// blockStride halves the map at the start of each stage after the first.
func blockStride(stage, block int) int {
	if stage > 0 && block == 0 {
		return 2
	}
	return 1
}

// resnet returns a residual network with depths[i] blocks in stage i.
func resnet(start stem, residual branch, depths ...int) body {
	return func(b *builder, widths []int) Value {
		x := start(b, b.scale(widths[0]))
		for stage, depth := range depths {
			for i := range depth {
				prefix, stride := fmt.Sprintf("layer%d.%d.", stage+1, i), blockStride(stage, i)
				y := residual(b, prefix, x, b.scale(widths[stage]), stride)
				if stride > 1 || x.Shape.C != y.Shape.C || b.stored(prefix+"downsample.0") {
					x = b.convNorm(prefix+"downsample.0", prefix+"downsample.1", x, y.Shape.C, same(1, stride), 1)
				}
				x = b.relu(prefix+"relu", b.plain(model.Add, prefix+"add", y, x))
			}
		}
		return b.average("", x)
	}
}

// smallStem keeps every pixel of a thumbnail.
func smallStem(b *builder, width int) Value {
	return b.relu("relu", b.convNorm("conv1", "bn1", b.Image, width, same(3, 1), 1))
}

// largeStem takes a photograph to a quarter of its side.
func largeStem(b *builder, width int) Value {
	x := b.relu("relu", b.convNorm("conv1", "bn1", b.Image, width, same(7, 2), 1))
	return b.pool(model.MaxPool, "maxpool", x, same(3, 2))
}

func basicBlock(b *builder, prefix string, x Value, width, stride int) Value {
	x = b.relu(prefix+"relu1", b.convNorm(prefix+"conv1", prefix+"bn1", x, width, same(3, stride), 1))
	return b.convNorm(prefix+"conv2", prefix+"bn2", x, width, same(3, 1), 1)
}

// bottleneck returns a branch whose 3×3 convolution has that many groups, each of groupWidth channels for every 64 of
// the stage's width. That convolution also strides, which makes the network the version called 1.5.
func bottleneck(groups, groupWidth int) branch {
	return func(b *builder, prefix string, x Value, width, stride int) Value {
		inner := groups * max(1, width*groupWidth/64)
		x = b.relu(prefix+"relu1", b.convNorm(prefix+"conv1", prefix+"bn1", x, inner, same(1, 1), 1))
		x = b.relu(prefix+"relu2", b.convNorm(prefix+"conv2", prefix+"bn2", x, inner, same(3, stride), groups))
		return b.convNorm(prefix+"conv3", prefix+"bn3", x, 4*width, same(1, 1), 1)
	}
}

// excited ends a branch with a gate that narrows by 16.
func excited(residual branch) branch {
	return func(b *builder, prefix string, x Value, width, stride int) Value {
		return b.excite(prefix+"se.", residual(b, prefix, x, width, stride), 16, torchUniform)
	}
}

// excite adds squeeze and excitation: each channel is weighted by a gate that sees the means of them all. The gate's
// two layers are 1×1 convolutions, as timm has them, but start as dense layers do.
func (b *builder) excite(prefix string, x Value, narrowing int, start Initializer) Value {
	b.special[prefix+"fc1"], b.special[prefix+"fc2"] = start, start
	gate := b.plain(model.GlobalPool, prefix+"pool", x)
	gate = b.relu(prefix+"relu", b.conv(prefix+"fc1", gate, max(1, x.Shape.C/narrowing), same(1, 1)))
	gate = b.conv(prefix+"fc2", gate, x.Shape.C, same(1, 1))
	gate = b.add(model.Layer{Name: prefix + "gate", Kind: model.Apply, Function: model.Function{Name: "sigmoid"}}, gate)
	return b.add(model.Layer{Name: prefix + "mul", Kind: model.Arithmetic, Operator: "mul"}, x, gate)
}

// withDropout puts dropout between a body and the head.
func withDropout(rate float32, before body) body {
	return func(b *builder, widths []int) Value { return b.dropout("dropout", before(b, widths), rate) }
}

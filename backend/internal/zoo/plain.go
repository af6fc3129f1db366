package zoo

import (
	"fmt"

	"pith/backend/internal/model"
)

// lenet is LeNet-5 as it is written today, with ReLU and max pooling.
func lenet(b *builder, widths []int) Value {
	x := b.conv("conv1", b.Image, b.scale(widths[0]), same(5, 1))
	x = b.pool(model.MaxPool, "pool1", b.relu("relu1", x), valid(2, 2))
	x = b.conv("conv2", x, b.scale(widths[1]), valid(5, 1))
	x = b.pool(model.MaxPool, "pool2", b.relu("relu2", x), valid(2, 2))
	x = b.plain(model.Flatten, "flatten", x)
	x = b.relu("relu3", b.dense("fc1", x, b.scale(widths[2])))
	return b.relu("relu4", b.dense("fc2", x, b.scale(widths[3])))
}

// sequence returns a function that gives the names of an nn.Sequential's layers in turn.
func sequence(module string) func() string {
	i := -1
	return func() string {
		i++
		return fmt.Sprintf("%s.%d", module, i)
	}
}

// stage is a convolution, and whether a max pool follows it.
type stage struct {
	window model.Window
	pooled bool
}

// alexnetStages returns AlexNet's five convolutions, whose versions differ in the first two.
func alexnetStages(first, second model.Window) []stage {
	return []stage{{first, true}, {second, true}, {same(3, 1), false}, {same(3, 1), false}, {same(3, 1), true}}
}

// vggStages returns VGG-16's thirteen convolutions.
func vggStages() (stages []stage) {
	for _, count := range []int{2, 2, 3, 3, 3} {
		for i := range count {
			stages = append(stages, stage{same(3, 1), i == count-1})
		}
	}
	return stages
}

func alexnet(b *builder, widths []int) Value {
	x, next := b.Image, sequence("features")
	for i, s := range alexnetStages(model.Square(11, 4, 2), same(5, 1)) {
		x = b.conv(next(), x, b.scale(widths[i]), s.window)
		if x = b.relu(next(), x); s.pooled {
			x = b.pool(model.MaxPool, next(), x, valid(3, 2))
		}
	}
	x, next = b.plain(model.Flatten, "flatten", b.poolTo("avgpool", x, 6)), sequence("classifier")
	for _, width := range widths[5:] {
		x = b.dropout(next(), x, 0.5)
		x = b.dense(next(), x, b.scale(width))
		x = b.relu(next(), x)
	}
	return x
}

func vgg16(b *builder, widths []int) Value {
	x, next := b.Image, sequence("features")
	for i, s := range vggStages() {
		x = b.conv(next(), x, b.scale(widths[i]), s.window)
		x = b.norm(next(), x)
		if x = b.relu(next(), x); s.pooled {
			x = b.pool(model.MaxPool, next(), x, valid(2, 2))
		}
	}
	x, next = b.plain(model.Flatten, "flatten", b.poolTo("avgpool", x, 7)), sequence("classifier")
	for _, width := range widths[13:] {
		x = b.dense(next(), x, b.scale(width))
		x = b.relu(next(), x)
		x = b.dropout(next(), x, 0.5)
	}
	return x
}

package zoo

import "pith/backend/internal/model"

// lenet is LeNet-5 as it is written today, with ReLU and max pooling.
func lenet(b *builder, widths []int) value {
	halve := model.Square(2, 2, 0)
	x := b.conv("conv1", b.image, widths[0], model.Square(5, 1, 2), true)
	x = b.maxPool("pool1", b.relu("relu1", x), halve)
	x = b.conv("conv2", x, widths[1], model.Square(5, 1, 0), true)
	x = b.maxPool("pool2", b.relu("relu2", x), halve)
	x = b.plain(model.Flatten, "flatten", x)
	x = b.relu("relu3", b.dense("fc1", x, widths[2]))
	return b.relu("relu4", b.dense("fc2", x, widths[3]))
}

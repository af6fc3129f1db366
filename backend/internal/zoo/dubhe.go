package zoo

import (
	"fmt"
	"slices"

	"pith/backend/internal/model"
)

// The models of Dubhe's channel pruning. Their layers have the names of its variables, and widths is its cfg list.

const dubheEpsilon = 1.001e-5

// dubheUnit adds a convolution that has both a bias and a batch norm.
func dubheUnit(b *builder, name string, x Value, width int, w model.Window) Value {
	return b.norm(name+"_bn", b.conv(name, x, b.scale(width), w))
}

// dubheStack returns a network of the stages, and then a hidden dense layer for each width that is left.
func dubheStack(pool model.Window, stages ...stage) body {
	return func(b *builder, widths []int) Value {
		x, pools := b.Image, 0
		for i, s := range stages {
			name := fmt.Sprint("conv", i)
			if x = b.relu(name+"_relu", dubheUnit(b, name, x, widths[i], s.window)); s.pooled {
				x = b.pool(model.MaxPool, fmt.Sprint("pool", pools), x, pool)
				pools++
			}
		}
		x = b.plain(model.Flatten, "flatten", x)
		for i, width := range widths[len(stages):] {
			name := fmt.Sprint("dense", i)
			x = b.relu(name+"_relu", b.dense(name, x, b.scale(width)))
		}
		return x
	}
}

// dubheResNetWidths returns the widths of the three convolutions of each block.
func dubheResNetWidths() (widths []int) {
	for stage, depth := range depths50 {
		widths = append(widths, slices.Repeat([]int{64 << stage, 64 << stage, 256 << stage}, depth)...)
	}
	return widths
}

// dubheResNet has a 3×3 convolution in every shortcut, so each block can be pruned on its own. It ends in a global
// pool, where Dubhe's 7×7 one fits only images of about 224 pixels.
func dubheResNet(b *builder, widths []int) Value {
	x := b.relu("conv_stem_relu", dubheUnit(b, "conv_stem", b.Image, 64, same(7, 2)))
	x = b.pool(model.MaxPool, "pool_stem", x, valid(3, 2))
	n := 0
	for stage, depth := range depths50 {
		for i := range depth {
			y, stride, block := x, blockStride(stage, i), fmt.Sprintf("%d_%d", stage, i)
			for j, w := range []model.Window{same(1, 1), same(3, stride), same(1, 1)} {
				name := fmt.Sprint("conv", n)
				if y = dubheUnit(b, name, y, widths[n], w); j < 2 {
					y = b.relu(name+"_relu", y)
				}
				n++
			}
			x = dubheUnit(b, "conv_shortcut"+block, x, widths[n-1], same(3, stride))
			x = b.relu("relu"+block, b.plain(model.Add, "add"+block, y, x))
		}
	}
	return b.average("", x)
}

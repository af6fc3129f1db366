package zoo

import "pith/backend/internal/model"

// A step is a part of an Inception network. Its layers' names start with the prefix.
type step func(b *builder, prefix string, x Value) Value

// unit is a convolution, a batch norm and a ReLU.
func unit(name string, width int, w model.Window) step {
	return func(b *builder, prefix string, x Value) Value {
		prefix += name
		return b.relu(prefix+".relu", b.convNorm(prefix+".conv", prefix+".bn", x, b.scale(width), w, 1))
	}
}

func pooling(kind model.Kind, name string, w model.Window) step {
	return func(b *builder, prefix string, x Value) Value { return b.pool(kind, prefix+name, x, w) }
}

// chain takes steps one after the other.
func chain(steps ...step) step {
	return func(b *builder, prefix string, x Value) Value {
		for _, s := range steps {
			x = s(b, prefix, x)
		}
		return x
	}
}

// fork gives its input to each branch, and joins their channels.
func fork(name string, branches ...step) step {
	return func(b *builder, prefix string, x Value) Value {
		outputs := make([]Value, len(branches))
		for i, branch := range branches {
			outputs[i] = branch(b, prefix, x)
		}
		return b.plain(model.Concat, prefix+name, outputs...)
	}
}

// module is a fork whose layers' names start with its own.
func module(name string, branches ...step) step {
	return func(b *builder, prefix string, x Value) Value {
		return fork("concat", branches...)(b, prefix+name+".", x)
	}
}

var (
	k1x1, k3x3, k5x5 = same(1, 1), same(3, 1), same(5, 1)
	k1x3, k3x1       = strip(1, 3), strip(3, 1)
	k1x7, k7x1       = strip(1, 7), strip(7, 1)
	halving          = valid(3, 2)
)

// strip returns an oblong window that keeps the map's size.
func strip(h, w int) model.Window {
	return model.Window{Size: [2]int{h, w}, Stride: [2]int{1, 1}, Pad: [4]int{h / 2, w / 2, h / 2, w / 2}}
}

func googLeNet(b *builder, _ []int) Value {
	halve := func(name string, size int) step {
		w := valid(size, 2)
		w.Ceil = true
		return pooling(model.MaxPool, name, w)
	}
	return b.average("", chain(
		unit("conv1", 64, same(7, 2)), halve("maxpool1", 3),
		unit("conv2", 64, k1x1), unit("conv3", 192, k3x3), halve("maxpool2", 3),
		inception("inception3a", 64, 96, 128, 16, 32, 32),
		inception("inception3b", 128, 128, 192, 32, 96, 64), halve("maxpool3", 3),
		inception("inception4a", 192, 96, 208, 16, 48, 64), googLeNetAuxiliary("aux1."),
		inception("inception4b", 160, 112, 224, 24, 64, 64),
		inception("inception4c", 128, 128, 256, 24, 64, 64),
		inception("inception4d", 112, 144, 288, 32, 64, 64), googLeNetAuxiliary("aux2."),
		inception("inception4e", 256, 160, 320, 32, 128, 128), halve("maxpool4", 2),
		inception("inception5a", 256, 160, 320, 32, 128, 128),
		inception("inception5b", 384, 192, 384, 48, 128, 128),
	)(b, "", b.Image))
}

// inception is GoogLeNet's module. Its third branch is 3×3 in torchvision, though the paper's is 5×5.
func inception(name string, first, reduce2, second, reduce3, third, fourth int) step {
	return module(name,
		unit("branch1", first, k1x1),
		chain(unit("branch2.0", reduce2, k1x1), unit("branch2.1", second, k3x3)),
		chain(unit("branch3.0", reduce3, k1x1), unit("branch3.1", third, k3x3)),
		chain(pooling(model.MaxPool, "branch4.0", k3x3), unit("branch4.1", fourth, k1x1)),
	)
}

// googLeNetAuxiliary adds a head at the side, and passes its input on.
func googLeNetAuxiliary(prefix string) step {
	return func(b *builder, _ string, x Value) Value {
		if b.wantsAuxiliary(prefix + "fc2") {
			y := unit("conv", 128, k1x1)(b, prefix, b.poolTo(prefix+"pool", x, 4))
			y = b.dense(prefix+"fc1", b.plain(model.Flatten, prefix+"flatten", y), b.scale(1024))
			b.auxiliaryHead(prefix+"fc2", b.dropout(prefix+"dropout", b.relu(prefix+"relu", y), 0.7))
		}
		return x
	}
}

func inceptionV3(b *builder, _ []int) Value {
	return b.average("", chain(
		unit("Conv2d_1a_3x3", 32, halving), unit("Conv2d_2a_3x3", 32, valid(3, 1)), unit("Conv2d_2b_3x3", 64, k3x3),
		pooling(model.MaxPool, "maxpool1", halving),
		unit("Conv2d_3b_1x1", 80, k1x1), unit("Conv2d_4a_3x3", 192, valid(3, 1)),
		pooling(model.MaxPool, "maxpool2", halving),
		inceptionA("Mixed_5b", 32), inceptionA("Mixed_5c", 64), inceptionA("Mixed_5d", 64),
		inceptionB("Mixed_6a"),
		inceptionC("Mixed_6b", 128), inceptionC("Mixed_6c", 160), inceptionC("Mixed_6d", 160), inceptionC("Mixed_6e", 192),
		inceptionAuxiliary,
		inceptionD("Mixed_7a"),
		inceptionE("Mixed_7b"), inceptionE("Mixed_7c"),
	)(b, "", b.Image))
}

// averaged is the branch that smooths the map and projects it.
func averaged(width int) step {
	return chain(pooling(model.AvgPool, "pool", k3x3), unit("branch_pool", width, k1x1))
}

// double3x3 is the branch that sees 5×5 pixels through two 3×3 convolutions.
func double3x3(last model.Window) step {
	return chain(unit("branch3x3dbl_1", 64, k1x1), unit("branch3x3dbl_2", 96, k3x3), unit("branch3x3dbl_3", 96, last))
}

func inceptionA(name string, pooled int) step {
	return module(name,
		unit("branch1x1", 64, k1x1),
		chain(unit("branch5x5_1", 48, k1x1), unit("branch5x5_2", 64, k5x5)),
		double3x3(k3x3),
		averaged(pooled),
	)
}

func inceptionB(name string) step {
	return module(name, unit("branch3x3", 384, halving), double3x3(halving), pooling(model.MaxPool, "pool", halving))
}

func inceptionC(name string, c int) step {
	return module(name,
		unit("branch1x1", 192, k1x1),
		chain(unit("branch7x7_1", c, k1x1), unit("branch7x7_2", c, k1x7), unit("branch7x7_3", 192, k7x1)),
		chain(unit("branch7x7dbl_1", c, k1x1), unit("branch7x7dbl_2", c, k7x1), unit("branch7x7dbl_3", c, k1x7),
			unit("branch7x7dbl_4", c, k7x1), unit("branch7x7dbl_5", 192, k1x7)),
		averaged(192),
	)
}

func inceptionD(name string) step {
	return module(name,
		chain(unit("branch3x3_1", 192, k1x1), unit("branch3x3_2", 320, halving)),
		chain(unit("branch7x7x3_1", 192, k1x1), unit("branch7x7x3_2", 192, k1x7), unit("branch7x7x3_3", 192, k7x1),
			unit("branch7x7x3_4", 192, halving)),
		pooling(model.MaxPool, "pool", halving),
	)
}

func inceptionE(name string) step {
	crossed := func(name string) step { return fork(name, unit(name+"a", 384, k1x3), unit(name+"b", 384, k3x1)) }
	return module(name,
		unit("branch1x1", 320, k1x1),
		chain(unit("branch3x3_1", 384, k1x1), crossed("branch3x3_2")),
		chain(unit("branch3x3dbl_1", 448, k1x1), unit("branch3x3dbl_2", 384, k3x3), crossed("branch3x3dbl_3")),
		averaged(192),
	)
}

// inceptionAuxiliary adds a head at the side, and passes its input on. It needs a map of 17×17, and so images of 299.
// Its second convolution starts like the rest: torchvision sets a smaller deviation for it, but never applies that.
func inceptionAuxiliary(b *builder, _ string, x Value) Value {
	const prefix = "AuxLogits."
	if b.wantsAuxiliary(prefix + "fc") {
		y := chain(pooling(model.AvgPool, "pool", valid(5, 3)), unit("conv0", 128, k1x1), unit("conv1", 768, valid(5, 1)))(b, prefix, x)
		b.special[prefix+"fc"] = Normal(0.001).withTorchBias()
		b.auxiliaryHead(prefix+"fc", b.average(prefix, y))
	}
	return x
}

package onnximport

import (
	"math"
	"slices"

	"pith/backend/internal/model"
)

func batchNorm(b *builder, n *node) *value {
	x := n.image(2)
	if n.int("training_mode", 0) == 1 {
		b.note("the file was exported in training mode; its batch norms use their running statistics here")
	}
	settings := model.Layer{
		Kind: model.BatchNorm, Name: b.nameFrom(n.constant(1), n.constant(2), n.constant(3)),
		Epsilon: max(float32(n.float("epsilon", 1e-5)), 1e-30),
		// ONNX's momentum is the weight of the past.
		Momentum: float32(min(max(math.Round((1-n.float("momentum", 0.9))*1e6)/1e6, 0), 1)),
	}
	y := b.in(channelFrame(x, 1), x.dims, settings, x)
	for i, suffix := range []string{model.Weight, model.Bias, model.RunningMean, model.RunningVar} {
		y.layer.tensors[suffix] = b.tensor(n.constant(i+1), x.dims[1])
	}
	return y
}

// standardize gives x a mean of 0 and a deviation of 1 over its axes from first on.
func (b *builder) standardize(x *value, first int) *value {
	axes := span(first, len(x.dims))
	centred := b.join("sub", x, b.mean(x, axes))
	variance := b.mean(b.join("mul", centred, centred), axes)
	return b.join("mul", centred, b.apply(b.line(variance, 1, b.node.float("epsilon", 1e-5)), "power", -0.5, 0))
}

// groupNorm also serves for InstanceNormalization, which has a group for each channel.
func groupNorm(b *builder, n *node) *value {
	x := n.image(3)
	groups := n.int("num_groups", x.dims[1])
	need(groups > 0 && x.dims[1]%groups == 0, "%d groups do not divide %d channels", groups, x.dims[1])
	y := b.standardize(x.reshaped(slices.Concat([]int{x.dims[0], groups, x.dims[1] / groups}, x.dims[2:])...), 2)
	for i, operator := range []string{"mul", "add"} {
		// Opset 18 has a number for each group, and later ones for each channel.
		c := n.constant(i + 1)
		y = b.join(operator, y, c.reshaped(append([]int{groups, c.count() / groups}, ones(len(x.dims)-2)...)...))
	}
	return y.reshaped(x.dims...)
}

func layerNorm(b *builder, n *node) *value {
	x := n.input(0)
	y := b.join("mul", b.standardize(x, x.axis(n.int("axis", -1))), n.input(1))
	if n.has(2) {
		return b.join("add", y, n.in[2])
	}
	return y
}

// localResponseNorm divides each value by a power of the mean square of its neighbours among the channels.
func localResponseNorm(b *builder, n *node) *value {
	x, size := n.image(3), n.int("size", 0)
	mean := b.slide(b.join("mul", x, x), model.Layer{Kind: model.AvgPool}, 1, sweep{size, 1, 1, (size - 1) / 2, size / 2})
	return b.join("mul", x, b.apply(b.line(mean, n.float("alpha", 1e-4), n.float("bias", 1)), "power", -n.float("beta", 0.75), 0))
}

func dropout(b *builder, n *node) *value {
	x, rate := n.input(0), n.number("ratio", 1, 0.5)
	if x.layer == nil || x.layer.Grid != nil || rate <= 0 || rate >= 1 {
		return x
	}
	return b.onEach(x, model.Layer{Kind: model.Dropout, Rate: float32(rate)})
}

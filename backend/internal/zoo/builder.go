package zoo

import (
	"cmp"
	"fmt"

	"pith/backend/internal/model"
)

// auxiliaryLoss is the weight of an auxiliary head's loss beside the main one's.
const auxiliaryLoss = 0.3

// builder is a Graph as the named architectures use it. It keeps the first error, so that they need check none.
type builder struct {
	*Graph
	Options
	err error
	// epsilon is that of every batch norm.
	epsilon float32
	// tensors, if set, are weights that the graph must fit: a layer that has filters there takes its width from them.
	tensors map[string]*model.Tensor
	// special holds the layers that start from another initializer than the rest of their kind.
	special map[string]Initializer
}

func (b *builder) add(l model.Layer, inputs ...Value) Value {
	if t := b.tensors[l.Name+model.Weight]; l.HasFilters() && t != nil && len(t.Shape) > 1 {
		l.Channels = t.Shape[0]
	}
	out, err := b.Add(l, inputs...)
	if err != nil {
		b.err = cmp.Or(b.err, fmt.Errorf("layer %s: %w", l.Name, err))
		return inputs[0]
	}
	return out
}

// stored reports whether the weights to be fitted have a layer.
func (b *builder) stored(name string) bool { return b.tensors[name+model.Weight] != nil }

// wantsAuxiliary reports whether to add the auxiliary head that ends in the layer.
func (b *builder) wantsAuxiliary(head string) bool {
	return !b.NoAuxiliary && (b.tensors == nil || b.stored(head))
}

// scale applies the multiplier to a width.
func (b *builder) scale(width int) int { return max(1, int(float64(width)*b.multiplier())) }

// plain adds a layer that has no settings.
func (b *builder) plain(kind model.Kind, name string, inputs ...Value) Value {
	return b.add(model.Layer{Name: name, Kind: kind}, inputs...)
}

func (b *builder) relu(name string, x Value) Value { return b.plain(model.ReLU, name, x) }

func (b *builder) relu6(name string, x Value) Value {
	return b.add(model.Layer{Name: name, Kind: model.Apply, Function: model.Function{Name: "clip", Beta: 6}}, x)
}

// same returns a square window that keeps the map's size but for its stride.
func same(size, stride int) model.Window { return model.Square(size, stride, size/2) }

// valid returns a square window with no padding.
func valid(size, stride int) model.Window { return model.Square(size, stride, 0) }

// conv adds a convolution with a bias.
func (b *builder) conv(name string, x Value, channels int, w model.Window) Value {
	return b.add(model.Layer{Name: name, Kind: model.Conv, Channels: channels, Window: w, Groups: 1, Bias: true}, x)
}

func (b *builder) norm(name string, x Value) Value {
	return b.add(model.Layer{Name: name, Kind: model.BatchNorm, Epsilon: b.epsilon, Momentum: 0.1}, x)
}

// convNorm adds a convolution with no bias, and a batch norm.
func (b *builder) convNorm(convName, normName string, x Value, channels int, w model.Window, groups int) Value {
	return b.norm(normName, b.add(model.Layer{Name: convName, Kind: model.Conv, Channels: channels, Window: w, Groups: groups}, x))
}

func (b *builder) pool(kind model.Kind, name string, x Value, w model.Window) Value {
	return b.add(model.Layer{Name: name, Kind: kind, Window: w}, x)
}

// poolTo averages a map down, or repeats it up, to a side.
func (b *builder) poolTo(name string, x Value, side int) Value {
	if x.Shape.H == side && x.Shape.W == side {
		return x
	}
	return b.add(model.Layer{Name: name, Kind: model.AdaptivePool, To: model.Shape{H: side, W: side}}, x)
}

// average takes a map to the flat list of its channels' means.
func (b *builder) average(prefix string, x Value) Value {
	return b.plain(model.Flatten, prefix+"flatten", b.plain(model.GlobalPool, prefix+"avgpool", x))
}

func (b *builder) dropout(name string, x Value, rate float32) Value {
	return b.add(model.Layer{Name: name, Kind: model.Dropout, Rate: rate}, x)
}

func (b *builder) dense(name string, x Value, units int) Value {
	return b.add(model.Layer{Name: name, Kind: model.Dense, Channels: units, Bias: true}, x)
}

func (b *builder) auxiliaryHead(name string, x Value) {
	b.add(model.Layer{Name: name, Kind: model.Dense, Channels: b.Outputs, Bias: true, Loss: auxiliaryLoss}, x)
}

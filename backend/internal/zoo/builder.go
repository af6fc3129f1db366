package zoo

import "pith/backend/internal/model"

// builder collects layers in running order.
type builder struct {
	image  value
	layers []model.Layer
}

// value is the image, or the output of a layer.
type value struct {
	name     string
	channels int
}

func (b *builder) add(l model.Layer, inputs ...value) value {
	for _, in := range inputs {
		l.Inputs = append(l.Inputs, in.name)
	}
	b.layers = append(b.layers, l)
	if l.Channels > 0 {
		return value{l.Name, l.Channels}
	}
	return value{l.Name, inputs[0].channels}
}

// plain adds a layer that has no settings.
func (b *builder) plain(kind model.Kind, name string, inputs ...value) value {
	return b.add(model.Layer{Name: name, Kind: kind}, inputs...)
}

func (b *builder) relu(name string, x value) value { return b.plain(model.ReLU, name, x) }

func (b *builder) conv(name string, x value, channels int, w model.Window, bias bool) value {
	return b.add(model.Layer{Name: name, Kind: model.Conv, Channels: channels, Window: w, Groups: 1, Bias: bias}, x)
}

// convNorm adds a convolution that keeps the map's size but for its stride, and a batch norm.
func (b *builder) convNorm(convName, normName string, x value, channels, size, stride int) value {
	x = b.conv(convName, x, channels, model.Square(size, stride, size/2), false)
	return b.add(model.Layer{Name: normName, Kind: model.BatchNorm, Epsilon: 1e-5, Momentum: 0.1}, x)
}

func (b *builder) maxPool(name string, x value, w model.Window) value {
	return b.add(model.Layer{Name: name, Kind: model.MaxPool, Window: w}, x)
}

func (b *builder) dense(name string, x value, units int) value {
	return b.add(model.Layer{Name: name, Kind: model.Dense, Channels: units, Bias: true}, x)
}

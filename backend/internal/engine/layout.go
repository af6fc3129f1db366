package engine

import (
	"fmt"

	"pith/backend/internal/model"
	"pith/kernels"
)

// layout says how each value of a model lies on the device, by name.
type layout map[string]placed

// placed is a value on the device. A flatten moves nothing, so a flat value keeps the shape of its map, and the
// dense layer that reads it is a convolution over that whole map.
type placed struct {
	model.Shape
	// padded is the channel count in memory. The extra channels have zero weights going in and coming out, so they
	// carry nothing forward, get no gradient, and stay zero through training.
	padded int
	grid   *model.Grid
}

func newLayout(m *model.Model, traits kernels.Traits, dtype kernels.DType) (layout, error) {
	values, err := m.Values()
	if err != nil {
		return nil, err
	}
	// Most layers pass each channel straight through, so their inputs and output must be padded alike. Values tied
	// in this way form a space, which is named by one of them.
	shapes := map[string]model.Shape{model.InputName: m.Input.Shape}
	ties := map[string]string{}
	space := func(name string) string {
		for ties[name] != "" {
			name = ties[name]
		}
		return name
	}
	var exact []string // values that cannot be padded, which would move the borders between groups
	for _, l := range m.Layers {
		in, out := shapes[l.Inputs[0]], values[l.Name].Shape
		if values[l.Name].Flat && l.Kind != model.Dense {
			out = in
		}
		shapes[l.Name] = out
		mixed := l.Kind == model.Add && shapes[l.Inputs[1]] != in
		if values[l.Name].Shape != out && (l.Kind == model.BatchNorm || l.Name == m.Output()) || mixed {
			return nil, fmt.Errorf("layer %s: a flattened map must go through a dense layer first", l.Name)
		}
		switch {
		case !hasFilters(&l) || depthwise(&l, in):
			for _, input := range l.Inputs {
				if a, b := space(l.Name), space(input); a != b {
					ties[a] = b
				}
			}
		case l.Groups > 1:
			exact = append(exact, l.Name, l.Inputs[0])
		}
	}
	unpadded := map[string]bool{}
	for _, name := range exact {
		unpadded[space(name)] = true
	}
	out := layout{}
	for name, shape := range shapes {
		p := placed{Shape: shape, padded: shape.C, grid: values[name].Grid}
		if !unpadded[space(name)] {
			p.padded = traits.Pad(shape.C, dtype, space(name) == space(model.InputName))
		}
		out[name] = p
	}
	return out, nil
}

func hasFilters(l *model.Layer) bool { return l.Kind == model.Conv || l.Kind == model.Dense }

// depthwise reports whether the layer has one filter for each channel, which sees that channel alone.
func depthwise(l *model.Layer, in model.Shape) bool {
	return l.Groups > 1 && l.Groups == in.C && l.Channels == in.C
}

// window returns the window of a conv, dense or pooling layer.
func (y layout) window(l *model.Layer) kernels.Window {
	if l.Kind == model.Dense || l.Kind == model.GlobalPool {
		in := y[l.Inputs[0]]
		return kernels.Window{Size: kernels.Size{H: in.H, W: in.W}, Stride: kernels.Size{H: 1, W: 1}}
	}
	return l.Window.ForKernels()
}

// geometry returns the convolution that a conv or dense layer runs as.
func (y layout) geometry(l *model.Layer) kernels.Geometry {
	g := kernels.Geometry{Window: y.window(l), Groups: max(l.Groups, 1)}
	if in := y[l.Inputs[0]]; depthwise(l, in.Shape) {
		g.Groups = in.padded
	}
	return g
}

// shape returns the sides of a batch of a value.
func (y layout) shape(name string, batch int) []int {
	p := y[name]
	return []int{batch, p.H, p.W, p.padded}
}

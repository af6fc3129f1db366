package engine

import (
	"pith/backend/internal/model"
	"pith/kernels"
	"pith/kernels/reference"
)

// layout says how each value of a model lies on the device, by name.
type layout map[string]placed

// placed is a value on the device.
type placed struct {
	model.Shape
	// padded is the channel count in memory. The extra channels have zero weights going in and coming out, so they
	// carry nothing forward, get no gradient, and stay zero through training.
	padded int
	grid   *model.Grid
	// inPlace says that the layer has nothing to do. Such is a flatten that leads only to dense layers: it keeps the
	// shape of its map, and they are convolutions over that whole map.
	inPlace bool
}

// place returns where an element, numbered in the order (C,H,W), lies within its image.
func (p placed) place(i int) int { return i%(p.H*p.W)*p.padded + i/(p.H*p.W) }

// spaces groups the values that must be padded alike. Each group is named by one of them.
type spaces map[string]string

func (s spaces) of(name string) string {
	for s[name] != "" {
		name = s[name]
	}
	return name
}

func (s spaces) tie(a, b string) {
	if a, b := s.of(a), s.of(b); a != b {
		s[a] = b
	}
}

func newLayout(m *model.Model, traits kernels.Traits, dtype kernels.DType) (layout, error) {
	values, err := m.Values()
	if err != nil {
		return nil, err
	}
	y, tied := layout{model.InputName: {Shape: m.Input.Shape, grid: m.Input.Grid}}, spaces{}
	var exact []string
	for _, l := range m.Layers {
		in, out := y[l.Inputs[0]].Shape, placed{Shape: values[l.Name].Shape, grid: l.Grid}
		if l.Kind == model.Flatten && onlyDense(m, values, l.Name) || keepsMap(&l) {
			out.Shape = in
		}
		reshapes := l.Kind == model.Flatten || l.Kind == model.AdaptivePool || l.Kind == model.Rearrange && l.Permutation.Order == nil
		out.inPlace = reshapes && out.Shape == in
		y[l.Name] = out

		switch channels(&l, in, out) {
		case passed:
			for _, input := range l.Inputs {
				tied.tie(l.Name, input)
			}
		case counted:
			exact = append(append(exact, l.Name), l.Inputs...)
		}
	}
	unpadded := map[string]bool{}
	for _, name := range exact {
		unpadded[tied.of(name)] = true
	}
	for name, p := range y {
		if p.padded = p.C; !unpadded[tied.of(name)] {
			p.padded = traits.Pad(p.C, dtype, tied.of(name) == tied.of(model.InputName))
		}
		y[name] = p
	}
	return y, nil
}

// keepsMap reports whether a layer works on a flat value that still has the shape of its map.
func keepsMap(l *model.Layer) bool {
	return l.Kind == model.ReLU || l.Kind == model.Dropout || l.Kind == model.Quantizer
}

// onlyDense reports whether a value leads to nothing but dense layers, perhaps through layers that keep its map.
func onlyDense(m *model.Model, values map[string]*model.Value, name string) bool {
	for _, i := range values[name].Readers {
		l := &m.Layers[i]
		if l.Kind != model.Dense && (!keepsMap(l) || !onlyDense(m, values, l.Name)) {
			return false
		}
	}
	return name != m.Output() && m.Layer(name).Loss == 0
}

// treatment is what a layer does with channels, as far as padding goes.
type treatment int

const (
	passed  treatment = iota // each goes straight through, and zero stays zero: its inputs and output are padded alike
	mixed                    // its inputs and its output may each be padded in any way
	counted                  // extra channels would change its result, or not stay zero: nothing is padded
)

func channels(l *model.Layer, in model.Shape, out placed) treatment {
	switch l.Kind {
	case model.Conv, model.Dense:
		if depthwise(l, in) {
			return passed
		} else if l.Groups > 1 {
			return counted
		}
		return mixed
	case model.Apply:
		if y, slope := reference.Evaluate(l.Function.ForKernels(), 0); y != 0 || model.NotFinite(float32(slope)) {
			return counted
		}
	case model.Arithmetic, model.Reduce:
		return counted
	case model.Concat, model.Slice, model.Pad, model.Rearrange, model.Flatten:
		if !out.inPlace {
			return mixed
		}
	}
	return passed
}

// depthwise reports whether the layer has one filter for each channel, which sees that channel alone.
func depthwise(l *model.Layer, in model.Shape) bool {
	return l.Groups > 1 && l.Groups == in.C && l.Channels == in.C
}

// window returns the window of a conv, dense or pooling layer.
func (y layout) window(l *model.Layer) kernels.Window {
	in, out := y[l.Inputs[0]], y[l.Name]
	share := kernels.Size{H: in.H / out.H, W: in.W / out.W}
	switch l.Kind {
	case model.Dense, model.GlobalPool:
		return kernels.Window{Size: share, Stride: kernels.Size{H: 1, W: 1}}
	case model.AdaptivePool:
		return kernels.Window{Size: share, Stride: share}
	}
	return l.Window.ForKernels(in.Shape)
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

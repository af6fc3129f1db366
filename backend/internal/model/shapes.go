package model

import (
	"errors"
	"fmt"
	"slices"

	"pith/kernels"
)

// maxValues bounds every side and every map, so that the sizes in a file from elsewhere cannot overflow.
const maxValues = 1 << 30

// Value describes the image, or the output of a layer.
type Value struct {
	// Shape is (C,1,1) for a flat value.
	Shape Shape
	// Flat is true from a Flatten onwards, where files and cells see a list of numbers and not a map.
	Flat bool
	Grid *Grid
	// Readers lists the layers that take it, by index, once for each time they do.
	Readers []int
}

// Values works out every value of the graph, by name. It fails on a graph that cannot run, and ignores the weights.
func (m *Model) Values() (map[string]*Value, error) {
	if s := m.Input.Shape; !fits(s.C, s.H, s.W) {
		return nil, fmt.Errorf("the input cannot have the shape %v", s)
	}
	values := map[string]*Value{InputName: {Shape: m.Input.Shape, Grid: m.Input.Grid}}
	for i := range m.Layers {
		l := &m.Layers[i]
		if l.Name == "" || values[l.Name] != nil {
			return nil, fmt.Errorf("layer %d needs a name of its own, not %q", i+1, l.Name)
		}
		inputs := make([]*Value, len(l.Inputs))
		for j, name := range l.Inputs {
			if inputs[j] = values[name]; inputs[j] == nil {
				return nil, fmt.Errorf("layer %s reads %q, which no earlier layer gives", l.Name, name)
			}
			inputs[j].Readers = append(inputs[j].Readers, i)
		}
		out, err := l.output(inputs)
		if err != nil {
			return nil, fmt.Errorf("layer %s: %w", l.Name, err)
		}
		values[l.Name] = out
	}
	return values, nil
}

func fits(sides ...int) bool {
	n := 1
	for _, side := range sides {
		if side < 1 || side > maxValues/n {
			return false
		}
		n *= side
	}
	return true
}

func (l *Layer) output(inputs []*Value) (*Value, error) {
	arity := 1
	if l.Kind == Add {
		arity = 2
	}
	if len(inputs) != arity {
		return nil, fmt.Errorf("%s takes %d inputs, not %d", l.Kind, arity, len(inputs))
	}
	in := inputs[0]
	out := &Value{Shape: in.Shape, Flat: in.Flat, Grid: l.Grid}
	if in.Flat && slices.Contains([]Kind{Conv, MaxPool, AvgPool, GlobalPool}, l.Kind) {
		return nil, fmt.Errorf("%s needs a map, but its input is flat", l.Kind)
	}
	var err error
	switch l.Kind {
	case Conv:
		if l.Groups < 1 || in.Shape.C%l.Groups != 0 || l.Channels%l.Groups != 0 {
			return nil, fmt.Errorf("%d groups do not divide %d inputs and %d filters", l.Groups, in.Shape.C, l.Channels)
		}
		out.Shape, err = l.Window.slide(in.Shape)
		out.Shape.C = l.Channels
	case MaxPool, AvgPool:
		out.Shape, err = l.Window.slide(in.Shape)
		err = errors.Join(err, l.checkPool())
	case Dense:
		if !in.Flat {
			return nil, errors.New("dense needs a flat input: flatten it first")
		}
		out.Shape = Shape{C: l.Channels, H: 1, W: 1}
	case GlobalPool:
		out.Shape = Shape{C: in.Shape.C, H: 1, W: 1}
	case Flatten:
		out.Shape, out.Flat = Shape{C: in.Shape.Len(), H: 1, W: 1}, true
	case Add:
		if other := inputs[1]; other.Shape != in.Shape || other.Flat != in.Flat {
			return nil, fmt.Errorf("cannot add the shapes %v and %v", in.Shape, other.Shape)
		}
	case BatchNorm, ReLU:
	default:
		return nil, fmt.Errorf("this version of Pith has no layer of the kind %q", l.Kind)
	}
	if err == nil && !fits(out.Shape.C, out.Shape.H, out.Shape.W) {
		err = fmt.Errorf("its output cannot have the shape %v", out.Shape)
	}
	return out, err
}

func (w Window) slide(in Shape) (Shape, error) {
	if !fits(w.Size[:]...) || !fits(w.Stride[:]...) || slices.Min(w.Pad[:]) < 0 || slices.Max(w.Pad[:]) > maxValues {
		return Shape{}, fmt.Errorf("no window has the size %v, stride %v and padding %v", w.Size, w.Stride, w.Pad)
	}
	out := w.ForKernels().Positions(kernels.Size{H: in.H, W: in.W})
	if out.H == 0 || out.W == 0 {
		return Shape{}, fmt.Errorf("its %dx%d window is larger than its %dx%d input; use larger images", w.Size[0], w.Size[1], in.H, in.W)
	}
	return Shape{C: in.C, H: out.H, W: out.W}, nil
}

func (l *Layer) checkPool() error {
	w := l.Window
	if max(w.Pad[0], w.Pad[2]) >= w.Size[0] || max(w.Pad[1], w.Pad[3]) >= w.Size[1] {
		return errors.New("a pool's padding must be smaller than its window")
	}
	if l.Kind == MaxPool && w.Size[0]*w.Size[1] > 256 {
		return errors.New("a max pool's window can hold at most 256 values")
	}
	return nil
}

// Cost is what one layer takes.
type Cost struct {
	Output Shape
	// Params counts learned numbers, and MACs the multiply-adds of convolutions and dense layers for one image.
	Params, MACs int64
}

// Costs returns the cost of each layer of a valid model, and their total, whose Output is that of the logits.
func (m *Model) Costs() (layers []Cost, total Cost) {
	values, err := m.Values()
	if err != nil {
		return nil, Cost{}
	}
	for i := range m.Layers {
		l := &m.Layers[i]
		c := Cost{Output: values[l.Name].Shape}
		for _, p := range l.Params(values[l.Inputs[0]].Shape) {
			n := int64(kernels.NewTensor(p.Type, p.Shape...).Len())
			if p.Learned {
				c.Params += n
			}
			if len(p.Shape) > 1 {
				c.MACs = n * int64(c.Output.H*c.Output.W)
			}
		}
		layers = append(layers, c)
		total = Cost{Output: c.Output, Params: total.Params + c.Params, MACs: total.MACs + c.MACs}
	}
	return layers, total
}

// Outputs returns the number of logits of a valid model.
func (m *Model) Outputs() int {
	_, total := m.Costs()
	return total.Output.C
}

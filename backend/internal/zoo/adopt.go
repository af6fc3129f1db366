package zoo

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"pith/backend/internal/model"
)

// InputShape returns the images that the tensors of an architecture take: those that it was designed for, or if its
// first dense layer does not fit these, the square ones that it does fit.
func InputShape(name string, tensors map[string]*model.Tensor) (model.Shape, error) {
	a, err := find(name)
	if err != nil {
		return model.Shape{}, err
	}
	tensors, first, err := a.match(tensors)
	if err != nil {
		return model.Shape{}, err
	}
	channels := []int{3, 1, 4, 2} // a dense layer shows only their product with the pixels
	if first.Kind == model.Conv {
		channels = tensors[first.Name+model.Weight].Shape[1:2]
	}
	// Pools round down, so several sides may fit. The usual ones come first.
	sides := []int{a.side, 28, 32, 64, 96, 128, 224}
	if a.side == 32 && channels[0] == 1 && strings.HasPrefix(name, "dubhe_") { // its grey images are MNIST's
		sides[0] = 28
	}
	for side := range maxSide {
		sides = append(sides, side+1)
	}
	for _, side := range sides {
		for _, c := range channels {
			if shape := (model.Shape{C: c, H: side, W: side}); a.takes(shape, tensors) {
				return shape, nil
			}
		}
	}
	return model.Shape{C: channels[0], H: a.side, W: a.side}, nil // with which Adopt says what is wrong
}

// takes reports whether the tensors of the dense layers fit images of a shape.
func (a architecture) takes(shape model.Shape, tensors map[string]*model.Tensor) bool {
	m, _, err := a.graph(Options{Input: model.Input{Shape: shape}, Outputs: 1}, tensors)
	if err != nil {
		return false
	}
	values, err := m.Values()
	return err == nil && !slices.ContainsFunc(m.Layers, func(l model.Layer) bool {
		t := tensors[l.Name+model.Weight]
		return l.Kind == model.Dense && t != nil && !slices.Equal(t.Shape, l.Params(values[l.Inputs[0]].Shape)[0].Shape)
	})
}

// Adopt returns a trained model of an architecture with the tensors of a PyTorch state dict. They decide its widths,
// and which variant it is. An auxiliary head is left out if they lack it, or if the images are too small for it. The
// outputs have no names.
func Adopt(name string, input model.Input, tensors map[string]*model.Tensor) (*model.Model, error) {
	a, err := find(name)
	if err != nil {
		return nil, err
	}
	if tensors, _, err = a.match(tensors); err != nil {
		return nil, err
	}
	m, err := a.around(Options{Input: input, Outputs: 1}, tensors)
	if err != nil {
		return nil, fmt.Errorf("the weights do not fit %s on images of the shape %v: %w", name, input.Shape, err)
	}
	return m, nil
}

// around builds the architecture around tensors that have its names.
func (a architecture) around(o Options, tensors map[string]*model.Tensor) (*model.Model, error) {
	m, _, err := a.graph(o, tensors)
	if o.NoAuxiliary = errors.Is(err, model.ErrTooSmall); o.NoAuxiliary {
		tensors = a.withoutAuxiliary(tensors)
		m, _, err = a.graph(o, tensors)
	}
	if err != nil {
		return nil, err
	}
	absent := func(layers []string) bool {
		return !slices.ContainsFunc(layers, func(name string) bool { return tensors[name+model.Weight] != nil })
	}
	o.NoNorms, o.CosineHead = absent(norms(m.Layers)), !absent([]string{a.head + cosineScale})
	o.FewerNorms = !o.NoNorms && absent(innerNorms(m))
	if _, err := vary(m, o); err != nil {
		return nil, err
	}
	m.Weights, m.Trained = tensors, true
	return m, m.Validate()
}

// usual returns the architecture's graph on the images that it was designed for.
func (a architecture) usual(auxiliary bool) *model.Model {
	o := Options{Input: model.Input{Shape: model.Shape{C: 3, H: a.side, W: a.side}}, Outputs: 1, NoAuxiliary: !auxiliary}
	m, _, _ := a.graph(o, nil) // which cannot fail on those
	return m
}

func (a architecture) withoutAuxiliary(tensors map[string]*model.Tensor) map[string]*model.Tensor {
	tensors, bare := maps.Clone(tensors), a.usual(false)
	for _, l := range a.usual(true).Layers {
		if bare.Layer(l.Name) == nil {
			maps.DeleteFunc(tensors, func(name string, _ *model.Tensor) bool { return strings.HasPrefix(name, l.Name+".") })
		}
	}
	return tensors
}

// match returns the tensors under the architecture's own names, and its first layer that has filters. It checks only
// that this layer and the head are among them.
func (a architecture) match(tensors map[string]*model.Tensor) (map[string]*model.Tensor, *model.Layer, error) {
	m := a.usual(true)
	for name, t := range tensors {
		// DataParallel and torch.compile each wrap a model, and put a prefix on its names.
		name = strings.TrimPrefix(strings.TrimPrefix(strings.TrimPrefix(name, "_orig_mod."), "module."), "_orig_mod.")
		if !strings.HasSuffix(name, ".num_batches_tracked") {
			m.Weights[name] = t
		}
	}
	renameSequential(m)
	first := &m.Layers[slices.IndexFunc(m.Layers, func(l model.Layer) bool { return l.HasFilters() })]
	for _, name := range []string{first.Name + model.Weight, a.head + model.Weight} {
		if t := m.Weights[name]; t == nil || len(t.Shape) < 2 || t.Len() == 0 {
			return nil, nil, fmt.Errorf("the weights do not fit %s: they have no filters named %s", a.name, name)
		}
	}
	return m.Weights, first, nil
}

// renameSequential handles the tensors of an nn.Sequential, whose layers have numbers for names. The numbers give
// their order, so they are paired with the model's layers in turn.
func renameSequential(m *model.Model) {
	bySource := map[string][]string{}
	for name := range m.Weights {
		first, _, _ := strings.Cut(name, ".")
		if _, err := strconv.Atoi(first); err != nil || first == name {
			return
		}
		dot := strings.LastIndex(name, ".")
		bySource[name[:dot]] = append(bySource[name[:dot]], name[dot:])
	}
	layers := slices.DeleteFunc(slices.Clone(m.Layers), func(l model.Layer) bool { return l.Params(model.Shape{}) == nil })
	if len(layers) != len(bySource) {
		return
	}
	renamed := map[string]*model.Tensor{}
	for i, source := range slices.SortedFunc(maps.Keys(bySource), byNumbers) {
		for _, suffix := range bySource[source] {
			renamed[layers[i].Name+suffix] = m.Weights[source+suffix]
		}
	}
	m.Weights = renamed
}

// byNumbers orders dotted names part by part, with 2 before 10.
func byNumbers(a, b string) int {
	return slices.CompareFunc(strings.Split(a, "."), strings.Split(b, "."), func(a, b string) int {
		m, _ := strconv.Atoi(a) // a word counts as zero
		n, _ := strconv.Atoi(b)
		return cmp.Or(cmp.Compare(m, n), cmp.Compare(a, b))
	})
}

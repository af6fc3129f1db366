package zoo

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"pith/backend/internal/model"
)

// InputShape returns the images that an architecture was designed for, with the channels that the tensors take.
func InputShape(name string, tensors map[string]*model.Tensor) (model.Shape, error) {
	a, err := find(name)
	if err != nil {
		return model.Shape{}, err
	}
	m, err := a.match(tensors)
	if err != nil {
		return model.Shape{}, err
	}
	channels, err := side(m, m.Layers[0].Name, 1)
	return model.Shape{C: channels, H: a.side, W: a.side}, err
}

// Adopt returns a trained model of an architecture with the tensors of a PyTorch state dict. Its outputs have no
// names.
func Adopt(name string, input model.Input, tensors map[string]*model.Tensor) (*model.Model, error) {
	a, err := find(name)
	if err != nil {
		return nil, err
	}
	m, err := a.match(tensors)
	if err != nil {
		return nil, err
	}
	m.Input, m.Trained = input, true
	if m.Layer(a.head).Channels, err = side(m, a.head, 0); err != nil {
		return nil, err
	}
	if err := m.Validate(); err != nil {
		return nil, fmt.Errorf("the weights do not fit %s on images of the shape %v: %w", name, input.Shape, err)
	}
	return m, nil
}

func side(m *model.Model, layer string, axis int) (int, error) {
	t := m.Weights[layer+model.Weight]
	if t == nil || len(t.Shape) < 2 {
		return 0, fmt.Errorf("the weights do not fit %s: they have no filters named %s", m.Arch, layer+model.Weight)
	}
	return t.Shape[axis], nil
}

// match returns the architecture's graph with the tensors under its own names, unchecked.
func (a architecture) match(tensors map[string]*model.Tensor) (*model.Model, error) {
	m, err := a.graph(Options{Outputs: 1})
	if err != nil {
		return nil, err
	}
	for name, t := range tensors {
		// DataParallel and torch.compile each wrap a model, and put a prefix on its names.
		name = strings.TrimPrefix(strings.TrimPrefix(strings.TrimPrefix(name, "_orig_mod."), "module."), "_orig_mod.")
		if !strings.HasSuffix(name, ".num_batches_tracked") {
			m.Weights[name] = t
		}
	}
	renameSequential(m)
	return m, nil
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

package onnximport

import (
	"cmp"
	"fmt"
	"slices"

	"pith/backend/internal/model"
)

// layer is a layer whose Name is still only a wish. The image is one too, with no Kind.
type layer struct {
	model.Layer
	index  int
	inputs []*layer
	out    *model.Value
	// tensors holds the layer's tensors by their suffixes.
	tensors map[string]*model.Tensor
	// deep says that a conv or dense layer leads to this one, which is therefore no part of the preprocessing.
	deep bool
}

var identity = model.Layer{Kind: model.Apply, Function: model.Function{Name: "line", Alpha: 1}}

func (l *layer) keepsGrid() bool { return l.Kind == model.MaxPool || l.Kind == model.Flatten }

func (b *builder) add(settings model.Layer, inputs ...*layer) *layer {
	need(len(b.layers) <= maxLayers, "the model needs more than %d layers", maxLayers)
	l := &layer{Layer: settings, index: len(b.layers), inputs: inputs, tensors: map[string]*model.Tensor{}, deep: settings.HasFilters()}
	if l.Name == "" {
		l.Name = b.layerName()
	}
	if l.keepsGrid() || l.Kind == model.Rearrange {
		l.Grid = inputs[0].Grid
	}
	var values []*model.Value
	for _, input := range inputs {
		values, l.deep = append(values, input.out), l.deep || input.deep
	}
	var err error
	l.out, err = l.Output(values)
	need(err == nil, "%w", err)
	b.layers = append(b.layers, l)
	return l
}

// leadingTo returns the layers that the last one needs, without the image, and how often each is read.
func (b *builder) leadingTo(last *layer) (layers []*layer, readers map[*layer]int) {
	readers = map[*layer]int{last: 1}
	for _, l := range slices.Backward(b.layers[1:]) {
		if readers[l] > 0 {
			layers = append(layers, l)
			for _, input := range l.inputs {
				readers[input]++
			}
		}
	}
	slices.Reverse(layers)
	return layers, readers
}

// finish simplifies the layers, settles their names and puts them into the model.
func (b *builder) finish(last *layer) {
	layers, _ := b.leadingTo(last)
	for _, l := range layers {
		recognize(l)
	}
	if slices.ContainsFunc(layers, func(l *layer) bool { return l.Integer }) {
		mergeReLUs(b.leadingTo(last))
	}
	layers, _ = b.leadingTo(last)

	// Layers with tensors choose first, so that those keep PyTorch's names.
	uses := map[string]int{model.InputName: 1}
	for _, withTensors := range []bool{true, false} {
		for _, l := range layers {
			if len(l.tensors) > 0 != withTensors {
				continue
			}
			wanted := cmp.Or(l.Name, string(l.Kind))
			for l.Name = wanted; uses[l.Name] > 0; {
				uses[wanted]++
				l.Name = fmt.Sprintf("%s_%d", wanted, uses[wanted])
			}
			uses[l.Name] = 1
		}
	}
	m := b.Model
	m.Input.Grid, m.Weights = b.layers[0].Grid, map[string]*model.Tensor{}
	for _, l := range layers {
		for _, input := range l.inputs {
			l.Inputs = append(l.Inputs, input.Name)
		}
		for suffix, t := range l.tensors {
			m.Weights[l.Name+suffix] = t
		}
		m.Layers = append(m.Layers, l.Layer)
	}
}

// mergeReLUs gives each ReLU of a quantized model the work of the layer before it, so that the two run as one.
func mergeReLUs(layers []*layer, readers map[*layer]int) {
	for _, l := range layers {
		if before := l.inputs[0]; l.Kind == model.ReLU && (before.HasFilters() || before.Kind == model.Add) && before.Grid == nil && readers[before] == 1 {
			grid := l.Grid
			l.Layer, l.inputs, l.tensors = before.Layer, before.inputs, before.tensors
			l.ReLU, l.Grid = true, grid
		}
	}
}

package zoo

import (
	"errors"
	"fmt"

	"pith/backend/internal/model"
)

// NewHead returns the model with a fresh head for other classes, and fresh ends to its auxiliary heads. The head is
// the last conv or dense layer. Whatever follows it stays, at the new width.
func NewHead(m *model.Model, classes []string, outputs int, seed int64) (*model.Model, error) {
	if m.Quantized() {
		return nil, errors.New("only a float model can be given a new head")
	}
	values, err := m.Values()
	if err != nil {
		return nil, err
	}
	out, old := m.Clone(), values[m.Output()].Shape.C
	out.Classes = classes

	// Going backwards, a value has a channel for each class if it is a list of logits, or leads to one with no filters
	// in between.
	byClass := map[string]bool{m.Output(): true}
	var fresh []model.Layer
	for i := len(out.Layers) - 1; i >= 0; i-- {
		l := &out.Layers[i]
		if !byClass[l.Name] && l.Loss == 0 {
			continue
		}
		in := values[l.Inputs[0]].Shape
		if !resize(l, in, values[l.Name].Shape, outputs) {
			return nil, fmt.Errorf("the model cannot be given a new head, because its logits come from the %s layer %s, which does not keep a channel for each class", l.Kind, l.Name)
		}
		if l.HasFilters() { // its mask and its centres were those of the old weights
			l.Masked, l.Shared = false, 0
			delete(out.Weights, l.Name+model.Mask)
		}
		if l.HasFilters() || l.Kind == model.BatchNorm || l.Constant != nil && l.Constant != m.Layers[i].Constant {
			fresh = append(fresh, *l)
		}
		for _, input := range l.Inputs {
			// An input with one channel is shared by all the classes.
			if !l.HasFilters() && (values[input].Shape.C > 1 || old == 1) {
				byClass[input] = true
			}
		}
	}
	if byClass[model.InputName] {
		return nil, errors.New("the model cannot be given a new head, because no conv or dense layer lies between its input and its logits")
	}
	if err = initialize(out, fresh, start{conv: torchUniform, dense: torchUniform}, Options{Seed: seed}); err == nil {
		err = out.Validate()
	}
	if err == nil && out.Outputs() != outputs {
		err = fmt.Errorf("it would give %d logits", out.Outputs())
	}
	if err != nil {
		return nil, fmt.Errorf("the model cannot be given a new head of %d outputs: %w", outputs, err)
	}
	return out, nil
}

// resize gives the head, or a layer after it, another number of channels. It reports whether the layer allows that.
func resize(l *model.Layer, in, out model.Shape, channels int) bool {
	switch l.Kind {
	case model.Conv:
		l.Channels, l.Groups = channels, 1
	case model.Dense:
		l.Channels = channels
	case model.Arithmetic:
		if l.Constant != nil && l.Constant.Shape.C > 1 {
			constant := *l.Constant
			constant.Shape.C, l.Constant = channels, &constant
		}
	case model.Slice: // such as one that drops a class for the background
		l.Ranges[0] = model.Range{Count: channels, Step: 1}
	case model.Rearrange:
		keepsOrder := l.Permutation.Order == nil || in.H*in.W == 1
		l.To.C, l.Permutation = channels, model.Permutation{}
		return in.C == out.C && keepsOrder
	case model.Concat:
		return false
	default:
		return in.C == out.C
	}
	return true
}

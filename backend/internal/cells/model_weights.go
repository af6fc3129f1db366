package cells

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"go.starlark.net/starlark"

	"pith/backend/internal/array"
	"pith/backend/internal/lang"
	"pith/backend/internal/model"
	"pith/kernels"
)

func (m *modelValue) withWeights(c *cell, a arguments) (any, error) {
	changed := m.Clone()
	var names []string
	for key, v := range get[*starlark.Dict](a, "weights").Entries() {
		name := lang.Text(key)
		old, ok := m.Weights[name]
		if !ok {
			nearest, _ := lang.Nearest(name, slices.Sorted(maps.Keys(m.Weights)))
			return nil, fmt.Errorf("the model has no tensor %s; the nearest is %q", key, nearest)
		}
		t, ok := v.(tensorObject)
		if !ok {
			return nil, fmt.Errorf("%s must be a tensor, not %s; make one with tensor(list)", name, brief(v))
		}
		var err error
		if changed.Weights[name], err = fromArray(t.array(), old.Type()); err != nil {
			return nil, fmt.Errorf("%s %w", name, err)
		}
		names = append(names, strconv.Quote(name)+": ...")
	}
	notes := keepConstraints(changed)
	if err := changed.Validate(); err != nil {
		return nil, err
	}
	c.notes("with_weights", notes)
	return newModel(changed, m.Model, "model.with_weights({"+strings.Join(names, ", ")+"})"), nil
}

// keepConstraints applies a clone's masks to its weights, and ends any sharing that they no longer keep to. It says what
// it changed.
func keepConstraints(m *model.Model) (notes []string) {
	for i := range m.Layers {
		l := &m.Layers[i]
		name := l.Name + model.Weight
		if w, mask := m.Weights[name], m.Weights[l.Name+model.Mask]; l.Masked && slices.Equal(w.Shape, mask.Shape) {
			kept := &model.Tensor{Shape: w.Shape, F32: underMask(w.F32, mask.I8), I8: underMask(w.I8, mask.I8)}
			if zeroed := kept.Zeros() - w.Zeros(); zeroed > 0 {
				m.Weights[name], notes = kept, append(notes, fmt.Sprintf("the mask of %s zeroed %d of its weights", l.Name, zeroed))
			}
		}
		if l.Shared != 0 && len(m.Weights[name].Distinct()) > 1<<l.Shared {
			notes = append(notes, fmt.Sprintf("%s has more than %d different weights now, so it no longer shares them; use cluster again", l.Name, 1<<l.Shared))
			l.Shared = 0
		}
	}
	return notes
}

// underMask returns a copy of some weights with zeros where the mask has them.
func underMask[T float32 | int8](weights []T, mask []int8) []T {
	kept := slices.Clone(weights)
	for i := range kept {
		if mask[i] == 0 {
			kept[i] = 0
		}
	}
	return kept
}

// fromArray returns an array as a tensor of a type, which must hold its values.
func fromArray(a *array.Array, to kernels.DType) (*model.Tensor, error) {
	t := &model.Tensor{Shape: slices.Clone(a.Shape())}
	for _, x := range a.Values() {
		switch integer := x == math.Trunc(x); {
		case to == kernels.F32:
			t.F32 = append(t.F32, float32(x))
		case to == kernels.I8 && integer && math.Abs(x) <= math.MaxInt8:
			t.I8 = append(t.I8, int8(x))
		case to == kernels.I32 && integer && math.Abs(x) <= math.MaxInt32:
			t.I32 = append(t.I32, int32(x))
		default:
			return nil, fmt.Errorf("holds %v values, and %g is not one; round and clip the tensor first", to, x)
		}
	}
	return t, nil
}

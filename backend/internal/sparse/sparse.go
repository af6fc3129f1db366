// Package sparse makes a model's weights fewer without changing its shapes.
//
// Sparsify gives layers masks, which say where their weights are zero: two in every four along the input channels, the
// smallest of a layer wherever they lie, or wherever the user says. Cluster makes the weights of each layer share a few
// values, found by k-means. Both only mark the layers and change their tensors. It is the engine that keeps masks and
// shared values through training, and a file format that turns them into fewer bytes.
package sparse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"pith/backend/internal/model"
)

// Pattern says which of a layer's weights become zero. One of its fields is set, or none for a share of zero.
type Pattern struct {
	// TwoOfFour keeps two of every four along the input channels.
	TwoOfFour bool
	// Share is the share that is zeroed, rounded down. The smallest magnitudes go first, and the earlier of equals.
	Share float64
	// Mask is an int8 tensor of the weights' shape, with 1 where a weight is kept.
	Mask *model.Tensor
}

// Options say how to sparsify.
type Options struct {
	// Pattern is for every conv and dense layer, unless there is a ByLayer.
	Pattern Pattern
	// ByLayer gives patterns to some layers only. A key is a name as in model.Names, or that of a layer's weights or
	// mask. The longest key that covers a layer counts.
	ByLayer map[string]Pattern
	// Method is one of Methods, and says how TwoOfFour chooses.
	Method string
	// Skip names the layers that stay as they are.
	Skip model.Names
}

// Sparsify masks the weights of a valid float or fake-quantized model. What an earlier mask has zeroed stays zero.
// The notes say what was left alone, and what the zeros are good for.
func Sparsify(ctx context.Context, m *model.Model, o Options) (sparse *model.Model, notes []string, err error) {
	if err := check(m, o.Skip, "sparsify"); err != nil {
		return nil, nil, err
	} else if methods[o.Method] == nil {
		return nil, nil, fmt.Errorf("method must be one of %s, not %q", strings.Join(Methods, ", "), o.Method)
	}
	patterns, err := o.patterns(m)
	if err != nil {
		return nil, nil, err
	}
	sparse, r := m.Clone(), &report{}
	for i := range sparse.Layers {
		if err := ctx.Err(); err != nil {
			return nil, nil, err
		}
		l := &sparse.Layers[i]
		p, chosen := patterns[l.Name]
		switch w := m.Weights[l.Name+model.Weight]; {
		case !chosen:
		case o.Skip.Has(l):
			r.add("left alone, as skip says", l)
		case p.TwoOfFour && w.Shape[1]%4 != 0:
			r.add("left dense, because "+indivisible(l, w), l)
		case p.TwoOfFour:
			r.add(twoOfFourVerdict(l, w), l)
			applyMask(sparse, l, twoOfFour(w, methods[o.Method]), r)
		case p.Mask != nil:
			applyMask(sparse, l, slices.Clone(p.Mask.I8), r)
		case p.Share > 0:
			applyMask(sparse, l, smallest(m, l, p.Share), r)
		}
	}
	return sparse, slices.Concat([]string{summary(sparse)}, r.notes()), sparse.Validate()
}

// check refuses a model that the named pass cannot work on.
func check(m *model.Model, skip model.Names, pass string) error {
	switch {
	case m.Quantized():
		return fmt.Errorf("model is an integer model; %s the float or fake-quantized one, and then quantize or freeze the result", pass)
	case len(m.FilterLayers()) == 0:
		return errors.New("model has no conv or dense layer")
	case !slices.ContainsFunc(m.Layers, func(l model.Layer) bool { return l.HasFilters() && !skip.Has(&l) }):
		return fmt.Errorf("skip leaves no layer to %s", pass)
	}
	return skip.Check("skip", m)
}

// patterns returns the pattern of each layer that has one.
func (o Options) patterns(m *model.Model) (map[string]Pattern, error) {
	byName := map[string]Pattern{}
	for _, key := range slices.Sorted(maps.Keys(o.ByLayer)) {
		name := key
		if m.Weights[key] != nil {
			name = strings.TrimSuffix(strings.TrimSuffix(key, model.Mask), model.Weight)
		}
		if err := (model.Names{name}).Check("pattern", m); err != nil {
			return nil, err
		} else if _, twice := byName[name]; twice {
			return nil, fmt.Errorf("pattern names the layer %s twice; keep one of the entries", name)
		}
		byName[name] = o.ByLayer[key]
	}
	if o.ByLayer == nil {
		for _, name := range m.FilterLayers() {
			byName[name] = o.Pattern
		}
	}
	patterns := map[string]Pattern{}
	for _, name := range slices.Sorted(maps.Keys(byName)) { // a name comes before the longer ones that it covers
		for _, layer := range m.FilterLayers() {
			if (model.Names{name}).Has(m.Layer(layer)) {
				patterns[layer] = byName[name]
			}
		}
	}
	for _, layer := range m.FilterLayers() {
		if err := patterns[layer].check(m.Weights[layer+model.Weight]); err != nil {
			return nil, fmt.Errorf("the pattern for %s %w", layer, err)
		}
	}
	return patterns, nil
}

func (p Pattern) check(w *model.Tensor) error {
	switch {
	case !(p.Share >= 0 && p.Share < 1):
		return fmt.Errorf("must be a share from 0 up to, but not including, 1, not %g", p.Share)
	case p.Mask == nil:
	case !slices.Equal(p.Mask.Shape, w.Shape):
		return fmt.Errorf("must be a mask of its weights' shape, which is %v, not %v", w.Shape, p.Mask.Shape)
	case len(p.Mask.I8) != w.Len() || slices.Min(p.Mask.I8) < 0 || slices.Max(p.Mask.I8) > 1:
		return errors.New("must be a mask of 0 and 1, such as w.abs().gt(0.01)")
	}
	return nil
}

// smallest returns the mask that zeroes a share of a layer's weights. Those that are masked already count first.
func smallest(m *model.Model, l *model.Layer, share float64) []int8 {
	w := m.Weights[l.Name+model.Weight]
	sizes, keep := make([]float32, w.Len()), slices.Repeat([]int8{1}, w.Len())
	for i, x := range w.F32 {
		if sizes[i] = max(x, -x); l.Masked && m.Weights[l.Name+model.Mask].I8[i] == 0 {
			sizes[i] = -1
		}
	}
	// The nudge keeps a product that should be whole from being rounded down.
	count := min(int(math.Floor(share*float64(w.Len())*(1+1e-12))), w.Len()-1)
	sorted := slices.Sorted(slices.Values(sizes))
	below, _ := slices.BinarySearch(sorted, sorted[count])
	ties := count - below
	for i, size := range sizes {
		switch order := cmp.Compare(size, sorted[count]); {
		case order < 0:
			keep[i] = 0
		case order == 0 && ties > 0:
			keep[i], ties = 0, ties-1
		}
	}
	return keep
}

// applyMask combines a mask, which it takes over, with a layer's own, and zeroes the weights to match.
func applyMask(m *model.Model, l *model.Layer, keep []int8, r *report) {
	old := m.Weights[l.Name+model.Weight]
	w := model.Floats(old.Shape...)
	for i := range keep {
		if l.Masked {
			keep[i] &= m.Weights[l.Name+model.Mask].I8[i]
		}
		if keep[i] == 1 {
			w.F32[i] = old.F32[i]
		}
	}
	l.Masked, m.Weights[l.Name+model.Weight], m.Weights[l.Name+model.Mask] = true, w, &model.Tensor{Shape: old.Shape, I8: keep}
	if !slices.Contains(keep, 1) {
		r.add("no weight is left", l)
	}
	switch {
	case l.Shared == 0 || len(w.Distinct()) <= 1<<l.Shared:
	case l.Shared == 1: // one centre for both signs would be next to zero itself
		l.Shared = 2
		r.add("shared by 2 bits and not 1, to make room for zero", l)
	default:
		share(m, l, l.Shared)
		r.add("two centres became one, to make room for zero", l)
	}
}

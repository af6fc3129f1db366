package sparse

import (
	"context"
	"fmt"
	"math"
	"slices"

	"pith/backend/internal/model"
)

// MostBits bounds the width of the number that says which centre a weight has.
const MostBits = 8

// Cluster makes the weights of each conv and dense layer of a valid float or fake-quantized model share at most 2^bits
// values. In a masked layer zero is one of them, and the zeros have it to themselves. The notes say what was left
// alone, and which layer suffered most.
func Cluster(ctx context.Context, m *model.Model, bits int, skip model.Names) (shared *model.Model, notes []string, err error) {
	if err := check(m, skip, "cluster"); err != nil {
		return nil, nil, err
	} else if bits < 1 || bits > MostBits {
		return nil, nil, fmt.Errorf("bits must be from 1 to %d, not %d", MostBits, bits)
	}
	shared, r := m.Clone(), &report{}
	count, worst, most := 0, "", -1.0
	for _, name := range m.FilterLayers() {
		l := shared.Layer(name)
		switch {
		case ctx.Err() != nil:
			return nil, nil, ctx.Err()
		case skip.Has(l):
			r.add("left alone, as skip says", l)
			continue
		case l.Shared != 0 && l.Shared < bits:
			r.add("left alone, with fewer bits already", l)
			continue
		case bits == 1 && holdsZero(m, l):
			r.add("the mask's zero leaves one centre for all the other weights; bits=2 leaves three", l)
		}
		share(shared, l, bits)
		if moved := distance(shared.Weights[name+model.Weight], m.Weights[name+model.Weight]); moved > most {
			worst, most = name, moved
		}
		count++
	}
	if count > 0 {
		notes = append(notes, fmt.Sprintf("%d of the %d conv and dense layers now share at most %d values each; the weights of %s moved most, by %.1f%% of their length",
			count, len(m.FilterLayers()), 1<<bits, worst, 100*most))
	}
	return shared, append(notes, r.notes()...), shared.Validate()
}

// holdsZero reports whether a mask holds any of a layer's weights at zero.
func holdsZero(m *model.Model, l *model.Layer) bool {
	return l.Masked && slices.Contains(m.Weights[l.Name+model.Mask].I8, 0)
}

// share replaces each of a layer's weights by the nearest of its k-means centres.
func share(m *model.Model, l *model.Layer, bits int) {
	old, held := m.Weights[l.Name+model.Weight], holdsZero(m, l)
	free, k := slices.Clone(old.F32), 1<<bits
	if held {
		free, k = slices.DeleteFunc(free, func(x float32) bool { return x == 0 }), k-1
	}
	slices.Sort(free)
	tops, centres := kMeans(free, k)
	w := model.Floats(old.Shape...)
	for i, x := range old.F32 {
		if x != 0 || !held {
			cluster, _ := slices.BinarySearch(tops, x)
			w.F32[i] = centres[cluster]
		}
	}
	l.Shared, m.Weights[l.Name+model.Weight] = bits, w
}

// distance returns the length of a - b over that of b.
func distance(a, b *model.Tensor) float64 {
	var difference, length float64
	for i, x := range b.F32 {
		d := float64(a.F32[i]) - float64(x)
		difference, length = difference+d*d, length+float64(x)*float64(x)
	}
	return math.Sqrt(difference / max(length, math.SmallestNonzeroFloat64))
}

package prune

import (
	"cmp"
	"fmt"
	"slices"

	"pith/backend/internal/model"
)

// The two methods here estimate the harm of removing a unit.

// groupNorm scores a unit by the squared weights that make its channels, times its share of those that read them.
// The scale of one layer's weights says nothing beside another's, so a family's scores are then made to add up to the
// number of layers that it narrows.
func groupNorm(s *scorer, family []*unit) ([]float64, error) {
	scores := make([]float64, len(family))
	for i, u := range family {
		var made, read float64
		for _, at := range u.slots {
			if l := &s.Layers[at.value]; l.Kind == model.BatchNorm || l.HasFilters() && !s.normalized(at.value) {
				made += sumOver(s.row(at), square)
			}
			for _, reader := range s.readers[at.value] {
				if s.mixes(reader) {
					read += s.columnShares(reader)[at.channel]
				}
			}
		}
		scores[i] = made * read
	}
	total, layers := 0.0, s.narrowed(family[0])
	for _, x := range scores {
		total += x
	}
	for i := range scores {
		scores[i] *= float64(layers) / cmp.Or(total, 1)
	}
	return steepen(scores), nil
}

// narrowed counts the layers that mix a unit's channels: those that make them, and those that read them.
func (g *graph) narrowed(u *unit) (count int) {
	for _, at := range slices.CompactFunc(slices.Clone(u.slots), func(a, b slot) bool { return a.value == b.value }) {
		for _, layer := range append([]int{at.value}, g.readers[at.value]...) {
			if g.mixes(layer) {
				count++
			}
		}
	}
	return count
}

func square(x float64) float64 { return x * x }

// normalized reports whether only batch norms read a layer, so that the length of its filters means nothing.
func (g *graph) normalized(i int) bool {
	return !slices.ContainsFunc(g.readers[i], func(reader int) bool { return g.Layers[reader].Kind != model.BatchNorm })
}

// columnShares returns the share of a layer's squared weights that reads each channel of its input.
func (s *scorer) columnShares(i int) []float64 {
	if s.known[i] == nil {
		l := &s.Layers[i]
		w := s.Weights[l.Name+model.Weight]
		s.known[i] = l.SumByInput(w, w)
		total := cmp.Or(sumOver(w.F32, square), 1)
		for c := range s.known[i] {
			s.known[i][c] /= total
		}
	}
	return s.known[i]
}

// taylor scores a unit by the square of the loss's slope along a factor on its channels, averaged over the batches.
// To first order, that slope is how much the loss changes when the factor goes from 1 to 0.
func taylor(s *scorer, family []*unit) ([]float64, error) {
	scores := make([]float64, len(family))
	for i, u := range family {
		var slopes []float64
		for _, at := range u.slots {
			for _, reader := range s.readers[at.value] {
				if !s.mixes(reader) {
					continue
				}
				name, width := s.Layers[reader].Name, s.shapes[at.value].C
				t := s.Slopes[name]
				if t == nil || t.Shape[1] != width {
					return nil, fmt.Errorf("the slopes were measured on another model, whose layer %s differs", name)
				}
				if slopes == nil {
					slopes = make([]float64, t.Shape[0])
				}
				for batch := range slopes {
					slopes[batch] += float64(t.F32[batch*width+at.channel])
				}
			}
		}
		for _, slope := range slopes {
			scores[i] += square(slope) / float64(len(slopes))
		}
	}
	return steepen(scores), nil
}

// steepen divides each score of a family by the share of their sum that is left when its turn comes. The last channels
// of a layer carry all its signal, whatever they carried at first, so no layer is cut to nothing while others are whole.
func steepen(scores []float64) []float64 {
	order := make([]int, len(scores))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(i, j int) int { return cmp.Compare(scores[i], scores[j]) })
	var left float64
	for _, i := range slices.Backward(order) {
		left += scores[i]
		scores[i] /= cmp.Or(left, 1)
	}
	for i := range scores {
		scores[i] *= left
	}
	return scores
}

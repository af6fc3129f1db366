package prune

import (
	"slices"

	"pith/backend/internal/model"
)

// without returns the model that is left when some units are removed.
func (g *graph) without(gone map[*unit]bool) *model.Model {
	kept := make([][]int, len(g.shapes))
	for value, units := range g.unitAt {
		for c, u := range units {
			if !gone[u] {
				kept[value] = append(kept[value], c)
			}
		}
	}
	m := g.Clone()
	for i := range m.Layers {
		from := g.inputs[i][0]
		if len(kept[from]) < g.shapes[from].C || len(kept[i]) < g.shapes[i].C {
			g.cutTensors(m, i, kept[from], kept[i])
			g.resize(&m.Layers[i], i, kept[from], kept[i])
		}
	}
	return m
}

// cutTensors gives m the parts of a layer's tensors that belong to the channels which its input and output keep.
func (g *graph) cutTensors(m *model.Model, i int, in, out []int) {
	l := &g.Layers[i]
	if l.Kind == model.Quantizer || l.Constant != nil && l.Constant.Shape.C == 1 {
		return // one for all channels
	}
	for _, p := range l.Params(g.shapes[g.inputs[i][0]]) {
		t, columns := g.Weights[p.Name], func(int) []int { return []int{0} }
		width := 1
		if l.HasFilters() && len(t.Shape) > 1 {
			// A filter numbers its inputs within its group.
			groups := make([][]int, max(l.Groups, 1))
			width = t.Shape[1]
			for _, c := range in {
				groups[c/width] = append(groups[c/width], c%width)
			}
			columns = func(row int) []int { return groups[row/(l.Channels/len(groups))] }
		}
		cut, run := &model.Tensor{Shape: slices.Clone(t.Shape)}, t.Len()/t.Shape[0]/width
		if cut.Shape[0] = len(out); width > 1 {
			cut.Shape[1] = len(columns(out[0]))
		}
		for _, row := range out {
			for _, column := range columns(row) {
				if first := (row*width + column) * run; t.I8 != nil {
					cut.I8 = append(cut.I8, t.I8[first:first+run]...)
				} else {
					cut.F32 = append(cut.F32, t.F32[first:first+run]...)
				}
			}
		}
		m.Weights[p.Name] = cut
	}
}

// resize changes the settings that count channels, in a copy of layer i.
func (g *graph) resize(l *model.Layer, i int, in, out []int) {
	was := g.shapes[i].C
	switch l.Kind {
	case model.Conv, model.Dense:
		if l.Channels = len(out); g.losesGroups(i) {
			l.Groups = l.Groups * len(out) / was
		}
	case model.Arithmetic:
		if l.Constant != nil && l.Constant.Shape.C > 1 {
			constant := *l.Constant
			constant.Shape.C, l.Constant = len(out), &constant
		}
	case model.Slice:
		r := &l.Ranges[0]
		r.Start, r.Count = slices.Index(in, r.Start+out[0]*r.Step), len(out)
	case model.Pad:
		before, _ := slices.BinarySearch(out, l.Padding.Before[0])
		l.Padding.Before[0], l.Padding.After[0] = before, len(out)-before-len(in)
	case model.Rearrange:
		if l.To.C = len(out); len(l.Permutation.Sides) > 0 {
			sides, axis := slices.Clone(l.Permutation.Sides), g.findCut(i).axis
			sides[axis], l.Permutation.Sides = sides[axis]*len(out)/was, sides
		}
	}
}

package engine

import (
	"slices"

	"pith/backend/internal/model"
	"pith/kernels"
)

// moveLayer adds a layer that only moves values about.
func (f *forward) moveLayer(l *model.Layer, shape []int, x node) node {
	in, out := f.layout[l.Inputs[0]], f.layout[l.Name]
	rows, columns := model.Range{Count: in.H, Step: 1}, model.Range{Count: in.W, Step: 1}
	switch {
	case out.inPlace:
		return x
	case l.Kind == model.Slice && l.Ranges[0].Step == 1 && l.Ranges[1] == rows && l.Ranges[2] == columns:
		return f.concat(shape, 0, []kernels.Part{{From: l.Ranges[0].Start, Count: out.C}}, x)
	case l.Kind == model.Pad && l.Padding.Mode == "zero" && in.H == out.H && in.W == out.W:
		return f.concat(shape, l.Padding.Before[0], []kernels.Part{{Count: in.C}}, x)
	}
	// lists returns the routing from one value to the other.
	lists := func(startsRole, sourcesRole role, to placed, reverse bool) routing {
		var sources []int32
		starts := f.derived(l, startsRole, func() (*kernels.Tensor, []byte) {
			rows := make([][]int32, to.H*to.W*to.padded)
			l.Moves(in.Shape, out.Shape, func(i, j int) {
				if i, j = out.place(i), in.place(j); reverse {
					i, j = j, i
				}
				rows[i] = append(rows[i], int32(j))
			})
			starts := make([]int32, 1, len(rows)+1)
			for _, row := range rows {
				sources = append(sources, row...)
				starts = append(starts, int32(len(sources)))
			}
			return integers(starts)
		})
		return routing{starts, f.derived(l, sourcesRole, func() (*kernels.Tensor, []byte) { return integers(sources) })}
	}
	return f.route(shape, x, lists(starts, sources, out, false), func() routing { return lists(backStarts, backSources, in, true) })
}

func integers(values []int32) (*kernels.Tensor, []byte) {
	return kernels.NewTensor(kernels.I32, len(values)), kernels.Cast[uint8](values)
}

// averageLayer adds an average pool. Where its windows differ in how much they hold, it multiplies by a map that
// puts each right.
func (f *forward) averageLayer(l *model.Layer, shape []int, x node) node {
	if f.layout[l.Name].inPlace {
		return x
	}
	factors := f.layout.averageFactors(l)
	var y node
	if l.Kind == model.AdaptivePool && factors != nil {
		y = f.moveLayer(l, shape, x)
	} else {
		y = f.avgPool(f.layout.window(l), shape, x)
	}
	if factors == nil {
		return y
	}
	return f.combine(kernels.Times, y, f.leaf(f.derived(l, correction, func() (*kernels.Tensor, []byte) {
		return floats(f.tensor(x).Type, factors, 1, shape[1], shape[2], 1)
	})))
}

// averageFactors returns that map, or nil if the layer is a plain average pool.
func (y layout) averageFactors(l *model.Layer) (factors []float32) {
	in, out := y[l.Inputs[0]].Sides(), y[l.Name].Sides()
	if l.Kind == model.GlobalPool || l.Kind == model.AdaptivePool && in[1]%out[1] == 0 && in[2]%out[2] == 0 {
		return nil
	}
	along := func(axis, place int) float32 {
		if l.Kind == model.AdaptivePool { // which routing has only summed
			first, end := l.Sources(axis, place, in[axis], out[axis])
			return 1 / float32(end-first)
		}
		return float32(l.Window.Size[axis-1]) / float32(l.Window.Covered(axis-1, place, in[axis], !l.ExcludePad))
	}
	for i := range out[1] * out[2] {
		factors = append(factors, along(1, i/out[2])*along(2, i%out[2]))
	}
	if l.Kind == model.AvgPool && !slices.ContainsFunc(factors, func(v float32) bool { return v != 1 }) {
		return nil
	}
	return factors
}

package engine

import (
	"slices"

	"pith/backend/internal/model"
	"pith/kernels"
)

// Masks and shared weights confine training to a subspace: some weights are zero, and others are equal. Zeroing the
// first, and replacing the second by their mean, is the projection onto it.
//
// The gradients are projected as soon as they are known, so clipping, LARS and the optimizer's state see only the part
// that can be followed. The weights are projected after each update, so no rounding carries them away.

// constraints says what a group's lists are held to. Each tensor is nil if no member needs it.
type constraints struct{ keep, starts, members *kernels.Tensor }

// centresSuffix is for the part of the optimizer's state that numbers each shared weight's centre. Without it, two
// centres that happened to meet at a checkpoint would become one.
const centresSuffix = ".centres"

// addConstraints adds what the masks and the shared weights of a group's members need.
func (r *restoring) addConstraints(g *group) {
	if !g.filters {
		return
	}
	keep, starts, members := slices.Repeat([]int8{1}, g.len), []int32{0}, []int32(nil)
	for m, o := range g.members {
		l, place := r.model.Layer(o.layer), func(j int) int32 { return int32(g.starts[m] + j) }
		if l.Masked {
			mask := r.model.Weights[l.Name+model.Mask].I8
			o.each(0, func(i, j int) { keep[place(j)] = mask[i] })
		}
		if l.Shared == 0 {
			continue
		}
		centres, sets := r.centresOf(o.sources[0]), [256][]int32{}
		o.each(0, func(i, j int) { sets[uint8(centres[i])] = append(sets[uint8(centres[i])], place(j)) })
		for _, set := range sets {
			if slices.ContainsFunc(set, func(j int32) bool { return keep[j] == 0 }) { // what equals a masked weight stays zero with it
				for _, j := range set {
					keep[j] = 0
				}
			} else if len(set) > 1 {
				slices.Sort(set)
				members = append(members, set...)
				starts = append(starts, int32(len(members)))
			}
		}
	}
	var c constraints
	if slices.Contains(keep, 0) {
		c.keep = r.statics.constant(kernels.NewTensor(kernels.I8, g.len), kernels.Cast[uint8](keep))
	}
	if len(members) > 0 {
		c.starts, c.members = r.statics.constant(integers(starts)), r.statics.constant(integers(members))
	}
	r.constraints[g] = c
}

// centresOf returns the number of the centre of each weight in a shared tensor: as the state says, or else by its value.
func (r *restoring) centresOf(name string) []int8 {
	w, centres := r.model.Weights[name], r.options.State[name+centresSuffix]
	if centres == nil || len(centres.I8) != w.Len() {
		centres = &model.Tensor{Shape: w.Shape, I8: make([]int8, w.Len())}
		values := w.Distinct()
		for i, x := range w.F32 {
			rank, _ := slices.BinarySearch(values, x)
			centres.I8[i] = int8(rank)
		}
	}
	r.centres[name+centresSuffix] = centres
	return centres.I8
}

// project returns the ops that hold one of a group's lists, and its optional 16-bit copy, to the constraints.
func (t *Trainer) project(g *group, list, rounded *kernels.Tensor) (ops []kernels.Op) {
	c := t.constraints[g]
	if c.keep != nil {
		ops = append(ops, &kernels.Mask{Keep: c.keep, X: list, Rounded: rounded})
	}
	if c.members != nil {
		ops = append(ops, &kernels.Tie{Starts: c.starts, Members: c.members, X: list, Rounded: rounded})
	}
	return ops
}

package engine

import (
	"cmp"
	"slices"

	"pith/backend/internal/model"
	"pith/kernels"
)

// group is some operands that lie end to end in a flat list, so that one op or one copy serves them all.
type group struct {
	care
	members []operand
	starts  []int
	len     int

	// weights is float32, and rounded is the copy that the layers read when they compute in 16 bits.
	weights, rounded *kernels.Tensor
	// grads is what the backward pass writes. sums is their float32 total, if there is a ledger.
	grads, sums *kernels.Tensor
	// Where ranks sum 16-bit gradients, the backward pass writes halves instead, and grads is their sum in float32.
	// before is the weights before a step that AdaSum merges.
	halves, before *kernels.Tensor
	// These are the optimizer's, as far as it needs them.
	velocity, squares, count *kernels.Tensor
	// parts holds the members' own stretches of the lists.
	parts map[part]*kernels.Tensor
}

// care is what the learned members of a group have in common.
type care struct {
	// filters have the type of the precision, and the rest are float32.
	filters bool
	decay   float32
	// level is the highest level of gradient freezing at which they learn.
	level int
	// updates is Adam's count at the start.
	updates int32
}

type part struct {
	list   *kernels.Tensor
	member int
}

func (g *group) add(o operand) {
	g.members, g.starts = append(g.members, o), append(g.starts, g.len)
	g.len += roundUp(o.len(), kernels.Alignment/kernels.BF16.Size())
}

// written returns the list that the backward pass writes.
func (g *group) written() *kernels.Tensor { return cmp.Or(g.halves, g.grads) }

// within returns one member's stretch of one of the lists, or nil if the group has no such list.
func (g *group) within(s *statics, list *kernels.Tensor, member int) *kernels.Tensor {
	key := part{list, member}
	if list != nil && g.parts[key] == nil {
		g.parts[key] = s.within(list, g.starts[member], g.members[member].shape)
	}
	return g.parts[key]
}

// pack returns the flat list for tensors that are shaped as the model's own, and have their names with a suffix.
func (g *group) pack(tensors map[string]*model.Tensor, suffix string) []float32 {
	flat := make([]float32, g.len)
	for i, o := range g.members {
		named := map[string]*model.Tensor{}
		for _, name := range o.sources {
			named[name] = tensors[name+suffix]
		}
		copy(flat[g.starts[i]:], pack[float32](o, named))
	}
	return flat
}

// download undoes pack, for one of the group's lists.
func (g *group) download(list *kernels.Tensor, m *model.Model, suffix string, into map[string]*model.Tensor) error {
	flat, err := kernels.DownloadFloats(list)
	if err != nil {
		return err
	}
	named := map[string]*model.Tensor{}
	for i, o := range g.members {
		o.unpack(flat[g.starts[i]:], m, named)
	}
	for name, t := range named {
		into[name+suffix] = t
	}
	return nil
}

// sortOperands puts each of the model's operands in a group. Those of a frozen layer become constants, as in inference.
func (t *Trainer) sortOperands(levels map[string]int) {
	u := t.options.Update
	held := slices.Concat(u.Frozen, t.model.HeldRanges(u.Frozen))
	for i := range t.model.Layers {
		l := &t.model.Layers[i]
		for _, o := range t.layout.operands(l) {
			switch {
			case slices.Contains(held, l.Name):
				t.addConstant(l, o)
			case o.role == running || o.role == fixed || l.Kind == model.Quantizer:
				t.running.add(o)
			default:
				c := care{filters: o.role == filters, level: levels[l.Name], updates: t.startingCount(o)}
				if c.filters || u.DecayAll || u.DecayBiases && o.role == bias {
					c.decay = u.WeightDecay
				}
				t.groupFor(c).add(o)
			}
		}
	}
}

func (t *Trainer) groupFor(c care) *group {
	if i := slices.IndexFunc(t.learned, func(g *group) bool { return g.care == c }); i >= 0 {
		return t.learned[i]
	}
	t.learned = append(t.learned, &group{care: c})
	return t.learned[len(t.learned)-1]
}

// addWeights gives a group its weights, and makes them the layers' operands.
func (t *Trainer) addWeights(g *group) {
	weights := g.pack(t.model.Weights, "")
	g.weights, g.parts = t.statics.add(floats(kernels.F32, weights, g.len)), map[part]*kernels.Tensor{}
	if dtype := t.precision.DType(); g.filters && dtype != kernels.F32 {
		g.rounded = t.statics.add(floats(dtype, weights, g.len))
	}
	for i, o := range g.members {
		t.operands[o.operandKey] = g.within(&t.statics, cmp.Or(g.rounded, g.weights), i)
		if g.rounded != nil {
			t.operands[operandKey{o.layer, master}] = g.within(&t.statics, g.weights, i)
		}
	}
}

package engine

import (
	"pith/backend/internal/model"
	"pith/kernels"
)

// group is some operands that lie end to end in a flat list, so that one op or one copy serves them all.
type group struct {
	members []operand
	starts  []int
	len     int

	// weights is float32. A learned group also has gradients and the optimizer's velocity.
	weights, grads, velocity *kernels.Tensor
	// rounded is the copy of the weights that the layers read when they compute in bfloat16.
	rounded *kernels.Tensor
}

func (g *group) add(o operand) {
	g.members, g.starts = append(g.members, o), append(g.starts, g.len)
	g.len += roundUp(o.len(), kernels.Alignment/kernels.BF16.Size())
}

// pack returns the flat list for tensors that are named and shaped as the model's own.
func (g *group) pack(tensors map[string]*model.Tensor) []float32 {
	flat := make([]float32, g.len)
	for i, o := range g.members {
		copy(flat[g.starts[i]:], pack[float32](o, tensors))
	}
	return flat
}

// download reads one of the group's lists into tensors that are named and shaped as the model's own.
func (g *group) download(list *kernels.Tensor, m *model.Model, into map[string]*model.Tensor) error {
	flat, err := kernels.DownloadFloats(list)
	if err != nil {
		return err
	}
	for i, o := range g.members {
		o.unpack(flat[g.starts[i]:], m, into)
	}
	return nil
}

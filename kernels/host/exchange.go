package host

import (
	"errors"
	"fmt"
	"slices"

	"pith/kernels"
)

// Exchanger returns the function that starts a collective on tensors in buffers from Alloc. The exchange goes on in
// the tensor that the op writes, and is done with any other when the function returns.
func Exchanger(op kernels.Collective, group kernels.Group) (start func() kernels.Exchange, err error) {
	if group == nil {
		return nil, errors.New("it needs a group of ranks")
	}
	reads, writes := op.Operands()
	parts := 1
	if _, ok := op.(*kernels.AllGather); ok {
		parts = group.Size()
	}
	if x, y := reads[0], writes[0]; x.Type != kernels.F32 || y.Type != kernels.F32 || y.Len() != parts*x.Len() {
		return nil, fmt.Errorf("%d ranks cannot make %v from %v", group.Size(), y, x)
	}
	x, y := View[float32](reads[0]), View[float32](writes[0])
	switch op.(type) {
	case *kernels.AllGather:
		return func() kernels.Exchange {
			copy(y[group.Rank()*len(x):], x)
			return group.AllGather(kernels.Cast[uint8](y))
		}, nil
	case *kernels.Broadcast:
		return func() kernels.Exchange { return group.Broadcast(kernels.Cast[uint8](y), 0) }, nil
	case *kernels.Collect:
		if group.Rank() != 0 { // the group may spoil what it is given
			y = slices.Clone(y)
		}
		return func() kernels.Exchange { return group.Reduce(filled(y, x), 0) }, nil
	}
	return func() kernels.Exchange { return group.AllReduce(filled(y, x)) }, nil
}

func filled(to, from []float32) []float32 {
	if &to[0] != &from[0] {
		copy(to, from)
	}
	return to
}

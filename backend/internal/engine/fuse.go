package engine

import (
	"slices"

	"pith/kernels"
)

// fuse merges ops so that fewer tensors go through memory. The results must still be written, and so must every
// tensor that has its place in memory already.
//
// Every tensor is written by one op, and weights change only at the end of a step, so an op may move to any place
// after its inputs are written and before its outputs are read.
func fuse(ops []kernels.Op, results []*kernels.Tensor, offered kernels.Fusions) []kernels.Op {
	f := &fuser{ops: slices.Clone(ops), writer: map[*kernels.Tensor]int{}, readers: map[*kernels.Tensor]int{}}
	for _, t := range results {
		f.readers[t]++
	}
	for _, o := range ops {
		reads, _ := o.Operands()
		for _, t := range reads {
			f.readers[t]++
		}
	}
	for i, o := range ops {
		switch o := o.(type) {
		case *kernels.Add:
			f.addIntoWriter(i, o)
		case *kernels.Map:
			if offered.Has(kernels.FuseReLU6) && o.Function == relu6 {
				f.addIntoWriter(i, &kernels.Add{Activation: kernels.ReLU6, A: o.X, Y: o.Y})
			}
		case *kernels.NormalizeGradSums:
			f.maskIntoSums(i, o)
		case *kernels.MaxPool:
			if first, ok := earlier(f, i, func(p *kernels.MaxPool) bool { return p.X == o.X && p.Window == o.Window && p.Argmax == nil }); ok && o.Argmax != nil {
				first.Argmax, f.ops[i] = o.Argmax, nil
			}
		case *kernels.SoftmaxLoss:
			if first, ok := earlier(f, i, func(l *kernels.SoftmaxLoss) bool { return l.Logits == o.Logits && l.DLogits == nil }); ok {
				first.DLogits, f.ops[i] = o.DLogits, nil
			}
		}
		f.noteWrites(i)
	}
	return slices.DeleteFunc(f.ops, func(o kernels.Op) bool { return o == nil })
}

var relu6 = kernels.Function{Kind: kernels.Clip, Beta: 6}

type fuser struct {
	// ops has nil where an op was merged away.
	ops []kernels.Op
	// writer is the index of the op that writes a tensor, and readers the number of times that it is read.
	writer, readers map[*kernels.Tensor]int
}

func (f *fuser) noteWrites(i int) {
	if f.ops[i] == nil {
		return
	}
	_, writes := f.ops[i].Operands()
	for _, t := range writes {
		if t != nil {
			f.writer[t] = i
		}
	}
}

// earlier finds an op before index i.
func earlier[T kernels.Op](f *fuser, i int, matches func(T) bool) (found T, ok bool) {
	for _, o := range f.ops[:i] {
		if o, ok := o.(T); ok && matches(o) {
			return o, true
		}
	}
	return found, false
}

// epilogue points to the fields by which an op adds another tensor to its result, and then applies an activation.
// activation is nil for an op that has none.
type epilogue struct {
	addend, out **kernels.Tensor
	activation  *kernels.Activation
}

func epilogueOf(o kernels.Op) (epilogue, bool) {
	switch o := o.(type) {
	case *kernels.Conv:
		return epilogue{&o.Residual, &o.Y, &o.Activation}, true
	case *kernels.Normalize:
		return epilogue{&o.Residual, &o.Y, &o.Activation}, true
	case *kernels.Add:
		return epilogue{&o.B, &o.Y, &o.Activation}, true
	case *kernels.ConvGradInput:
		return epilogue{&o.Addend, &o.DX, nil}, true
	}
	return epilogue{}, false
}

// addIntoWriter hands an add or a ReLU to the op that writes one of its inputs, if nothing else reads that input.
func (f *fuser) addIntoWriter(i int, add *kernels.Add) {
	choices := [][2]*kernels.Tensor{{add.A, add.B}, {add.B, add.A}}
	if f.writer[add.B] > f.writer[add.A] { // the later writer has less far to move
		slices.Reverse(choices)
	}
	for _, choice := range choices {
		input, other := choice[0], choice[1]
		j, written := f.writer[input]
		if !written || f.readers[input] != 1 || input.Buffer != nil {
			continue
		}
		e, ok := epilogueOf(f.ops[j])
		if !ok || other != nil && *e.addend != nil {
			continue
		}
		if e.activation == nil && add.Activation != kernels.Linear || e.activation != nil && *e.activation != kernels.Linear {
			continue
		}
		if other != nil {
			*e.addend = other
		}
		if e.activation != nil {
			*e.activation = add.Activation
		}
		*e.out = add.Y
		f.ops[i], f.ops[j] = f.ops[j], nil
		return
	}
}

// maskIntoSums lets a batch norm's first backward pass apply the gradient of the ReLU that followed it.
func (f *fuser) maskIntoSums(i int, sums *kernels.NormalizeGradSums) {
	j, written := f.writer[sums.DY]
	if mask, ok := f.ops[j].(*kernels.ReLUGrad); written && ok {
		sums.DY, sums.Y, sums.G = mask.DY, mask.Y, mask.DX
		f.ops[i], f.ops[j] = nil, sums
		f.noteWrites(j)
	}
}

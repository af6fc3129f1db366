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
	f := &fuser{ops: slices.Clone(ops), results: results, offered: offered}
	for _, p := range passes {
		if offered.Has(p.needs) {
			f.run(p.visit)
		}
	}
	return f.ops
}

// passes are run in order, each over all the ops, on a device that has the fusion that they need.
var passes = []struct {
	needs kernels.Fusions
	visit func(f *fuser, i int)
}{
	{0, (*fuser).neighbours},
	{kernels.FusePools, (*fuser).poolIntoNorm},
	{kernels.FuseMasks, (*fuser).maskAsBits},
	{kernels.FuseFake, (*fuser).quantizerIntoNorm},
	// A batch norm that has taken over its quantizer now stands next to the add of a shortcut, and to what follows that.
	{kernels.FuseFake, (*fuser).neighbours},
	{kernels.FuseFake | kernels.FuseMasks, (*fuser).maskAsBits},
	{kernels.FuseFake, (*fuser).quantizerIntoNorm},
	{kernels.FuseMasks, (*fuser).dropMasked},
	{kernels.FuseCapped | kernels.FuseReLU6, (*fuser).maskByOutput},
	{kernels.FuseFake, (*fuser).filtersTogether},
	{kernels.FuseIntAdd, (*fuser).intAddIntoConv},
}

type fuser struct {
	// ops has nil where this pass has merged an op away.
	ops     []kernels.Op
	results []*kernels.Tensor
	offered kernels.Fusions
	// writer is the index of the op so far that writes a tensor, and readers the number of times that any op reads it.
	writer, readers map[*kernels.Tensor]int
	// before holds new ops, which go in ahead of an index when the pass is over.
	before map[int][]kernels.Op
}

func (f *fuser) run(visit func(f *fuser, i int)) {
	f.writer, f.readers, f.before = map[*kernels.Tensor]int{}, map[*kernels.Tensor]int{}, map[int][]kernels.Op{}
	for _, t := range f.results {
		f.readers[t]++
	}
	for _, o := range f.ops {
		reads, _ := o.Operands()
		for _, t := range reads {
			f.readers[t]++
		}
	}
	for i := range f.ops {
		visit(f, i)
		f.noteWrites(i)
	}
	var ops []kernels.Op
	for i, o := range f.ops {
		if ops = append(ops, f.before[i]...); o != nil {
			ops = append(ops, o)
		}
	}
	f.ops = ops
}

// neighbours makes the merges that every device runs, and those of ReLU6.
func (f *fuser) neighbours(i int) {
	switch o := f.ops[i].(type) {
	case *kernels.Add:
		f.addIntoWriter(i, o)
	case *kernels.Map:
		if f.offered.Has(kernels.FuseReLU6) && o.Function == relu6 {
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
}

var relu6 = kernels.Function{Kind: kernels.Clip, Beta: 6}

// writerOf returns the op that has written a tensor, and its index, if it is a T.
func writerOf[T kernels.Op](f *fuser, t *kernels.Tensor) (o T, index int, ok bool) {
	if index, ok = f.writer[t]; ok {
		o, ok = f.ops[index].(T)
	}
	return o, index, ok
}

// private reports whether a tensor is read just so many times, and need not exist once those readers do without it.
func (f *fuser) private(t *kernels.Tensor, readers int) bool {
	return f.readers[t] == readers && t.Buffer == nil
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
		if !written || !f.private(input, 1) {
			continue
		}
		e, ok := epilogueOf(f.ops[j])
		if !ok || other != nil && *e.addend != nil {
			continue
		}
		if n, is := f.ops[j].(*kernels.Normalize); is && (n.Peaks != nil || other == nil && roundsLast(n)) {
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
	if mask, j, ok := writerOf[*kernels.ReLUGrad](f, sums.DY); ok && sums.G == nil {
		sums.DY, sums.Y, sums.G = mask.DY, mask.Y, mask.DX
		f.ops[i], f.ops[j] = nil, sums
		f.noteWrites(j)
	}
}

// intAddIntoConv hands an integer add to the convolution that writes one of its inputs, if nothing else reads that.
func (f *fuser) intAddIntoConv(i int) {
	add, ok := f.ops[i].(*kernels.IntAdd)
	if !ok || add.B == nil {
		return
	}
	swapped := *add
	swapped.A, swapped.AZero, swapped.AMultiplier = add.B, add.BZero, add.BMultiplier
	swapped.B, swapped.BZero, swapped.BMultiplier = add.A, add.AZero, add.AMultiplier
	for _, then := range []*kernels.IntAdd{add, &swapped} {
		if conv, j, ok := writerOf[*kernels.IntConv](f, then.A); ok && conv.Then == nil && f.private(then.A, 1) {
			conv.Then, conv.Y, then.A = then, then.Y, then.Y
			f.ops[i], f.ops[j] = conv, nil
			return
		}
	}
}

package engine

import (
	"cmp"
	"slices"

	"pith/kernels"
)

// block is a stretch of the arena that is in use from one op to another. Several tensors share it if ops work in
// place.
type block struct {
	first, last   int
	offset, bytes int
	tensors       []*kernels.Tensor
}

// plan gives an offset in the arena to every tensor of the ops that has no buffer, and returns those tensors and
// the arena's size. The results stay intact to the end. overlaps is the device's trait.
func plan(ops []kernels.Op, results []*kernels.Tensor, overlaps bool) (planned []*kernels.Tensor, bytes int) {
	blocks := lifetimes(ops, results, overlaps)
	// The largest blocks go first, each into the lowest gap among the blocks that are alive at the same time.
	slices.SortStableFunc(blocks, func(a, b *block) int { return cmp.Compare(b.bytes, a.bytes) })
	var placed []*block // by offset
	for _, b := range blocks {
		for _, other := range placed {
			if other.first <= b.last && b.first <= other.last && other.offset < b.offset+b.bytes {
				b.offset = max(b.offset, other.offset+other.bytes)
			}
		}
		at, _ := slices.BinarySearchFunc(placed, b, func(a, b *block) int { return cmp.Compare(a.offset, b.offset) })
		placed = slices.Insert(placed, at, b)
		bytes = max(bytes, b.offset+b.bytes)
		for _, t := range b.tensors {
			t.Offset, t.Scratch = b.offset, !slices.Contains(results, t)
		}
		planned = append(planned, b.tensors...)
	}
	return planned, bytes
}

func lifetimes(ops []kernels.Op, results []*kernels.Tensor, overlaps bool) []*block {
	lastUse := map[*kernels.Tensor]int{}
	var beside []*kernels.Tensor
	for i, o := range ops {
		reads, writes := o.Operands()
		for _, t := range slices.Concat(reads, writes, beside) {
			lastUse[t] = i
		}
		// A filter gradient may still be running when the next is due. Whatever took its operands' places would wait for it.
		if _, ok := o.(*kernels.ConvGradFilter); ok && overlaps {
			beside = reads
		}
	}
	for _, t := range results {
		lastUse[t] = len(ops)
	}

	var blocks []*block
	home := map[*kernels.Tensor]*block{}
	for i, o := range ops {
		_, writes := o.Operands()
		for _, t := range writes {
			if t == nil || t.Buffer != nil {
				continue
			}
			b := home[overwritable(o, t, func(in *kernels.Tensor) bool { return home[in] != nil && lastUse[in] == i })]
			if b == nil {
				b = &block{first: i, bytes: roundUp(t.Bytes(), kernels.Alignment)}
				blocks = append(blocks, b)
			}
			b.last, b.tensors, home[t] = lastUse[t], append(b.tensors, t), b
		}
	}
	return blocks
}

// overwritable returns an input that dies in an op and whose place the output may take, or nil.
func overwritable(o kernels.Op, output *kernels.Tensor, dies func(*kernels.Tensor) bool) *kernels.Tensor {
	inPlace, ok := o.(kernels.InPlace)
	if !ok {
		return nil
	}
	out, inputs := inPlace.MayOverwrite()
	reads, _ := o.Operands()
	for _, in := range inputs {
		// A tensor that is also another of the op's operands is still needed as that one.
		once := !slices.Contains(reads[slices.Index(reads, in)+1:], in)
		if out == output && once && dies(in) {
			return in
		}
	}
	return nil
}

// Package schedule spreads a list of ops over two streams without changing what it computes.
//
// Nothing needs a filter gradient until the optimizer does, so those run on a side stream, beside the chain of input
// gradients. The engine reuses memory, so tensors' identities say nothing about order. Two ops must keep theirs when
// one writes bytes that the other reads or writes.
package schedule

import "pith/kernels"

// The streams.
const (
	Main = iota
	Side
	Streams
)

// None is the Slot.After of an op that waits for nothing on the other stream.
const None = -1

// Slot says where an op runs. Each stream runs its own ops in order.
type Slot struct {
	Stream int
	// After is the index of an op on the other stream that must finish first, or None.
	After int
}

// Plan returns a slot for each op.
func Plan(ops []kernels.Op) []Slot {
	slots := make([]Slot, len(ops))
	reads, writes := make([][]*kernels.Tensor, len(ops)), make([][]*kernels.Tensor, len(ops))
	awaited := [Streams]int{None, None} // the last op that each stream has already waited for
	for i, op := range ops {
		reads[i], writes[i] = op.Operands()
		slot := Slot{Stream: Main, After: None}
		if _, ok := op.(*kernels.ConvGradFilter); ok {
			slot.Stream = Side
		}
		for j := i - 1; j > awaited[slot.Stream]; j-- {
			if slots[j].Stream == slot.Stream {
				continue
			}
			if overlap(writes[j], reads[i]) || overlap(writes[j], writes[i]) || overlap(reads[j], writes[i]) {
				slot.After, awaited[slot.Stream] = j, j
			}
		}
		slots[i] = slot
	}
	return slots
}

// overlap reports whether any of the first tensors shares a byte with any of the second.
func overlap(first, second []*kernels.Tensor) bool {
	for _, a := range first {
		for _, b := range second {
			if a != nil && b != nil && a.Buffer == b.Buffer && a.Offset < b.Offset+b.Bytes() && b.Offset < a.Offset+a.Bytes() {
				return true
			}
		}
	}
	return false
}

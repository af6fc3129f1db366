// Package schedule spreads a list of ops over three streams without changing what it computes.
//
// Nothing needs a filter gradient until the optimizer does, so those run on a side stream, beside the chain of input
// gradients. Collectives have the third, which keeps them in the same order on every rank. The engine reuses memory, so
// tensors' identities say nothing about order. Two ops must keep theirs when one writes bytes that the other reads or writes.
package schedule

import "pith/kernels"

// The streams.
const (
	Main = iota
	Side
	Exchange
	Streams
)

// None is in a Slot's After for a stream on which the op waits for nothing.
const None = -1

// Slot says where an op runs. Each stream runs its own ops in order.
type Slot struct {
	Stream int
	// After has, for each other stream, the index of an op there that must finish first, or None.
	After [Streams]int
}

// Plan returns a slot for each op.
func Plan(ops []kernels.Op) []Slot {
	slots := make([]Slot, len(ops))
	reads, writes := make([][]*kernels.Tensor, len(ops)), make([][]*kernels.Tensor, len(ops))
	nothing := [Streams]int{None, None, None}
	awaited := [Streams][Streams]int{nothing, nothing, nothing} // the last op of each other that a stream has already waited for
	for i, op := range ops {
		reads[i], writes[i] = op.Operands()
		slot := Slot{Stream: streamOf(ops[i:]), After: nothing}
		for j := i - 1; j >= 0; j-- {
			other := slots[j].Stream
			if other == slot.Stream || j <= awaited[slot.Stream][other] {
				continue
			}
			if overlap(writes[j], reads[i]) || overlap(writes[j], writes[i]) || overlap(reads[j], writes[i]) {
				slot.After[other], awaited[slot.Stream][other] = j, j
			}
		}
		slots[i] = slot
	}
	return slots
}

// streamOf returns the stream for the first of some ops.
func streamOf(ops []kernels.Op) int {
	switch o := ops[0].(type) {
	case *kernels.ConvGradFilter:
		return Side
	case kernels.Collective:
		return Exchange
	case *kernels.Convert: // On the main stream, widening a bucket would hold up the backward pass for its filter gradients.
		if len(ops) > 1 && streamOf(ops[1:]) == Exchange {
			if reads, _ := ops[1].Operands(); o.Y.Overlaps(reads[0]) {
				return Exchange
			}
		}
	}
	return Main
}

// overlap reports whether any of the first tensors shares a byte with any of the second.
func overlap(first, second []*kernels.Tensor) bool {
	for _, a := range first {
		for _, b := range second {
			if a != nil && b != nil && a.Overlaps(b) {
				return true
			}
		}
	}
	return false
}

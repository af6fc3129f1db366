package cpu

import (
	"unsafe"

	"pith/kernels"
	"pith/kernels/host"
)

// An arena is memory outside Go's heap, whose contents are undefined. A scratch arena is as large as the greediest
// op of any program needs, and every op lays its own rooms out in it from the start.
type arena struct {
	buffer kernels.Buffer
	bytes  []byte
}

// grow makes the arena hold at least size bytes. It may move, so tasks look their rooms up each time they run.
func (a *arena) grow(size int) error {
	if size <= len(a.bytes) {
		return nil
	}
	buffer, err := host.Alloc(size)
	if err != nil {
		return err
	}
	a.free()
	a.buffer, a.bytes = buffer, host.View[uint8](&kernels.Tensor{Type: kernels.U8, Shape: []int{size}, Buffer: buffer})
	return nil
}

func (a *arena) free() {
	if a.buffer != nil {
		a.buffer.Free()
	}
	*a = arena{}
}

// A floorPlan lays rooms out in an arena.
type floorPlan struct{ used, most int }

// A room is a place for a list in an arena.
type room[T any] struct{ offset, len int }

const cacheLine = 64

func sizeOf[T any]() int {
	var element T
	return int(unsafe.Sizeof(element))
}

func reserve[T any](plan *floorPlan, n int) room[T] {
	r := room[T]{offset: plan.used, len: n}
	plan.used += roundUp(max(n, 1)*sizeOf[T](), cacheLine)
	plan.most = max(plan.most, plan.used)
	return r
}

func (r room[T]) in(a *arena) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(&a.bytes[r.offset])), r.len)
}

// Package host is the memory of the devices that compute on the CPU.
//
// Buffers are mapped from the operating system, outside Go's heap: freeing one returns it at once, and asking for
// too much is an error and not a crash.
package host

import (
	"fmt"

	"pith/kernels"
)

type buffer struct{ bytes []byte }

// Alloc returns a buffer in this process's memory.
func Alloc(bytes int) (kernels.Buffer, error) {
	mapped, err := obtain(max(bytes, 1))
	if err != nil {
		return nil, fmt.Errorf("%w: cannot get %d MiB: %w", kernels.ErrOutOfMemory, bytes>>20, err)
	}
	preferLargePages(mapped)
	return &buffer{mapped}, nil
}

// View returns the memory of a tensor in a buffer from Alloc, or nil for a nil tensor. It is valid until the buffer
// is freed.
func View[T kernels.Element](t *kernels.Tensor) []T {
	if t == nil {
		return nil
	}
	return kernels.Cast[T](t.Buffer.(*buffer).bytes[t.Offset:][:t.Bytes()])
}

func (b *buffer) Write(offset int, from []byte) error {
	part, err := b.part(offset, len(from))
	copy(part, from)
	return err
}

func (b *buffer) Read(offset int, into []byte) error {
	part, err := b.part(offset, len(into))
	copy(into, part)
	return err
}

func (b *buffer) part(offset, n int) ([]byte, error) {
	if offset < 0 || offset+n > len(b.bytes) {
		return nil, fmt.Errorf("bytes %d to %d lie outside a buffer of %d", offset, offset+n, len(b.bytes))
	}
	return b.bytes[offset : offset+n], nil
}

func (b *buffer) Free() {
	if b.bytes != nil {
		_ = release(b.bytes) // fails only for memory that is not mapped
		b.bytes = nil
	}
}

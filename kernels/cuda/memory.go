//go:build pith_cuda

package cuda

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"unsafe"

	"gorgonia.org/cu"

	"pith/kernels"
	"pith/kernels/cuda/internal/schedule"
)

// buffer is a block of the GPU's memory.
type buffer struct {
	device *device
	start  cu.DevicePtr
	size   int
}

func (d *device) Alloc(bytes int) (kernels.Buffer, error) {
	var b *buffer
	err := d.thread.do(func() (err error) {
		b, err = d.alloc(bytes)
		return err
	})
	if err != nil {
		return nil, err
	}
	return b, nil
}

func (d *device) alloc(bytes int) (*buffer, error) {
	if bytes < 0 {
		return nil, fmt.Errorf("a buffer cannot have %d bytes", bytes)
	}
	start, err := cu.MemAlloc(int64(max(bytes, 1))) // CUDA refuses 0
	if err != nil {
		free, _, _ := cu.MemInfo()
		return nil, failure(fmt.Sprintf("allocate %d MiB on cuda:%d, which has %d MiB free", divideUp(bytes, 1<<20), d.index, free>>20), err)
	}
	b := &buffer{device: d, start: start, size: bytes}
	d.buffers[b] = true
	return b, nil
}

func (d *device) Memory() kernels.Memory {
	m := kernels.Memory{Total: int64(d.memory)}
	_ = d.thread.do(func() error { // a closed device holds nothing
		for b := range d.buffers {
			m.Used += int64(b.size)
		}
		return nil
	})
	return m
}

func (b *buffer) Write(offset int, from []byte) error {
	return b.device.thread.do(func() error { return b.write(offset, from) })
}

func (b *buffer) Read(offset int, into []byte) error {
	return b.device.thread.do(func() error { return b.read(offset, into) })
}

func (b *buffer) Free() {
	_ = b.device.thread.do(func() error { b.free(); return nil }) // closing the device has freed it
}

func (b *buffer) write(offset int, from []byte) error {
	return b.copy(offset, from, func(at cu.DevicePtr, host unsafe.Pointer, s cu.Stream) error {
		return cu.MemcpyHtoDAsync(at, host, int64(len(from)), s)
	})
}

func (b *buffer) read(offset int, into []byte) error {
	return b.copy(offset, into, func(at cu.DevicePtr, host unsafe.Pointer, s cu.Stream) error {
		return cu.MemcpyDtoHAsync(host, at, int64(len(into)), s)
	})
}

// copy starts a copy on the main stream, behind the programs that were started before it, and waits for it.
func (b *buffer) copy(offset int, host []byte, start func(cu.DevicePtr, unsafe.Pointer, cu.Stream) error) error {
	if err := b.holds(offset, len(host)); err != nil || len(host) == 0 {
		return err
	}
	var pinner runtime.Pinner
	pinner.Pin(&host[0])
	defer pinner.Unpin()
	main := b.device.streams[schedule.Main].Stream
	return b.device.await(func() error {
		if err := start(b.start+cu.DevicePtr(offset), unsafe.Pointer(&host[0]), main); err != nil {
			return failure("copy memory", err)
		}
		return failure("finish its work", main.Synchronize())
	})
}

func (b *buffer) holds(offset, bytes int) error {
	if !b.device.buffers[b] {
		return errors.New("the buffer has been freed")
	}
	if offset < 0 || bytes > b.size-offset {
		return fmt.Errorf("%d bytes at offset %d do not lie within a buffer of %d", bytes, offset, b.size)
	}
	return nil
}

// free waits first, since work in flight may still use the memory. If the GPU has faulted, the next Wait says so.
func (b *buffer) free() {
	if b.device.buffers[b] {
		delete(b.device.buffers, b)
		_ = b.device.wait()
		_ = cu.MemFree(b.start)
	}
}

// address returns where a tensor starts on the GPU, or 0 for none.
func address(t *kernels.Tensor) uintptr {
	if t == nil {
		return 0
	}
	return uintptr(t.Buffer.(*buffer).start) + uintptr(t.Offset)
}

// fill sets every byte of a tensor, and waits.
func (d *device) fill(t *kernels.Tensor, value byte) error {
	err := cu.MemsetD8Async(cu.DevicePtr(address(t)), value, int64(t.Bytes()), d.streams[schedule.Main].Stream)
	return cmp.Or(failure("fill memory", err), d.wait())
}

// workspace is the scratch memory of a stream's ops. Programs run one after another, so they share it. Their graphs
// hold its address, so it cannot grow: a larger one replaces it, and it lasts until its own programs are freed.
type workspace struct {
	*buffer
	users int
}

func (d *device) borrow(s *stream, bytes int) (*workspace, error) {
	if s.workspace == nil || s.workspace.users == 0 || s.workspace.size < bytes {
		b, err := d.alloc(bytes)
		if err != nil {
			return nil, err
		}
		s.workspace = &workspace{buffer: b}
	}
	s.workspace.users++
	return s.workspace, nil
}

func (w *workspace) giveBack() {
	if w.users--; w.users == 0 {
		w.free()
	}
}

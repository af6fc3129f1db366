//go:build pith_cuda

package cuda

import (
	"errors"
	"fmt"
	"unsafe"

	"gorgonia.org/cu"

	"pith/kernels"
)

// stage is pinned host memory. Its copies have a stream of their own, and the host waits for each. So nothing but the
// order of the host's calls decides which programs see the new bytes.
type stage struct {
	device *device
	host   []byte
}

func (d *device) Stage(bytes int) (kernels.Stage, error) {
	if bytes < 0 {
		return nil, fmt.Errorf("a stage cannot have %d bytes", bytes)
	}
	s := &stage{device: d}
	err := d.thread.do(func() (err error) {
		if s.host, err = d.driver.AllocPinned(bytes); err == nil {
			d.stages[s] = true
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (s *stage) Bytes() []byte { return s.host }

func (s *stage) Send(from, bytes int, to kernels.Buffer, offset int) error {
	d := s.device
	return d.thread.do(func() error {
		b, ok := to.(*buffer)
		if !ok || b.device != d {
			return errors.New("the buffer is not one of this device's")
		} else if from < 0 || bytes < 0 || bytes > len(s.host)-from {
			return fmt.Errorf("%d bytes at offset %d do not lie within a stage of %d", bytes, from, len(s.host))
		}
		if err := b.holds(offset, bytes); err != nil || bytes == 0 {
			return err
		}
		if err := cu.MemcpyHtoDAsync(b.start+cu.DevicePtr(offset), unsafe.Pointer(&s.host[from]), int64(bytes), d.uploads); err != nil {
			return failure("copy memory", err)
		}
		return d.await(func() error { return failure("copy memory", d.uploads.Synchronize()) })
	})
}

func (s *stage) Free() {
	_ = s.device.thread.do(func() error { s.free(); return nil }) // closing the device has freed it
}

func (s *stage) free() {
	if s.device.stages[s] {
		delete(s.device.stages, s)
		s.device.driver.FreePinned(s.host)
		s.host = nil
	}
}

package devicetest

import (
	"errors"
	"slices"
	"testing"

	"pith/kernels"
)

func checkMemory(t *testing.T, device kernels.Device) {
	if _, err := device.Alloc(1 << 50); !errors.Is(err, kernels.ErrOutOfMemory) {
		t.Fatalf("asking for a petabyte gave %v, not ErrOutOfMemory", err)
	}
	buffer, err := device.Alloc(8)
	must(t, err)
	defer buffer.Free()
	must(t, buffer.Write(0, []byte{1, 2, 3, 4, 5, 6, 7, 8}))
	must(t, buffer.Write(3, []byte{0, 0}))
	must(t, buffer.Write(8, nil))
	got := make([]byte, 5)
	must(t, buffer.Read(1, got))
	if want := []byte{2, 3, 0, 0, 6}; !slices.Equal(got, want) {
		t.Errorf("read %v, not %v", got, want)
	}
	if buffer.Write(4, got) == nil || buffer.Read(4, got) == nil {
		t.Error("a copy past the end of a buffer gave no error")
	}
}

//go:build cuda

package cuda

import (
	"testing"

	"pith/kernels/cuda/internal/cache"
	"pith/kernels/devicetest"
)

// testDevice opens the first GPU, with an empty cache.
func testDevice(t testing.TB) *device {
	t.Helper()
	d, err := open(0)
	must(t, err)
	d.cache = cache.Cache(t.TempDir())
	t.Cleanup(func() { must(t, d.Close()) })
	return d
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestConformance(t *testing.T) { devicetest.Run(t, testDevice(t)) }

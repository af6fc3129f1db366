package cpu

import (
	"testing"

	"pith/kernels"
	"pith/kernels/devicetest"
)

// open returns a device that is closed when the test ends.
func open(t testing.TB, options Options) kernels.Device {
	d := New(options)
	t.Cleanup(func() {
		if err := d.Close(); err != nil {
			t.Error(err)
		}
	})
	return d
}

func TestConformance(t *testing.T) {
	t.Run("fastest", func(t *testing.T) { devicetest.Run(t, open(t, Options{Threads: 3})) })
	t.Run("portable", func(t *testing.T) { devicetest.Run(t, open(t, Options{Threads: 1, Portable: true})) })
}

func BenchmarkOneThread(b *testing.B)  { devicetest.Benchmark(b, open(b, Options{Threads: 1})) }
func BenchmarkAllThreads(b *testing.B) { devicetest.Benchmark(b, open(b, Options{})) }

// Package installed gives tests NVIDIA's own libraries, several of whose calls need no GPU.
package installed

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"pith/kernels/cuda/internal/library"
)

// Library loads the file that an environment variable names. Without that, it looks for one of the file names in the
// environment of PITH_TEST_PYTHON and then in the usual places, but never takes an emulator's stand-in.
func Library(t testing.TB, variable string, names ...string) *library.Library {
	t.Helper()
	if path := os.Getenv(variable); path != "" {
		lib, err := library.Open(path)
		if err != nil {
			t.Fatalf("%s: %v", variable, err)
		}
		return lib
	}
	python := filepath.Dir(filepath.Dir(os.Getenv("PITH_TEST_PYTHON")))
	for _, name := range names {
		paths := library.Glob(append(library.Under(python), library.Folders()...), name)
		if os.Getenv("CUDA_EMULATOR") == "" {
			paths = append(paths, name)
		}
		for _, path := range paths {
			if lib, err := library.Open(path); err == nil {
				return lib
			}
		}
	}
	Missing(t, names[0]+" was not found; set "+variable+" to its path")
	return nil
}

// Missing skips a test that lacks something, or fails it if PITH_TEST_STRICT is set.
func Missing(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("PITH_TEST_STRICT") != "" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}

// ReportProcessorTime loops over work, and reports the processor time that it takes, which a busy machine hardly changes.
func ReportProcessorTime(b *testing.B, work func()) {
	b.Helper()
	spent := func() time.Duration {
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			b.Fatal(err)
		}
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	before := spent()
	for b.Loop() {
		work()
	}
	b.ReportMetric((spent()-before).Seconds()*1000/float64(b.N), "cpu-ms/op")
}

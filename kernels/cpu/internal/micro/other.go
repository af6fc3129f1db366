//go:build !amd64 && !arm64

package micro

// Sets returns every set of kernels that this processor can run, the fastest first.
func Sets() []*Set { return []*Set{Portable()} }

// Prefetch is a hint that portable Go cannot give.
func Prefetch([]byte) {}

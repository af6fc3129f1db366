//go:build !amd64

package micro

// Sets returns every set of kernels that this processor can run, the fastest first.
func Sets() []*Set { return []*Set{Portable()} }

// FlushDenormals does nothing here: arm64 computes with denormal numbers at full speed.
func FlushDenormals() (previous uint32) { return 0 }

// RestoreDenormals undoes FlushDenormals.
func RestoreDenormals(uint32) {}

// Prefetch is a hint that portable Go cannot give.
func Prefetch([]byte) {}

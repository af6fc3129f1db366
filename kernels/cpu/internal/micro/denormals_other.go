//go:build !amd64

package micro

// FlushDenormals does nothing here: arm64 computes with denormal numbers at full speed.
func FlushDenormals() (previous uint32) { return 0 }

// RestoreDenormals undoes FlushDenormals.
func RestoreDenormals(uint32) {}

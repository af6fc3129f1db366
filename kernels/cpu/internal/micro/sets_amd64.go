package micro

import "golang.org/x/sys/cpu"

// Sets returns every set of kernels that this processor can run, the fastest first.
func Sets() []*Set {
	if !cpu.X86.HasAVX2 || !cpu.X86.HasFMA {
		return []*Set{Portable()}
	}
	return []*Set{avx2(), Portable()}
}

package micro

import "golang.org/x/sys/cpu"

// Sets returns every set of kernels that this processor can run, the fastest first.
func Sets() (sets []*Set) {
	has := &cpu.X86
	hasAVX2 := has.HasAVX2 && has.HasFMA
	hasAVX512 := hasAVX2 && has.HasAVX512F && has.HasAVX512BW && has.HasAVX512DQ && has.HasAVX512VL
	for _, option := range []struct {
		runs bool
		set  func() *Set
	}{
		{hasAVX512 && has.HasAVX512VNNI, avx512VNNI},
		{hasAVX512, avx512},
		{hasAVX2 && has.HasAVXVNNI, avxVNNI},
		{hasAVX2, avx2},
		{true, Portable},
	} {
		if option.runs {
			sets = append(sets, option.set())
		}
	}
	return sets
}

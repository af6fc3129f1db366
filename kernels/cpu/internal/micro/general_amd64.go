package micro

import (
	"golang.org/x/sys/cpu"

	"pith/kernels"
)

// vectorizeGeneral covers what the common models use. The other functions and operators stay portable.
func vectorizeGeneral(s *Set) {
	vectorize(&s.Functions[kernels.Clip], clipAVX2)
	vectorize(&s.Functions[kernels.Sigmoid], sigmoidAVX2)
	vectorize(&s.Functions[kernels.HardSwish], hardSwishAVX2)
	vectorize(&s.Functions[kernels.SiLU], siluAVX2)
	vectorize(&s.Combine[kernels.Plus], plusAVX2)
	vectorize(&s.Combine[kernels.Minus], minusAVX2)
	vectorize(&s.Combine[kernels.Times], timesAVX2)
	vectorize(&s.Combine[kernels.Over], overAVX2)
	vectorize(&s.CopyRows, copyRowsAVX2)
	vectorize(&s.SumRows, sumRowsAVX2)
	vectorize(&s.Dropout, dropoutAVX2)
	vectorize(&s.FromHalves[kernels.BF16], fromBF16AVX2)
	vectorize(&s.ToHalves[kernels.BF16], toBF16AVX2)
	if cpu.X86.HasF16C {
		vectorize(&s.FromHalves[kernels.F16], fromF16AVX2)
		vectorize(&s.ToHalves[kernels.F16], toF16AVX2)
	}
}

func clipAVX2(p Function, lo, hi int)
func sigmoidAVX2(p Function, lo, hi int)
func hardSwishAVX2(p Function, lo, hi int)
func siluAVX2(p Function, lo, hi int)

func plusAVX2(p Combine, lo, hi int)
func minusAVX2(p Combine, lo, hi int)
func timesAVX2(p Combine, lo, hi int)
func overAVX2(p Combine, lo, hi int)
func copyRowsAVX2(p CopyRows, lo, hi int)
func sumRowsAVX2(p SumRows, lo, hi int)
func dropoutAVX2(p Dropout, lo, hi int)

func fromBF16AVX2(p Halves, lo, hi int)
func toBF16AVX2(p Halves, lo, hi int)
func fromF16AVX2(p Halves, lo, hi int)
func toF16AVX2(p Halves, lo, hi int)

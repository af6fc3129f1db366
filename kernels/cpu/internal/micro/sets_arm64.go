package micro

import "pith/kernels"

// Sets returns every set of kernels that this processor can run, the fastest first. Every arm64 processor has NEON.
func Sets() []*Set { return []*Set{neon(), Portable()} }

// neon returns the kernels that the program in kernels/cpu/neon writes.
func neon() *Set {
	s := Portable()
	s.Name, s.Key = "NEON", "neon"
	vectorize(&s.Dense, denseNEON)
	vectorize(&s.Depthwise, depthwiseNEON)
	vectorize(&s.IntDense, intDenseNEON)
	vectorize(&s.IntDepthwise, intDepthwiseNEON)
	vectorize(&s.ByteDepthwise, byteDepthwiseNEON)
	vectorize(&s.Stencil, stencilNEON)
	vectorize(&s.StencilGrad, stencilGradNEON)
	vectorize(&s.IntStencil, intStencilNEON)
	vectorize(&s.Patches, patchesNEON)
	vectorize(&s.Gradients, gradientsNEON)
	vectorize(&s.IntPatches, intPatchesNEON)
	vectorize(&s.Tiles, tilesNEON)
	vectorize(&s.IntTiles, intTilesNEON)
	vectorize(&s.Transpose, transposeNEON)
	vectorize(&s.MaxPool, maxPoolNEON)
	vectorize(&s.MaxPoolGrad, maxPoolGradNEON)
	vectorize(&s.IntMaxPool, intMaxPoolNEON)
	vectorize(&s.Add, addNEON)
	vectorize(&s.ReLUGrad, reluGradNEON)
	vectorize(&s.Affine, affineNEON)
	vectorize(&s.Moments, momentsNEON)
	vectorize(&s.GradSums, gradSumsNEON)
	vectorize(&s.SGD, sgdNEON)
	vectorize(&s.Widen, widenNEON)
	vectorize(&s.IntAdd, intAddNEON)
	vectorize(&s.Quantize, quantizeNEON)
	vectorize(&s.Dequantize, dequantizeNEON)
	vectorize(&s.Peak, peakNEON)
	vectorize(&s.FakeQuantize, fakeQuantizeNEON)
	vectorize(&s.Functions[kernels.Clip], clipNEON)
	vectorize(&s.Functions[kernels.Sigmoid], sigmoidNEON)
	vectorize(&s.Functions[kernels.HardSwish], hardSwishNEON)
	vectorize(&s.Functions[kernels.SiLU], siluNEON)
	vectorize(&s.Combine[kernels.Plus], plusNEON)
	vectorize(&s.Combine[kernels.Minus], minusNEON)
	vectorize(&s.Combine[kernels.Times], timesNEON)
	vectorize(&s.Combine[kernels.Over], overNEON)
	vectorize(&s.CopyRows, copyRowsNEON)
	vectorize(&s.SumRows, sumRowsNEON)
	vectorize(&s.Dropout, dropoutNEON)
	vectorize(&s.FromHalves[kernels.BF16], fromBF16NEON)
	vectorize(&s.ToHalves[kernels.BF16], toBF16NEON)
	vectorize(&s.FromHalves[kernels.F16], fromF16NEON)
	vectorize(&s.ToHalves[kernels.F16], toF16NEON)
	return s
}

// Prefetch asks for memory to be brought into the cache, and does not wait for it.
//
//go:noescape
func Prefetch(memory []byte)

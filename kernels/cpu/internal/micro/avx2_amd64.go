package micro

// avx2 returns the kernels for processors that have AVX2 and FMA.
func avx2() *Set {
	s := Portable()
	s.Name, s.Key = "AVX2", "avx2"
	vectorize(&s.Dense, denseAVX2)
	vectorize(&s.Depthwise, depthwiseAVX2)
	vectorize(&s.IntDense, intDenseAVX2)
	vectorize(&s.IntDepthwise, intDepthwiseAVX2)
	vectorize(&s.ByteDepthwise, byteDepthwiseAVX2)
	vectorize(&s.Stencil, stencilAVX2)
	vectorize(&s.StencilGrad, stencilGradAVX2)
	vectorize(&s.IntStencil, intStencilAVX2)
	vectorize(&s.Patches, patchesAVX2)
	vectorize(&s.Gradients, gradientsAVX2)
	vectorize(&s.IntPatches, intPatchesAVX2)
	vectorize(&s.Tiles, tilesAVX2)
	vectorize(&s.IntTiles, intTilesAVX2)
	s.Stack, s.IntStack = stackAVX2, intStackAVX2
	vectorize(&s.Transpose, transposeAVX2)
	vectorize(&s.MaxPool, maxPoolAVX2)
	vectorize(&s.MaxPoolGrad, maxPoolGradAVX2)
	vectorize(&s.IntMaxPool, intMaxPoolAVX2)
	vectorize(&s.Add, addAVX2)
	vectorize(&s.ReLUGrad, reluGradAVX2)
	vectorize(&s.Affine, affineAVX2)
	vectorize(&s.Moments, momentsAVX2)
	vectorize(&s.GradSums, gradSumsAVX2)
	vectorize(&s.SGD, sgdAVX2)
	vectorize(&s.Widen, widenAVX2)
	vectorize(&s.IntAdd, intAddAVX2)
	vectorize(&s.Quantize, quantizeAVX2)
	vectorize(&s.Dequantize, dequantizeAVX2)
	vectorize(&s.Peak, peakAVX2)
	vectorize(&s.FakeQuantize, fakeQuantizeAVX2)
	vectorizeGeneral(s)
	return s
}

// FlushDenormals makes this thread treat floats below 1e-38 as zero, which some processors otherwise handle a hundred
// times slower. The goroutine must stay locked to its thread until it calls RestoreDenormals.
func FlushDenormals() (previous uint32) {
	const flushResults, flushOperands = 1 << 15, 1 << 6
	previous = readMXCSR()
	writeMXCSR(previous | flushResults | flushOperands)
	return previous
}

// RestoreDenormals undoes FlushDenormals.
func RestoreDenormals(previous uint32) { writeMXCSR(previous) }

// The program in kernels/cpu/asm reads these declarations, and writes their bodies to avx2_amd64.s.

// Prefetch asks for memory to be brought into the cache, and does not wait for it.
//
//go:noescape
func Prefetch(memory []byte)

func readMXCSR() (mode uint32)
func writeMXCSR(mode uint32)

func denseAVX2(p Product[float32, FloatOutput], lo, hi int)
func depthwiseAVX2(p Product[float32, FloatOutput], lo, hi int)
func intDenseAVX2(p Product[int16, IntOutput], lo, hi int)
func intDepthwiseAVX2(p Product[int16, IntOutput], lo, hi int)
func byteDepthwiseAVX2(p ByteProduct, lo, hi int)

func stencilAVX2(p Stencil, lo, hi int)
func stencilGradAVX2(p StencilGrad, lo, hi int)
func intStencilAVX2(p IntStencil, lo, hi int)

func patchesAVX2(p ToPlanes[float32], lo, hi int)
func gradientsAVX2(p ToPlanes[float32], lo, hi int)
func intPatchesAVX2(p ToPlanes[int16], lo, hi int)
func tilesAVX2(p FromPlanes[FloatOutput], lo, hi int)
func intTilesAVX2(p FromPlanes[IntOutput], lo, hi int)
func stackAVX2(p Stack[float32], lo, hi int)
func intStackAVX2(p Stack[int16], lo, hi int)
func transposeAVX2(p Transpose, lo, hi int)

func maxPoolAVX2(p Pool[float32], lo, hi int)
func maxPoolGradAVX2(p Pool[float32], lo, hi int)
func intMaxPoolAVX2(p Pool[int8], lo, hi int)

func addAVX2(p Add, lo, hi int)
func reluGradAVX2(p ReLUGrad, lo, hi int)
func affineAVX2(p Affine, lo, hi int)
func momentsAVX2(p Moments, lo, hi int)
func gradSumsAVX2(p GradSums, lo, hi int)
func sgdAVX2(p SGD, lo, hi int)

func widenAVX2(p Widen, lo, hi int)
func intAddAVX2(p IntAdd, lo, hi int)
func quantizeAVX2(p Quantize, lo, hi int)
func dequantizeAVX2(p Dequantize, lo, hi int)

func peakAVX2(p Peak, lo, hi int)
func fakeQuantizeAVX2(p FakeQuantize, lo, hi int)

package micro

//go:generate go run -C ../../asm . -wide -package ../internal/micro -out ../internal/micro/wide_amd64.s

// These sets replace the kernels of AVX2 that arithmetic limits. Each sum is still taken by the same steps in the same
// order, so all of them give the same bits.

// avxVNNI returns the kernels for processors that have VNNI with vectors of 256 bits.
func avxVNNI() *Set {
	s := avx2()
	s.Name, s.Key = "AVX-VNNI", "avxvnni"
	vectorize(&s.IntDense, intDenseAVXVNNI)
	s.IntStack = intStackAVXVNNI
	return s
}

// avx512 returns the kernels for processors that have AVX-512 with its BW, DQ and VL parts.
func avx512() *Set {
	s := avx2()
	s.Name, s.Key = "AVX-512", "avx512"
	byPanels(&s.Dense, denseAVX512)
	byPanels(&s.Depthwise, depthwiseAVX512)
	byPanels(&s.IntDense, intDenseAVX512)
	stackByPanels(&s.Stack, stackAVX512)
	stackByPanels(&s.IntStack, intStackAVX512)
	byPanels(&s.Patches, patchesAVX512)
	byPanels(&s.Gradients, gradientsAVX512)
	byPanels(&s.IntPatches, intPatchesAVX512)
	byPanels(&s.Tiles, tilesAVX512)
	byPanels(&s.IntTiles, intTilesAVX512)
	byPanels(&s.IntAdd, intAddAVX512)
	return s
}

func avx512VNNI() *Set {
	s := avx512()
	s.Name, s.Key = "AVX-512 VNNI", "avx512vnni"
	byPanels(&s.IntDense, intDenseAVX512VNNI)
	stackByPanels(&s.IntStack, intStackAVX512VNNI)
	return s
}

// byPanels gives a kernel's columns to assembly whose vectors are a whole panel, and leaves it only the last few.
func byPanels[P any](kernel *Kernel[P], wide Kernel[P]) { split(kernel, Panel, wide) }

// stackByPanels does the same for a Stack. A plane's sums may overwrite the plane of A before it, so where two kernels
// share the columns, both must finish one plane before either starts the next.
func stackByPanels[T Operand](kernel *Kernel[Stack[T]], wide Kernel[Stack[T]]) {
	both := *kernel
	byPanels(&both, wide)
	*kernel = func(p Stack[T], lo, hi int) {
		if (hi-lo)%Panel == 0 {
			wide(p, lo, hi)
			return
		}
		one := p
		for i := range p.Planes {
			one.A, one.B, one.Sums, one.Planes = p.A[i*p.AStep:], p.B[i*p.BStep:], p.Sums[i*p.SumsStep:], 1
			both(one, lo, hi)
		}
	}
}

func denseAVX512(p Product[float32, FloatOutput], lo, hi int)
func depthwiseAVX512(p Product[float32, FloatOutput], lo, hi int)
func intDenseAVX512(p Product[int16, IntOutput], lo, hi int)

func stackAVX512(p Stack[float32], lo, hi int)
func intStackAVX512(p Stack[int16], lo, hi int)
func patchesAVX512(p ToPlanes[float32], lo, hi int)
func gradientsAVX512(p ToPlanes[float32], lo, hi int)
func intPatchesAVX512(p ToPlanes[int16], lo, hi int)
func tilesAVX512(p FromPlanes[FloatOutput], lo, hi int)
func intTilesAVX512(p FromPlanes[IntOutput], lo, hi int)
func intAddAVX512(p IntAdd, lo, hi int)

func intDenseAVX512VNNI(p Product[int16, IntOutput], lo, hi int)
func intStackAVX512VNNI(p Stack[int16], lo, hi int)

func intDenseAVXVNNI(p Product[int16, IntOutput], lo, hi int)
func intStackAVXVNNI(p Stack[int16], lo, hi int)

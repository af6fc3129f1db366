// Package micro holds the CPU device's inner loops, each in portable Go and in AVX2 assembly.
//
// A kernel knows nothing of tensors or threads. It takes a struct of slices and offset tables, and works on the
// columns from lo up to hi: the channels of some pixels, or the elements of a flat list. Columns never affect each
// other, so a vector kernel takes as many as fill whole vectors and leaves the last few to the portable one. No
// kernel therefore needs a mask, or touches a byte outside its columns.
//
// The assembly checks no bounds. The portable kernels do, and the tests run every plan through both.
package micro

import "pith/kernels"

//go:generate go run -C ../../asm . -package ../internal/micro -out ../internal/micro/avx2_amd64.s
//go:generate go run ../../neon .

// Lanes is the number of columns in a vector.
const Lanes = 8

// Kernel applies the work that p describes to the columns from lo up to hi.
type Kernel[P any] func(p P, lo, hi int)

// Set holds one implementation of every kernel.
type Set struct {
	// Name is the instruction set, as users see it, and Key the word by which they choose it.
	Name, Key string

	Dense, Depthwise       Kernel[Product[float32, FloatOutput]]
	IntDense, IntDepthwise Kernel[Product[int16, IntOutput]]
	ByteDepthwise          Kernel[ByteProduct]

	Stencil     Kernel[Stencil]
	StencilGrad Kernel[StencilGrad]
	IntStencil  Kernel[IntStencil]

	Patches, Gradients Kernel[ToPlanes[float32]]
	IntPatches         Kernel[ToPlanes[int16]]
	Tiles              Kernel[FromPlanes[FloatOutput]]
	IntTiles           Kernel[FromPlanes[IntOutput]]
	// These are shortcuts. Where one is nil, Dense or IntDense takes each plane in turn.
	Stack    Kernel[Stack[float32]]
	IntStack Kernel[Stack[int16]]

	MaxPool     Kernel[Pool[float32]]
	MaxPoolGrad Kernel[Pool[float32]]
	IntMaxPool  Kernel[Pool[int8]]

	Transpose Kernel[Transpose]
	Add       Kernel[Add]
	ReLUGrad  Kernel[ReLUGrad]
	Affine    Kernel[Affine]
	Moments   Kernel[Moments]
	GradSums  Kernel[GradSums]
	SGD       Kernel[SGD]

	Functions [kernels.FunctionKinds]Kernel[Function]
	Combine   [kernels.Operators]Kernel[Combine]
	CopyRows  Kernel[CopyRows]
	SumRows   Kernel[SumRows]
	Dropout   Kernel[Dropout]
	// These have a kernel for each type of 16-bit float.
	FromHalves, ToHalves [kernels.F16 + 1]Kernel[Halves]

	Widen      Kernel[Widen]
	IntAdd     Kernel[IntAdd]
	Quantize   Kernel[Quantize]
	Dequantize Kernel[Dequantize]

	Peak         Kernel[Peak]
	FakeQuantize Kernel[FakeQuantize]
}

// Portable returns the kernels that run on any processor.
func Portable() *Set {
	return &Set{
		Name: "portable Go", Key: "portable",
		Dense: dense, Depthwise: depthwise, IntDense: intDense, IntDepthwise: intDepthwise, ByteDepthwise: byteDepthwise,
		Stencil: stencil, StencilGrad: stencilGrad, IntStencil: intStencil,
		Patches: patches, Gradients: gradients, IntPatches: intPatches, Tiles: tiles, IntTiles: intTiles,
		MaxPool: maxPool, MaxPoolGrad: maxPoolGrad, IntMaxPool: intMaxPool,
		Transpose: transpose, Add: add, ReLUGrad: reluGrad, Affine: affine, Moments: moments, GradSums: gradSums, SGD: sgd,
		Functions: functions(), Combine: combiners(), CopyRows: copyRows, SumRows: sumRows, Dropout: dropout,
		FromHalves: [...]Kernel[Halves]{kernels.BF16: fromHalves(kernels.BF16), kernels.F16: fromHalves(kernels.F16)},
		ToHalves:   [...]Kernel[Halves]{kernels.BF16: toHalves(kernels.BF16), kernels.F16: toHalves(kernels.F16)},
		Widen:      widen, IntAdd: intAdd, Quantize: quantize, Dequantize: dequantize,
		Peak: peak, FakeQuantize: fakeQuantize,
	}
}

// vectorize gives the whole vectors of a kernel's columns to the assembly.
func vectorize[P any](kernel *Kernel[P], vector Kernel[P]) { split(kernel, Lanes, vector) }

// split gives whole vectors of the given width to the assembly, and the rest to what the kernel was before.
func split[P any](kernel *Kernel[P], width int, vector Kernel[P]) {
	narrower := *kernel
	*kernel = func(p P, lo, hi int) {
		rest := hi - (hi-lo)%width
		if lo < rest {
			vector(p, lo, rest)
		}
		if rest < hi {
			narrower(p, rest, hi)
		}
	}
}

package devicetest

import (
	"fmt"
	"math"
	"slices"

	"pith/kernels"
)

// tolerance is how far a result may lie from the reference's.
type tolerance struct {
	// share bounds a float's error, as a share of its own size plus its tensor's root mean square.
	share float64
	// offByOne is the share of an int8 tensor's values that may be one step away.
	offByOne float64
}

var tolerances = map[kernels.Precision]tolerance{
	kernels.FP32:     {share: 2e-5, offByOne: 0.002},
	kernels.TF32:     {share: 3e-3},
	kernels.BFloat16: {share: 1.0 / 64},
	kernels.Float16:  {share: 1.0 / 512},
}

// compare checks the tensors that the ops write within a tolerance, and every other byte exactly.
func compare(t T, when string, got, want *instance, within tolerance) {
	t.Helper()
	gotMemory, wantMemory := got.snapshot(t), want.snapshot(t)
	for i, op := range want.ops {
		_, writes := op.Operands()
		for j, tensor := range writes {
			if tensor == nil {
				continue
			}
			g, w := gotMemory[tensor.Offset:][:tensor.Bytes()], wantMemory[tensor.Offset:][:tensor.Bytes()]
			if problem := within.check(tensor.Type, g, w); problem != "" && !tensor.Scratch {
				t.Fatalf("%s, output %d (%v) of op %d (%T): %s", when, j, tensor, i, op, problem)
			}
			copy(g, w)
		}
	}
	for i := range gotMemory {
		if gotMemory[i] != wantMemory[i] {
			t.Fatalf("%s, byte %d has changed, though it is in no output", when, i)
		}
	}
}

func (within tolerance) check(t kernels.DType, gotBytes, wantBytes []byte) (problem string) {
	if slices.Equal(gotBytes, wantBytes) {
		return ""
	}
	got, want := decode(t, gotBytes), decode(t, wantBytes)
	typical, offByOne := rootMeanSquare(want), 0
	for i := range want {
		difference := math.Abs(got[i] - want[i])
		switch {
		case got[i] == want[i] || math.IsNaN(got[i]) && math.IsNaN(want[i]):
		case (t == kernels.F32 || t.Half()) && difference <= within.share*(math.Abs(want[i])+typical):
		case t == kernels.I8 && difference == 1 && float64(offByOne) < within.offByOne*float64(len(want)):
			offByOne++
		default:
			return fmt.Sprintf("element %d is %g, and should be %g", i, got[i], want[i])
		}
	}
	return ""
}

// rootMeanSquare leaves out the values that are not finite.
func rootMeanSquare(values []float64) float64 {
	sum := 0.0
	for _, v := range values {
		if !math.IsNaN(v) && !math.IsInf(v, 0) {
			sum += v * v
		}
	}
	return math.Sqrt(sum / float64(len(values)))
}

func decode(t kernels.DType, raw []byte) []float64 {
	values := make([]float64, len(raw)/t.Size())
	for i := range values {
		switch t {
		case kernels.F32:
			values[i] = float64(kernels.Cast[float32](raw)[i])
		case kernels.BF16, kernels.F16:
			values[i] = float64(t.Widen(kernels.Cast[uint16](raw)[i]))
		case kernels.I32:
			values[i] = float64(kernels.Cast[int32](raw)[i])
		case kernels.I8:
			values[i] = float64(int8(raw[i]))
		case kernels.U8:
			values[i] = float64(raw[i])
		}
	}
	return values
}

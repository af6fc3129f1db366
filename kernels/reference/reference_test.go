package reference_test

import (
	"slices"
	"testing"

	"pith/kernels"
	"pith/kernels/devicetest"
	"pith/kernels/reference"
)

// Against itself the reference proves only that the cases run, and its gradients. The engine's tests compare it
// with PyTorch, and those below with sums done on paper.
func TestConformance(t *testing.T) { devicetest.Run(t, reference.New()) }

func tensor[T kernels.Element](t *testing.T, dtype kernels.DType, shape []int, values ...T) *kernels.Tensor {
	t.Helper()
	out := kernels.NewTensor(dtype, shape...)
	var err error
	if out.Buffer, err = reference.New().Alloc(out.Bytes()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(out.Buffer.Free)
	if err := kernels.Upload(out, values); err != nil {
		t.Fatal(err)
	}
	return out
}

func expect[T kernels.Element](t *testing.T, op kernels.Op, out *kernels.Tensor, want ...T) {
	t.Helper()
	program, err := reference.New().Compile([]kernels.Op{op}, kernels.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if err := program.Run(); err != nil {
		t.Fatal(err)
	}
	if got, err := kernels.Download[T](out); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v (%v), want %v", got, err, want)
	}
}

func TestIntConvPadsWithTheZeroPoint(t *testing.T) {
	// Less the zero point the row is (0) 1 2 3 (0). The sums are 5, 9 and 5, whose halves round down to even.
	y := tensor[int8](t, kernels.I8, []int{1, 1, 3, 1})
	expect[int8](t, &kernels.IntConv{
		Geometry: kernels.Geometry{Groups: 1, Window: kernels.Window{
			Size: kernels.Size{H: 1, W: 3}, Stride: kernels.Size{H: 1, W: 1}, Pad: kernels.Insets{Left: 1, Right: 1},
		}},
		XZero: -10, YZero: 1,
		X:          tensor[int8](t, kernels.I8, []int{1, 1, 3, 1}, -9, -8, -7),
		W:          tensor[int8](t, kernels.I8, []int{1, 1, 3, 1}, 1, 1, 2),
		Bias:       tensor[int32](t, kernels.I32, []int{1}, 0),
		Multiplier: tensor[float32](t, kernels.F32, []int{1}, 0.5),
		Y:          y,
	}, y, 2+1, 4+1, 2+1)
}

func TestRound(t *testing.T) {
	for v, want := range map[float32]int8{0.5: 3, 1.5: 5, 2.5: 5, -0.5: 3, -1.5: 1, 124.4: 127, 1e20: 127, -1e20: -128} {
		if got := reference.Round(v, 3); got != want {
			t.Errorf("Round(%g, 3) = %d, want %d", v, got, want)
		}
	}
}

func TestGatherMirrorsThenShifts(t *testing.T) {
	table := make([]float32, 256)
	for i := range table {
		table[i] = float32(i) + 0.5
	}
	x := tensor[float32](t, kernels.F32, []int{1, 1, 3, 2})
	expect[float32](t, &kernels.Gather{
		Images: tensor[uint8](t, kernels.U8, []int{2, 1, 3, 1}, 1, 2, 3, 4, 5, 6),
		Picks:  tensor[int32](t, kernels.I32, []int{2, kernels.PickLen}, 0, 0, 0, 0, 1, 0, 1, 1),
		Clock:  tensor[int32](t, kernels.I32, []int{kernels.ClockLen}, 1, 0),
		Table:  tensor(t, kernels.F32, []int{1, 256}, table...),
		X:      x,
	}, x, 0.5, 0, 6.5, 0, 5.5, 0)
}

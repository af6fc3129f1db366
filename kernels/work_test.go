package kernels

import "testing"

func TestWorkOfAConvolutionAndOfAnUpdateInPlace(t *testing.T) {
	x, w, y := NewTensor(BF16, 2, 8, 8, 16), NewTensor(BF16, 32, 3, 3, 4), NewTensor(BF16, 2, 4, 4, 32)
	want := Work{MACs: 2 * 4 * 4 * 32 * 3 * 3 * 4, Bytes: 2 * (2048 + 1152 + 1024)}
	for _, op := range []Op{&Conv{X: x, W: w, Y: y}, &ConvGradInput{DY: y, W: w, DX: x}, &ConvGradFilter{X: x, DY: y, DW: w}} {
		if got := WorkOf(op); got != want {
			t.Errorf("%T: got %+v, want %+v", op, got, want)
		}
	}
	if got := WorkOf(&Add{A: x, B: x, Y: x}); got != (Work{Bytes: 2 * 4096}) {
		t.Errorf("got %+v", got)
	}
}

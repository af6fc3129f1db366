package cpu

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pith/kernels"
)

// tower is a small inference program, with an op in place, a value that is read twice, and two values that outlive
// the slices. Its last filters are too large for them.
type tower struct {
	ops    []kernels.Op
	clock  *kernels.Tensor
	result []float32
}

func newTower(t *testing.T, batch int, scratch bool) tower {
	const side, count = 24, 7
	random := rand.New(rand.NewPCG(3, 4))
	value := func(side, channels int) *kernels.Tensor {
		v := noise(t, batch, side, side, channels)
		v.Scratch = scratch
		return v
	}
	conv := func(x, residual, y *kernels.Tensor, stride int) kernels.Op {
		w := noise(t, y.Channels(), 3, 3, x.Channels())
		w.Constant = true
		return &kernels.Conv{Geometry: square(1, 1, 1, 1, 3, stride, 1).Geometry, X: x, W: w, Residual: residual, Y: y}
	}
	picks := filled(t, kernels.I32, func(i int) int32 {
		return int32([kernels.PickLen]int{kernels.PickImage: random.IntN(count), kernels.PickFlip: random.IntN(2)}[i%kernels.PickLen])
	}, batch+3, kernels.PickLen)
	clock := filled(t, kernels.I32, always[int32](3), kernels.ClockLen)
	x, a, b, c, d := value(side, 3), value(side, 16), value(side, 16), value(side, 16), value(side/2, 16)
	rectified, wide, narrow, y := *a, value(side/2, 256), value(side/2, 16), noise(t, batch, side/2, side/2, 16)
	return tower{clock: clock, result: floats(y), ops: []kernels.Op{
		&kernels.Gather{
			Images: filled(t, kernels.U8, func(int) uint8 { return uint8(random.Uint32()) }, count, side, side, 3),
			Picks:  picks, Clock: clock, Table: noise(t, 3, 256), X: x,
		},
		conv(x, nil, a, 1),
		&kernels.Add{Activation: kernels.ReLU, A: a, Y: &rectified},
		conv(&rectified, nil, b, 1),
		conv(b, &rectified, c, 1),
		conv(c, nil, d, 2),
		&kernels.MaxPool{Window: square(1, 1, 1, 1, 3, 2, 1).Window, X: b, Y: narrow},
		&kernels.Conv{Geometry: square(1, 1, 1, 1, 3, 1, 1).Geometry, X: d, W: noise(t, 256, 3, 3, 16), Y: wide},
		conv(wide, narrow, y, 1),
	}}
}

func TestSlicesChangeNoBit(t *testing.T) {
	const batch = 12
	whole := newTower(t, batch, false)
	run(t, compile(t, open(t, Options{Threads: 1}), whole.ops...))
	for _, threads := range []int{1, 2, 3} {
		sliced := newTower(t, batch, true)
		o := findOpening(sliced.ops, threads)
		if o == nil || len(o.ops) != 7 || len(o.kept) != 2 {
			t.Fatalf("%d threads: the opening is %+v, and should have 7 ops and keep 2 tensors", threads, o)
		}
		p := compile(t, open(t, Options{Threads: threads}), sliced.ops...)
		if lanes := len(p.(*program).lanes); lanes != threads {
			t.Fatalf("%d threads have %d lanes", threads, lanes)
		}
		if allocations := testing.AllocsPerRun(2, func() { run(t, p) }); allocations > 0 {
			t.Errorf("%d threads: a run makes %v allocations", threads, allocations)
		}
		if !slices.Equal(sliced.result, whole.result) {
			t.Errorf("%d threads: slices change the result", threads)
		}
		int32s(sliced.clock)[kernels.ClockCursor]++
		if err := p.Run(); err == nil || !strings.Contains(err.Error(), "a batch of 12 from row 4") {
			t.Errorf("%d threads: past the last pick, the error is %v", threads, err)
		}
	}
}

func TestABadOpIsRefusedAsItWasGiven(t *testing.T) {
	bad := newTower(t, 12, true)
	bad.ops[3].(*kernels.Conv).Stride.H = 2
	if _, err := open(t, Options{}).Compile(bad.ops, kernels.Options{}); err == nil || !strings.Contains(err.Error(), "[12 24 24 16]") {
		t.Errorf("the error is %v, and should name the whole batch's tensor", err)
	}
}

func TestSliceSize(t *testing.T) {
	for _, c := range []struct{ images, imageBytes, threads, want int }{
		{100, 1 << 20, 2, 1}, {100, 16 << 10, 2, 5}, {100, 4 << 10, 2, 25}, {97, 16 << 10, 2, 1},
		{3, 1 << 20, 2, 0}, {1, 1 << 20, 2, 0}, {100, 1 << 20, 64, 0},
	} {
		if got := sliceSize(c.images, c.imageBytes, c.threads); got != c.want {
			t.Errorf("%+v: a slice has %d images", c, got)
		}
	}
}

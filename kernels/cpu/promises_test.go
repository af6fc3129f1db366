package cpu

import (
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"pith/kernels"
	"pith/kernels/devicetest"
	"pith/kernels/host"
	"pith/kernels/reference"
)

// filled returns a tensor in a buffer of its own, whose element i is value(i).
func filled[T kernels.Element](t *testing.T, dtype kernels.DType, value func(i int) T, shape ...int) *kernels.Tensor {
	tensor := kernels.NewTensor(dtype, shape...)
	var err error
	if tensor.Buffer, err = host.Alloc(tensor.Bytes()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(tensor.Buffer.Free)
	for i, values := 0, host.View[T](tensor); i < len(values); i++ {
		values[i] = value(i)
	}
	return tensor
}

func always[T any](v T) func(int) T { return func(int) T { return v } }

func noise(t *testing.T, shape ...int) *kernels.Tensor {
	random := rand.New(rand.NewPCG(1, uint64(shape[0])))
	return filled(t, kernels.F32, func(int) float32 { return float32(random.NormFloat64()) }, shape...)
}

func compile(t *testing.T, d kernels.Device, ops ...kernels.Op) kernels.Program {
	t.Helper()
	p, err := d.Compile(ops, kernels.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Free)
	return p
}

func run(t *testing.T, p kernels.Program) {
	t.Helper()
	if err := p.Run(); err != nil {
		t.Fatal(err)
	}
}

// A meter is a device whose programs fail if running them allocates.
type meter struct{ kernels.Device }

func (m meter) Compile(ops []kernels.Op, options kernels.Options) (kernels.Program, error) {
	p, err := m.Device.Compile(ops, options)
	if err != nil {
		return nil, err
	}
	t := newTrial(ops, p)
	before := t.snapshot()
	allocations := testing.AllocsPerRun(4, func() {
		err = p.Run()
		t.restore(before)
	})
	if allocations > 0 {
		return nil, fmt.Errorf("a run makes %v allocations", allocations)
	}
	return p, err
}

func TestRunAllocatesNothing(t *testing.T) {
	precisions := []kernels.Precision{kernels.FP32, kernels.Float16}
	for _, set := range Sets() {
		t.Run(set, func(t *testing.T) {
			devicetest.Run(t, at(meter{open(t, Options{Threads: 2, Set: set})}, precisions...))
		})
		precisions = precisions[:1]
	}
}

func TestAnImageDoesNotDependOnItsBatch(t *testing.T) {
	for _, set := range Sets() {
		d := open(t, Options{Threads: 3, Set: set})
		for _, c := range []devicetest.Conv{
			square(19, 8, 16, 24, 3, 1, 1), square(9, 4, 72, 72, 3, 1, 1), square(7, 9, 3, 13, 5, 2, 1),
			square(29, 1, 200, 10, 1, 1, 1), square(5, 7, 20, 20, 3, 1, 20),
		} {
			out := c.Positions(kernels.Size{H: c.H, W: c.W})
			w, bias := noise(t, c.K, c.Size.H, c.Size.W, c.C/c.Groups), noise(t, c.K)
			infer := func(x *kernels.Tensor) []float32 {
				y := noise(t, x.Shape[0], out.H, out.W, c.K)
				run(t, compile(t, d, &kernels.Conv{Geometry: c.Geometry, X: x, W: w, Bias: bias, Y: y}))
				return floats(y)
			}
			batch := noise(t, c.N, c.H, c.W, c.C)
			together := infer(batch)
			for _, n := range []int{0, c.N / 2, c.N - 1} {
				alone := infer(filled(t, kernels.F32, func(i int) float32 { return floats(batch)[n*c.H*c.W*c.C+i] }, 1, c.H, c.W, c.C))
				if !slices.Equal(alone, together[n*len(alone):][:len(alone)]) {
					t.Errorf("%v, %s: image %d comes out differently alone", c, set, n)
				}
			}
		}
	}
}

// Which values are left over after the last whole vector depends on the batch, and so on the size of a slice.
func TestANormalizedImageDoesNotDependOnItsBatch(t *testing.T) {
	for _, set := range Sets() {
		d := open(t, Options{Threads: 2, Set: set})
		for _, channels := range []int{1, 3, 7, 20, 257, 523} {
			const images = 24
			stats, affine := noise(t, 2, channels), noise(t, 2, channels)
			for _, adds := range []bool{false, true} {
				infer := func(x *kernels.Tensor) []float32 {
					o := &kernels.Normalize{X: x, Stats: stats, Affine: affine, Y: x}
					if adds {
						o.Residual = x
					}
					run(t, compile(t, d, o))
					return floats(x)
				}
				batch := noise(t, images, 3, 1, channels)
				var alone []float32
				for image := range slices.Chunk(floats(batch), 3*channels) {
					alone = append(alone, infer(filled(t, kernels.F32, func(i int) float32 { return image[i] }, 1, 3, 1, channels))...)
				}
				if !slices.Equal(alone, infer(batch)) {
					t.Errorf("%s, %d channels, residual %t: images come out differently alone", set, channels, adds)
				}
			}
		}
	}
}

// The integer form of Winograd's method is exact up to a limit. These filters lie on either side of it, and the
// inputs make the largest sums, or the largest transformed values.
func TestIntegerSumsAreExactAtTheLimits(t *testing.T) {
	inputs := map[string]func(pixel int) bool{
		"largest sums":    always(true),
		"largest patches": func(pixel int) bool { return (pixel/8 < 3) == (pixel%8 < 3) },
	}
	for _, channels := range []int{112, 120} { // 9·255·127 times these is just under and just over 2²⁵
		for name, high := range inputs {
			x := filled(t, kernels.I8, func(i int) int8 { return map[bool]int8{true: 127, false: -128}[high(i/channels)] }, 1, 8, 8, channels)
			w := filled(t, kernels.I8, func(i int) int8 { return int8(127 - i/(9*channels)%2*254) }, 16, 3, 3, channels)
			bias, multiplier := filled(t, kernels.I32, always[int32](0), 16), filled(t, kernels.F32, always[float32](1), 16)
			w.Constant, bias.Constant, multiplier.Constant = true, true, true
			sums := func(d kernels.Device) []float32 {
				y := noise(t, 1, 8, 8, 16)
				run(t, compile(t, d, &kernels.IntConv{
					Geometry: square(1, 8, channels, 16, 3, 1, 1).Geometry, XZero: -128, X: x, W: w, Y: y,
					Bias: bias, Multiplier: multiplier,
				}))
				return floats(y)
			}
			want := sums(reference.New())
			for _, set := range Sets() {
				if !slices.Equal(sums(open(t, Options{Set: set})), want) {
					t.Errorf("%s of %d channels, %s: the sums differ from the reference's", name, channels, set)
				}
			}
		}
	}
}

func TestDenormalsAreFlushedInFloatOpsOnly(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("only x86 processors are slow with denormal numbers")
	}
	const n = 8 * grain
	tiny := math.Float32frombits(1000)
	d := open(t, Options{Threads: 2})
	x, sum, widened := filled(t, kernels.F32, always(tiny), n), noise(t, n), noise(t, n)
	ones := filled(t, kernels.I8, always[int8](1), n)
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	run(t, compile(t, d, &kernels.Dequantize{Scale: tiny, X: ones, Y: widened}, &kernels.Add{A: x, B: x, Y: sum}))
	for i := range n {
		if got := [2]uint32{math.Float32bits(floats(sum)[i]), math.Float32bits(floats(widened)[i])}; got != [2]uint32{0, 1000} {
			t.Fatalf("element %d: the bits of the sum and of the dequantized value are %v, and should be 0 and 1000", i, got)
		}
	}
	if math.Float32bits(floats(x)[0]+floats(x)[1]) != 2000 {
		t.Error("Run left its caller's thread flushing denormals")
	}
}

func TestProgramsShareScratchThatMoves(t *testing.T) {
	d := open(t, Options{Threads: 2})
	build := func(channels int) (kernels.Program, []float32) {
		y := noise(t, 2, 8, 8, channels)
		op := &kernels.Conv{Geometry: square(2, 8, 0, 0, 3, 1, 1).Geometry, X: noise(t, y.Shape...), W: noise(t, channels, 3, 3, channels), Y: y}
		return compile(t, d, op), floats(y)
	}
	small, y := build(16)
	run(t, small)
	want, before := slices.Clone(y), len(d.(*device).shared.bytes)
	large, _ := build(64)
	run(t, large)
	clear(y)
	run(t, small)
	if !slices.Equal(y, want) {
		t.Error("compiling a larger program changed the result of a smaller one")
	}
	grown := len(d.(*device).shared.bytes)
	build(64)
	if after := len(d.(*device).shared.bytes); grown <= before || after != grown {
		t.Errorf("scratch went from %d to %d to %d bytes; it should grow for the larger program only once", before, grown, after)
	}
}

func TestBadOpsAreRefused(t *testing.T) {
	d, x, geometry := open(t, Options{}), noise(t, 1, 4, 4, 8), square(1, 4, 8, 8, 3, 1, 1).Geometry
	q := filled(t, kernels.I8, always[int8](0), 1, 4, 4, 8)
	for want, op := range map[string]kernels.Op{
		"should hold 128":       &kernels.Add{A: noise(t, 127), Y: x},
		"should have the shape": &kernels.Conv{Geometry: geometry, X: x, W: noise(t, 8, 3, 3, 4), Y: x},
		"does not make":         &kernels.Conv{Geometry: geometry, X: x, W: noise(t, 8, 3, 3, 8), Y: noise(t, 1, 3, 3, 8)},
		"do not divide":         &kernels.ConvGradFilter{Geometry: kernels.Geometry{Window: geometry.Window, Groups: 3}, X: x, DY: x, DW: x},
		"stride of at least 1":  &kernels.AvgPool{X: x, Y: x},
		"wholly in the padding": &kernels.MaxPool{Window: devicetest.Square(1, 1, 1), X: x, Y: noise(t, 1, 6, 6, 8)},
		"should hold 16":        &kernels.Moments{X: x, Stats: noise(t, 8)},
		"is not an int8":        &kernels.Quantize{Scale: 1, Zero: 128, X: x, Y: q},
	} {
		if _, err := d.Compile([]kernels.Op{op}, kernels.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%T: the error is %v, and should say %q", op, err, want)
		}
	}
}

func TestRunStopsAtAnIndexOutOfRange(t *testing.T) {
	d, x := open(t, Options{}), noise(t, 2, 1, 1, 1)
	ints := func(values ...int32) *kernels.Tensor {
		return filled(t, kernels.I32, func(i int) int32 { return values[i] }, len(values))
	}
	gather := func(cursor, image int32) kernels.Op {
		return &kernels.Gather{
			Images: filled(t, kernels.U8, always[uint8](0), 3, 1, 1, 1), Table: noise(t, 1, 256), X: x,
			Picks: ints(0, 0, 0, 0, image, 0, 0, 0), Clock: ints(cursor, 0),
		}
	}
	for want, op := range map[string]kernels.Op{
		"past the 2 picks":    gather(1, 0),
		"image 3 of 3":        gather(0, 3),
		"4 rows of the rates": &kernels.SGD{Grad: x, Weights: x, Velocity: x, Rates: noise(t, 4), Clock: ints(0, 4)},
		"4 rows of the log":   &kernels.Tick{Scores: x, Log: noise(t, 4, 2), Clock: ints(0, 4)},
	} {
		if err := compile(t, d, op).Run(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%T: the error is %v, and should say %q", op, err, want)
		}
	}
	p := compile(t, d, &kernels.Add{A: x, Y: x})
	p.Free()
	if p.Run() == nil {
		t.Error("a freed program ran")
	}
}

package cpu

import (
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"pith/kernels"
	"pith/kernels/devicetest"
	"pith/kernels/host"
	"pith/kernels/reference"
)

func TestAnyBroadcast(t *testing.T) {
	eachDevice(t, func(t *rapid.T) []devicetest.Case {
		whole := []int{between(t, "images", 1, 4), between(t, "height", 1, 6), between(t, "width", 1, 6), between(t, "channels", 1, 35)}
		part := func() []int {
			shape := slices.Clone(whole)
			for i, side := range shape {
				shape[i] = rapid.SampledFrom([]int{side, 1}).Draw(t, "side")
			}
			return shape
		}
		return []devicetest.Case{broadcasting(kernels.Operator(between(t, "operator", 0, int(kernels.Operators)-1)), whole, part(), part())}
	})
}

// broadcasting sums whole numbers, so that one value too many or too few cannot hide in the tolerance.
func broadcasting(operator kernels.Operator, whole, first, second []int) devicetest.Case {
	return devicetest.Case{Name: "broadcast", Build: func(b *devicetest.Builder) []kernels.Op {
		x, factor := b.Whole(b.Float, -3, 3, whole...), b.Whole(b.Float, -3, 3, whole...)
		p, q := b.Whole(b.Float, -3, 3, first...), b.Whole(b.Float, -3, 3, second...)
		return []kernels.Op{
			&kernels.Combine{Operator: operator, A: p, B: q, Y: b.Like(x)},
			&kernels.Reduce{Operator: kernels.Plus, Scale: 0.5, X: x, Factor: factor, Y: b.Like(q)},
			&kernels.Reduce{Operator: kernels.Plus, Scale: 1, X: x, Y: b.Like(q)},
			&kernels.Reduce{Operator: kernels.Larger, Scale: 2, X: b.Normal(b.Float, whole...), Factor: factor, Y: b.Like(p)},
		}
	}}
}

// manyGeneralTasks holds cases that are cut across rows, across columns, and into several images at once.
func manyGeneralTasks() []devicetest.Case {
	return []devicetest.Case{
		broadcasting(kernels.Times, []int{2, 23, 25, 43}, []int{2, 23, 25, 43}, []int{2, 1, 1, 43}),
		broadcasting(kernels.Minus, []int{131, 2, 2, 67}, []int{131, 2, 2, 1}, []int{131, 1, 1, 67}),
		broadcasting(kernels.Over, []int{2, 3, 5, 1201}, []int{1, 3, 5, 1201}, []int{2, 1, 1, 1}),
		{Name: "moves", Build: func(b *devicetest.Builder) []kernels.Op {
			x, y := b.Normal(b.Float, 5, 19, 19, 11), b.Empty(b.Float, 5, 1, 1, 1999)
			starts := b.Fill(kernels.I32, func(i int) float64 { return float64(i * 3 / 2) }, 2000)
			sources := b.Whole(kernels.I32, 0, x.Len()/5-1, 3000)
			starts.Constant, sources.Constant = true, true
			return []kernels.Op{
				&kernels.Route{X: x, Starts: starts, Sources: sources, Y: y},
				&kernels.Concat{Parts: []kernels.Part{{X: x, From: 2, Count: 9}, {X: x, Count: 4}}, At: 1, Y: b.Empty(b.Float, 5, 19, 19, 16)},
				&kernels.MapGrad{Function: kernels.Function{Kind: kernels.SiLU}, X: x, DY: b.Normal(b.Float, x.Shape...), DX: b.Like(x)},
			}
		}},
	}
}

var vectorFunctions = []kernels.Function{{Kind: kernels.Clip, Beta: 6}, {Kind: kernels.Sigmoid}, {Kind: kernels.HardSwish}, {Kind: kernels.SiLU}}

// The suite's tolerance is a share of a tensor's typical value, which says little of a sigmoid's tail.
func TestFunctionsAreRightToTheLastDigits(t *testing.T) {
	d := open(t, Options{})
	extremes := []float32{float32(math.Inf(1)), 3e38, -3e38, 88.5, -88.5, 1e4, -1e4, 1e-30}
	x := filled(t, kernels.F32, func(i int) float32 { return float32(i-8000) / 100 }, 16000)
	copy(floats(x), extremes)
	for _, f := range vectorFunctions {
		y := noise(t, x.Shape...)
		run(t, compile(t, d, &kernels.Map{Function: f, X: x, Y: y}))
		for i, got := range floats(y) {
			want, _ := reference.Evaluate(f, float64(floats(x)[i]))
			if float64(got) != want && !(math.Abs(float64(got)-want) <= 5e-7*math.Abs(want)+1e-36) {
				t.Fatalf("function %d of %g is %g, and should be %g", f.Kind, floats(x)[i], got, want)
			}
		}
	}
}

func TestAValueDoesNotDependOnItsPlaceInAVector(t *testing.T) {
	d, x := open(t, Options{}), noise(t, 64, 1, 1, 7)
	for _, f := range vectorFunctions {
		together, alone := noise(t, x.Shape...), noise(t, 7)
		run(t, compile(t, d, &kernels.MapGrad{Function: f, X: x, DY: x, DX: together}))
		image := noise(t, 7)
		p := compile(t, d, &kernels.MapGrad{Function: f, X: image, DY: image, DX: alone})
		for n := range 64 {
			copy(floats(image), floats(x)[7*n:])
			if run(t, p); !slices.Equal(floats(alone), floats(together)[7*n:][:7]) {
				t.Fatalf("function %d: image %d comes out differently alone", f.Kind, n)
			}
		}
	}
}

// Every 16-bit float is widened, and the floats at and around each halfway point are rounded.
func TestHalvesConvertExactly(t *testing.T) {
	same := func(a, b float32) bool {
		return math.Float32bits(a) == math.Float32bits(b) || math.IsNaN(float64(a)) && math.IsNaN(float64(b))
	}
	for _, set := range Sets() {
		d := open(t, Options{Set: set})
		for _, half := range []kernels.DType{kernels.BF16, kernels.F16} {
			all, wide := filled(t, half, func(i int) uint16 { return uint16(i) }, 1<<16), noise(t, 1<<16)
			near := filled(t, kernels.F32, func(i int) float32 {
				below, above := math.Float32bits(half.Widen(uint16(i/3))), math.Float32bits(half.Widen(uint16(i/3+1)))
				return math.Float32frombits(below + (above-below)/2 + uint32(i%3) - 1)
			}, 3<<16)
			rounded := filled(t, half, always[uint16](0), 3<<16)
			run(t, compile(t, d, &kernels.Convert{X: all, Y: wide}, &kernels.Convert{X: near, Y: rounded}))
			for i, bits := range host.View[uint16](rounded) {
				if v := floats(near)[i]; !same(half.Widen(bits), half.Widen(half.Round(v))) || !same(floats(wide)[i/3], half.Widen(uint16(i/3))) {
					t.Fatalf("%v, %s: %g rounds to %#x, and %#x widens to %g", half, set, v, bits, i/3, floats(wide)[i/3])
				}
			}
		}
	}
}

func TestConstantHalvesArePackedOnce(t *testing.T) {
	ones := func(shape ...int) *kernels.Tensor {
		return filled(t, kernels.BF16, always(kernels.ToBF16(1)), shape...)
	}
	w, y := ones(8, 1, 1, 8), ones(1, 1, 1, 8)
	w.Constant = true
	p := compile(t, open(t, Options{}), &kernels.Conv{Geometry: square(1, 1, 8, 8, 1, 1, 1).Geometry, X: ones(1, 1, 1, 8), W: w, Y: y})
	clear(host.View[uint16](w))
	clear(p.(*program).twins.bytes)
	if run(t, p); kernels.FromBF16(host.View[uint16](y)[0]) != 8 {
		t.Error("a run read the filters again")
	}
}

func TestBadGeneralOpsAreRefused(t *testing.T) {
	d, x, pixel := open(t, Options{}), noise(t, 1, 2, 2, 8), noise(t, 1, 1, 1, 1)
	list := func(values ...int32) *kernels.Tensor {
		tensor := filled(t, kernels.I32, func(i int) int32 { return values[i] }, len(values))
		tensor.Constant = true
		return tensor
	}
	straddling := devicetest.Square(2, 1, 1)
	straddling.Gap = kernels.Size{H: 2, W: 2}
	for want, op := range map[string]kernels.Op{
		"no function number":     &kernels.Map{Function: kernels.Function{Kind: kernels.FunctionKinds}, X: x, Y: x},
		"should hold 32":         &kernels.MapGrad{X: x, DY: pixel, DX: x},
		"no operator number":     &kernels.Combine{Operator: kernels.Operators, A: x, B: x, Y: x},
		"cannot be repeated":     &kernels.Combine{A: x, B: noise(t, 1, 1, 1, 4), Y: x},
		"four sides":             &kernels.Reduce{X: x, Y: noise(t, 8)},
		"or take the largest":    &kernels.Reduce{Operator: kernels.Times, X: x, Y: pixel},
		"channels from channel":  &kernels.Concat{Parts: []kernels.Part{{X: x, From: 4, Count: 5}}, Y: x},
		"from 4 up to 9":         &kernels.Concat{Parts: []kernels.Part{{X: x, Count: 5}}, At: 4, Y: x},
		"name only elements":     &kernels.Route{X: x, Starts: list(0, 1), Sources: list(32), Y: pixel},
		"does not lie from 0":    &kernels.Dropout{Rate: 1.5, X: x, Clock: list(0, 0), Y: x},
		"average pool cannot":    &kernels.AvgPool{Window: straddling, X: x, Y: noise(t, 1, 1, 1, 8)},
		"where nothing is large": &kernels.MaxPool{Window: straddling, X: x, Y: noise(t, 1, 1, 1, 8)},
	} {
		if _, err := d.Compile([]kernels.Op{op}, kernels.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%T: the error is %v, and should say %q", op, err, want)
		}
	}
}

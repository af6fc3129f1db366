package devicetest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pith/kernels"
)

// timed holds layers of LeNet, ResNet-20, ResNet-50 and MobileNet.
var timed = []Conv{
	conv(128, 28, 1, 8, Square(5, 1, 2), 1),
	conv(128, 14, 8, 16, Square(5, 1, 0), 1),
	conv(128, 5, 16, 120, Square(5, 1, 0), 1),
	conv(128, 32, 16, 16, Square(3, 1, 1), 1),
	conv(128, 32, 16, 32, Square(3, 2, 1), 1),
	conv(128, 16, 32, 32, Square(3, 1, 1), 1),
	conv(128, 8, 64, 64, Square(3, 1, 1), 1),
	conv(16, 224, 3, 64, Square(7, 2, 3), 1),
	conv(16, 56, 64, 256, Square(1, 1, 0), 1),
	conv(16, 14, 256, 256, Square(3, 1, 1), 1),
	conv(1, 7, 512, 512, Square(3, 1, 1), 1),
	conv(16, 56, 144, 144, Square(3, 1, 1), 144),
}

// Benchmark times each op alone on layers of real models, at the device's first precision. It reports the
// arithmetic of convolutions, and the memory traffic of every op.
func Benchmark(b *testing.B, device kernels.Device) {
	for _, c := range timed {
		_, _, y := c.shapes()
		operations := 2 * c.fanIn() * float64(y[0]*y[1]*y[2]*y[3])
		for i, name := range []string{"Conv", "ConvGradInput", "ConvGradFilter"} {
			measure(b, device, name+"/"+c.String(), operations, func(b *Builder) kernels.Op { return c.Training().Build(b)[i] })
		}
		measure(b, device, "IntConv/"+c.String(), operations, func(b *Builder) kernels.Op {
			return c.intConv(b, kernels.ReLU, -128, -128, kernels.I8)
		})
	}
	for _, shape := range [][]int{{128, 32, 32, 16}, {16, 56, 56, 256}} {
		for i, op := range passes(&Builder{Rand: newRand()}, []int{1, 2, 2, 1}) {
			name := fmt.Sprintf("%s/%v", strings.TrimPrefix(fmt.Sprintf("%T", op), "*kernels."), shape)
			measure(b, device, name, 0, func(b *Builder) kernels.Op { return passes(b, shape)[i] })
		}
		for _, p := range generalPasses {
			measure(b, device, fmt.Sprintf("%s/%v", p.name, shape), 0, func(b *Builder) kernels.Op { return p.op(b, b.Normal(b.Float, shape...)) })
		}
	}
}

// passes returns the ops whose time is that of going through memory.
func passes(b *Builder, shape []int) []kernels.Op {
	x, dy, y := b.Normal(b.Float, shape...), b.Normal(b.Float, shape...), rectified(b, shape)
	out, pair := b.Like(x), b.Between(kernels.F32, 0.5, 2, 2, shape[3])
	half := pool{Square(2, 2, 0), shape}
	q := anyInt8(b, shape)
	return []kernels.Op{
		&kernels.Moments{Epsilon: 1e-5, X: x, Stats: b.Like(pair)},
		&kernels.Normalize{Activation: kernels.ReLU, X: x, Stats: pair, Affine: pair, Y: out},
		&kernels.NormalizeGradSums{X: x, Stats: pair, DY: dy, Y: y, G: out, DAffine: b.Like(pair)},
		&kernels.NormalizeGradInput{X: x, Stats: pair, Affine: pair, DY: dy, DAffine: pair, DX: out},
		&kernels.MaxPool{Window: half.window, X: x, Y: b.Empty(b.Float, half.y()...), Argmax: b.Empty(kernels.U8, half.y()...)},
		&kernels.IntAdd{AMultiplier: 0.6, BMultiplier: 0.4, A: q, B: anyInt8(b, shape), Y: b.Like(q)},
	}
}

// A pass makes an op that goes through x.
type pass struct {
	name string
	op   func(b *Builder, x *kernels.Tensor) kernels.Op
}

// generalPasses holds the general ops of common models. Add is there to compare them with.
var generalPasses = slices.Concat(
	functionPasses("Clip", kernels.Clip), functionPasses("Sigmoid", kernels.Sigmoid),
	functionPasses("HardSwish", kernels.HardSwish), functionPasses("SiLU", kernels.SiLU),
	[]pass{
		{"Add", func(b *Builder, x *kernels.Tensor) kernels.Op { return &kernels.Add{A: x, Y: b.Like(x)} }},
		{"Combine", func(b *Builder, x *kernels.Tensor) kernels.Op {
			return &kernels.Combine{Operator: kernels.Times, A: x, B: b.Normal(b.Float, x.Shape[0], 1, 1, x.Channels()), Y: b.Like(x)}
		}},
		{"Reduce", func(b *Builder, x *kernels.Tensor) kernels.Op {
			return &kernels.Reduce{Scale: 1, X: x, Factor: b.Normal(b.Float, x.Shape...), Y: b.Empty(b.Float, x.Shape[0], 1, 1, x.Channels())}
		}},
		{"Concat", func(b *Builder, x *kernels.Tensor) kernels.Op {
			n, h, w, c := x.NHWC()
			return &kernels.Concat{Parts: []kernels.Part{{X: x, Count: c}, {X: b.Normal(b.Float, x.Shape...), Count: c}}, Y: b.Empty(b.Float, n, h, w, 2*c)}
		}},
		{"Dropout", func(b *Builder, x *kernels.Tensor) kernels.Op {
			return &kernels.Dropout{Rate: 0.2, X: x, Clock: b.List(kernels.I32, 0, 0), Y: b.Like(x)}
		}},
	},
)

func functionPasses(name string, kind kernels.FunctionKind) []pass {
	f := kernels.Function{Kind: kind, Beta: 6}
	return []pass{
		{name, func(b *Builder, x *kernels.Tensor) kernels.Op { return &kernels.Map{Function: f, X: x, Y: b.Like(x)} }},
		{name + "Grad", func(b *Builder, x *kernels.Tensor) kernels.Op {
			return &kernels.MapGrad{Function: f, X: x, DY: b.Normal(b.Float, x.Shape...), DX: b.Like(x)}
		}},
	}
}

func measure(b *testing.B, device kernels.Device, name string, operations float64, build func(*Builder) kernels.Op) {
	b.Run(name, func(b *testing.B) {
		in := prepare(b, device, device.Traits().Precisions[0], func(b *Builder) []kernels.Op { return []kernels.Op{build(b)} })
		defer in.free()
		traffic := 0
		reads, writes := in.ops[0].Operands()
		for _, t := range append(reads, writes...) {
			if t != nil {
				traffic += t.Bytes()
			}
		}
		b.SetBytes(int64(traffic))
		in.run(b)
		for b.Loop() {
			in.run(b)
		}
		if operations > 0 {
			b.ReportMetric(operations*float64(b.N)/float64(b.Elapsed().Nanoseconds()), "Gop/s")
		}
	})
}

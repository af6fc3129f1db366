package devicetest

import (
	"fmt"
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

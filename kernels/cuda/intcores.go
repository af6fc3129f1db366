//go:build pith_cuda

package cuda

import (
	"fmt"
	"math"
	"math/rand/v2"

	"pith/kernels"
	"pith/kernels/cuda/internal/cudnn"
	"pith/kernels/cuda/internal/source"
)

// This file runs int8 layers on tensor cores, through cuDNN, and checks what its engines compute.

func (b *builder) intContest(op *kernels.IntConv) contest[kernels.IntConv] {
	routes := []route[kernels.IntConv]{
		{name: "direct", lower: func(b *builder, o *kernels.IntConv, _ int) { b.exactIntConv(o) }},
		{name: "fused", lower: (*builder).fusedIntConv, engines: fusedEngines, doubtful: true},
	}
	if op.Then != nil {
		routes = append(routes, route[kernels.IntConv]{
			name: "apart", engines: fusedEngines, doubtful: true,
			lower: func(b *builder, o *kernels.IntConv, rank int) {
				bare := *o
				bare.Then = nil
				b.fusedIntConv(&bare, rank)
				b.lower(o.Then)
			},
		})
	}
	var want []int8
	return contest[kernels.IntConv]{
		key:     fmt.Sprintf("%+v, %+v, zero padding %t", b.problem(cudnn.Forward, op.Geometry, op.X, op.Y), intEpilogue(op), op.XZero == 0),
		routes:  routes,
		standIn: func(stage *builder) *kernels.IntConv { return stage.randomIntConv(*op) },
		check: func(stage *builder, o *kernels.IntConv, run func() error) bool {
			if want == nil {
				want = stage.exactResult(o)
			}
			stage.fill(o.Y, 0x55)
			return stage.err == nil && run() == nil && nearlyEqual(download[int8](stage, o.Y), want) && stage.err == nil
		},
	}
}

// fusedIntConv has cuDNN compute Σ x·w · multiplier + offset, round that to int8, and make any add that follows.
func (b *builder) fusedIntConv(o *kernels.IntConv, rank int) {
	weights := download[int8](b, o.W)
	bias, multipliers := b.foldedBias(o, weights), download[float32](b, o.Multiplier)
	offsets := make([]float32, len(bias))
	for k := range offsets {
		offsets[k] = offset(bias[k], multipliers[k], o.YZero)
	}
	x, w, geometry := b.forCuDNN(o, weights)
	p := b.problem(cudnn.Forward, geometry, x, o.Y)
	p.Epilogue = intEpilogue(o)
	tensors := operands{cudnn.X: x, cudnn.W: w, cudnn.Y: o.Y, cudnn.Scale: o.Multiplier, cudnn.Bias: upload(b, kernels.F32, offsets, len(offsets))}
	if add := o.Then; add != nil {
		// cuDNN cannot round in the middle of a graph. But floats near the rounder are whole numbers, so adding it and taking
		// it away again rounds half to even. The zero points come and go with it.
		const rounder = 3 << 22
		tensors[cudnn.Residual] = add.B
		for operand, v := range map[cudnn.Operand]float32{
			cudnn.OwnRounder: rounder, cudnn.OwnShift: float32(-rounder - add.AZero), cudnn.OwnScale: add.AMultiplier,
			cudnn.ResidualShift: float32(-add.BZero), cudnn.ResidualScale: add.BMultiplier,
			cudnn.SumRounder: rounder, cudnn.SumShift: float32(add.YZero - rounder),
		} {
			tensors[operand] = upload(b, kernels.F32, []float32{v}, 1)
		}
	}
	b.engine(p, cudnn.Preferred, rank, tensors)
}

// forCuDNN returns a convolution with the same sums that cuDNN can run fast, and adds the launch that makes its input.
func (b *builder) forCuDNN(o *kernels.IntConv, weights []int8) (x, w *kernels.Tensor, g kernels.Geometry) {
	shape := copyShape(o)
	if g = o.Geometry; shape == nil {
		return o.X, o.W, g
	}
	x, g.Pad = b.temporary(kernels.I8, shape...), kernels.Insets{}
	if !unfolds(o) {
		frame := pointWindow
		frame.Pad = o.Pad
		b.eachPixel(source.Integer, "int_pad", x, sliding{frame, o.X, x}, o.X, o.XZero, x)
		return x, o.W, g
	}
	b.eachPixel(source.Narrow, "unfold", x, sliding{o.Window, o.X, x}, o.X, o.XZero, x)
	// The window is now one column wide. Each row of a filter is widened with zeros, as the pixels are.
	rows, length := o.Y.Channels()*o.Size.H, o.Size.W*o.X.Channels()
	widened := make([]int8, rows*x.Channels())
	for r := range rows {
		copy(widened[r*x.Channels():], weights[r*length:][:length])
	}
	g.Size.W, g.Stride.W, g.Gap.W = 1, 1, 0
	return x, upload(b, kernels.I8, widened, o.Y.Channels(), o.Size.H, 1, x.Channels()), g
}

// offset is the one number that cuDNN adds to a channel, for both the folded bias and the output's zero point.
func offset(foldedBias int32, multiplier float32, zero int32) float32 {
	return float32(float64(foldedBias)*float64(multiplier) + float64(zero))
}

// intEpilogue leaves out a ReLU whose floor is the lowest int8, as is usual: saturation does the same.
// Nothing saturates before an add, so there the bounds of int8 are spelled out.
func intEpilogue(o *kernels.IntConv) cudnn.Epilogue {
	e := cudnn.Epilogue{Scale: true, Bias: true}
	if o.Activation == kernels.ReLU && o.YZero > math.MinInt8 {
		e.ReLU, e.Floor = true, o.YZero
	}
	if add := o.Then; add != nil {
		if !e.ReLU {
			e.ReLU, e.Floor = true, math.MinInt8
		}
		e.Ceiling, e.Sum = math.MaxInt8, true
		if add.Activation == kernels.ReLU && add.YZero > math.MinInt8 {
			e.SumReLU, e.SumFloor = true, add.YZero
		}
	}
	return e
}

// roundsAlike reports whether cuDNN's order of arithmetic will nearly always give the defined result for this layer's
// constants, by trying both on a sample of sums. It will not for a multiplier such as 0.5, which makes exact ties: those
// go the other way when an odd zero point is added before rounding.
func (b *builder) roundsAlike(o *kernels.IntConv) bool {
	bias, multipliers := b.foldedBias(o, download[int8](b, o.W)), download[float32](b, o.Multiplier)
	random := rand.New(rand.NewPCG(0, 0))
	const samples = 1 << 14
	differ := 0
	for i := range samples {
		k := i % len(bias)
		m := multipliers[k]
		// A sum, bias included, whose result lies within the output's range.
		sum := int32(min(max((255*random.Float64()-128-float64(o.YZero))/float64(m), -1<<30), 1<<30))
		defined := math.RoundToEven(float64(float32(sum)*m)) + float64(o.YZero)
		if math.RoundToEven(float64(float32(float32(sum-bias[k])*m)+offset(bias[k], m, o.YZero))) != defined {
			differ++
		}
	}
	return differ <= samples/rarely
}

// One result in rarely may be a step away from the definition.
const rarely = 1000

func nearlyEqual(got, want []int8) bool {
	differ := 0
	for i, v := range got {
		if difference := int(v) - int(want[i]); difference < -1 || difference > 1 {
			return false
		} else if difference != 0 {
			differ++
		}
	}
	return differ <= divideUp(len(want), rarely)
}

// randomIntConv returns a stand-in whose results on random inputs will fill the output's range and overrun it a
// little. The layer's own constants might hide a wrong engine, with filters of zeros for example.
func (b *builder) randomIntConv(o kernels.IntConv) *kernels.IntConv {
	random, filters := rand.New(rand.NewPCG(0, 0)), o.Y.Channels()
	weights, bias, multipliers := make([]int8, o.W.Len()), make([]int32, filters), make([]float32, filters)
	for i := range weights {
		weights[i] = int8(random.IntN(255) - 127)
	}
	typicalSum := 8000 * math.Sqrt(float64(len(weights)/filters))
	for k := range filters {
		bias[k], multipliers[k] = int32(typicalSum*(random.Float64()-0.5)), float32((40+80*random.Float64())/typicalSum)
	}
	o.W = upload(b, kernels.I8, weights, o.W.Shape...)
	o.Bias, o.Multiplier = upload(b, kernels.I32, bias, filters), upload(b, kernels.F32, multipliers, filters)
	if b.replace(&o.X, &o.Y); o.Then != nil {
		// With these multipliers, a convolution that is one step off leaves the sum at most one step off.
		add := *o.Then
		add.A, add.Y, add.AMultiplier, add.BMultiplier, o.Then = o.Y, o.Y, 0.7713, 0.4391, &add
		b.replace(&add.B)
	}
	return &o
}

// exactResult fills a stand-in's inputs with noise, and returns what Pith's own kernel makes of them.
func (b *builder) exactResult(o *kernels.IntConv) []int8 {
	inputs, random := []*kernels.Tensor{o.X}, rand.NewChaCha8([32]byte{})
	if o.Then != nil {
		inputs = append(inputs, o.Then.B)
	}
	for _, t := range inputs {
		noise := make([]byte, t.Len())
		_, _ = random.Read(noise) // never fails
		b.fail(t.Buffer.(*buffer).write(0, noise))
	}
	b.fail(b.try(func(trial *builder) { trial.exactIntConv(o) }, func(run func() error) error { return run() }))
	return download[int8](b, o.Y)
}

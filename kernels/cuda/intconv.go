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

// intConvPixels is PIXELS of intconv.cu.
const intConvPixels = 4

// intConv runs large layers on tensor cores through cuDNN, where that is faster and is seen to be right, and the
// rest through intconv.cu. cuDNN is slow or has no engine for groups of few channels, as in a first or depthwise layer.
func (b *builder) intConv(op *kernels.IntConv) {
	multiplications := op.Y.Len() * (op.W.Len() / op.Y.Channels())
	if op.Y.Type != kernels.I8 || op.W.Channels() <= 4 || multiplications < b.device.policy.tensorCoresFrom || !b.roundsAlike(op) {
		b.exactIntConv(op)
		return
	}
	b.intContest(op).choose(b, op)
}

func (b *builder) intContest(op *kernels.IntConv) contest[kernels.IntConv] {
	var want []int8
	return contest[kernels.IntConv]{
		key: fmt.Sprintf("%+v, %+v, zero padding %t", b.problem(cudnn.Forward, op.Geometry, op.X, op.Y), intEpilogue(op), op.XZero == 0),
		routes: []route[kernels.IntConv]{
			{name: "direct", lower: func(b *builder, o *kernels.IntConv, _ int) { b.exactIntConv(o) }},
			{name: "fused", lower: (*builder).fusedIntConv, engines: fusedEngines, doubtful: true},
		},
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

// foldedBias takes the input's zero point out of the sum: Σ (x - zero)·w + bias = Σ x·w + (bias - zero·Σ w).
// Overflow along the way does no harm, since the true total fits in an int32.
func (b *builder) foldedBias(o *kernels.IntConv, weights []int8) []int32 {
	bias := download[int32](b, o.Bias)
	taps := len(weights) / len(bias)
	for k := range bias {
		for _, w := range weights[k*taps:][:taps] {
			bias[k] -= o.XZero * int32(w)
		}
	}
	return bias
}

// exactIntConv launches intconv.cu.
func (b *builder) exactIntConv(o *kernels.IntConv) {
	weights, filters := download[int8](b, o.W), o.Y.Channels()
	// The dp4a instruction multiplies four channels at once. Groups that have fewer are merged, and each filter gets
	// zeros for the channels of its new neighbours.
	m, merged, unit := scalar(source.IntConv, kernels.I8), 1, 1
	for _, n := range []int{4, 2, 1} {
		if o.Groups%n == 0 && n*o.W.Channels()%4 == 0 {
			m.Type, merged, unit = kernels.I32, n, 4
		}
	}
	groups := o.Groups / merged
	for _, width := range []int{4, 8} {
		if filters/groups%width == 0 {
			m.Width = width
		}
	}

	packed := packFilters(o, weights, merged, unit)
	y, logits := o.Y, (*kernels.Tensor)(nil)
	if o.Y.Type == kernels.F32 {
		y, logits = logits, y
	}
	pixels, depth := o.Y.Len()/filters, filters/m.Width
	b.launch(m, "int_conv", line(divideUp(pixels, intConvPixels)*depth),
		pixels, depth, sliding{o.Window, o.X, o.Y}, o.X.Channels()/unit, groups, o.X, o.XZero,
		upload(b, kernels.I32, packed, len(packed)), upload(b, kernels.I32, b.foldedBias(o, weights), filters),
		o.Multiplier, o.Activation, o.YZero, y, logits)
}

// packFilters lays the weights out for intconv.cu, with every `merged` groups made one, and `unit` channels to an int.
func packFilters(o *kernels.IntConv, weights []int8, merged, unit int) []int32 {
	filters, places, inputs := o.Y.Channels(), o.Size.H*o.Size.W, o.W.Channels()
	units := merged * inputs / unit
	packed := make([]int32, places*units*filters)
	for k := range filters {
		first := k / (filters / o.Groups) % merged * inputs // the filter's first channel within its merged group
		for place := range places {
			for i, w := range weights[(k*places+place)*inputs:][:inputs] {
				c := first + i
				if word := &packed[(place*units+c/unit)*filters+k]; unit == 1 {
					*word = int32(w)
				} else {
					*word |= int32(uint8(w)) << (c % unit * 8)
				}
			}
		}
	}
	return packed
}

// fusedIntConv has cuDNN compute Σ x·w · multiplier + offset, and round that to int8.
func (b *builder) fusedIntConv(o *kernels.IntConv, rank int) {
	x, geometry := o.X, o.Geometry
	if pad := o.Pad; pad != (kernels.Insets{}) && o.XZero != 0 {
		n, h, w, c := o.X.NHWC()
		x, geometry.Pad = b.temporary(kernels.I8, n, pad.Top+h+pad.Bottom, pad.Left+w+pad.Right, c), kernels.Insets{}
		frame := pointWindow
		frame.Pad = pad
		b.eachPixel(source.Integer, "int_pad", x, sliding{frame, o.X, x}, o.X, o.XZero, x)
	}
	bias, multipliers := b.foldedBias(o, download[int8](b, o.W)), download[float32](b, o.Multiplier)
	offsets := make([]float32, len(bias))
	for k := range offsets {
		offsets[k] = offset(bias[k], multipliers[k], o.YZero)
	}
	p := b.problem(cudnn.Forward, geometry, x, o.Y)
	p.Epilogue = intEpilogue(o)
	b.engine(p, cudnn.Preferred, rank, operands{
		cudnn.X: x, cudnn.W: o.W, cudnn.Y: o.Y, cudnn.Scale: o.Multiplier, cudnn.Bias: upload(b, kernels.F32, offsets, len(offsets)),
	})
}

// offset is the one number that cuDNN adds to a channel, for both the folded bias and the output's zero point.
func offset(foldedBias int32, multiplier float32, zero int32) float32 {
	return float32(float64(foldedBias)*float64(multiplier) + float64(zero))
}

// intEpilogue leaves out a ReLU whose floor is the lowest int8, as is usual: saturation does the same.
func intEpilogue(o *kernels.IntConv) cudnn.Epilogue {
	e := cudnn.Epilogue{Scale: true, Bias: true}
	if o.Activation == kernels.ReLU && o.YZero > math.MinInt8 {
		e.ReLU, e.Floor = true, o.YZero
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
	b.replace(&o.X, &o.Y)
	return &o
}

// exactResult fills a stand-in's input with noise, and returns what intconv.cu makes of it.
func (b *builder) exactResult(o *kernels.IntConv) []int8 {
	noise := make([]byte, o.X.Len())
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // never fails
	b.fail(o.X.Buffer.(*buffer).write(0, noise))
	b.fail(b.try(func(trial *builder) { trial.exactIntConv(o) }, func(run func() error) error { return run() }))
	return download[int8](b, o.Y)
}

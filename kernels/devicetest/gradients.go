package devicetest

import (
	"math"
	"testing"

	"pith/kernels"
)

// gradient is a function of some inputs, with ops that claim to differentiate it.
type gradient struct {
	ops []kernels.Op
	// The function is the sum of y·dy.
	y, dy *kernels.Tensor
	// of pairs each input with the tensor that should hold its gradient.
	of [][2]*kernels.Tensor
}

type gradientCase struct {
	name  string
	build func(b *Builder) gradient
}

// nudge is the step of the finite differences. Inputs keep farther than this from every kink.
const nudge = 1.0 / 128

func checkGradient(t *testing.T, device kernels.Device, c gradientCase) {
	var g gradient
	in := prepare(t, device, kernels.FP32, func(b *Builder) []kernels.Op {
		g = c.build(b)
		return g.ops
	})
	defer in.free()
	read := func(tensor *kernels.Tensor) []float32 {
		values, err := kernels.Download[float32](tensor)
		must(t, err)
		return values
	}
	function := func(input *kernels.Tensor, values []float32) (sum float64) {
		must(t, kernels.Upload(input, values))
		in.run(t)
		dy := read(g.dy)
		for i, y := range read(g.y) {
			sum += float64(y) * float64(dy[i])
		}
		return sum
	}
	for n, pair := range g.of {
		input, values := pair[0], read(pair[0])
		function(input, values)
		claimed := read(pair[1])
		typical := rootMeanSquare(decode(kernels.F32, kernels.Cast[uint8](claimed)))
		for _, i := range in.Rand.Perm(len(values))[:min(len(values), 12)] {
			at := values[i]
			values[i] = at + nudge
			above := function(input, values)
			values[i] = at - nudge
			below := function(input, values)
			values[i] = at
			slope := (above - below) / (2 * nudge)
			if !(math.Abs(slope-float64(claimed[i])) <= 2e-3*(math.Abs(slope)+typical)) {
				t.Errorf("input %d, element %d: the gradient is %g, but the slope is %g", n, i, claimed[i], slope)
			}
		}
		must(t, kernels.Upload(input, values))
	}
}

// apart returns distinct values that lie at least four nudges from each other and two from zero.
func apart(b *Builder, shape ...int) *kernels.Tensor {
	order := b.Rand.Perm(kernels.NewTensor(kernels.F32, shape...).Len())
	return b.Fill(kernels.F32, func(i int) float64 { return (float64(order[i]-len(order)/2) + 0.5) * 4 * nudge }, shape...)
}

func gradientCases() []gradientCase {
	cases := []gradientCase{
		{"max pool", maxPoolGradient}, {"average pool", avgPoolGradient}, {"ReLU", reluGradient}, {"loss", lossGradient},
		{"batch norm", func(b *Builder) gradient { return normGradient(b, kernels.Linear) }},
		{"batch norm, add and ReLU", func(b *Builder) gradient { return normGradient(b, kernels.ReLU) }},
	}
	for _, c := range []Conv{
		conv(2, 5, 8, 8, Square(3, 1, 1), 1), conv(2, 6, 3, 5, Square(3, 2, 1), 1), conv(2, 5, 8, 8, Square(3, 2, 1), 8),
		conv(3, 2, 4, 6, Square(2, 1, 0), 1), {Geometry: kernels.Geometry{Window: lopsided, Groups: 2}, N: 2, H: 5, W: 7, C: 4, K: 6},
	} {
		cases = append(cases, gradientCase{"conv/" + c.String(), c.gradient})
	}
	return cases
}

func (c Conv) gradient(b *Builder) gradient {
	xShape, _, yShape := c.shapes()
	x, w, bias, dy := b.Normal(b.Float, xShape...), c.filters(b), b.Normal(kernels.F32, c.K), b.Normal(b.Float, yShape...)
	y, dx, dw, dBias := b.Like(dy), b.Like(x), b.Like(w), b.Like(bias)
	return gradient{y: y, dy: dy, of: [][2]*kernels.Tensor{{x, dx}, {w, dw}, {bias, dBias}}, ops: []kernels.Op{
		&kernels.Conv{Geometry: c.Geometry, X: x, W: w, Bias: bias, Y: y},
		&kernels.ConvGradInput{Geometry: c.Geometry, DY: dy, W: w, DX: dx},
		&kernels.ConvGradFilter{Geometry: c.Geometry, X: x, DY: dy, DW: dw},
		&kernels.ChannelSum{X: dy, Sum: dBias},
	}}
}

var overlapping = pool{Square(3, 2, 1), []int{1, 5, 4, 8}}

func maxPoolGradient(b *Builder) gradient {
	p := overlapping
	x, dy := apart(b, p.x...), b.Normal(b.Float, p.y()...)
	y, dx, argmax := b.Like(dy), b.Like(x), b.Empty(kernels.U8, p.y()...)
	return gradient{y: y, dy: dy, of: [][2]*kernels.Tensor{{x, dx}}, ops: []kernels.Op{
		&kernels.MaxPool{Window: p.window, X: x, Y: y, Argmax: argmax},
		&kernels.MaxPoolGrad{Window: p.window, DY: dy, Argmax: argmax, DX: dx},
	}}
}

func avgPoolGradient(b *Builder) gradient {
	p := overlapping
	x, dy := b.Normal(b.Float, p.x...), b.Normal(b.Float, p.y()...)
	y, dx := b.Like(dy), b.Like(x)
	return gradient{y: y, dy: dy, of: [][2]*kernels.Tensor{{x, dx}}, ops: []kernels.Op{
		&kernels.AvgPool{Window: p.window, X: x, Y: y},
		&kernels.AvgPoolGrad{Window: p.window, DY: dy, DX: dx},
	}}
}

func reluGradient(b *Builder) gradient {
	x, dy := apart(b, 2, 2, 2, 8), b.Normal(b.Float, 2, 2, 2, 8)
	y, dx := b.Like(x), b.Like(x)
	return gradient{y: y, dy: dy, of: [][2]*kernels.Tensor{{x, dx}}, ops: []kernels.Op{
		&kernels.Add{Activation: kernels.ReLU, A: x, Y: y},
		&kernels.ReLUGrad{Y: y, DY: dy, DX: dx},
	}}
}

func lossGradient(b *Builder) gradient {
	const batch = 4
	logits, scores := b.Normal(b.Float, batch, 1, 1, 8), b.Empty(kernels.F32, batch, kernels.ScoreLen)
	meanLoss := b.Fill(kernels.F32, func(i int) float64 {
		if i%kernels.ScoreLen == kernels.ScoreLoss {
			return 1.0 / batch
		}
		return 0
	}, scores.Shape...)
	dLogits := b.Like(logits)
	return gradient{y: scores, dy: meanLoss, of: [][2]*kernels.Tensor{{logits, dLogits}}, ops: []kernels.Op{
		&kernels.SoftmaxLoss{Classes: 6, Smoothing: 0.1, Logits: logits, Targets: b.Whole(kernels.I32, 0, 5, batch), Scores: scores, DLogits: dLogits},
	}}
}

func normGradient(b *Builder, activation kernels.Activation) gradient {
	shape := []int{3, 2, 3, 8}
	x, dy, affine := b.Normal(b.Float, shape...), b.Normal(b.Float, shape...), b.Between(kernels.F32, -1, 1, 2, 8)
	stats, y, dx, dAffine := b.Like(affine), b.Like(x), b.Like(x), b.Like(affine)
	forward := &kernels.Normalize{Activation: activation, X: x, Stats: stats, Affine: affine, Y: y}
	sums := &kernels.NormalizeGradSums{X: x, Stats: stats, DY: dy, DAffine: dAffine}
	back := &kernels.NormalizeGradInput{X: x, Stats: stats, Affine: affine, DY: dy, DAffine: dAffine, DX: dx}
	g := gradient{y: y, dy: dy, of: [][2]*kernels.Tensor{{x, dx}, {affine, dAffine}}, ops: []kernels.Op{
		&kernels.Moments{Epsilon: 1e-5, X: x, Stats: stats}, forward, sums, back,
	}}
	if activation == kernels.ReLU {
		// The residual outweighs the rest, so it alone decides which values pass.
		forward.Residual = b.Fill(b.Float, func(int) float64 { return float64(12*b.Rand.IntN(2) - 6) }, shape...)
		sums.Y, sums.G = y, b.Like(x)
		back.DY = sums.G
		g.of = append(g.of, [2]*kernels.Tensor{forward.Residual, sums.G})
	}
	return g
}

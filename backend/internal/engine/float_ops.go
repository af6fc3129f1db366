package engine

import (
	"slices"

	"pith/kernels"
)

// Each function here adds a float layer to the graph, with the rule for its gradients.

// conv takes x, the filters, and perhaps a bias.
func (g *graph) conv(geometry kernels.Geometry, shape []int, inputs ...node) node {
	return g.apply(op{
		name: "conv",
		kernel: func(in tensors, y *kernels.Tensor) kernels.Op {
			return &kernels.Conv{Geometry: geometry, X: in[0], W: in[1], Bias: append(in, nil)[2], Y: y}
		},
		wrt: len(inputs),
		gradients: func(in []node, _, dy node) []node {
			x, w, grads := in[0], in[1], make([]node, len(in))
			g.taps[w] = tap{x, dy}
			if len(in) > 2 {
				grads[2] = g.apply(op{name: "bias gradient", kernel: func(in tensors, sum *kernels.Tensor) kernels.Op {
					return &kernels.ChannelSum{X: in[0], Sum: sum}
				}}, g.like(in[2]), dy)
			}
			grads[1] = g.apply(op{name: "filter gradient", kernel: func(in tensors, dw *kernels.Tensor) kernels.Op {
				return &kernels.ConvGradFilter{Geometry: geometry, X: in[0], DY: in[1], DW: dw}
			}}, g.like(w), x, dy)
			grads[0] = g.apply(op{name: "conv gradient", kernel: func(in tensors, dx *kernels.Tensor) kernels.Op {
				return &kernels.ConvGradInput{Geometry: geometry, DY: in[0], W: in[1], DX: dx}
			}}, g.like(x), dy, w)
			return grads
		},
	}, kernels.NewTensor(g.tensor(inputs[0]).Type, shape...), inputs...)
}

func (g *graph) moments(epsilon, momentum float32, x, running node) node {
	return g.apply(op{name: "moments", kernel: func(in tensors, stats *kernels.Tensor) kernels.Op {
		return &kernels.Moments{Epsilon: epsilon, Momentum: momentum, X: in[0], Running: in[1], Stats: stats}
	}}, g.like(running), x, running)
}

// normalize gives x the whole of its gradient, including what flows through the batch's own stats.
// If the stats are not those of x alone, through turns the affine's gradient into the (2,C) sums that do flow through them.
func (g *graph) normalize(x, affine, stats node, through func(node) node) node {
	return g.apply(op{
		name: "normalize",
		kernel: func(in tensors, y *kernels.Tensor) kernels.Op {
			return &kernels.Normalize{X: in[0], Affine: in[1], Stats: in[2], Y: y}
		},
		wrt: 2,
		gradients: func(_ []node, _, dy node) []node {
			dAffine := g.apply(op{name: "affine gradient", kernel: func(in tensors, sums *kernels.Tensor) kernels.Op {
				return &kernels.NormalizeGradSums{X: in[0], Stats: in[1], DY: in[2], DAffine: sums}
			}}, g.like(affine), x, stats, dy)
			sums := dAffine
			if through != nil {
				sums = through(dAffine)
			}
			dx := g.apply(op{name: "normalize gradient", kernel: func(in tensors, dx *kernels.Tensor) kernels.Op {
				return &kernels.NormalizeGradInput{X: in[0], Stats: in[1], Affine: in[2], DY: in[3], DAffine: in[4], DX: dx}
			}}, g.like(x), x, stats, affine, dy, sums)
			return []node{dx, dAffine}
		},
	}, g.like(x), x, affine, stats)
}

func (g *graph) relu(x node) node {
	return g.apply(op{
		name: "relu",
		kernel: func(in tensors, y *kernels.Tensor) kernels.Op {
			return &kernels.Add{Activation: kernels.ReLU, A: in[0], Y: y}
		},
		wrt: 1,
		gradients: func(_ []node, y, dy node) []node {
			return []node{g.apply(op{name: "relu gradient", kernel: func(in tensors, dx *kernels.Tensor) kernels.Op {
				return &kernels.ReLUGrad{Y: in[0], DY: in[1], DX: dx}
			}}, g.like(x), y, dy)}
		},
	}, g.like(x), x)
}

func sumKernel(in tensors, y *kernels.Tensor) kernels.Op {
	return &kernels.Add{A: in[0], B: in[1], Y: y}
}

func (g *graph) add(a, b node) node {
	return g.apply(op{
		name: "add", kernel: sumKernel,
		wrt: 2, gradients: func(_ []node, _, dy node) []node { return []node{dy, dy} },
	}, g.like(a), a, b)
}

// maxPool works on int8 values too. An op has one result, so the gradient asks for the winners by pooling again,
// and fusion merges the two.
func (g *graph) maxPool(w kernels.Window, shape []int, x node) node {
	return g.apply(op{
		name: "max pool",
		kernel: func(in tensors, y *kernels.Tensor) kernels.Op {
			return &kernels.MaxPool{Window: w, X: in[0], Y: y}
		},
		wrt: 1,
		gradients: func(_ []node, y, dy node) []node {
			argmax := g.apply(op{name: "argmax", kernel: func(in tensors, argmax *kernels.Tensor) kernels.Op {
				return &kernels.MaxPool{Window: w, X: in[0], Y: g.like(y), Argmax: argmax}
			}}, kernels.NewTensor(kernels.U8, shape...), x)
			return []node{g.apply(op{name: "max pool gradient", kernel: func(in tensors, dx *kernels.Tensor) kernels.Op {
				return &kernels.MaxPoolGrad{Window: w, DY: in[0], Argmax: in[1], DX: dx}
			}}, g.like(x), dy, argmax)}
		},
	}, kernels.NewTensor(g.tensor(x).Type, shape...), x)
}

func (g *graph) avgPool(w kernels.Window, shape []int, x node) node {
	return g.apply(op{
		name: "average pool",
		kernel: func(in tensors, y *kernels.Tensor) kernels.Op {
			return &kernels.AvgPool{Window: w, X: in[0], Y: y}
		},
		wrt: 1,
		gradients: func(_ []node, _, dy node) []node {
			return []node{g.apply(op{name: "average pool gradient", kernel: func(in tensors, dx *kernels.Tensor) kernels.Op {
				return &kernels.AvgPoolGrad{Window: w, DY: in[0], DX: dx}
			}}, g.like(x), dy)}
		},
	}, kernels.NewTensor(g.tensor(x).Type, shape...), x)
}

// loss returns each image's scores. Its gradient is that of a share of the mean loss, and is merged with it as
// maxPool's is. With a scale, the gradient is multiplied by it before it is rounded to the type of the logits.
func (g *graph) loss(classes int, smoothing, share float32, scale, logits, targets node) node {
	if scale != nil {
		logits = g.convert(logits, kernels.F32)
	}
	shape := []int{g.tensor(targets).Len(), kernels.ScoreLen}
	kernel := func(in tensors, scores, dLogits *kernels.Tensor) kernels.Op {
		return &kernels.SoftmaxLoss{Classes: classes, Smoothing: smoothing, Logits: in[0], Targets: in[1], Scores: scores, DLogits: dLogits}
	}
	return g.apply(op{
		name:   "loss",
		kernel: func(in tensors, scores *kernels.Tensor) kernels.Op { return kernel(in, scores, nil) },
		wrt:    1,
		gradients: func(in []node, scores, _ node) []node {
			dLogits := g.times(share, g.apply(op{name: "loss gradient", kernel: func(in tensors, dLogits *kernels.Tensor) kernels.Op {
				return kernel(in, g.like(scores), dLogits)
			}}, g.like(logits), slices.Clone(in)...))
			if scale != nil {
				dLogits = g.combine(kernels.Times, dLogits, scale)
			}
			return []node{dLogits}
		},
	}, kernels.NewTensor(kernels.F32, shape...), logits, targets)
}

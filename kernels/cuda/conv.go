//go:build pith_cuda

package cuda

import (
	"fmt"
	"math"

	"pith/kernels"
	"pith/kernels/cuda/internal/cudnn"
	"pith/kernels/cuda/internal/source"
)

// fusedEngines is how many engines are timed for a fused graph. Each must be compiled first.
const fusedEngines = 2

// plainEngines returns how many ready-made engines are timed. A small layer gets more: each takes only
// microseconds, and for narrow ones the head of cuDNN's list is a dozen variants of a single engine.
func plainEngines(p cudnn.Problem) int {
	size := p.Positions(kernels.Size{H: p.Input[1], W: p.Input[2]})
	if p.Input[0]*size.H*size.W*p.Outputs*p.Size.H*p.Size.W*p.Input[3]/p.Groups < 1<<30 {
		return 24
	}
	return 10
}

// operands gives cuDNN's operands their tensors. Nil ones are absent.
type operands map[cudnn.Operand]*kernels.Tensor

// problem describes a pass of the convolution from x to y.
func (b *builder) problem(pass cudnn.Pass, g kernels.Geometry, x, y *kernels.Tensor) cudnn.Problem {
	n, h, w, c := x.NHWC()
	if g.Size == (kernels.Size{H: h, W: w}) && g.Pad == (kernels.Insets{}) && g.Groups == 1 {
		// A dense layer. The same bytes are a single pixel under a 1×1 window, which cuDNN runs as a matrix product.
		g.Window, h, w, c = pointWindow, 1, 1, h*w*c
	}
	return cudnn.Problem{
		Pass: pass, Geometry: g, Type: x.Type, TF32: b.options.TF32 && x.Type == kernels.F32,
		Input: [4]int{n, h, w, c}, Outputs: y.Channels(),
	}
}

var pointWindow = kernels.Window{Size: kernels.Size{H: 1, W: 1}, Stride: kernels.Size{H: 1, W: 1}}

// engine adds a run of one of cuDNN's engines.
func (b *builder) engine(p cudnn.Problem, tier cudnn.Tier, rank int, tensors operands) {
	if b.err != nil {
		return
	}
	s := &b.device.streams[b.stream]
	if s.searches[p] == nil {
		s.searches[p] = s.handle.Search(p)
	}
	var plan *cudnn.Plan
	if plan, b.err = s.searches[p].Plan(tier, rank); b.err != nil {
		return
	}
	if plan.Workspace > b.device.policy.workspace {
		b.err = fmt.Errorf("the engine needs a workspace of %d bytes", plan.Workspace)
		return
	}
	if !b.trial {
		plan.Keep()
	}
	workspace := b.temporary(kernels.U8, plan.Workspace)
	b.launches = append(b.launches, func() error {
		addresses := map[cudnn.Operand]uintptr{}
		for operand, t := range tensors {
			if t != nil {
				addresses[operand] = address(t)
			}
		}
		return plan.Execute(addresses, address(workspace))
	})
}

// floatRoutes returns the routes that every float convolution has: cuDNN's plain convolution, from its best tier
// that has an engine, and failing all those a kernel of conv.cu.
func floatRoutes[O any](p cudnn.Problem, plain func(*builder, *O, cudnn.Tier, int), direct func(*builder, *O)) []route[O] {
	from := func(tier cudnn.Tier) func(*builder, *O, int) {
		return func(b *builder, o *O, rank int) { plain(b, o, tier, rank) }
	}
	return []route[O]{
		{name: "plain", lower: from(cudnn.Preferred), engines: plainEngines(p)},
		{name: "fallback", lower: from(cudnn.Fallback), engines: plainEngines(p), reserve: true},
		{name: "unrepeatable", lower: from(cudnn.Unrepeatable), engines: plainEngines(p), reserve: true},
		{name: "direct", lower: func(b *builder, o *O, _ int) { direct(b, o) }, reserve: true},
	}
}

// direct launches a kernel of conv.cu, with a thread for each value of its result.
func (b *builder) direct(name string, result *kernels.Tensor, g kernels.Geometry, x, y *kernels.Tensor, arguments ...any) {
	shapes := []any{result.Len(), sliding{g.Window, x, y}, x.Channels(), y.Channels(), g.Groups}
	b.launch(scalar(source.Conv, result.Type), name, line(result.Len()), append(shapes, arguments...)...)
}

func (b *builder) conv(op *kernels.Conv) {
	bare := b.problem(cudnn.Forward, op.Geometry, op.X, op.Y)
	whole := bare
	whole.Epilogue = cudnn.Epilogue{Bias: op.Bias != nil, Residual: op.Residual != nil, ReLU: op.Activation != kernels.Linear}
	if op.Activation == kernels.ReLU6 {
		whole.Ceiling = 6
	}

	routes := floatRoutes(bare, func(b *builder, o *kernels.Conv, tier cudnn.Tier, rank int) {
		b.engine(bare, tier, rank, operands{cudnn.X: o.X, cudnn.W: o.W, cudnn.Y: o.Y})
		if whole != bare {
			b.add(o.Y, o.Residual, o.Bias, o.Activation, o.Y)
		}
	}, func(b *builder, o *kernels.Conv) {
		b.direct("conv", o.Y, o.Geometry, o.X, o.Y, o.X, o.W, o.Bias, o.Residual, o.Activation, o.Y)
	})
	if whole != bare && op.Y.Len() >= b.device.policy.fuseFrom {
		routes = append(routes, route[kernels.Conv]{
			name: "fused", engines: fusedEngines, doubtful: whole.ReLU,
			lower: func(b *builder, o *kernels.Conv, rank int) {
				b.engine(whole, cudnn.Preferred, rank,
					operands{cudnn.X: o.X, cudnn.W: o.W, cudnn.Bias: o.Bias, cudnn.Residual: o.Residual, cudnn.Y: o.Y})
			},
		})
	}
	contest[kernels.Conv]{
		key: fmt.Sprintf("%+v", whole), routes: routes, check: keepsNaN,
		standIn: func(stage *builder) *kernels.Conv {
			o := *op
			stage.replace(&o.X, &o.W, &o.Bias, &o.Residual, &o.Y)
			return &o
		},
	}.choose(b, op)
}

func (b *builder) convGradInput(op *kernels.ConvGradInput) {
	p := b.problem(cudnn.GradInput, op.Geometry, op.DX, op.DY)
	inPlace := address(op.Addend) == address(op.DX)

	routes := floatRoutes(p, func(b *builder, o *kernels.ConvGradInput, tier cudnn.Tier, rank int) {
		gradient := o.DX
		if inPlace {
			gradient = b.temporary(o.DX.Type, o.DX.Shape...)
		}
		b.engine(p, tier, rank, operands{cudnn.X: gradient, cudnn.W: o.W, cudnn.Y: o.DY})
		if o.Addend != nil {
			b.add(gradient, o.Addend, nil, kernels.Linear, o.DX)
		}
	}, func(b *builder, o *kernels.ConvGradInput) {
		b.direct("conv_grad_input", o.DX, o.Geometry, o.DX, o.DY, o.DY, o.W, o.Addend, o.DX)
	})
	if inPlace {
		// This saves two passes over memory, but not every fast engine can do it.
		accumulating := p
		accumulating.Accumulate = true
		routes = append(routes, route[kernels.ConvGradInput]{
			name: "fused", engines: plainEngines(p),
			lower: func(b *builder, o *kernels.ConvGradInput, rank int) {
				b.engine(accumulating, cudnn.Preferred, rank, operands{cudnn.X: o.DX, cudnn.W: o.W, cudnn.Y: o.DY})
			},
		})
	}
	contest[kernels.ConvGradInput]{
		key: fmt.Sprintf("%+v, addend %t", p, op.Addend != nil), routes: routes,
		standIn: func(stage *builder) *kernels.ConvGradInput {
			o := *op
			if stage.replace(&o.DY, &o.W, &o.DX); inPlace {
				o.Addend = o.DX
			} else {
				stage.replace(&o.Addend)
			}
			return &o
		},
	}.choose(b, op)
}

func (b *builder) convGradFilter(op *kernels.ConvGradFilter) {
	p := b.problem(cudnn.GradFilter, op.Geometry, op.X, op.DY)
	contest[kernels.ConvGradFilter]{
		key: fmt.Sprintf("%+v", p),
		routes: floatRoutes(p, func(b *builder, o *kernels.ConvGradFilter, tier cudnn.Tier, rank int) {
			b.engine(p, tier, rank, operands{cudnn.X: o.X, cudnn.W: o.DW, cudnn.Y: o.DY})
		}, func(b *builder, o *kernels.ConvGradFilter) {
			b.direct("conv_grad_filter", o.DW, o.Geometry, o.X, o.DY, o.X.Shape[0], o.X, o.DY, o.DW)
		}),
		standIn: func(stage *builder) *kernels.ConvGradFilter {
			o := *op
			stage.replace(&o.X, &o.DY, &o.DW)
			return &o
		},
	}.choose(b, op)
}

// replace swaps each tensor that is present for one of the builder's own, with every bit set. As a float that is NaN.
func (b *builder) replace(tensors ...**kernels.Tensor) {
	for _, t := range tensors {
		if *t != nil {
			*t = b.own((*t).Type, (*t).Shape...)
			b.fill(*t, 0xff)
		}
	}
}

func (b *builder) fill(t *kernels.Tensor, value byte) {
	if b.err == nil {
		b.err = b.device.fill(t, value)
	}
}

// keepsNaN checks a fused ReLU on a stand-in's NaN inputs. Some engines turn NaN into 0, which would hide that a
// model has gone wrong. It looks at the middle of the first image, away from any padding.
func keepsNaN(stage *builder, o *kernels.Conv, run func() error) bool {
	if stage.fill(o.Y, 0); stage.err != nil || run() != nil {
		return false
	}
	_, height, width, channels := o.Y.NHWC()
	middle := &kernels.Tensor{Type: o.Y.Type, Buffer: o.Y.Buffer, Offset: (height/2*width + width/2) * channels * o.Y.Type.Size()}
	if middle.Type.Half() {
		return math.IsNaN(float64(middle.Type.Widen(download[uint16](stage, middle)[0])))
	}
	return math.IsNaN(float64(download[float32](stage, middle)[0]))
}

//go:build pith_cuda

package cuda

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"unsafe"

	"pith/kernels"
	"pith/kernels/cuda/internal/capture"
	"pith/kernels/cuda/internal/nccl"
	"pith/kernels/cuda/internal/schedule"
	"pith/kernels/cuda/internal/source"
)

// builder turns ops into launches, and owns the memory that they need besides their operands. It keeps the first
// error that it meets, so the functions that lower ops return none.
type builder struct {
	device  *device
	options kernels.Options
	err     error
	// trial is set when the launches will be timed and thrown away.
	trial bool

	// These describe the op being lowered.
	stream   int
	launches []func() error
	used     int // bytes of the workspace

	// comm is what the collectives so far use, if there are any.
	comm *nccl.Comm
	// launched counts the launches of all ops so far.
	launched int
	// lookups find the kernels of all launches so far, once their modules have been compiled.
	lookups []func() error
	// scratch stands for each stream's workspace, whose size and address are known only after the last op.
	scratch    [schedule.Streams]buffer
	workspaces []*workspace
	buffers    []*buffer
}

func (d *device) newBuilder(options kernels.Options) *builder {
	return &builder{device: d, options: options}
}

// lower adds the launches of an op.
func (b *builder) lower(op kernels.Op) {
	switch o := op.(type) {
	case *kernels.Conv:
		b.conv(o)
	case *kernels.ConvGradInput:
		b.convGradInput(o)
	case *kernels.ConvGradFilter:
		b.convGradFilter(o)
	case *kernels.IntConv:
		b.intConv(o)

	case *kernels.ChannelSum:
		b.sumRows(source.Sums, "channel_sum", o.X, o.Sum)
	case *kernels.Moments:
		b.moments(o)
	case *kernels.Normalize:
		b.normalize(o)
	case *kernels.NormalizeGradSums:
		b.bundled(o.X, o.Mask)
		b.sumRows(source.NormGrad, "normalize_grad_sums", o.X, o.Stats, o.DY, o.Y, o.Mask, o.G, o.DAffine)
	case *kernels.NormalizeGradInput:
		b.bundled(o.X, o.Mask)
		b.eachRow(source.NormGrad, "normalize_grad_input", o.X, o.Stats, o.Affine, o.DY, o.Mask, o.DAffine, o.DX)
	case *kernels.NormalizePool:
		b.eachPixel(source.NormPool, "normalize_pool", o.Y, sliding{o.Window, o.X, o.Y}, o.X, o.Stats, o.Affine, o.Y, o.Argmax, o.Winners)
	case *kernels.NormalizePoolGrad:
		b.eachRow(source.NormPool, "normalize_pool_grad", o.X, sliding{o.Window, o.X, o.DY}, o.Stats, o.Affine, o.DY, o.Argmax, o.DAffine, o.DX)

	case *kernels.Add:
		b.add(o.A, o.B, nil, o.Activation, o.Y)
	case *kernels.ReLUGrad:
		b.eachValue(source.Elementwise, "relu_grad", o.DX, o.Y, o.DY, o.DX)
	case *kernels.IntAdd:
		b.eachValue(source.Integer, "int_add", o.Y, o.A, o.Y, o)
	case *kernels.Quantize:
		b.eachValue(source.Integer, "quantize", o.Y, o.X, o.Scale, o.Zero, o.Y)
	case *kernels.Dequantize:
		b.eachValue(source.Integer, "dequantize", o.X, o.X, o.Scale, o.Zero, o.Y)

	case *kernels.MaxPool:
		b.eachPixel(source.Pool, "max_pool", o.Y, sliding{o.Window, o.X, o.Y}, o.X, o.Y, o.Argmax)
	case *kernels.MaxPoolGrad:
		b.eachPixel(source.Pool, "max_pool_grad", o.DX, sliding{o.Window, o.DX, o.DY}, o.DY, o.Argmax, o.DX)
	case *kernels.AvgPool:
		b.eachPixel(source.Pool, "avg_pool", o.Y, sliding{o.Window, o.X, o.Y}, o.X, o.Y)
	case *kernels.AvgPoolGrad:
		b.eachPixel(source.Pool, "avg_pool_grad", o.DX, sliding{o.Window, o.DX, o.DY}, o.DY, o.DX)
	case *kernels.IntAvgPool:
		b.eachPixel(source.Integer, "int_avg_pool", o.Y, sliding{o.Window, o.X, o.Y}, o.X, o.XZero, o.Multiplier, o.YZero, o.Y)

	case *kernels.SoftmaxLoss:
		b.softmaxLoss(o)
	case *kernels.Tick:
		b.launch(scalar(source.Step, kernels.F32), "tick", line(warp), o.Scores.Shape[0], o.Scores, o.Clock, o.Log)
	default:
		if !b.lowerGeneral(op) && !b.lowerAugment(op) && !b.lowerOptim(op) && !b.lowerFake(op) && !b.lowerShared(op) {
			b.fail(fmt.Errorf("the CUDA device has no op %T", op))
		}
	}
}

func (b *builder) fail(err error) {
	if b.err == nil {
		b.err = err
	}
}

// collect calls lower, and returns the function that puts the launches it added on a stream.
// That function may be called after link.
func (b *builder) collect(stream int, lower func()) func() error {
	b.stream, b.launches, b.used = stream, nil, 0
	lower()
	launches := b.launches
	b.launched += len(launches)
	return func() error {
		for _, launch := range launches {
			if err := launch(); err != nil {
				return err
			}
		}
		return nil
	}
}

// sliding is a window with its input and output. A kernel receives it as WINDOW_ARGUMENTS.
type sliding struct {
	kernels.Window
	x, y *kernels.Tensor
}

// launch adds a run of a kernel. The arguments must match its declaration.
func (b *builder) launch(m source.Module, name string, g grid, arguments ...any) {
	if b.err != nil || g.blocks.x*g.blocks.y == 0 {
		return
	}
	b.device.want(m, false)
	var handle uintptr
	b.lookups = append(b.lookups, func() error {
		function, err := b.device.function(m, name)
		handle = *(*uintptr)(unsafe.Pointer(&function)) // a cu.Function is its CUfunction
		return err
	})
	driver, s := b.device.driver, b.device.streams[b.stream].raw()
	blocks, threads := capture.Extent{X: g.blocks.x, Y: g.blocks.y}, capture.Extent{X: g.threads.x, Y: g.threads.y}
	b.launches = append(b.launches, func() error { return driver.Launch(name, handle, s, blocks, threads, encode(arguments)) })
}

// encode widens each argument to a word of 8 bytes. The kernel takes as many of those as it declares.
func encode(arguments []any) (words []uint64) {
	for _, argument := range arguments {
		switch v := argument.(type) {
		case *kernels.Tensor:
			words = append(words, uint64(address(v)))
		case int:
			words = append(words, uint64(v))
		case int32:
			words = append(words, uint64(v))
		case float32:
			words = append(words, uint64(math.Float32bits(v)))
		case bool:
			words = append(words, map[bool]uint64{true: 1}[v])
		case kernels.Activation:
			words = append(words, uint64(v))
		case *kernels.IntAdd: // SUM_ARGUMENTS
			v = cmp.Or(v, &kernels.IntAdd{})
			words = append(words, encode([]any{v.AZero, v.AMultiplier, v.B, v.BZero, v.BMultiplier, v.Activation, v.YZero})...)
		case sliding:
			words = append(words, encode([]any{
				v.x.Shape[1], v.x.Shape[2], v.y.Shape[1], v.y.Shape[2],
				v.Size.H, v.Size.W, v.Stride.H, v.Stride.W, v.Pad.Top, v.Pad.Left, v.Gap.H + 1, v.Gap.W + 1,
			})...)
		case sides:
			words = append(words, encode([]any{v[0], v[1], v[2], v[3]})...)
		default:
			panic(fmt.Sprintf("a kernel cannot take a %T", v))
		}
	}
	return words
}

// temporary returns a tensor in the workspace, which lasts until the end of the op.
func (b *builder) temporary(t kernels.DType, shape ...int) *kernels.Tensor {
	scratch := &b.scratch[b.stream]
	tensor := &kernels.Tensor{Type: t, Shape: shape, Buffer: scratch, Offset: b.used}
	b.used += roundUp(max(tensor.Bytes(), 1), kernels.Alignment)
	scratch.size = max(scratch.size, b.used)
	return tensor
}

// link gives the launches their kernels, and the temporaries their memory.
func (b *builder) link() error {
	for _, lookup := range b.lookups {
		if err := lookup(); err != nil {
			return err
		}
	}
	for i := range b.scratch {
		if scratch := &b.scratch[i]; scratch.size > 0 {
			w, err := b.device.borrow(&b.device.streams[i], scratch.size)
			if err != nil {
				return err
			}
			scratch.start, b.workspaces = w.start, append(b.workspaces, w)
		}
	}
	return nil
}

// own returns a tensor that lasts as long as the builder. It has no buffer if the builder has failed.
func (b *builder) own(t kernels.DType, shape ...int) *kernels.Tensor {
	tensor := kernels.NewTensor(t, slices.Clone(shape)...)
	if b.err != nil {
		return tensor
	}
	var memory *buffer
	if memory, b.err = b.device.alloc(tensor.Bytes()); b.err == nil {
		tensor.Buffer, b.buffers = memory, append(b.buffers, memory)
	}
	return tensor
}

// upload returns a tensor of the builder's own that holds the values.
func upload[T kernels.Element](b *builder, t kernels.DType, values []T, shape ...int) *kernels.Tensor {
	tensor := b.own(t, shape...)
	if b.err == nil {
		b.err = tensor.Buffer.(*buffer).write(0, kernels.Cast[uint8](values))
	}
	return tensor
}

// download returns a tensor's values, or zeros if the builder has failed.
func download[T kernels.Element](b *builder, t *kernels.Tensor) []T {
	values := make([]T, t.Len())
	if b.err == nil {
		b.err = t.Buffer.(*buffer).read(t.Offset, kernels.Cast[uint8](values))
	}
	return values
}

func (b *builder) free() {
	for _, w := range b.workspaces {
		w.giveBack()
	}
	for _, memory := range b.buffers {
		memory.free()
	}
	b.workspaces, b.buffers = nil, nil
}

// Package reference defines every op in plain Go. It is slow on purpose: each op is the loop from the textbook, in
// float64, and the fast devices are tested against it.
//
// An op loads its operands into fresh lists, computes, and stores its results, so it never matters here whether an
// output shares memory with an input.
package reference

import (
	"fmt"

	"pith/kernels"
	"pith/kernels/host"
)

// New returns the reference device.
func New() kernels.Device { return device{} }

type device struct{}

func (device) Traits() kernels.Traits {
	return kernels.Traits{
		Name:       "reference",
		Hardware:   "plain Go, 1 thread",
		Precisions: []kernels.Precision{kernels.FP32, kernels.BFloat16, kernels.Float16},
		Pad:        func(channels int, _ kernels.DType, _ bool) int { return channels },
		Fusions:    kernels.AllFusions,
	}
}

func (device) Alloc(bytes int) (kernels.Buffer, error) { return host.Alloc(bytes) }
func (device) Wait() error                             { return nil }
func (device) Close() error                            { return nil }

func (device) Compile(ops []kernels.Op, options kernels.Options) (kernels.Program, error) {
	return program{ops, options.Group}, nil
}

type program struct {
	ops   []kernels.Op
	group kernels.Group
}

func (program) Free() {}

func (p program) Run() error {
	for _, op := range p.ops {
		if err := run(op, p.group); err != nil {
			return err
		}
	}
	return nil
}

func run(op kernels.Op, group kernels.Group) error {
	switch o := op.(type) {
	case kernels.Collective:
		return exchange(o, group)
	case *kernels.MergeMoments:
		mergeMoments(o)
	case *kernels.AdaSum:
		adaSum(o)
	case *kernels.Conv:
		conv(o)
	case *kernels.ConvGradInput:
		convGradInput(o)
	case *kernels.ConvGradFilter:
		convGradFilter(o)
	case *kernels.ChannelSum:
		channelSum(o)
	case *kernels.Add:
		add(o)
	case *kernels.ReLUGrad:
		reluGrad(o)
	case *kernels.MaxPool:
		maxPool(o)
	case *kernels.MaxPoolGrad:
		maxPoolGrad(o)
	case *kernels.AvgPool:
		avgPool(o)
	case *kernels.AvgPoolGrad:
		avgPoolGrad(o)
	case *kernels.Moments:
		moments(o)
	case *kernels.Normalize:
		normalize(o)
	case *kernels.NormalizeGradSums:
		normalizeGradSums(o)
	case *kernels.NormalizeGradInput:
		normalizeGradInput(o)
	case *kernels.NormalizePool:
		normalizePool(o)
	case *kernels.NormalizePoolGrad:
		normalizePoolGrad(o)
	case *kernels.Map:
		mapValues(o)
	case *kernels.MapGrad:
		mapGrad(o)
	case *kernels.Combine:
		combine(o)
	case *kernels.Reduce:
		reduce(o)
	case *kernels.Convert:
		store(o.Y, load(o.X))
	case *kernels.Concat:
		concat(o)
	case *kernels.Route:
		route(o)
	case *kernels.Dropout:
		dropout(o)
	case *kernels.SoftmaxLoss:
		softmaxLoss(o)
	case *kernels.Tick:
		tick(o)
	case *kernels.IntConv:
		intConv(o)
	case *kernels.IntAdd:
		intAdd(o)
	case *kernels.IntAvgPool:
		intAvgPool(o)
	case *kernels.Quantize:
		quantize(o)
	case *kernels.Dequantize:
		dequantize(o)
	default:
		if !runAugment(op) && !runOptim(op) && !runFake(op) {
			return fmt.Errorf("the reference device has no op %T", op)
		}
	}
	return nil
}

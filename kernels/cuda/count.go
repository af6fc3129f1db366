package cuda

import (
	"errors"

	"pith/kernels"
	"pith/kernels/cuda/internal/schedule"
)

// Count is what one run of a program asks of a GPU, worked out from its ops' shapes. Where a large layer has a route
// that fuses its work, it takes that route to win.
type Count struct {
	// Pass is the size of all the convolutions' outputs.
	Pass int64
	// Outside is the bytes that are read and written besides the three tensors of each convolution and of its gradients.
	// An operand counts once, even if a kernel finds it in a cache. Partial sums, which stay there, do not count.
	Outside int64
	// Launches counts each run of one of Pith's kernels, of a collective or of a cuDNN engine, which may have several kernels.
	Launches int
	// FilterGradients counts those ops, and Overlapped the ones that the main stream does not wait for until the next is due.
	FilterGradients, Overlapped int
	// Sent is the bytes that the rank brings to collectives. SentEarly is the part of them that is started before the last
	// convolution, and that the main stream does not wait for until after it.
	Sent, SentEarly int64
}

// Counter is a device that needs no GPU and runs nothing. It has the traits of an sm_90 card, so the engine gives it
// the programs that such a card would get, and it counts them.
type Counter struct {
	// Plain turns off the optional fusions, and the overlap of filter gradients.
	Plain bool
	// Counts holds one for each program that was compiled.
	Counts []Count
}

var errCounter = errors.New("a counter runs nothing")

// Traits implements kernels.Device.
func (c *Counter) Traits() kernels.Traits {
	t := traits("counter", "no hardware", 90)
	if c.Plain {
		t.Fusions, t.Overlaps = 0, false
	}
	return t
}

// Alloc returns a buffer that forgets what is written to it.
func (c *Counter) Alloc(bytes int) (kernels.Buffer, error) { return &nothing{bytes}, nil }

// Compile adds to Counts, and returns a program that cannot run.
func (c *Counter) Compile(ops []kernels.Op, _ kernels.Options) (kernels.Program, error) {
	c.Counts = append(c.Counts, usualThresholds.count(ops))
	return &nothing{}, nil
}

// Wait implements kernels.Device.
func (c *Counter) Wait() error { return nil }

// Close implements kernels.Device.
func (c *Counter) Close() error { return nil }

// nothing is a Counter's buffer or program. It has a size so that each has its own address.
type nothing struct{ bytes int }

func (*nothing) Write(int, []byte) error { return nil }
func (*nothing) Read(int, []byte) error  { return errCounter }
func (*nothing) Run() error              { return errCounter }
func (*nothing) Free()                   {}

func (t thresholds) count(ops []kernels.Op) (c Count) {
	running := schedule.None
	sent := make([]int64, len(ops)) // by the end of each op
	var awaited int64
	for i, slot := range schedule.Plan(ops) {
		t.add(&c, ops[i])
		if after := slot.After[schedule.Exchange]; after != schedule.None && slot.Stream == schedule.Main {
			awaited = sent[after]
		}
		if sent[i] = c.Sent; kernels.WorkOf(ops[i]).MACs > 0 {
			c.SentEarly = c.Sent - awaited
		}
		if slot.Stream == schedule.Side {
			c.FilterGradients, c.Overlapped, running = c.FilterGradients+1, c.Overlapped+1, i
		} else if running != schedule.None && slot.Stream == schedule.Main && slot.After[schedule.Side] == running {
			c.Overlapped--
		}
	}
	return c
}

// add counts one op.
func (t thresholds) add(c *Count, op kernels.Op) {
	size := func(t *kernels.Tensor) int64 {
		if t == nil {
			return 0
		}
		return int64(t.Bytes())
	}
	// again is a launch that reads a convolution's result, and writes it once more.
	again := func(result *kernels.Tensor) { c.Launches, c.Outside = c.Launches+1, c.Outside+2*size(result) }
	c.Launches += 1 + laterLaunches(op)
	switch o := op.(type) {
	case *kernels.Conv:
		c.Pass, c.Outside = c.Pass+size(o.Y), c.Outside+size(o.Bias)+size(o.Residual)
		if (o.Bias != nil || o.Residual != nil || o.Activation != kernels.Linear) && o.Y.Len() < t.fuseFrom {
			again(o.Y)
		}
	case *kernels.ConvGradInput:
		if c.Outside += size(o.Addend); o.Addend != nil && (o.Addend.Buffer != o.DX.Buffer || o.Addend.Offset != o.DX.Offset) {
			again(o.DX)
		}
	case *kernels.ConvGradFilter:
	case kernels.Collective:
		reads, _ := o.Operands()
		c.Sent += size(reads[0])
	case *kernels.IntConv:
		if c.Pass += size(o.Y); o.Then != nil {
			c.Outside += size(o.Then.B)
		}
		if shape := copyShape(o); shape != nil && t.suitsTensorCores(o) {
			c.Launches, c.Outside = c.Launches+1, c.Outside+2*size(kernels.NewTensor(kernels.I8, shape...))
		}
	default:
		c.Outside += kernels.WorkOf(op).Bytes
	}
}

// laterLaunches returns how many launches an op has after its first, apart from those of convolutions.
func laterLaunches(op kernels.Op) int {
	switch o := op.(type) {
	case *kernels.Augment, *kernels.LARS:
		return 2
	case *kernels.Adam, *kernels.Accumulate, *kernels.Precondition, *kernels.Tie:
		return 1
	case *kernels.AdaSum:
		return 2*adaSumRounds(o) - 1
	case *kernels.Observe:
		if o.X.Len() > smallPeak {
			return 1
		}
	}
	return 0
}

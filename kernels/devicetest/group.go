package devicetest

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"testing"

	"pith/kernels"
	"pith/kernels/grouptest"
)

// RunGroup checks the ops that serve several ranks, in groups of each of the sizes. Each rank opens a device of its own.
func RunGroup(t *testing.T, sizes []int, open func() kernels.Device) {
	device := open()
	defer device.Close()
	runCases(t, device, kernels.FP32, shareCases())
	for _, size := range sizes {
		t.Run(fmt.Sprint(size, " ranks"), func(t *testing.T) {
			grouptest.Run(size, func(group kernels.Group) {
				device := open()
				defer device.Close()
				CheckRank(aside{t}, device, group)
			})
		})
	}
}

// CheckRank is one rank's part of RunGroup, for ranks that are processes.
func CheckRank(t T, device kernels.Device, group kernels.Group) {
	if joiner, ok := device.(kernels.Joiner); ok {
		must(t, joiner.Join(group))
	}
	checkCollectives(t, device, group)
}

// aside is a test on another goroutine than its own.
type aside struct{ *testing.T }

func (t aside) Fatalf(format string, args ...any) {
	t.Helper()
	t.Errorf(format, args...)
	runtime.Goexit()
}

// checkCollectives exchanges whole numbers, whose sums are exact. The ops between the collectives read and overwrite
// their operands at once, which a device that does not wait gets wrong.
func checkCollectives(t T, device kernels.Device, group kernels.Group) {
	const n = 1000
	size, rank := group.Size(), group.Rank()
	sum := size * (size + 1) / 2
	// Element i of a rank's tensor starts as i times the rank's number from 1. Each result is a multiple of i too.
	factors := map[*kernels.Tensor][]int{}
	in := prepare(t, device, kernels.FP32, func(b *Builder) []kernels.Op {
		b.group = group
		own := func() *kernels.Tensor {
			return b.Fill(kernels.F32, func(i int) float64 { return float64(i * (rank + 1)) }, 1, 1, 1, n)
		}
		double := func(x, y *kernels.Tensor) kernels.Op {
			return &kernels.Map{Function: kernels.Function{Kind: kernels.Line, Alpha: 2}, X: x, Y: y}
		}
		x, inPlace, collected, sent, last := own(), own(), own(), own(), own()
		summed, doubled, gathered := b.Like(x), b.Like(x), b.Empty(kernels.F32, size, n)
		factors[x], factors[summed], factors[inPlace], factors[doubled] = []int{2 * (rank + 1)}, []int{sum}, []int{sum}, []int{2 * sum}
		factors[collected], factors[sent], factors[last] = []int{rank + 1}, []int{2}, []int{sum * size}
		if rank == 0 {
			factors[collected] = []int{sum}
		}
		for r := range size {
			factors[gathered] = append(factors[gathered], 2*(r+1))
		}
		return []kernels.Op{
			&kernels.AllReduce{X: inPlace, Y: inPlace},
			&kernels.AllReduce{X: x, Y: summed},
			double(x, b.alias(x)),
			&kernels.Collect{X: collected},
			double(b.alias(inPlace), doubled),
			&kernels.AllGather{X: x, Y: gathered},
			&kernels.Broadcast{X: sent},
			double(sent, b.alias(sent)),
			&kernels.AllReduce{X: last, Y: last},
			&kernels.AllReduce{X: last, Y: last},
		}
	})
	defer in.free()
	for range 2 {
		must(t, in.buffer.Write(0, in.memory))
		in.run(t)
		want := slices.Clone(in.memory)
		for tensor, rows := range factors {
			for i := range tensor.Len() {
				kernels.Cast[float32](want[tensor.Offset:])[i] = float32(i % n * rows[i/n])
			}
		}
		for i, got := range in.snapshot(t) {
			if got != want[i] {
				t.Fatalf("byte %d is wrong on rank %d", i, rank)
			}
		}
	}
}

// shareCases has the ops that work on shares of a batch, and exchange nothing themselves.
func shareCases() []Case {
	cases := []Case{{"dropout of a share", func(b *Builder) (ops []kernels.Op) {
		for _, first := range []uint32{1, 37 * 3, 1 << 14, math.MaxUint32 - 99} {
			x := b.Normal(b.Float, 9, 8, 8, 37)
			ops = append(ops, &kernels.Dropout{Rate: 0.4, Key: 5, First: first, X: x, Clock: b.List(kernels.I32, 0, 1), Y: b.Like(x)})
		}
		return ops
	}}}
	for _, size := range [][4]int{{1, 4, 9, 16}, {3, 8, 1, 5}, {4, 2, 6, 300}, {2, 1, 1, 8}} {
		ranks, images, pixels, channels := size[0], size[1], size[2], size[3]
		cases = append(cases, Case{fmt.Sprint("merge moments/", size), func(b *Builder) []kernels.Op {
			shares := b.Fill(kernels.F32, func(i int) float64 {
				if i/(2*channels) >= images { // a rank without images
					return math.NaN()
				}
				return []float64{100 + b.Rand.NormFloat64(), 0.5 + b.Rand.Float64()}[i/channels%2]
			}, ranks, 2, channels)
			running := b.Between(kernels.F32, 0.5, 2, 2, channels)
			return []kernels.Op{
				&kernels.MergeMoments{Epsilon: 0.1, Momentum: 0.25, Images: images, Pixels: pixels, Shares: shares, Stats: b.Like(running), Running: running},
				&kernels.MergeMoments{Epsilon: 0.1, Images: images, Pixels: pixels, Shares: shares, Stats: b.Like(running)},
			}
		}})
	}
	for _, ranks := range []int{1, 2, 3, 7} {
		cases = append(cases, Case{fmt.Sprint("adasum/", ranks), func(b *Builder) []kernels.Op {
			const n = 40_000
			before := func(i int) float64 { return float64(i % n % 7) }
			// The changes have a part in common. In the first stretch there are none.
			proposed := b.Fill(kernels.F32, func(i int) float64 {
				if i%n < 5 {
					return before(i)
				}
				return before(i) + math.Sin(float64(i%n)) + b.Rand.NormFloat64()*float64(1+i/n)/2
			}, ranks, n)
			return []kernels.Op{&kernels.AdaSum{
				Starts: constant(b.List(kernels.I32, 0, 5, 6, 130, n-100, n)), Before: b.Fill(kernels.F32, before, n), Proposed: proposed, Weights: b.Empty(kernels.F32, n),
			}}
		}})
	}
	return cases
}

package schedule

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"pith/kernels"
)

// memory is a buffer whose cells are numbers, one for each byte.
type memory struct {
	kernels.Buffer
	cells [12]int
}

func at(m *memory, offset, bytes int) *kernels.Tensor {
	return &kernels.Tensor{Type: kernels.U8, Shape: []int{bytes}, Buffer: m, Offset: offset}
}

// run stands in for op i: it writes a hash of i and of all that it reads.
func run(i int, op kernels.Op) {
	cells := func(t *kernels.Tensor) []int {
		if t == nil {
			return nil
		}
		return t.Buffer.(*memory).cells[t.Offset:][:t.Bytes()]
	}
	reads, writes := op.Operands()
	hash := i + 1
	for _, t := range reads {
		for _, cell := range cells(t) {
			hash = hash*1_000_003 + cell
		}
	}
	for _, t := range writes {
		for j := range cells(t) {
			cells(t)[j] = hash
		}
	}
}

func TestEveryOrderThatAPlanAllowsGivesTheSameResult(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		buffers := []*memory{{}, {}}
		tensor := func() *kernels.Tensor {
			return at(buffers[rapid.IntRange(0, 1).Draw(t, "buffer")], rapid.IntRange(0, 9).Draw(t, "offset"), rapid.IntRange(1, 3).Draw(t, "bytes"))
		}
		ops := make([]kernels.Op, rapid.IntRange(0, 24).Draw(t, "ops"))
		for i := range ops {
			x, y := tensor(), tensor()
			ops[i] = []kernels.Op{
				&kernels.Add{A: x, Y: y}, &kernels.ConvGradFilter{X: x, DY: tensor(), DW: y}, &kernels.Convert{X: x, Y: y}, &kernels.AllReduce{X: x, Y: y},
			}[rapid.IntRange(0, 3).Draw(t, "kind")]
			run(i, ops[i])
		}
		want := []memory{*buffers[0], *buffers[1]}
		*buffers[0], *buffers[1] = memory{}, memory{}

		slots, done := Plan(ops), make([]bool, len(ops))
		next := func(stream int) int {
			for i, slot := range slots {
				if slot.Stream == stream && !done[i] {
					if !slices.ContainsFunc(slot.After[:], func(j int) bool { return j != None && !done[j] }) {
						return i
					}
					break
				}
			}
			return None
		}
		for range ops {
			ready := slices.DeleteFunc([]int{next(Main), next(Side), next(Exchange)}, func(i int) bool { return i == None })
			if len(ready) == 0 {
				t.Fatalf("the streams wait for each other: %v", slots)
			}
			i := rapid.SampledFrom(ready).Draw(t, "next")
			run(i, ops[i])
			done[i] = true
		}
		if got := []memory{*buffers[0], *buffers[1]}; !slices.Equal(got, want) {
			t.Fatalf("the plan %v left %v, not %v", slots, got, want)
		}
	})
}

var free = [Streams]int{None, None, None}

func after(stream, op int) [Streams]int {
	all := free
	all[stream] = op
	return all
}

func TestABucketTravelsBesideTheBackwardPass(t *testing.T) {
	m := new(memory)
	x, w, dy, dx, half, wide := at(m, 0, 2), at(m, 2, 2), at(m, 4, 2), at(m, 6, 2), at(m, 8, 1), at(m, 10, 2)
	got := Plan([]kernels.Op{
		&kernels.ConvGradFilter{X: x, DY: dy, DW: half},
		&kernels.Convert{X: half, Y: wide},
		&kernels.AllReduce{X: wide, Y: wide},
		&kernels.ConvGradInput{DY: dy, W: w, DX: dx}, // waits for none of those
		&kernels.Add{A: wide, Y: w},
		&kernels.Convert{X: w, Y: dx}, // is nothing to the collective after it
		&kernels.Broadcast{X: w},
	})
	want := []Slot{{Side, free}, {Exchange, after(Side, 0)}, {Exchange, free}, {Main, free}, {Main, after(Exchange, 2)}, {Main, free}, {Exchange, after(Main, 5)}}
	if !slices.Equal(got, want) {
		t.Errorf("the plan is %v, not %v", got, want)
	}
}

func TestAFilterGradientWaitsOnlyForWhatItMust(t *testing.T) {
	m := new(memory)
	x, w, dy, dx, dw := at(m, 0, 2), at(m, 2, 2), at(m, 4, 2), at(m, 6, 2), at(m, 8, 2)
	got := Plan([]kernels.Op{
		&kernels.Add{A: x, Y: dy},
		&kernels.ConvGradInput{DY: dy, W: w, DX: dx},
		&kernels.ConvGradFilter{X: x, DY: dy, DW: dw}, // beside the op before it
		&kernels.Add{A: dx, Y: dx},
		&kernels.Add{A: dx, Y: at(m, 5, 1)}, // takes over a byte of dy
		&kernels.Add{A: dw, Y: w},           // has already waited
	})
	want := []Slot{{Main, free}, {Main, free}, {Side, after(Main, 0)}, {Main, free}, {Main, after(Side, 2)}, {Main, free}}
	if !slices.Equal(got, want) {
		t.Errorf("the plan is %v, not %v", got, want)
	}
}

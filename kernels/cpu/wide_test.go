package cpu

import (
	"flag"
	"strings"
	"testing"

	"pith/kernels"
	"pith/kernels/devicetest"
)

var wantedSets = flag.String("sets", "", "fail unless the processor runs just these sets of kernels, separated by commas")

// wideJury seats every set of assembly, so all must write the same bits as AVX2 does. One run of the reference then
// serves them all, which is what makes these tests bearable under an emulator.
func wideJury(t *testing.T, threads int) jury {
	sets := Sets()
	if *wantedSets != "" && *wantedSets != strings.Join(sets, ",") {
		t.Fatalf("the processor runs %v, and not %s", sets, *wantedSets)
	}
	if len(sets) <= 2 {
		t.Skip("this processor has neither AVX-512 nor VNNI; make test-wide emulates them")
	}
	var seats []kernels.Device
	for _, set := range sets[:len(sets)-1] {
		seats = append(seats, open(t, Options{Threads: threads, Set: set}))
	}
	return jury{Device: seats[0], others: seats[1:], peersOnly: true}
}

// 120 columns are a tile of each width, 64 + 32 + 16, and 8 more for the narrower kernel; 56 are the last three. The
// rows make a tile of each height, full and one short, and then a second tile. So do Winograd's 2 and 17 squares.
func TestWideSetsInEveryTile(t *testing.T) {
	high := func(rows int, c devicetest.Conv) devicetest.Conv { c.H = rows; return c }
	convs := []devicetest.Conv{high(66, square(1, 3, 8, 56, 3, 1, 1)), high(7, square(1, 4, 56, 16, 3, 1, 1))}
	for rows := 1; rows <= 7; rows++ {
		convs = append(convs, high(rows, square(1, 1, 10, 120, 1, 1, 1)), high(rows, square(1, 1, 56, 56, 5, 1, 56)))
	}
	d := wideJury(t, 1)
	for _, c := range convs {
		t.Run(c.String(), func(t *testing.T) {
			for _, op := range withEveryOutput(t, c) {
				run(t, compile(t, d, op))
			}
		})
	}
}

// withEveryOutput returns a convolution's ops, with each way to finish a sum. Its output must be as large as its input.
func withEveryOutput(t *testing.T, c devicetest.Conv) []kernels.Op {
	in, filters, out := []int{c.N, c.H, c.W, c.C}, []int{c.K, c.Size.H, c.Size.W, c.C / c.Groups}, []int{c.N, c.H, c.W, c.K}
	bytes := func(shape []int) *kernels.Tensor {
		return filled(t, kernels.I8, func(i int) int8 { return int8(i*i*31%255 - 127) }, shape...)
	}
	x, w, dy := noise(t, in...), noise(t, filters...), noise(t, out...)
	ops := []kernels.Op{
		&kernels.Conv{Geometry: c.Geometry, X: x, W: w, Y: noise(t, out...)},
		&kernels.Conv{Geometry: c.Geometry, Activation: kernels.ReLU6, X: x, W: w, Bias: noise(t, c.K), Residual: dy, Y: noise(t, out...)},
		&kernels.ConvGradInput{Geometry: c.Geometry, DY: dy, W: w, DX: noise(t, in...)},
		&kernels.ConvGradFilter{Geometry: c.Geometry, X: x, DY: dy, DW: noise(t, filters...)},
	}
	for _, y := range []*kernels.Tensor{bytes(out), noise(t, out...)} {
		op := &kernels.IntConv{
			Geometry: c.Geometry, XZero: -9, X: bytes(in), W: bytes(filters), Y: y,
			Bias:       filled(t, kernels.I32, func(i int) int32 { return int32(100 * i) }, c.K),
			Multiplier: filled(t, kernels.F32, func(i int) float32 { return 0.02 / float32(i+1) }, c.K),
		}
		op.W.Constant, op.Bias.Constant, op.Multiplier.Constant = true, true, true
		ops = append(ops, op)
	}
	return ops
}

func TestWideSetsConform(t *testing.T) { devicetest.Run(t, at(wideJury(t, 2), kernels.FP32)) }

//go:build pith_cuda

package cuda

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pith/kernels"
	"pith/kernels/cuda/internal/cache"
	"pith/kernels/cuda/internal/cudnn"
	"pith/kernels/devicetest"
)

// wins counts the shapes of one type of op for which a route was chosen.
func (d *device) wins(op kernels.Op, route string) (n int) {
	for key, winner := range d.chosen {
		if winner.Route == route && strings.Contains(key, fmt.Sprintf("%T ", op)) {
			n++
		}
	}
	return n
}

var lopsided = kernels.Window{
	Size: kernels.Size{H: 4, W: 3}, Stride: kernels.Size{H: 3, W: 2}, Pad: kernels.Insets{Top: 2, Bottom: 1, Right: 1},
}

var dilated = kernels.Window{
	Size: kernels.Size{H: 2, W: 3}, Stride: kernels.Size{H: 1, W: 2}, Pad: kernels.Insets{Top: 2, Left: 1}, Gap: kernels.Size{H: 2, W: 1},
}

var layers = []devicetest.Conv{
	small,
	layer(2, 7, 32, 16, devicetest.Square(1, 2, 0), 1),
	layer(2, 9, 4, 8, devicetest.Square(7, 2, 3), 1),
	layer(2, 5, 13, 11, devicetest.Square(3, 1, 1), 1),
	layer(2, 3, 5, 3, devicetest.Square(2, 1, 2), 1),   // some windows lie wholly in the padding
	layer(2, 4, 32, 24, devicetest.Square(3, 1, 1), 2), // grouped
	layer(2, 5, 8, 16, devicetest.Square(3, 2, 1), 8),  // depthwise
	layer(2, 5, 8, 12, devicetest.Square(3, 2, 1), 4),  // groups of two
	layer(5, 3, 16, 24, devicetest.Square(3, 1, 0), 1), // dense
	layer(2, 9, 16, 16, lopsided, 1),
	layer(1, 9, 8, 16, dilated, 1),
	layer(1, 9, 4, 16, dilated, 1), // unfolded
	layer(1, 9, 4, 16, lopsided, 1),
	layer(1, 7, 32, 32, lopsided, 32), // depthwise, in whole vectors
}

// ties puts half of all sums between two steps, which cuDNN would round the wrong way because the zero point is odd.
var ties = devicetest.Case{Name: "ties", Build: func(b *devicetest.Builder) []kernels.Op {
	x := b.Whole(kernels.I8, -5, 5, 2, 6, 6, 16)
	return []kernels.Op{&kernels.IntConv{
		Geometry: small.Geometry, YZero: -7, X: x, Y: b.Like(x), W: b.Whole(kernels.I8, -1, 1, 16, 3, 3, 16),
		Bias: b.Whole(kernels.I32, -9, 9, 16), Multiplier: b.Between(kernels.F32, 0.5, 0.5, 16),
	}}
}}

// Left alone, the device would run the conformance suite's small layers by few of its routes.
func TestEachRoute(t *testing.T) {
	conv, gradInput, gradFilter, intConv := &kernels.Conv{}, &kernels.ConvGradInput{}, &kernels.ConvGradFilter{}, &kernels.IntConv{}
	for route, ops := range map[string][]kernels.Op{
		"fused":    {conv, gradInput, intConv},
		"apart":    {intConv},
		"plain":    {conv, gradInput, gradFilter},
		"fallback": {conv, gradInput, gradFilter},
		"direct":   {conv, gradInput, gradFilter, intConv},
	} {
		t.Run(route, func(t *testing.T) {
			d := testDevice(t)
			d.policy.prefer = route
			if slices.Contains(ops, kernels.Op(intConv)) {
				d.policy.fuseFrom, d.policy.tensorCoresFrom = 0, 0
			}
			devicetest.Check(t, d, kernels.FP32, ties)
			for _, l := range layers {
				t.Run(l.String(), func(t *testing.T) {
					if devicetest.Check(t, d, kernels.FP32, l.IntegerAdd()); route == "apart" {
						return
					}
					devicetest.Check(t, d, kernels.FP32, l.Integer())
					devicetest.Check(t, d, kernels.FP32, l.Capped())
					for _, precision := range []kernels.Precision{d.Traits().Precisions[0], kernels.FP32} {
						devicetest.Check(t, d, precision, l.Training())
						devicetest.Check(t, d, precision, l.Fused())
					}
				})
			}
			for _, op := range ops {
				if d.wins(op, route) == 0 {
					t.Errorf("no %T took the route", op)
				}
			}
		})
	}
}

func TestLayersRunWhenEveryEngineIsRefused(t *testing.T) {
	d := testDevice(t)
	d.policy = policy{workspace: -1}
	for _, c := range []devicetest.Case{small.Training(), small.Fused(), small.Integer()} {
		devicetest.Check(t, d, kernels.FP32, c)
	}
	for key, winner := range d.chosen {
		if winner.Route != "direct" {
			t.Errorf("%s took the route %s", key, winner.Route)
		}
	}
}

func TestAWrongIntegerEngineIsNotUsed(t *testing.T) {
	for name, spoil := range map[string]func(o *kernels.IntConv){
		"":                   func(*kernels.IntConv) {},
		"a step off":         func(o *kernels.IntConv) { o.YZero++ },
		"no ReLU":            func(o *kernels.IntConv) { o.Activation = kernels.Linear },
		"an image unwritten": func(o *kernels.IntConv) { o.Y = view(o.Y, kernels.I8, 1, 6, 6, 16) },
	} {
		d := testDevice(t)
		d.cache, d.policy.prefer = "", "fused"
		x := place(t, d, kernels.I8, 2, 6, 6, 16)
		op := &kernels.IntConv{
			Geometry: small.Geometry, Activation: kernels.ReLU, XZero: -128, YZero: -20, X: x, Y: x,
			W: place(t, d, kernels.I8, 16, 3, 3, 16), Bias: place(t, d, kernels.I32, 16), Multiplier: place(t, d, kernels.F32, 16),
		}
		must(t, d.thread.do(func() error {
			b := d.newBuilder(kernels.Options{})
			defer b.free()
			c := b.intContest(op)
			c.route("fused").lower = func(b *builder, o *kernels.IntConv, _ int) {
				spoiled := *o
				spoil(&spoiled)
				b.exactIntConv(&spoiled)
			}
			c.choose(b, op)
			return b.err
		}))
		if used := d.wins(op, "fused") == 1; used != (name == "") {
			t.Errorf("an engine with the fault %q: used is %t", name, used)
		}
	}
}

func TestAFusedReLUMustKeepNaN(t *testing.T) {
	d := testDevice(t)
	for _, dtype := range []kernels.DType{kernels.F32, kernels.BF16, kernels.F16} {
		o := &kernels.Conv{Y: place(t, d, dtype, 2, 5, 5, 8)}
		for written, want := range map[byte]bool{0xff: true, 0: false} {
			must(t, d.thread.do(func() error {
				if keepsNaN(d.newBuilder(kernels.Options{}), o, func() error { return d.fill(o.Y, written) }) != want {
					return fmt.Errorf("an engine that writes %v bytes of %#x: passing should be %t", dtype, written, want)
				}
				return nil
			}))
		}
	}
}

func TestTheFastestOfTheFirstWorkingEnginesWins(t *testing.T) {
	refused := errors.New("refused")
	results := map[string][]any{"a": {refused, 5.0, 3.0, 1.0}, "b": {errWrong, 4.0, 0.5}, "spare": {0.1}, "none": {}}
	a, b := route[int]{name: "a", engines: 2}, route[int]{name: "b", engines: 2}
	spare, none := route[int]{name: "spare", reserve: true}, route[int]{name: "none", engines: 2}
	for _, c := range []struct {
		routes []route[int]
		want   choice
	}{
		{[]route[int]{a, spare, b}, choice{"a", 2}},
		{[]route[int]{none, b}, choice{"b", 1}},
		{[]route[int]{none, spare}, choice{"spare", 0}},
		{[]route[int]{none}, choice{}},
	} {
		got, _, err := contest[int]{routes: c.routes}.fastest(policy{patience: time.Hour}, func(r *route[int], rank int) (float64, error) {
			if rank >= len(results[r.name]) {
				return 0, cudnn.ErrNoMoreEngines
			}
			milliseconds, _ := results[r.name][rank].(float64)
			err, _ := results[r.name][rank].(error)
			return milliseconds, err
		})
		if got != c.want || (err != nil) != (c.want == choice{}) {
			t.Errorf("the winner is %v (%v), not %v", got, err, c.want)
		}
	}
}

func TestASearchEndsWithItsPatience(t *testing.T) {
	for patience, want := range map[time.Duration]int{-1: leastEngines, time.Hour: 9} {
		c := contest[int]{routes: []route[int]{{name: "a", engines: 9}}}
		got, _, err := c.fastest(policy{patience: patience}, func(_ *route[int], rank int) (float64, error) {
			if rank < 3 {
				return 0, errors.New("refused")
			}
			return float64(100 - rank), nil
		})
		if err != nil || got.Rank != 2+want {
			t.Errorf("with a patience of %v, the winner is %v (%v), and not the last of %d engines", patience, got, err, want)
		}
	}
}

func TestChoicesAreRememberedAndSurviveDamage(t *testing.T) {
	folder := cache.Cache(t.TempDir())
	choices := func() map[string]choice {
		d := testDevice(t)
		d.cache = folder
		devicetest.Check(t, d, kernels.FP32, small.Fused())
		return d.chosen
	}
	first := choices()
	store := func(value string) {
		for key := range first {
			folder.Put(key, []byte(value))
		}
	}
	if again := choices(); len(first) == 0 || !maps.Equal(first, again) {
		t.Errorf("chose %v, and then %v", first, again)
	}
	store(`{"Route": "direct"}`) // which no contest would choose
	for _, winner := range choices() {
		if winner.Route != "direct" {
			t.Errorf("the stored route was passed over for %v", winner)
		}
	}
	for _, nonsense := range []string{`{"Route": "plain", "Rank": 9999}`, `{"Route": "scenic"}`, `[`} {
		store(nonsense)
		for _, winner := range choices() {
			if winner.Route == "direct" || winner.Rank == 9999 {
				t.Errorf("after %s the choice is %v", nonsense, winner)
			}
		}
	}
	entries, err := os.ReadDir(string(folder))
	must(t, err)
	for _, entry := range entries {
		must(t, os.Truncate(filepath.Join(string(folder), entry.Name()), 40))
	}
	if len(choices()) != len(first) {
		t.Error("a damaged cache changed the number of choices")
	}
}

package engine

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"pith/backend/internal/model"
	"pith/backend/internal/model/modeltest"
	"pith/backend/internal/optim"
	"pith/kernels"
	"pith/kernels/reference"
)

func (now moment) entry(i int) float32 { return now.State[stateLedger].F32[i] }

func tooLargeAScale(name string) TrainOptions {
	o := recipes()[name].options(kernels.Float16)
	o.Update.Scale = optim.Scale{Initial: kernels.MostScale, Growth: 2, Backoff: 1.0 / 32, Interval: 3, Patience: 1}
	return o
}

func TestDynamicScalingRecoversFromOverflow(t *testing.T) {
	m, o := smallNet(), tooLargeAScale("adam")
	moments, err := follow(t, reference.New(), m, o, 0)
	must(t, err)
	var scales []float64
	for _, now := range moments {
		scales = append(scales, math.Log2(float64(now.entry(kernels.LedgerScale))))
	}
	// The gradients are near 1 and halves end near 2¹⁶, so two steps overflow.
	if want := []float64{19, 14, 14, 14, 15}; !slices.Equal(scales[:len(want)], want) {
		t.Fatalf("the scales are 2 to the powers %v", scales)
	}
	if !cmp.Equal(moments[1].Weights, m.Weights, bits) {
		t.Error("a skipped step changed the weights or the running statistics")
	}
	// What follows is a float32 run that never saw those steps, down to Adam's count.
	want, err := follow(t, reference.New(), m, recipes()["adam"].options(kernels.FP32), 2)
	must(t, err)
	alike(t, "the change", difference(moments[4].Weights, m.Weights), difference(want[2].Weights, m.Weights), 0.02, 0)
}

func TestRunsThatOverflowResumeExactly(t *testing.T) {
	for _, name := range []string{"everything", "scaled thor", "lars"} {
		t.Run(name, func(t *testing.T) { resumesExactly(t, smallNet(), tooLargeAScale(name)) })
	}
}

// Without the scale, the gradients that reach the first layer through these tiny weights round to zero.
func TestTheScaleSavesSmallGradients(t *testing.T) {
	m := smallNet()
	for _, name := range []string{"head.weight", "hidden.weight"} {
		for i := range m.Weights[name].F32 {
			m.Weights[name].F32[i] *= 1e-3
		}
	}
	stem := func(precision kernels.Precision, scale float32) []float32 {
		trainer, free := start(t, reference.New(), m, 16, TrainOptions{Precision: precision, Update: optim.Options{Scale: optim.Scale{Initial: scale}}})
		defer free()
		must(t, trainer.Run(16))
		state, err := trainer.State()
		must(t, err)
		return state["stem.weight"].F32
	}
	want := stem(kernels.FP32, 0)
	if scaled, plain := modeltest.Distance(stem(kernels.Float16, 1<<15), want, 0), modeltest.Distance(stem(kernels.Float16, 1), want, 0); scaled > 0.01 || plain < 0.5 {
		t.Errorf("the gradient is off by %g of its length with a scale, and by %g without", scaled, plain)
	}
}

func TestAnInfiniteActivationRuinsNothing(t *testing.T) {
	// One filter of the stem gives 30,000 times a pixel, which overflows for a white image but not for a grey one.
	m := smallNet()
	m.Weights["stem.weight"].F32[4], m.Input.Std[0] = 30_000, 0.2
	device, size := reference.New(), m.Input.Shape.Len()
	pixels := slices.Concat(slices.Repeat([]uint8{110, 115, 120, 117}, 2*size/4), slices.Repeat([]uint8{255}, size))
	images, err := Upload(device, m.Input.Shape, pixels, []int32{0, 1, 2})
	must(t, err)
	defer images.Close()
	trainer, err := NewTrainer(device, m, images, TrainOptions{
		Batches: []int{2}, Precision: kernels.Float16, Picks: 6, Rates: []float32{0.01, 0.01, 0.01}, Update: optim.Usual(),
	})
	must(t, err)
	defer trainer.Close()
	picks := make([]int32, 6*kernels.PickLen)
	for i, image := range []int32{0, 1, 0, 2, 0, 1} {
		picks[i*kernels.PickLen] = image
	}
	must(t, trainer.SetPicks(picks))

	before := m.Weights
	for step, skipped := range []bool{false, true, false} {
		must(t, trainer.Run(2))
		after, err := trainer.Weights()
		must(t, err)
		for name, tensor := range after {
			if same := slices.Equal(tensor.F32, before[name].F32); same != skipped || slices.ContainsFunc(tensor.F32, model.NotFinite) {
				t.Errorf("after step %d, %s is unchanged (%v) or not finite", step, name, same)
			}
		}
		before = after
	}
	log, err := trainer.Log(1, 2)
	if want := []float32{float32(2 * math.Log(4)), 0}; err != nil || !slices.Equal(log, want) {
		t.Errorf("the step that overflowed logged %v, and not the %v of two guesses: %v", log, want, err)
	}
}

func TestARunThatOnlyOverflowsStops(t *testing.T) {
	o := recipes()["clip"].options(kernels.Float16)
	o.Update.Scale, o.Rates = optim.Scale{Initial: kernels.MostScale}, slices.Repeat(o.Rates, 3)
	moments, err := follow(t, reference.New(), smallNet(), o, 0)
	if len(moments) != mostStuck-1 || !strings.Contains(fmt.Sprint(err), "try a lower loss_scale") {
		t.Errorf("after %d steps: %v", len(moments), err)
	}
}

func TestFrozenLayersCostNoGradients(t *testing.T) {
	m := smallNet()
	for _, c := range []struct {
		frozen []string
		want   map[string]int
	}{
		{optim.Backbone(m), map[string]int{"Conv": 5, "Normalize": 1, "ConvGradFilter": 1, "ChannelSum": 1}},
		{[]string{"norm", "down"}, map[string]int{"Conv": 5, "Normalize": 1, "ConvGradFilter": 4, "ChannelSum": 3, "ConvGradInput": 4, "NormalizeGradInput": 1, "ReLUGrad": 3}},
	} {
		device, got := &spy{Device: reference.New(), multiple: 1}, map[string]int{}
		_, free := start(t, device, m, 2, TrainOptions{Update: optim.Options{Frozen: c.frozen}})
		free()
		for _, o := range device.ops {
			if name := strings.TrimPrefix(fmt.Sprintf("%T", o), "*kernels."); !slices.Contains([]string{"Gather", "SoftmaxLoss", "SGD", "Tick"}, name) {
				got[name]++
			}
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("with %v frozen: %s", c.frozen, diff)
		}
	}
}

// The other tests use a plain chain of layers. These models have branches, an auxiliary head and learned constants.
func TestEveryRecipeTrainsEveryKindOfLayer(t *testing.T) {
	eachModel(t, func(t *testing.T, m *model.Model) {
		if dropout := m.Layer("aux.dropout"); dropout != nil {
			dropout.Rate = 0 // which values are dropped depends on their places in memory
		}
		for _, name := range []string{"scaled thor", "capped lars", "freezing", "frozen"} {
			o := recipes()[name].options(kernels.FP32)
			if o.Update.Frozen != nil {
				o.Update.Frozen = optim.Backbone(m)
			}
			want, err := follow(t, reference.New(), m, o, 0)
			must(t, err)
			got, err := follow(t, newCPU(t, 2), m, o, 0)
			must(t, err)
			alike(t, name+": the change", difference(got[9].Weights, m.Weights), difference(want[9].Weights, m.Weights), 1e-2, 1e-3)
		}
	})
}

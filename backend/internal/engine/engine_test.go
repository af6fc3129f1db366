package engine

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"pith/backend/internal/model"
	"pith/backend/internal/model/modeltest"
	"pith/backend/internal/optim"
	"pith/backend/internal/zoo"
	"pith/kernels"
	"pith/kernels/cpu"
	"pith/kernels/devicetest"
	"pith/kernels/reference"
)

func must(t devicetest.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// spy is a device that pads channels to a multiple, and keeps the last ops that it compiled.
type spy struct {
	kernels.Device
	multiple int
	ops      []kernels.Op
}

func (s *spy) Traits() kernels.Traits {
	traits := s.Device.Traits()
	traits.Pad = func(channels int, _ kernels.DType, _ bool) int { return roundUp(channels, s.multiple) }
	return traits
}

func (s *spy) Compile(ops []kernels.Op, options kernels.Options) (kernels.Program, error) {
	s.ops = ops
	return s.Device.Compile(ops, options)
}

// start returns a trainer whose every step takes the same images, and a function that frees it.
func start(t devicetest.T, device kernels.Device, m *model.Model, batch int, o TrainOptions) (*Trainer, func()) {
	t.Helper()
	pixels, labels := modeltest.Images(m, batch)
	images, err := Upload(device, m.Input.Shape, pixels, labels)
	must(t, err)
	if o.Rates == nil {
		o.Rates = []float32{0}
	}
	if o.Precision == "" {
		o.Precision = kernels.FP32
	}
	o.Batches, o.Picks, o.StepsPerEpoch = []int{batch}, batch*len(o.Rates), len(o.Rates)
	trainer, err := NewTrainer(device, m, images, o)
	must(t, err)
	picks := make([]int32, o.Picks*kernels.PickLen)
	for i := range o.Picks {
		picks[i*kernels.PickLen] = int32(i % batch)
	}
	must(t, trainer.SetPicks(picks))
	return trainer, func() { trainer.Close(); images.Close() }
}

type outcome struct {
	losses         []float32
	grads, weights map[string]*model.Tensor
}

func train(t devicetest.T, device kernels.Device, m *model.Model, batch int, o TrainOptions) (out outcome) {
	t.Helper()
	trainer, free := start(t, device, m, batch, o)
	defer free()
	steps := len(trainer.options.Rates)
	for range steps {
		must(t, trainer.Run(batch))
	}
	log, err := trainer.Log(0, steps)
	must(t, err)
	for row := range slices.Chunk(log, kernels.ScoreLen) {
		out.losses = append(out.losses, row[kernels.ScoreLoss]/float32(batch))
	}
	out.grads, err = trainer.Gradients()
	must(t, err)
	out.weights, err = trainer.Weights()
	must(t, err)
	return out
}

// alike compares tensors by name. floor excuses one that should be zero, such as the gradient of a bias before a
// batch norm.
func alike(t devicetest.T, what string, got, want map[string]*model.Tensor, within, floor float64) {
	t.Helper()
	if diff := cmp.Diff(slices.Sorted(maps.Keys(want)), slices.Sorted(maps.Keys(got))); diff != "" || len(want) == 0 {
		t.Fatalf("%s: the names differ: %s", what, diff)
	}
	for name := range want {
		if d := modeltest.Distance(got[name].F32, want[name].F32, floor); d > within {
			t.Fatalf("%s of %s: off by %g of its length", what, name, d)
		}
	}
}

func eachModel(t *testing.T, test func(*testing.T, *model.Model)) {
	t.Run("tangle", func(t *testing.T) { test(t, modeltest.Tangle()) })
	t.Run("menagerie", func(t *testing.T) { test(t, modeltest.Menagerie()) })
}

func TestGradientsMatchFiniteDifferences(t *testing.T) { eachModel(t, finiteDifferences) }

// totalLoss adds the share of an auxiliary head's loss, which the log leaves out, by making it the last layer.
func totalLoss(t *testing.T, m *model.Model, batch int, o TrainOptions) float64 {
	total := float64(train(t, reference.New(), m, batch, o).losses[0])
	if aux := m.Layer("aux.head"); aux != nil {
		index := func(name string) int {
			return slices.IndexFunc(m.Layers, func(l model.Layer) bool { return l.Name == name })
		}
		head := m.Clone()
		head.Layers = slices.Concat(m.Layers[:index("mix")+1], m.Layers[index("aux.flatten"):index("aux.head")+1])
		head.Layer(aux.Name).Loss = 0
		total += float64(aux.Loss * train(t, reference.New(), head, batch, o).losses[0])
	}
	return total
}

func finiteDifferences(t *testing.T, m *model.Model) {
	const batch, nudge = 4, 5e-4
	o := TrainOptions{Smoothing: 0.1}
	for name, grad := range train(t, reference.New(), m, batch, o).grads {
		// Along the gradient's signs, every element adds to the slope.
		want := 0.0
		lossAt := func(step float32) float64 {
			moved, w := m.Clone(), model.Floats(grad.Shape...)
			want = 0
			for i, g := range grad.F32 {
				sign := float32(math.Copysign(1/math.Sqrt(float64(len(w.F32))), float64(g)))
				w.F32[i] = m.Weights[name].F32[i] + step*sign
				want += float64(sign * g)
			}
			moved.Weights[name] = w
			return totalLoss(t, moved, batch, o)
		}
		if slope := (lossAt(nudge) - lossAt(-nudge)) / (2 * nudge); !(math.Abs(slope-want) <= 0.01*want+1e-3) {
			t.Errorf("%s: the gradient gives a slope of %g, and the loss has %g", name, want, slope)
		}
	}
}

func TestPaddingAndTheCPUChangeNothing(t *testing.T) { eachModel(t, paddingAndTheCPU) }

func paddingAndTheCPU(t *testing.T, m *model.Model) {
	if dropout := m.Layer("aux.dropout"); dropout != nil {
		dropout.Rate = 0 // which values are dropped depends on their places in memory
	}
	o := TrainOptions{Rates: []float32{0.05, 0.02, 0.01}, Update: optim.Options{Momentum: 0.9, WeightDecay: 0.01, DecayAll: true}}
	want := train(t, reference.New(), m, 6, o)
	fast := cpu.New(cpu.Options{})
	defer fast.Close()
	for _, device := range []kernels.Device{&spy{Device: reference.New(), multiple: 8}, fast} {
		name := device.Traits().Name
		got := train(t, device, m, 6, o)
		alike(t, name+" weights", got.weights, want.weights, 1e-5, 0)
		alike(t, name+" gradients", got.grads, want.grads, 1e-3, 1e-2)
	}
}

func TestBFloat16FollowsFloat32(t *testing.T) {
	m, o := modeltest.Tangle(), TrainOptions{Rates: slices.Repeat([]float32{0.01}, 8), Update: optim.Options{Momentum: 0.5}}
	want := train(t, reference.New(), m, 16, o)
	o.Precision = kernels.BFloat16
	got := train(t, reference.New(), m, 16, o)
	if d := modeltest.Distance(got.losses, want.losses, 0); d == 0 || d > 0.02 || want.losses[7] > 0.8*want.losses[0] {
		t.Errorf("the losses are %v in bf16, and %v in fp32", got.losses, want.losses)
	}
}

func TestResNetStepIsFusedAndItsMemoryReused(t *testing.T) {
	const batch = 8
	m, err := zoo.Build("resnet20", zoo.Options{Input: modeltest.Input(3, 32, 32), Outputs: 10})
	must(t, err)
	device := &spy{Device: reference.New(), multiple: 1}
	trainer, free := start(t, device, m, batch, TrainOptions{})
	defer free()

	got := map[string]int{}
	for _, o := range device.ops {
		got[strings.TrimPrefix(fmt.Sprintf("%T", o), "*kernels.")]++
	}
	// 21 convolutions with batch norm, and a dense layer. No add, ReLU or gradient of the image is left on its own.
	want := map[string]int{
		"Gather": 1, "Conv": 22, "Moments": 21, "Normalize": 21, "AvgPool": 1, "SoftmaxLoss": 1,
		"ChannelSum": 1, "ConvGradFilter": 22, "ConvGradInput": 21, "AvgPoolGrad": 1,
		"NormalizeGradSums": 21, "NormalizeGradInput": 21, "SGD": 2, "Tick": 1,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	// The backward pass needs each convolution's output, and each ReLU's. Everything else should fit in a tenth more.
	saved := batch * 4 * (14*16*32*32 + 13*32*16*16 + 13*64*8*8)
	if trainer.arenaBytes < saved || trainer.arenaBytes > saved*11/10 {
		t.Errorf("the arena has %d bytes, for %d that must be saved", trainer.arenaBytes, saved)
	}
}

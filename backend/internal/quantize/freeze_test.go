package quantize

import (
	"math"
	"slices"
	"strings"
	"testing"

	"pith/backend/internal/data"
	"pith/backend/internal/model"
	"pith/backend/internal/model/modeltest"
	"pith/backend/internal/zoo"
)

func (f fixture) freeze(m *model.Model) (*model.Model, []string) {
	f.Helper()
	before := m.Hash()
	q, notes, err := FreezeWithNotes(m)
	if err != nil || m.Hash() != before {
		f.Fatalf("freezing failed, or changed its argument: %v", err)
	}
	return q, notes
}

// apart returns the distance between the logits of a fake-quantized model and those of its frozen form.
func (f fixture) apart(fake, frozen *model.Model) float64 {
	want := f.logits(f.device, fake, 16)
	return modeltest.Distance(f.logits(f.device, frozen, 16), want, 0)
}

// withBiasesOf returns a fake-quantized model whose biases are rounded as those of its frozen form are. Training leaves
// them floats, which is all that differs between the two, unless a signed value is clipped at 8 bits.
func withBiasesOf(fake, frozen *model.Model) *model.Model {
	m := model.ForInference(fake)
	for _, l := range frozen.Layers {
		if !l.Integer {
			continue
		}
		bias := model.Floats(l.Channels)
		for k, steps := range frozen.Weights[l.Name+model.Bias].I32 {
			bias.F32[k] = float32(steps) * inputGrid(frozen, &l).Scale * frozen.Weights[l.Name+model.WeightScale].F32[k]
		}
		m.Weights[l.Name+model.Bias] = bias
		if own := m.Layer(l.Name); own.Kind == model.BatchNorm {
			m.Weights[l.Name+model.RunningMean] = model.Floats(l.Channels)
		} else {
			own.Bias = true
		}
	}
	return m
}

func TestFrozenWeightsAreThoseThatTrainingSaw(t *testing.T) {
	m := modeltest.Tangle()
	mask := &model.Tensor{Shape: m.Weights["widen.weight"].Shape}
	for i := range m.Weights["widen.weight"].F32 {
		mask.I8 = append(mask.I8, int8(i%2))
		m.Weights["widen.weight"].F32[i] *= float32(i % 2)
	}
	for i, w := range m.Weights["hidden.weight"].F32 {
		m.Weights["hidden.weight"].F32[i] = float32(math.Copysign(0.2, float64(w)))
	}
	m.Layer("widen").Masked, m.Weights["widen.weight_mask"], m.Layer("hidden").Shared = true, mask, 1
	f := setUp(t, m)
	for _, rule := range model.WeightRules {
		for _, bits := range []int{2, 4, 8} {
			o := withBits(bits, 7)
			o.Weights = rule
			fake, _ := f.fake(o)
			fake = f.tune(fake)
			frozen, notes := f.freeze(fake)
			for _, name := range m.FilterLayers() {
				want, _ := fake.RoundedWeights(fake.Layer(name))
				if norm := map[string]string{"widen": "norm", "hidden": "flat_norm"}[name]; norm != "" {
					for i := range want.I8 {
						gamma := fake.Weights[norm+model.Weight].F32
						want.I8[i] *= int8(math.Copysign(1, float64(gamma[i*len(gamma)/len(want.I8)])))
					}
				}
				if l := frozen.Layer(name); !slices.Equal(frozen.Weights[name+model.Weight].I8, want.I8) || l.Width() != bits {
					t.Errorf("%s, %d bits: %s has other weights, or %d bits", rule, bits, name, l.Width())
				}
			}
			if d := f.apart(withBiasesOf(fake, frozen), frozen); d > 1e-3 || strings.Contains(strings.Join(notes, ""), "coarsely") {
				t.Errorf("%s, %d bits: the logits differ by %g of their length, and the notes are %q", rule, bits, d, notes)
			}
			if !frozen.Layer("widen").Masked || frozen.Layer("head").Reach == nil {
				t.Errorf("%s, %d bits: the mask or the logits' reach is lost", rule, bits)
			}
		}
	}
}

// Rounding to a few bits moves the logits a long way, and freezing must follow it there.
func TestFreezingFollowsNarrowValuesThroughAnyGraph(t *testing.T) {
	for _, c := range []struct {
		m    *model.Model
		skip model.Names
	}{
		{modeltest.Tangle(), nil}, {modeltest.Tangle(), model.Names{"stem", "side"}}, {modeltest.Tangle(), model.Names{"head"}},
		{modeltest.Menagerie(), nil}, {dropoutsAndCeilings(), nil},
	} {
		f := setUp(t, c.m)
		for _, bits := range []int{2, 4} {
			o := withBits(8, bits)
			o.Skip = c.skip
			fake, _ := f.fake(o)
			fake = f.tune(fake)
			frozen, notes := f.freeze(fake)
			if d, moved := f.apart(withBiasesOf(fake, frozen), frozen), f.distance(fake); d > 1e-3 || moved < 0.05 || !strings.Contains(strings.Join(notes, ""), "clip layers") {
				t.Errorf("%s, skip %v, %d bits: freezing moves the logits by %g, and rounding by %g; the notes are %q", c.m.Output(), c.skip, bits, d, moved, notes)
			}
		}
	}
}

func TestFrozenZooRunsOnIntegersFromInputToLogits(t *testing.T) {
	for _, name := range []string{"lenet", "resnet20"} {
		m, err := zoo.Build(name, zoo.Options{Input: modeltest.Input(1, 28, 28), Outputs: 10})
		if err != nil {
			t.Fatal(err)
		}
		f := setUp(t, m)
		fake, _ := f.fake(UsualFake())
		frozen, _ := f.freeze(fake)
		if d := f.apart(fake, frozen); d > 0.02 {
			t.Errorf("%s: the logits differ by %g of their length", name, d)
		}
		for _, op := range f.device.ops {
			if op != "Gather" && op != "MaxPool" && !strings.HasPrefix(op, "Int") {
				t.Errorf("%s runs %s", name, op)
			}
		}
	}
}

// halves returns a model whose input and weights are whole numbers, and whose steps are powers of two. Its arithmetic is
// exact, and its convolution, add and pool each put many of their results halfway between two steps.
func halves(t *testing.T, bits int, ceiling float32) (fixture, *model.Model) {
	input := modeltest.Input(1, 2, 2)
	input.Mean[0], input.Std[0] = 128.0/255, 1.0/255
	m := modeltest.New(input,
		modeltest.Conv("conv", model.InputName, 1, 1, model.Square(1, 1, 0)), modeltest.Layer(model.Add, "add", "conv", model.InputName),
		modeltest.Apply("capped", "add", "clip", 0, ceiling), modeltest.Pool(model.AvgPool, "pool", "capped", model.Square(2, 2, 0)),
		modeltest.Layer(model.Flatten, "flatten", "pool"), modeltest.Dense("head", "flatten", 1),
	)
	for name, v := range map[string]float32{"conv.weight": 127.0 / 128, "conv.bias": 1.0 / 128, "head.weight": 127, "head.bias": 0} {
		m.Weights[name].F32[0] = v
	}
	f := setUp(t, m)
	f.images = &data.Images{Shape: input.Shape, Labels: make([]int32, 255)}
	for i := range 4 * 255 {
		f.images.Pixels = append(f.images.Pixels, uint8(1+(i/4+i%4*i%7)%255))
	}
	fake, _ := f.fake(withBits(8, bits))
	for name, step := range map[string]float32{"input": 1, "conv": 2, "capped": 2, "pool": 1} {
		fake.Weights[name+".quant.range"].F32[model.RangeScale] = step * float32(fake.Layer(name+".quant").Limit())
	}
	return f, fake
}

func TestTiesAndClampsAreExactlyThoseOfTraining(t *testing.T) {
	for _, bits := range []int{8, 5, 3} {
		for _, ceiling := range []float32{6, 9, 1000} {
			f, fake := halves(t, bits, ceiling)
			frozen, _ := f.freeze(fake)
			got, want := f.logits(f.device, frozen, 64), f.logits(f.device, fake, 64)
			if !slices.Equal(got, want) || len(slices.Compact(want)) < 4 {
				t.Errorf("%d bits, ceiling %g: the frozen model gives %v, and the fake-quantized one %v", bits, ceiling, got, want)
			}
		}
	}
}

func TestEvaluatingMovesNoRange(t *testing.T) {
	f := setUp(t, modeltest.Tangle())
	for _, rule := range model.ActivationRules {
		o := UsualFake()
		o.Activations = rule
		fake, _ := f.fake(o)
		before, _ := f.freeze(fake)
		loud := fake.Clone()
		loud.Input.Std = []float32{0.003, 0.003, 0.003}
		f.logits(f.device, loud, 16)
		if after, _ := f.freeze(fake); after.Hash() != before.Hash() || slices.Contains(f.device.ops, "Observe") || !slices.Contains(f.device.ops, "FakeQuantize") {
			t.Errorf("%s: evaluating 100 times the input ran %v", rule, f.device.ops)
		}
	}
}

func TestDeadFiltersAndLayersFreezeToFiniteScales(t *testing.T) {
	// The first bias does not fit int32 in the steps of a tiny filter. The second leaves the ReLU dead.
	for _, bias := range []float32{2, -50} {
		m := modeltest.New(modeltest.Input(6, 4, 4),
			modeltest.Conv("conv", model.InputName, 6, 6, model.Square(3, 1, 1)), modeltest.Layer(model.BatchNorm, "norm", "conv"),
			modeltest.Layer(model.ReLU, "relu", "norm"), modeltest.Layer(model.Flatten, "flatten", "relu"), modeltest.Dense("head", "flatten", 3),
		)
		for i := range m.Weights["conv.weight"].F32 {
			m.Weights["conv.weight"].F32[i] *= []float32{0, 1e-6, 1e-40, 1, 1, 1}[i/9]
		}
		m.Weights["norm.weight"].F32, m.Weights["norm.bias"].F32 = []float32{1, 1, 1, 0, -1e-30, -1}, slices.Repeat([]float32{bias}, 6)
		f := setUp(t, m)
		fake, _ := f.fake(UsualFake())
		for _, fake := range []*model.Model{fake, f.tune(fake)} {
			if frozen, _ := f.freeze(fake); f.apart(fake, frozen) > 0.002 {
				t.Errorf("bias %g: the logits differ by %g of their length", bias, f.apart(fake, frozen))
			}
		}
		if _, notes := f.freeze(fake); len(notes) != 1 || !strings.Contains(notes[0], "rounded more coarsely (conv") {
			t.Errorf("bias %g: the notes are %q", bias, notes)
		}
	}
}

func TestFreezeNamesTheMistake(t *testing.T) {
	f := setUp(t, modeltest.Tangle())
	fake, _ := f.fake(UsualFake())
	frozen, _ := f.freeze(fake)
	lacking := fake.Clone()
	lacking.Bypass("add1.quant")
	for want, m := range map[string]*model.Model{"no quantizers": f.float, "an integer one already": frozen, "not where its integer form rounds (add1)": lacking} {
		if _, err := Freeze(m); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

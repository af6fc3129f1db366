package quantize

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"pith/backend/internal/model"
	"pith/backend/internal/model/modeltest"
	"pith/backend/internal/optim"
	"pith/backend/internal/runner"
	"pith/backend/internal/zoo"
	"pith/kernels"
	"pith/kernels/cpu"
)

func (f fixture) fake(o FakeOptions) (*model.Model, []string) {
	f.Helper()
	m, notes, err := Fake(f.Context(), runner.Local(f.device), f.float, f.images, o, nil)
	if err != nil {
		f.Fatal(err)
	}
	return m, notes
}

// tune trains a model for four steps.
func (f fixture) tune(m *model.Model) *model.Model {
	f.Helper()
	result, err := runner.Do(f.Context(), runner.Local(f.device), runner.Train{
		Model: m, Train: f.images, Val: f.images, Epochs: 1, Batch: 10, Rates: slices.Repeat([]float32{0.002}, 4),
		Optimizer: optim.Usual(), Precision: kernels.FP32,
	}, nil)
	if err != nil {
		f.Fatal(err)
	}
	return result.Model
}

func withBits(weights, activations int) FakeOptions {
	o := UsualFake()
	o.WeightBits, o.ActivationBits = weights, activations
	return o
}

// roundedValues names what a model's quantizers read, with a question mark where they only watch.
func roundedValues(m *model.Model) string {
	var names []string
	for _, l := range m.Layers {
		if l.Kind == model.Quantizer {
			names = append(names, l.Inputs[0]+map[bool]string{true: "?"}[l.Watch])
		}
	}
	return strings.Join(names, " ")
}

// dropoutsAndCeilings has dropout inside and after what one integer layer takes over, and a ReLU that ends at 0.5.
func dropoutsAndCeilings() *model.Model {
	dropout := func(name, input string) model.Layer {
		return model.Layer{Name: name, Kind: model.Dropout, Inputs: []string{input}, Rate: 0.2}
	}
	return modeltest.New(modeltest.Input(3, 5, 5),
		modeltest.Conv("conv", model.InputName, 8, 1, model.Square(3, 1, 1)), dropout("inside", "conv"),
		modeltest.Layer(model.BatchNorm, "norm", "inside"), modeltest.Apply("capped", "norm", "clip", 0, 0.5), dropout("capped.quant", "capped"),
		modeltest.Conv("head", "capped.quant", 4, 1, model.Square(1, 1, 0)),
		modeltest.Layer(model.GlobalPool, "pool", "head"), modeltest.Layer(model.Flatten, "flatten", "pool"),
	)
}

func TestQuantizersLieWhereTheIntegerModelRounds(t *testing.T) {
	for _, c := range []struct {
		m    *model.Model
		skip model.Names
		want string
	}{
		{dropoutsAndCeilings(), nil, "input capped head? pool?"},
		{dropoutsAndCeilings(), model.Names{"conv"}, "capped"},
		{modeltest.Tangle(), nil, "input stem relu1 depthwise add1 twice add2 relu2 relu3 grouped average relu4 global side add3 head?"},
	} {
		o := UsualFake()
		o.Skip = c.skip
		m, _ := setUp(t, c.m).fake(o)
		if got := roundedValues(m); got != c.want {
			t.Errorf("skipping %v, the quantizers follow %q; want %q", c.skip, got, c.want)
		}
		for _, name := range m.FilterLayers() {
			if l := m.Layer(name); (l.Rule == "") != c.skip.Has(l) {
				t.Errorf("skipping %v, %s has the rule %q", c.skip, name, l.Rule)
			}
		}
	}
}

func TestCalibratedRangesKeepAModelCloseToFloat(t *testing.T) {
	for _, m := range []*model.Model{modeltest.Tangle(), modeltest.Menagerie(), dropoutsAndCeilings()} {
		f := setUp(t, m)
		fake, _ := f.fake(UsualFake())
		if d := f.distance(fake); d == 0 || d > 0.06 || len(fake.Unobserved()) > 0 {
			t.Errorf("%s: the logits are off by %g of their length, and %v are unobserved", m.Output(), d, fake.Unobserved())
		}
	}
}

// The pixels are the same in training, so the input's range must stay where calibration put it, under every rule.
func TestTrainingGoesOnFromCalibratedRanges(t *testing.T) {
	f := setUp(t, dropoutsAndCeilings())
	f.float.Trained = true
	for _, rule := range model.ActivationRules {
		o := UsualFake()
		o.Activations = rule
		fake, _ := f.fake(o)
		before, after := fake.Weights["input.quant.range"].F32[model.RangeScale], f.tune(fake).Weights["input.quant.range"].F32
		if want := f.float.Input.Standardize(0, slices.Max(f.images.Pixels)); before != want || after[model.RangeSteps] != 5 ||
			after[model.RangeScale] > 1.00001*want || after[model.RangeScale] < 0.95*want {
			t.Errorf("%s: the range starts at %g and goes to %v, for pixels up to %g", rule, before, after, want)
		}
	}
}

// Until it has been trained, this batch norm makes far smaller values at inference than in training.
func TestAnUntrainedModelsAverageStartsAfresh(t *testing.T) {
	f := setUp(t, modeltest.Tangle())
	f.float.Weights["norm.running_var"].F32, f.float.Weights["norm.bias"] = slices.Repeat([]float32{1e9}, 10), model.Floats(10)
	fake, _ := f.fake(UsualFake())
	blind, _, err := Fake(t.Context(), nil, f.float, nil, UsualFake(), nil)
	if err != nil {
		t.Fatal(err)
	}
	reach := func(m *model.Model) float32 { return m.Weights["relu3.quant.range"].F32[model.RangeScale] }
	if before, after, want := reach(fake), reach(f.tune(fake)), reach(f.tune(blind)); before > 0.01 || after < want {
		t.Errorf("the range goes from %g to %g, and without images to %g", before, after, want)
	}
}

func TestUnusualLayersAreNoted(t *testing.T) {
	fake, notes := setUp(t, modeltest.Menagerie()).fake(UsualFake())
	for _, want := range []string{"run in float", "the cosine layer cosine is now a plain", "auxiliary heads stay in float, because freeze drops them: aux.head"} {
		if !strings.Contains(strings.Join(notes, "\n"), want) {
			t.Errorf("the notes %q do not say %q", notes, want)
		}
	}
	if fake.Layer("cosine").Rule == "" || fake.Layer("aux.head").Rule != "" {
		t.Errorf("the layers are %+v", fake.Layers)
	}
}

func TestNoImageDependsOnItsBatch(t *testing.T) {
	f := setUp(t, modeltest.Tangle())
	for _, rule := range model.ActivationRules {
		o := UsualFake()
		o.Activations = rule
		fake, _ := f.fake(o)
		if fake = f.tune(fake); !slices.Equal(f.logits(f.device, fake, 1), f.logits(f.device, fake, 40)) {
			t.Errorf("%s: the logits depend on the batch", rule)
		}
	}
}

func TestRangesThatWereNeverObservedRoundNothing(t *testing.T) {
	f := setUp(t, modeltest.Tangle())
	fake, _, err := Fake(t.Context(), nil, f.float, nil, withBits(8, 2), nil)
	if err != nil {
		t.Fatal(err)
	}
	if got := fake.Weights["stem.quant.range"].F32; !slices.Equal(got, []float32{0.001, 1, 1, 0}) || f.distance(fake) > 0.02 {
		t.Errorf("a range starts as %v, and the logits are off by %g of their length", got, f.distance(fake))
	}
	if _, err := Freeze(fake); err == nil || !strings.Contains(err.Error(), "never observed (input.quant, stem.quant, relu1.quant, depthwise.quant and 12 more)") {
		t.Errorf("freezing gives the error %v", err)
	}
	f.freeze(f.tune(fake))
}

func TestFakeNamesTheMistake(t *testing.T) {
	f := setUp(t, modeltest.Menagerie())
	fake, _ := f.fake(UsualFake())
	frozen, _ := f.freeze(fake)
	for want, change := range map[string]func(*FakeOptions) *model.Model{
		"fake-quantized already":   func(*FakeOptions) *model.Model { return fake },
		"an integer one":           func(*FakeOptions) *model.Model { return frozen },
		`not "range_abs_max"`:      func(o *FakeOptions) *model.Model { o.Weights = model.RangeAbsMax; return f.float },
		`not "channel_wise`:        func(o *FakeOptions) *model.Model { o.Activations = model.ChannelAbsMax; return f.float },
		"2 to 8 bits, not 8 and 1": func(o *FakeOptions) *model.Model { o.ActivationBits = 1; return f.float },
		`skip names "norm"`:        func(o *FakeOptions) *model.Model { o.Skip = model.Names{"norm"}; return f.float },
		"no layer to quantize": func(o *FakeOptions) *model.Model {
			o.Skip = model.Names{"stem", "excite", "mix", "narrow", "cosine"}
			return f.float
		},
	} {
		o := UsualFake()
		m := change(&o)
		if _, _, err := Fake(t.Context(), nil, m, nil, o, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// BenchmarkFakeStep times a training step of ResNet-20 in float and with quantizers, in turn, and reports the ratio.
func BenchmarkFakeStep(b *testing.B) {
	float, err := zoo.Build("resnet20", zoo.Options{Input: modeltest.Input(3, 32, 32), Outputs: 10})
	if err != nil {
		b.Fatal(err)
	}
	fake, _, err := Fake(b.Context(), nil, float, nil, UsualFake(), nil)
	if err != nil {
		b.Fatal(err)
	}
	r := runner.Local(cpu.New(cpu.Options{}))
	defer r.Close()
	fastest := []float64{math.Inf(1), math.Inf(1)}
	for b.Loop() {
		for i, m := range []*model.Model{float, fake} {
			timing, err := runner.Do(b.Context(), r, runner.Time{Model: m, Batch: 128, Train: true, Duration: time.Second}, nil)
			if err != nil {
				b.Fatal(err)
			}
			fastest[i] = min(fastest[i], timing.Percentile(0))
		}
	}
	b.ReportMetric(fastest[1]/fastest[0], "float-steps")
}

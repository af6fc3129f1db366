package engine

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"pith/backend/internal/model"
	"pith/backend/internal/model/modeltest"
	"pith/backend/internal/optim"
	"pith/backend/internal/safetensors"
	"pith/backend/internal/testenv"
	"pith/kernels"
	"pith/kernels/reference"
)

type fakeCase struct {
	Weights, Activations string
	Bits                 int
}

// With very few bits, a sum of two rounded values is often exactly half of the batch's peak. Under abs_max that is a tie,
// which float32 and float64 may break differently.
var (
	fakeCases      = []fakeCase{{model.ChannelAbsMax, model.MovingAbsMax, 4}, {model.AbsMax, model.AbsMax, 6}, {model.ChannelAbsMax, model.RangeAbsMax, 5}}
	fakeQuantizers = []string{"q0", "q1", "q2", "q3", "watch"}
)

// net returns the net of testdata/torch_fake.py, with ranges that were never observed.
func (c fakeCase) net() *model.Model {
	stem := modeltest.Conv("stem", "q0", 6, 1, model.Square(3, 1, 1))
	stem.Bias = false
	later := func(name, input string) model.Layer { return modeltest.Layer(model.ReLU, name, input) }
	m := modeltest.New(modeltest.Input(3, 6, 8),
		later("q0", model.InputName), stem, modeltest.Layer(model.BatchNorm, "norm", "stem"), modeltest.Layer(model.ReLU, "relu1", "norm"),
		later("q1", "relu1"), modeltest.Conv("depthwise", "q1", 6, 6, model.Square(3, 1, 1)), later("q2", "depthwise"),
		modeltest.Layer(model.Add, "add", "q1", "q2"), modeltest.Layer(model.Flatten, "flatten", "add"), modeltest.Layer(model.ReLU, "relu2", "flatten"),
		later("q3", "relu2"), modeltest.Dense("head", "q3", 4), later("watch", "head"),
	)
	for _, name := range m.FilterLayers() {
		m.Layer(name).Rule, m.Layer(name).Bits = c.Weights, c.Bits
	}
	for _, name := range fakeQuantizers {
		l := m.Layer(name)
		l.Kind, l.Rule, l.Bits, l.Watch = model.Quantizer, c.Activations, c.Bits, name == "watch"
		for _, p := range l.Params(model.Shape{}) {
			m.Weights[p.Name] = model.Floats(p.Shape...)
		}
		copy(m.Weights[name+model.RangeState].F32, []float32{model.RangeScale: 0.001, model.RangeWeight: 1, model.RangeSum: 1})
	}
	return m
}

func TestFakeQuantizedStepsMatchPyTorch(t *testing.T) {
	const batch = 8
	python, folder, rates := testenv.Python(t, "torch", "safetensors"), t.TempDir(), []float32{0.02, 0.02, 0.01, 0.01}
	given := maps.Clone(fakeCases[0].net().Weights)
	given["images"], given["labels"] = torchImages(fakeCases[0].net(), batch)
	file, err := safetensors.Encode(given, nil)
	must(t, err)
	plan, err := json.Marshal(map[string]any{"Rates": rates, "Cases": fakeCases})
	must(t, err)
	must(t, os.WriteFile(filepath.Join(folder, "plan"), plan, 0o600))
	must(t, os.WriteFile(filepath.Join(folder, "in"), file, 0o600))
	testenv.Run(t, python, "testdata/torch_fake.py", filepath.Join(folder, "plan"), filepath.Join(folder, "in"), filepath.Join(folder, "out"))
	file, err = os.ReadFile(filepath.Join(folder, "out"))
	must(t, err)
	oracle, _, err := safetensors.Decode(file)
	must(t, err)

	for i, c := range fakeCases {
		for _, device := range []kernels.Device{reference.New(), newCPU(t, 1)} {
			m := c.net()
			got := train(t, device, m, batch, TrainOptions{Rates: rates, Update: optim.Usual()})
			m.Weights = got.weights
			results := map[string][]float32{"losses": got.losses, "logits": logits(t, device, m, batch)}
			for name, tensor := range m.Weights {
				results[name] = tensor.F32
			}
			for _, name := range fakeQuantizers {
				results[name+model.RangeState] = results[name+model.RangeState][:1]
				delete(results, name+model.RangeWindow)
			}
			for name, values := range results {
				if d := modeltest.Distance(values, oracle[fmt.Sprint(i, "/", name)].F32, 0); d > 1e-5 {
					t.Errorf("%v on %s: %s is off by %g of its length", c, device.Traits().Name, name, d)
				}
			}
		}
	}
}

// A step through rounded filters must be the very step of a float model that has the rounded values as its weights.
func TestFiltersAreRoundedAsTheModelSaysAndPassTheirGradientOn(t *testing.T) {
	for _, precision := range []kernels.Precision{kernels.FP32, kernels.BFloat16, kernels.Float16} {
		for _, rule := range model.WeightRules {
			fake, plain := modeltest.Tangle(), modeltest.Tangle()
			clear(fake.Weights["depthwise.weight"].F32[:9])
			for _, name := range fake.FilterLayers() {
				fake.Layer(name).Rule = rule
				plain.Weights[name+model.Weight] = fake.RealWeights(fake.Layer(name))
			}
			device, o := newCPU(t, 2), TrainOptions{Precision: precision, Update: optim.Options{Frozen: []string{"side"}, Scale: optim.Scale{Initial: 8}}}
			got, want := train(t, device, fake, 4, o), train(t, device, plain, 4, o)
			if !slices.Equal(got.losses, want.losses) {
				t.Errorf("%s, %s: the loss is %v, and should be %v", precision, rule, got.losses, want.losses)
			}
			alike(t, fmt.Sprintf("%s, %s: the gradient", precision, rule), got.grads, want.grads, 0, 0)
		}
	}
}

func TestRangesCountEachBatchOnceAndResumeExactly(t *testing.T) {
	for i, name := range []string{"thor", "everything", "freezing"} {
		m, o := fakeCases[i].net(), recipes()[name].options(kernels.FP32)
		resumesExactly(t, m, o)
		moments, err := follow(t, newCPU(t, 1), m, o, 0)
		must(t, err)
		for _, q := range fakeQuantizers {
			if seen := moments[len(moments)-1].Weights[q+model.RangeState].F32[model.RangeSteps]; int(seen) != len(moments) {
				t.Errorf("%s: %s counted %g of %d batches", name, q, seen, len(moments))
			}
		}
	}
}

func TestAnOverflowMovesNoRange(t *testing.T) {
	for _, c := range fakeCases {
		m := c.net()
		moments, err := follow(t, newCPU(t, 1), m, tooLargeAScale("adam"), 0)
		must(t, err)
		if last := moments[len(moments)-1]; !cmp.Equal(moments[0].Weights, m.Weights, bits) ||
			int(last.Weights["q1.range"].F32[model.RangeSteps]+last.entry(kernels.LedgerSkipped)) != len(moments) {
			t.Errorf("%v: a skipped step was counted", c)
		}
	}
}

func TestFrozenLayersHoldTheirRanges(t *testing.T) {
	m := fakeCases[0].net()
	m.Weights = train(t, reference.New(), m, 4, TrainOptions{}).weights
	for _, c := range []struct{ frozen, held []string }{
		{[]string{"norm"}, nil},
		{[]string{"stem"}, []string{"q0"}},
		{[]string{"depthwise", "head"}, []string{"q2", "watch"}},
		{optim.Backbone(m), []string{"q0", "q1", "q2", "q3"}},
	} {
		after := train(t, reference.New(), m, 6, TrainOptions{Update: optim.Options{Frozen: c.frozen}}).weights
		held := slices.DeleteFunc(slices.Clone(fakeQuantizers), func(q string) bool {
			return !slices.Equal(after[q+model.RangeState].F32, m.Weights[q+model.RangeState].F32)
		})
		if !slices.Equal(held, c.held) {
			t.Errorf("with %v frozen, the ranges %v stay; want %v", c.frozen, held, c.held)
		}
	}
}

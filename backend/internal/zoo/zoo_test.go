package zoo

import (
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"pith/backend/internal/model"
	"pith/backend/internal/model/modeltest"
	"pith/backend/internal/testenv"
)

func build(t *testing.T, name string, o Options) *model.Model {
	t.Helper()
	m, err := Build(name, o)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

var (
	digits      = Options{Input: modeltest.Input(1, 28, 28), Outputs: 10}
	photographs = Options{Input: modeltest.Input(3, 224, 224), Outputs: 1000}
)

func TestSizes(t *testing.T) {
	// The ResNets' figures are those that torchvision publishes, with MACs in thousands of millions.
	for _, c := range []struct {
		name   string
		o      Options
		params int64
		macs   float64
	}{
		{"lenet", digits, 156 + 2416 + 48120 + 10164 + 850, (150*784 + 2400*100 + 48000 + 10080 + 840) / 1e9},
		{"resnet20", Options{Input: modeltest.Input(3, 32, 32), Outputs: 10}, 272_474, 0.04081},
		{"resnet18", photographs, 11_689_512, 1.814},
		{"resnet50", photographs, 25_557_032, 4.089},
	} {
		if _, got := build(t, c.name, c.o).Costs(); got.Params != c.params || math.Abs(float64(got.MACs)/1e9/c.macs-1) > 3e-4 {
			t.Errorf("%s has %d parameters and %d MACs", c.name, got.Params, got.MACs)
		}
	}
}

func TestResNet50IsTorchvisions(t *testing.T) {
	const script = `import json, torchvision
state = torchvision.models.resnet50().state_dict()
print(json.dumps({k: {"Shape": v.shape, "RMS": v.square().mean().sqrt().item()} for k, v in state.items() if v.ndim}))`
	var want map[string]struct {
		Shape []int
		RMS   float64
	}
	if err := json.Unmarshal(testenv.Run(t, testenv.Python(t, "torchvision"), "-c", script), &want); err != nil {
		t.Fatal(err)
	}
	m := build(t, "resnet50", photographs)
	if diff := cmp.Diff(slices.Sorted(maps.Keys(want)), slices.Sorted(maps.Keys(m.Weights))); diff != "" {
		t.Fatal(diff)
	}
	for name, got := range m.Weights {
		rms := modeltest.Distance(got.F32, make([]float32, got.Len()), math.Sqrt(float64(got.Len())))
		if !slices.Equal(got.Shape, want[name].Shape) || math.Abs(rms-want[name].RMS) > 0.1*rms {
			t.Errorf("%s has the shape %v and size %g, and torchvision's %+v", name, got.Shape, rms, want[name])
		}
	}
}

func TestSeedAndWidths(t *testing.T) {
	usual, reseeded, narrow := build(t, "lenet", digits), digits, digits
	reseeded.Seed, narrow.Widths = 1, []int{6, 5, 4, 3}
	if usual.Hash() != build(t, "lenet", digits).Hash() || usual.Hash() == build(t, "lenet", reseeded).Hash() {
		t.Error("the weights must follow from the seed")
	}
	if got := build(t, "lenet", narrow).Weights["fc1.weight"].Shape; !slices.Equal(got, []int{4, 5 * 25}) {
		t.Errorf("fc1 has the shape %v", got)
	}
}

func TestNewHeadKeepsTheRest(t *testing.T) {
	old := build(t, "lenet", digits)
	m, err := NewHead(old, []string{"ant", "bee"}, 2, 0)
	if err != nil {
		t.Fatal(err)
	}
	if m.Outputs() != 2 || old.Outputs() != 10 || m.Weights["fc2.weight"] != old.Weights["fc2.weight"] {
		t.Errorf("the new model has %d outputs, and the old %d", m.Outputs(), old.Outputs())
	}
}

func TestAdoptTakesWrappedNames(t *testing.T) {
	m, tensors := build(t, "resnet20", digits), map[string]*model.Tensor{"module.bn1.num_batches_tracked": model.Floats()}
	for name, tensor := range m.Weights {
		tensors["module."+name] = tensor
	}
	got, err := Adopt("resnet20", m.Input, tensors)
	if m.Trained = true; err != nil || got.Hash() != m.Hash() {
		t.Errorf("got %v", err)
	}
	if shape, err := InputShape("resnet20", tensors); err != nil || shape != (model.Shape{C: 1, H: 32, W: 32}) {
		t.Errorf("got %v, %v", shape, err)
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	second := func(_ *model.Model, err error) error { return err }
	lenet := build(t, "lenet", digits)
	for want, err := range map[string]error{
		`no model is named "resnet21"; choose from lenet`: second(Build("resnet21", digits)),
		"must be 4 numbers":                               second(Build("lenet", Options{Input: digits.Input, Outputs: 2, Widths: []int{1}})),
		"no filters named fc.weight":                      second(Adopt("resnet18", digits.Input, lenet.Weights)),
		"tensor fc1.weight has the shape [120 400]":       second(Adopt("lenet", modeltest.Input(1, 32, 32), lenet.Weights)),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

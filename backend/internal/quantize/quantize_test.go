package quantize

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"pith/backend/internal/data"
	"pith/backend/internal/model"
	"pith/backend/internal/model/modeltest"
	"pith/backend/internal/runner"
	"pith/backend/internal/zoo"
	"pith/kernels"
	"pith/kernels/cpu"
	"pith/kernels/reference"
)

// recorder keeps the names of the ops in the last program that it compiled.
type recorder struct {
	kernels.Device
	ops []string
}

func (r *recorder) Compile(ops []kernels.Op, o kernels.Options) (kernels.Program, error) {
	r.ops = nil
	for _, op := range ops {
		r.ops = append(r.ops, strings.TrimPrefix(fmt.Sprintf("%T", op), "*kernels."))
	}
	return r.Device.Compile(ops, o)
}

type fixture struct {
	*testing.T
	device *recorder
	float  *model.Model
	images *data.Images
}

func setUp(t *testing.T, m *model.Model) fixture {
	device := &recorder{Device: cpu.New(cpu.Options{})}
	t.Cleanup(func() { device.Close() })
	pixels, labels := modeltest.Images(m, 40)
	return fixture{t, device, m, &data.Images{Shape: m.Input.Shape, Pixels: pixels, Labels: labels}}
}

func (f fixture) quantize(o Options) (*model.Model, []string) {
	f.Helper()
	q, notes, err := Model(f.Context(), runner.Local(f.device), f.float, f.images, o, nil)
	if err != nil {
		f.Fatal(err)
	}
	return q, notes
}

func (f fixture) logits(device kernels.Device, m *model.Model, batch int) []float32 {
	f.Helper()
	logits, err := runner.Do(f.Context(), runner.Local(device), runner.Predict{Model: m, Images: f.images, Batch: batch}, nil)
	if err != nil {
		f.Fatal(err)
	}
	return logits.F32
}

func (f fixture) distance(q *model.Model) float64 {
	want := f.logits(f.device, f.float, 16)
	return modeltest.Distance(f.logits(f.device, q, 16), want, 0)
}

func TestEachMethodStaysCloseToFloat(t *testing.T) {
	f := setUp(t, modeltest.Tangle())
	for _, method := range Methods {
		q, notes := f.quantize(Options{Method: method})
		if d := f.distance(q); d == 0 || d > 0.04 {
			t.Errorf("%s: the logits are off by %g of their length", method, d)
		}
		if chose := len(notes) > 0 && strings.HasPrefix(notes[0], "chose method="); chose != (method == Auto) {
			t.Errorf("%s: the notes are %q", method, notes)
		}
	}
}

func TestResultsAreTheSameOnEveryDeviceAndInEveryBatch(t *testing.T) {
	f := setUp(t, modeltest.Tangle())
	q, _ := f.quantize(Options{Method: "minmax"})
	want := f.logits(reference.New(), q, 40)
	for _, batch := range []int{1, 7, 40} {
		if !slices.Equal(f.logits(f.device, q, batch), want) {
			t.Errorf("the CPU at batch %d differs from the reference", batch)
		}
	}
}

func TestZooRunsOnIntegersFromInputToLogits(t *testing.T) {
	for _, name := range []string{"lenet", "resnet20", "resnet18"} {
		m, err := zoo.Build(name, zoo.Options{Input: modeltest.Input(3, 32, 32), Outputs: 10})
		if err != nil {
			t.Fatal(err)
		}
		f := setUp(t, m)
		q, _ := f.quantize(Options{Method: "mse"})
		if d := f.distance(q); d > 0.05 {
			t.Errorf("%s: the logits are off by %g of their length", name, d)
		}
		for _, op := range f.device.ops {
			if !slices.Contains([]string{"Gather", "IntConv", "IntAdd", "IntAvgPool", "MaxPool"}, op) {
				t.Errorf("%s runs %s", name, op)
			}
		}
	}
}

func TestLayersWithoutAnIntegerFormRunInFloat(t *testing.T) {
	f := setUp(t, modeltest.Menagerie())
	q, notes := f.quantize(Options{Method: "minmax"})
	if d := f.distance(q); d == 0 || d > 0.04 {
		t.Errorf("the logits are off by %g of their length", d)
	}
	if len(notes) != 1 || !strings.Contains(notes[0], "run in float, starting with peak") || q.Layer("aux.head") != nil || !q.Layer("cosine").Integer {
		t.Errorf("the notes are %q, and the layers %+v", notes, q.Layers)
	}
}

func TestSkippedLayersKeepTheirFloats(t *testing.T) {
	f := setUp(t, modeltest.Tangle())
	for _, skip := range [][]string{{"stem"}, {"head"}, {"grouped", "hidden"}} {
		q, _ := f.quantize(Options{Method: "minmax", Skip: skip})
		for _, l := range q.Layers {
			if l.HasFilters() && l.Integer == slices.Contains(skip, l.Name) {
				t.Errorf("skip %v: %s has Integer %v", skip, l.Name, l.Integer)
			}
		}
		if d := f.distance(q); d > 0.04 || (q.Input.Grid == nil) != (skip[0] == "stem") {
			t.Errorf("skip %v: the logits are off by %g, and the input's grid is %v", skip, d, q.Input.Grid)
		}
	}
}

func TestCheckNamesTheMistake(t *testing.T) {
	f := setUp(t, modeltest.Tangle())
	all := []string{"stem", "depthwise", "widen", "grouped", "hidden", "side", "head"}
	for want, o := range map[string]Options{
		`not "best"`:                           {Method: "best"},
		`"relu1", which is no conv or dense`:   {Method: Auto, Skip: []string{"relu1"}},
		`"ste", which is no conv or dense`:     {Method: Auto, Skip: []string{"ste"}},
		"no layer to quantize":                 {Method: Auto, Skip: all},
		"from 2 to 8 bits, not 1":              {Method: Auto, LayerBits: map[string]int{"stem": 1}},
		`weight_bits names "ste", which is no`: {Method: Auto, LayerBits: map[string]int{"ste": 4}},
		"which skip keeps in float":            {Method: Auto, Skip: []string{"stem"}, LayerBits: map[string]int{"stem": 4}},
		"must lie between them":                {Method: Auto, Budget: 3.5},
		"leave out one of them":                {Method: Auto, Equalize: On, Table: Table{}},
	} {
		if err := o.Check(f.float); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	q, _ := f.quantize(Options{Method: "minmax"})
	if err := (Options{Method: Auto}).Check(q); err == nil || !strings.Contains(err.Error(), "int8 already") {
		t.Errorf("got %v", err)
	}
	f.float.Layer("head").Rule = model.AbsMax
	if err := (Options{Method: Auto}).Check(f.float); err == nil || !strings.Contains(err.Error(), "freeze(model)") {
		t.Errorf("got %v", err)
	}
}

// filtersOfSizes returns a model whose depthwise filters have been scaled by the sizes, with a layer after them.
func filtersOfSizes(sizes []float32, bias float32) *model.Model {
	m := modeltest.New(modeltest.Input(len(sizes), 4, 4),
		modeltest.Conv("conv", model.InputName, len(sizes), len(sizes), model.Square(3, 1, 1)),
		modeltest.Layer(model.ReLU, "relu", "conv"),
		modeltest.Layer(model.Flatten, "flatten", "relu"),
		modeltest.Dense("head", "flatten", 3),
	)
	for i := range m.Weights["conv.weight"].F32 {
		m.Weights["conv.weight"].F32[i] *= sizes[i/9]
		m.Weights["conv.bias"].F32[i/9] = bias
	}
	return m
}

func TestEachFilterKeepsItsPrecision(t *testing.T) {
	f := setUp(t, filtersOfSizes([]float32{1e-3, 3e-3, 1e-2, 0.1, 0.3, 1, 3, 10}, 0.1))
	q, _ := f.quantize(Options{Method: Auto})
	for k, scale := range q.Weights["conv.weight_scale"].F32 {
		var got []float32
		for _, w := range q.Weights["conv.weight"].I8[9*k:][:9] {
			got = append(got, scale*float32(w))
		}
		want := f.float.Weights["conv.weight"].F32[9*k:][:9]
		for i, equalized := 0, float32(math.Sqrt(squares(want)/squares(got))); i < len(got); i++ {
			got[i] *= equalized
		}
		if decibels := -20 * math.Log10(modeltest.Distance(got, want, 0)); decibels < 30 {
			t.Errorf("filter %d is %.0f dB above its noise", k, decibels)
		}
	}
}

func TestTinyFiltersAndDeadLayersStayRight(t *testing.T) {
	// Without a floor on the scales, the first bias would overflow int32. The second leaves the ReLU dead.
	for _, bias := range []float32{2, -50} {
		f := setUp(t, filtersOfSizes([]float32{0, 1e-6, 1e-40, 1}, bias))
		for _, method := range Methods {
			if q, _ := f.quantize(Options{Method: method}); f.distance(q) > 0.02 && bias > 0 || bias < 0 && f.distance(q) > 1e-6 {
				t.Errorf("bias %g, %s: the logits are off by %g of their length", bias, method, f.distance(q))
			}
		}
	}
}

// capped returns a model with a ReLU6 that its inputs often reach.
func capped() *model.Model {
	m := modeltest.New(modeltest.Input(3, 6, 6),
		modeltest.Conv("conv", model.InputName, 8, 1, model.Square(3, 1, 1)),
		modeltest.Apply("relu6", "conv", "clip", 0, 6),
		modeltest.Layer(model.Flatten, "flatten", "relu6"),
		modeltest.Dense("head", "flatten", 3),
	)
	for i := range m.Weights["conv.weight"].F32 {
		m.Weights["conv.weight"].F32[i] *= 8
	}
	return m
}

func TestAGridEndsAtItsCeiling(t *testing.T) {
	f := setUp(t, capped())
	for _, method := range Methods {
		q, _ := f.quantize(Options{Method: method})
		if g := q.Layer("conv").Grid; q.Layer("relu6") != nil || g.Zero != -128 || g.Scale*255 > 6 || f.distance(q) > 0.03 {
			t.Errorf("%s: the grid is %+v, and the logits are off by %g", method, g, f.distance(q))
		}
	}
	for ceiling := float32(0.1); ceiling < 10; ceiling += 0.1 {
		if top := gridBelow(span{-3, 50}, ceiling).Scale * 255; top > ceiling || top < ceiling*0.9999 {
			t.Errorf("a grid below %g ends at %g", ceiling, top)
		}
	}
}

func TestOneCalibrationServesEverySkipList(t *testing.T) {
	for _, m := range []*model.Model{modeltest.Tangle(), modeltest.Menagerie(), capped()} {
		f := setUp(t, m)
		c, err := Calibrate(t.Context(), runner.Local(f.device), m, f.images, nil)
		if err != nil {
			t.Fatal(err)
		}
		all := model.ForInference(m).FilterLayers()
		for i, name := range all {
			if low, high, ok := c.Range(name); !ok || low >= high {
				t.Errorf("%s ranges from %g to %g", name, low, high)
			}
			for _, skip := range []model.Names{{name}, slices.Delete(slices.Clone(all), i, i+1)} {
				got, err := c.Model(skip, 8)
				if err != nil {
					t.Fatal(err)
				}
				if want, _ := f.quantize(Options{Method: "mse", Skip: skip}); got.Hash() != want.Hash() {
					t.Errorf("skipping %v gives another model than quantizing does", skip)
				}
			}
		}
	}
}

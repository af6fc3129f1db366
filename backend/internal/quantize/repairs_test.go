package quantize

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pith/backend/internal/data"
	"pith/backend/internal/model"
	"pith/backend/internal/model/modeltest"
	"pith/backend/internal/runner"
	"pith/backend/internal/zoo"
	"pith/kernels/cpu"
)

// randomGraph returns a model of random layers on maps of one size, whose filters differ a hundredfold in size.
func randomGraph(r *rand.Rand) *model.Model {
	m := &model.Model{Input: modeltest.Input(3, 4, 4), Layers: []model.Layer{modeltest.Conv("0", model.InputName, 4, 1, model.Square(3, 1, 1))}}
	for len(m.Layers) < 14 {
		name, x, other := fmt.Sprint(len(m.Layers)), m.Output(), m.Layers[r.IntN(len(m.Layers))].Name
		on := func(l model.Layer) model.Layer {
			l.Name, l.Inputs = name, []string{x}
			return l
		}
		all := model.Range{Count: 4, Step: 1}
		choices := []model.Layer{
			modeltest.Conv(name, x, 4, 1, model.Square(3, 1, 1)), modeltest.Conv(name, x, 4, 1, model.Square(1, 1, 0)),
			modeltest.Conv(name, x, 4, 2, model.Square(3, 1, 1)), modeltest.Conv(name, x, 4, 4, model.Square(3, 1, 1)),
			modeltest.Conv(name, x, 8, 4, model.Square(1, 1, 0)), modeltest.Layer(model.BatchNorm, name, x),
			modeltest.Layer(model.ReLU, name, x), modeltest.Layer(model.Add, name, x, other), modeltest.Layer(model.Concat, name, other, x),
			modeltest.Apply(name, x, "leaky_relu", 0.1, 0), modeltest.Apply(name, x, "clip", 0, 1), modeltest.Apply(name, x, "tanh", 0, 0),
			modeltest.Arithmetic(name, x, "sub", other), modeltest.Pool(model.MaxPool, name, x, model.Square(3, 1, 1)),
			on(model.Layer{Kind: model.Slice, Ranges: [3]model.Range{{Start: 3, Count: 4, Step: -1}, all, all}}),
			on(model.Layer{Kind: model.Pad, Padding: model.Padding{Before: [3]int{1}, After: [3]int{3}, Mode: []string{"zero", "wrap"}[r.IntN(2)]}}),
		}
		m.Layers = append(m.Layers, choices[r.IntN(len(choices))])
		if _, err := m.Values(); err != nil {
			m.Layers = m.Layers[:len(m.Layers)-1]
		}
	}
	end := []model.Layer{
		{Name: "end", Kind: model.Reduce, Inputs: []string{m.Output()}, Operator: "mean", Axes: []string{"h", "hw", "c"}[r.IntN(3)]},
		modeltest.Layer(model.Flatten, "flatten", "end"), modeltest.Dense("head", "flatten", 3),
	}
	m = modeltest.New(m.Input, append(m.Layers, end...)...)
	for _, name := range m.FilterLayers() {
		w, bias := m.Weights[name+model.Weight].F32, m.Weights[name+model.Bias].F32
		for k := range bias {
			size, perFilter := float32(3*math.Pow(0.01, r.Float64())), len(w)/len(bias)
			for i := range perFilter {
				w[k*perFilter+i] *= size
			}
			bias[k] *= size
		}
	}
	return m
}

func (f fixture) survey(p *plan) map[string]*runner.Channels {
	f.Helper()
	job := runner.Survey{Model: p.float, Images: f.images, Values: []string{model.InputName}}
	for _, l := range p.float.Layers {
		job.Values = append(job.Values, l.Name)
	}
	survey, err := runner.Do(f.Context(), runner.Local(f.device), job, nil)
	if err != nil {
		f.Fatal(err)
	}
	return survey
}

func TestEqualizingChangesNeitherLogitsNorRanges(t *testing.T) {
	r, changes := rand.New(rand.NewPCG(1, 2)), 0
	models := []*model.Model{modeltest.Tangle(), modeltest.Menagerie(), capped()}
	for range 60 {
		models = append(models, randomGraph(r))
	}
	for i, m := range models {
		f, o := setUp(t, m), Options{Bits: []int{8, 4}[i%2], Skip: [][]string{nil, nil, {"3"}}[i%3]}
		p, err := newPlan(m, o.Skip.Has)
		if err != nil {
			t.Fatal(err)
		}
		before := f.survey(p)
		even, changed, err := p.equalized(before, o.widths(p), i%5 == 0)
		if err != nil {
			t.Fatal(err)
		}
		if changes += changed; f.distance(even.float) > 1e-5 {
			t.Fatalf("model %d: the logits are off by %g: %+v", i, f.distance(even.float), m.Layers)
		}
		after := f.survey(even)
		for _, at := range p.measuredAt {
			if a, b := before[at].Histogram(), after[at].Histogram(); math.Abs(a.Min-b.Min)+math.Abs(a.Max-b.Max) > 1e-4*(a.Max-a.Min) {
				t.Errorf("model %d: %s went from %g to %g, and now from %g to %g", i, at, a.Min, a.Max, b.Min, b.Max)
			}
		}
	}
	if changes < 100 {
		t.Errorf("only %d layers were equalized", changes)
	}
}

// lopsided returns a model whose depthwise filters range from 0.001 to 10, and all matter equally to its head.
func lopsided() *model.Model {
	sizes := []float32{1e-3, 3e-3, 1e-2, 0.1, 0.3, 1, 3, 10}
	m := filtersOfSizes(sizes, 0)
	for i := range m.Weights["head.weight"].F32 {
		m.Weights["head.weight"].F32[i] /= sizes[i/16%8]
	}
	return m
}

func TestEqualizingSavesSmallChannels(t *testing.T) {
	f := setUp(t, lopsided())
	for _, oneScale := range []bool{false, true} {
		plain, _ := f.quantize(Options{Method: "minmax", OneScale: oneScale})
		even, _ := f.quantize(Options{Method: "minmax", OneScale: oneScale, Equalize: On})
		auto, _ := f.quantize(Options{Method: Auto, OneScale: oneScale})
		if f.distance(plain) < 0.2 || f.distance(even) > 0.03 || f.distance(auto) > 0.03 {
			t.Errorf("one scale %v: the logits are off by %g, equalized by %g, and with auto by %g", oneScale, f.distance(plain), f.distance(even), f.distance(auto))
		}
	}
	if _, notes := setUp(t, capped()).quantize(Options{Method: "mse", Equalize: On}); len(notes) != 1 || !strings.HasPrefix(notes[0], "equalized nothing") {
		t.Errorf("through a ReLU6, the notes are %q", notes)
	}
}

func TestOneScaleNamesTheLayerThatItHurts(t *testing.T) {
	q, notes := setUp(t, lopsided()).quantize(Options{Method: "minmax", OneScale: true})
	if len(notes) != 1 || !strings.Contains(notes[0], "hurts conv: ") || len(q.Weights["conv.weight_scale"].Distinct()) != 1 {
		t.Errorf("the notes are %q, and the scales %v", notes, q.Weights["conv.weight_scale"].F32)
	}
	q, notes = setUp(t, capped()).quantize(Options{Method: "minmax", OneScale: true, Bits: 3, Adapt: On})
	if len(notes) != 0 || len(q.Weights["conv.weight_scale"].Distinct()) != 1 {
		t.Errorf("for even filters, the notes are %q, and the scales %v", notes, q.Weights["conv.weight_scale"].F32)
	}
}

func TestOneErrorCancelsAnother(t *testing.T) {
	// The last three inputs are always equal, so only the sum of their weights counts. That is 1.2, and the nearest steps give 0.
	m := &runner.Moments{Count: 1e6, Parts: 1, Side: 4, Mean: make([]float64, 4), Gram: []float32{1, 0, 0, 0, 0, 1, 1, 1, 0, 1, 1, 1, 0, 1, 1, 1}}
	f := &filters{bits: 8, weights: [][]float32{{127, 0.4, 0.4, 0.4}, {127, 0, 0.4, 0.4}}, scales: []float32{1, 1}}
	for _, w := range f.adapted(t.Context(), m, false, false).weights {
		if w[0] != 127 || w[1]+w[2]+w[3] != 1 {
			t.Errorf("the weights are %v", w)
		}
	}
	m.Gram[5] = float32(math.Inf(1))
	if w := f.adapted(t.Context(), m, false, false).weights[0]; !slices.Equal(w, []float32{127, 0, 0, 0}) {
		t.Errorf("after an overflow, the weights are %v", w)
	}
}

func TestTheBiasTakesTheMeanError(t *testing.T) {
	f := &filters{bits: 4, weights: [][]float32{{7, 0.25}, {-0.5, 9}}, scales: []float32{1, 1}, bias: []float32{1, 1}}
	// Each filter has a group of its own. The first loses 0.25·4, and the second -0.5·2 + 2·3.
	if f.correctBias(f, &runner.Moments{Parts: 1, Side: 2, Mean: []float64{5, 4, 2, 3}}); !slices.Equal(f.bias, []float32{2, 6}) {
		t.Errorf("the biases are %v", f.bias)
	}
}

func TestEachRepairLessensTheErrorOnOtherImages(t *testing.T) {
	f, unseen := setUp(t, modeltest.Tangle()), setUp(t, modeltest.Tangle())
	pixels, labels := modeltest.Images(f.float, 240)
	f.images.Pixels, f.images.Labels = pixels[len(unseen.images.Pixels):], labels[40:]
	distance := func(o Options) float64 {
		o.Bits = 4
		q, _ := f.quantize(o)
		return unseen.distance(q)
	}
	plain := distance(Options{Method: "mse"})
	for _, o := range []Options{{Method: "mse", CorrectBias: On}, {Method: "mse", Adapt: On}, {Method: Auto}} {
		if d := distance(o); d > 0.7*plain {
			t.Errorf("%+v: the logits are off by %g, and with no repair by %g", o, d, plain)
		}
	}
}

func TestWidthsMasksAndSharing(t *testing.T) {
	m := modeltest.Tangle()
	mask := &model.Tensor{Shape: m.Weights["widen.weight"].Shape, I8: slices.Repeat([]int8{1, 0}, 30)}
	for i, kept := range mask.I8 {
		m.Weights["widen.weight"].F32[i] *= float32(kept)
	}
	m.Weights["widen.weight_mask"], m.Layer("widen").Masked, m.Layer("head").Shared = mask, true, 8
	f, last := setUp(t, m), math.Inf(1)
	for _, bits := range []int{2, 3, 5, 7} {
		q, notes := f.quantize(Options{Method: "mse", Bits: bits, LayerBits: map[string]int{"stem": 8}, Equalize: On, Adapt: On, CorrectBias: On})
		for _, name := range q.FilterLayers() {
			if want := map[bool]int{true: 8, false: bits}[name == "stem"]; q.Layer(name).Width() != want {
				t.Errorf("%s has %d bits, not %d", name, q.Layer(name).Width(), want)
			}
		}
		// Validate holds the weights to their mask and their width.
		if err := q.Validate(); err != nil || !q.Layer("widen").Masked || !strings.Contains(notes[0], "head no longer share") || f.distance(q) >= last {
			t.Errorf("%d bits: %v, the notes %q, and an error of %g after %g", bits, err, notes, f.distance(q), last)
		}
		last = f.distance(q)
	}
}

func TestABudgetGoesToTheLayerThatNeedsIt(t *testing.T) {
	// Two branches have as many weights, but one of them hardly reaches the logits.
	for _, quiet := range []string{"block.a", "block.b"} {
		m := modeltest.New(modeltest.Input(3, 4, 4), modeltest.Layer(model.Flatten, "flatten", model.InputName),
			modeltest.Dense("block.a", "flatten", 5), modeltest.Dense("block.b", "flatten", 5), modeltest.Layer(model.Add, "add", "block.a", "block.b"))
		for i := range m.Weights[quiet+".weight"].F32 {
			m.Weights[quiet+".weight"].F32[i] /= 20
		}
		f := setUp(t, m)
		for budget, want := range map[float64]int{4: 8, 5.9: 8, 6: 12, 7.9: 12, 8: 16} {
			q, notes := f.quantize(Options{Method: "minmax", Budget: budget})
			if a, b := q.Layer("block.a").Width(), q.Layer("block.b").Width(); a+b != want ||
				want == 12 && (q.Layer(quiet).Width() != 4 || !strings.Contains(notes[0], `weight_bits={"`+quiet+`": 4}`)) {
				t.Errorf("a mean of %g gave %d and %d bits, and the notes %q", budget, a, b, notes)
			}
		}
		if q, _ := f.quantize(Options{Method: "minmax", LayerBits: map[string]int{"block": 3, "block.b": 6}}); q.Layers[1].Bits != 3 || q.Layers[2].Bits != 6 {
			t.Errorf("the longest name does not win: %+v", q.Layers)
		}
	}
}

func TestProgressRisesAndWorkCanBeStopped(t *testing.T) {
	f, o := setUp(t, lopsided()), Options{Method: Auto, Budget: 6}
	var events []runner.Event
	if _, _, err := Model(t.Context(), runner.Local(f.device), f.float, f.images, o, func(e runner.Event) { events = append(events, e) }); err != nil {
		t.Fatal(err)
	}
	if last := events[len(events)-1]; !slices.IsSortedFunc(events, func(a, b runner.Event) int { return a.Done - b.Done }) || last.Done > last.Total {
		t.Errorf("the events are %v", events)
	}
	ctx, stop := context.WithCancel(t.Context())
	if _, _, err := Model(ctx, runner.Local(f.device), f.float, f.images, o, func(runner.Event) { stop() }); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestTheLargestSumsAreExact(t *testing.T) {
	// Every pixel is 255 and every weight ±127, under 3×3×512: a sum of 149,230,080, which no 16 or 24 bits hold.
	in := modeltest.Input(512, 3, 3)
	clear(in.Mean)
	m := modeltest.New(in, modeltest.Layer(model.Flatten, "flatten", model.InputName), modeltest.Dense("head", "flatten", 2))
	m.Weights["head.weight"].F32 = slices.Concat(slices.Repeat([]float32{1}, 4608), slices.Repeat([]float32{-1}, 4608))
	clear(m.Weights["head.bias"].F32)
	f := setUp(t, m)
	f.images.Pixels = slices.Repeat([]uint8{255}, len(f.images.Pixels))
	q, _ := f.quantize(Options{Method: "minmax"})
	want := float32(int64(4608)*255*127) * (q.Input.Grid.Scale * q.Weights["head.weight_scale"].F32[0])
	if got := f.logits(f.device, q, 8)[:2]; got[0] != want || got[1] != -want {
		t.Errorf("got %v, want ±%v", got, want)
	}
}

func BenchmarkAutoOnResNet50(b *testing.B) {
	m, err := zoo.Build("resnet50", zoo.Options{Input: modeltest.Input(3, 224, 224), Outputs: 1000})
	if err != nil {
		b.Fatal(err)
	}
	r := runner.Local(cpu.New(cpu.Options{}))
	defer r.Close()
	pixels, labels := modeltest.Images(m, 16)
	for b.Loop() {
		if _, _, err := Model(b.Context(), r, m, &data.Images{Shape: m.Input.Shape, Pixels: pixels, Labels: labels}, Options{Method: Auto, Equalize: On}, nil); err != nil {
			b.Fatal(err)
		}
	}
}

func TestTheJudgeSeesDamageToAnswersThatAreCertain(t *testing.T) {
	logits := func(values ...float32) *model.Tensor { return &model.Tensor{Shape: []int{4, 3}, F32: values} }
	j := &judge{want: logits(14, 0, 0, 0, 14, 0, 0, 0, 14, 2, 0, 0)}
	// Clipping takes a fifth from each large margin, which costs answers on new images. The other error is a small one.
	clipped, nudged := logits(11, 0, 0, 0, 11, 0, 0, 0, 11, 2, 0, 0), logits(14, 0, 0, 0, 14, 0, 0, 0, 14, 2.2, 0, 0)
	if j.setTemperature(); j.temperature != 8 || j.divergence(clipped) < j.divergence(nudged) {
		t.Errorf("at a temperature of %g, clipping costs %g and a nudge %g", j.temperature, j.divergence(clipped), j.divergence(nudged))
	}
}

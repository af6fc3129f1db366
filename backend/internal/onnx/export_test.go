package onnx

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"pith/backend/internal/data"
	"pith/backend/internal/model"
	"pith/backend/internal/quantize"
)

// oddModel has what the zoo lacks: groups, uneven windows and padding, average pooling, batch norms and a ReLU that
// cannot be folded, and layers with the names that the file wants for itself.
func oddModel() *model.Model {
	from := func(names ...string) []string { return names }
	uneven := model.Window{Size: [2]int{3, 2}, Stride: [2]int{2, 1}, Pad: [4]int{2, 0, 1, 1}}
	m := &model.Model{
		Input: model.Input{
			Shape: model.Shape{C: 3, H: 26, W: 20}, Resize: "stretch", Color: "bgr",
			Mean: []float32{0.2, 0.3, 0.4}, Std: []float32{0.3, 0.4, 0.5},
		},
		Classes: []string{"a", `"b"`, "ç", "<d>"},
		Layers: []model.Layer{
			{Name: "logits", Kind: model.Conv, Inputs: from("input"), Channels: 12, Groups: 3, Window: uneven, Bias: true},
			{Name: "logits.weight", Kind: model.ReLU, Inputs: from("logits")},
			{Name: "max", Kind: model.MaxPool, Inputs: from("logits.weight"), Window: uneven},
			{Name: "depthwise", Kind: model.Conv, Inputs: from("max"), Channels: 12, Groups: 12, Window: model.Square(3, 1, 1)},
			{Name: "folded", Kind: model.BatchNorm, Inputs: from("depthwise"), Epsilon: 0.1},
			{Name: "add", Kind: model.Add, Inputs: from("folded", "max")},
			{Name: "add.relu", Kind: model.ReLU, Inputs: from("add")},
			{Name: "skipped", Kind: model.Conv, Inputs: from("add.relu"), Channels: 10, Groups: 2, Window: model.Square(1, 1, 0), Bias: true},
			{Name: "avg", Kind: model.AvgPool, Inputs: from("skipped"), Window: uneven},
			{Name: "alone", Kind: model.BatchNorm, Inputs: from("avg"), Epsilon: 0.2},
			{Name: "relu", Kind: model.ReLU, Inputs: from("alone")},
			{Name: "twice", Kind: model.Add, Inputs: from("relu", "relu")},
			{Name: "last", Kind: model.Conv, Inputs: from("twice"), Channels: 6, Groups: 1, Window: model.Square(3, 2, 0)},
			{Name: "flat", Kind: model.Flatten, Inputs: from("last")},
			{Name: "hidden", Kind: model.Dense, Inputs: from("flat"), Channels: 64},
			{Name: "hidden.relu", Kind: model.ReLU, Inputs: from("hidden")},
			{Name: "hidden.norm", Kind: model.BatchNorm, Inputs: from("hidden.relu"), Epsilon: 1e-5},
			{Name: "fc", Kind: model.Dense, Inputs: from("hidden.norm"), Channels: 4, Bias: true},
		},
		Weights: map[string]*model.Tensor{},
	}
	values, _ := m.Values() // Export validates the model
	random := rand.New(rand.NewPCG(1, 2))
	for _, l := range m.Layers {
		for _, p := range l.Params(values[l.Inputs[0]].Shape) {
			t := model.Floats(p.Shape...)
			for i := range t.F32 {
				t.F32[i] = float32(random.NormFloat64() / math.Sqrt(float64(t.Len()/p.Shape[0])))
				if strings.HasSuffix(p.Name, model.RunningVar) {
					t.F32[i] = 0.5 + random.Float32()
				}
			}
			m.Weights[p.Name] = t
		}
	}
	return m
}

func count(ops []string, names ...string) int {
	return len(slices.DeleteFunc(slices.Clone(ops), func(op string) bool { return !slices.Contains(names, op) }))
}

// integerOps is what ONNX Runtime should make of each kind of layer in a quantized model.
var integerOps = map[model.Kind]string{
	model.Conv: "QLinearConv", model.Dense: "QGemm", model.Add: "QLinearAdd",
	model.AvgPool: "QLinearAveragePool", model.GlobalPool: "QLinearGlobalAveragePool",
}

// checkIntegerOps wants an integer op for each layer that Pith runs on integers, and for no other. Where all are
// such, values must never return to float on the way, which covers max pools and flattening.
func checkIntegerOps(t *testing.T, m *model.Model, ops []string) {
	values, err := m.Values()
	check(t, err)
	want, mixed := map[string]int{}, false
	for _, l := range m.Layers {
		integer := l.Grid != nil && !slices.ContainsFunc(l.Inputs, func(name string) bool { return values[name].Grid == nil })
		switch l.Kind {
		case model.Conv: // ONNX Runtime has no integer convolution with a float output
			integer = l.Integer && l.Grid != nil
		case model.Dense:
			integer = l.Integer && (l.Grid != nil || !l.ReLU)
		case model.BatchNorm, model.ReLU:
			integer = false
		}
		if mixed = mixed || !integer; integer {
			want[integerOps[l.Kind]]++
		}
	}
	for _, op := range integerOps {
		if got := count(ops, op); got != want[op] {
			t.Errorf("ONNX Runtime runs %d of %s, want %d: %v", got, op, want[op], ops)
		}
	}
	if !mixed && (count(ops, "QuantizeLinear") != 1 || count(ops, "DequantizeLinear") != 0) {
		t.Errorf("ONNX Runtime leaves the integers before the logits: %v", ops)
	}
}

// roundoff bounds the distance between two float32 computations of the same logits.
const roundoff = 1e-4

// agree wants ONNX Runtime's logits within a distance of Pith's over all images, and within roundoff on at least one.
// It returns what ONNX Runtime did.
func (r rig) agree(m *model.Model, images *data.Images, within float64) outcome {
	want, out := r.inPith(m, images), r.inRuntime(m, images)
	for name, run := range out.Settings {
		overall, closest := distance(run.Logits, want)
		r.Logf("int8 %t, %s: the logits are %.1e apart, and may be %.1e; %.1e on the closest image", m.Quantized(), name, overall, within, closest)
		if !(overall <= within && closest <= roundoff) {
			r.Fail()
		}
		if m.Quantized() {
			checkIntegerOps(r.T, m, run.Ops)
		}
	}
	return out
}

// agreeInt8 wants the two int8 results twice as close to each other as int8 is to float. A value next to a tie may round
// the other way, and in a deep model that moves all that follows, but only for that image. A fault would move them all.
func (r rig) agreeInt8(float, integer *model.Model, images *data.Images) outcome {
	loss, _ := distance(r.inPith(integer, images).F32, r.inPith(float, images))
	return r.agree(integer, images, loss/2)
}

func fashion(t *testing.T) *data.Data {
	d, err := data.Load(t.Context(), data.Request{Source: "fashion-mini"})
	check(t, err)
	d, err = d.Sample(160, 40)
	check(t, err)
	return d
}

func TestZooAgreesWithONNXRuntime(t *testing.T) {
	d := fashion(t)
	colour := model.Input{Shape: model.Shape{C: 3, H: 48, W: 40}, Resize: "pad", Color: "rgb", Mean: []float32{0.2, 0.3, 0.4}, Std: []float32{0.3, 0.3, 0.4}}
	for arch, in := range map[string]model.Input{"lenet": d.Input(), "resnet20": d.Input(), "resnet18": colour} {
		t.Run(arch, func(t *testing.T) {
			r := newRig(t)
			m := build(t, arch, in, d.Classes)
			d, err := d.For(m)
			check(t, err)
			m = r.train(m, d, 1, 20, 0.01) // so that biases and batch norms hold more than zeros and ones
			if out := r.agree(m, d.Val, roundoff); count(out.Ops, "BatchNormalization") > 0 {
				t.Errorf("batch norms are left in the file: %v", out.Ops)
			}
			r.agreeInt8(m, r.quantize(m, d.Val, quantize.Options{Method: "minmax"}), d.Val)
		})
	}
}

func TestOddModelAgreesWithONNXRuntime(t *testing.T) {
	r, m := newRig(t), oddModel()
	images, err := fashion(t).Train.Fit(m.Input)
	check(t, err)
	for i := 0; i < len(images.Pixels); i += 3 {
		images.Pixels[i] = 255 - images.Pixels[i] // so that the channels differ
	}
	out := r.agree(m, images, roundoff)
	want := map[string]string{
		"pith.format": "1", "mean": "[0.2,0.3,0.4]", "std": "[0.3,0.4,0.5]", "color": "bgr", "resize": "stretch",
		"classes": `["a","\"b\"","ç","\u003cd\u003e"]`,
	}
	if diff := cmp.Diff(want, out.Metadata); diff != "" {
		t.Errorf("metadata (-want +got):\n%s", diff)
	}
	for _, skip := range [][]string{{"skipped", "hidden"}, {"logits", "fc"}} {
		r.agreeInt8(m, r.quantize(m, images, quantize.Options{Method: "minmax", Skip: skip}), images)
	}
	q := r.quantize(m, images, quantize.Options{Method: "minmax"})
	r.agreeInt8(m, q, images)

	// A float layer between two grids must stay float, and a range that starts below zero gives the ReLU work to do.
	q.Layer("skipped").Integer = false
	delete(q.Weights, "skipped"+model.WeightScale)
	for _, name := range []string{"skipped" + model.Weight, "skipped" + model.Bias} {
		q.Weights[name] = m.Weights[name]
	}
	for i := range q.Layers {
		if l := &q.Layers[i]; l.Grid != nil && l.Grid.Zero == math.MinInt8 {
			l.Grid = &model.Grid{Scale: l.Grid.Scale, Zero: -120}
		}
	}
	if out := r.agreeInt8(m, q, images); count(out.Ops, "Clip") == 0 || count(out.Ops, "Sum") == 0 {
		t.Errorf("the file lacks a ReLU on integers or a float layer between grids: %v", out.Ops)
	}
}

func TestFileHoldsNothingOfThePast(t *testing.T) {
	m := oddModel()
	first, err := Export(m)
	check(t, err)
	if m.Hash() != oddModel().Hash() {
		t.Error("Export changed its model")
	}
	m.Trained, m.History, m.Lineage = true, []model.Epoch{{Seconds: 1.5}}, []string{"train()"}
	if second, err := Export(m); err != nil || !bytes.Equal(first, second) {
		t.Errorf("the file changed, with the error %v", err)
	}
}

func TestFileIsLittleMoreThanItsWeights(t *testing.T) {
	d := fashion(t)
	m := build(t, "resnet20", d.Input(), d.Classes)
	file, err := Export(m)
	check(t, err)
	if _, total := m.Costs(); float64(len(file)) > 1.01*4*float64(total.Params) {
		t.Errorf("%d parameters take %d bytes", total.Params, len(file))
	}
}

func TestInvalidModelIsRefused(t *testing.T) {
	m := oddModel()
	delete(m.Weights, "fc.bias")
	if _, err := Export(m); err == nil || !strings.Contains(err.Error(), "fc.bias is missing") {
		t.Errorf("got the error %v", err)
	}
}

package zoo

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"pith/backend/internal/model"
	"pith/backend/internal/model/modeltest"
)

// adopts checks that a model comes back from its tensors alone.
func adopts(t *testing.T, m *model.Model, tensors map[string]*model.Tensor) {
	t.Helper()
	got, err := Adopt(m.Arch, m.Input, tensors)
	if m.Trained = true; err != nil || got.Hash() != m.Hash() {
		t.Errorf("%s comes back as another model: %v", m.Arch, err)
	}
}

func TestEveryModelIsAdoptedAndGivenANewHead(t *testing.T) {
	for _, a := range architectures {
		o := Options{Input: modeltest.Input(3, a.side, a.side), Outputs: 5, Multiplier: 0.07}
		m := build(t, a.name, o)
		adopts(t, m, m.Weights)
		if shape, err := InputShape(a.name, m.Weights); err != nil || shape != m.Input.Shape {
			t.Errorf("%s takes %v, %v", a.name, shape, err)
		}
		got, err := NewHead(m, []string{"ant", "bee"}, 2, 0)
		must(t, err)
		for name, tensor := range got.Weights {
			l := got.Layer(name[:strings.LastIndex(name, ".")])
			if fresh := l.Name == a.head || l.Loss > 0; fresh == (tensor == m.Weights[name]) || fresh && tensor.Shape[0] != 2 {
				t.Errorf("%s: a new head leaves %s with the shape %v", a.name, name, tensor.Shape)
			}
		}
		must(t, m.Validate())
	}
}

func TestTheTensorsDecideWidthsAndVariants(t *testing.T) {
	pruned := make([]int, 48)
	for i := range pruned {
		pruned[i] = 1 + i*7%11
	}
	for name, change := range map[string]func(*Options){
		"dubhe_resnet": func(o *Options) { o.Widths = pruned },
		"dubhe_vgg":    func(o *Options) { o.Widths, o.NoNorms = pruned[:15], true },
		"resnet50":     func(o *Options) { o.Multiplier, o.FewerNorms, o.CosineHead = 0.05, true, true },
		"googlenet":    func(o *Options) { o.Multiplier, o.NoAuxiliary = 0.05, true },
	} {
		m := build(t, name, thumbnails.with(change))
		adopts(t, m, m.Weights)
	}
}

func TestAdoptDropsAnAuxiliaryHeadThatCannotRun(t *testing.T) {
	bare := build(t, "inception_v3", digits.times(0.05).with(func(o *Options) { o.NoAuxiliary = true }))
	adopts(t, bare, build(t, "inception_v3", digits.times(0.05)).Weights)
}

func TestAdoptTakesWrappedNamesButNoGaps(t *testing.T) {
	m, tensors := build(t, "resnet20", digits), map[string]*model.Tensor{"module.bn1.num_batches_tracked": model.Floats()}
	for name, tensor := range m.Weights {
		tensors["module."+name] = tensor
	}
	adopts(t, m, tensors)
	maps.DeleteFunc(tensors, func(name string, _ *model.Tensor) bool { return strings.Contains(name, "layer2.1.bn1") })
	if _, err := Adopt("resnet20", m.Input, tensors); err == nil || !strings.Contains(err.Error(), "layer2.1.bn1.weight is missing") {
		t.Errorf("got %v", err)
	}
}

func TestInputShapeFitsTheFirstDenseLayer(t *testing.T) {
	for _, name := range []string{"lenet", "dubhe_lenet", "dubhe_alexnet_simple", "dnn_2"} {
		for _, in := range []model.Input{digits.Input, thumbnails.Input, modeltest.Input(3, 64, 64)} {
			m := build(t, name, Options{Input: in, Outputs: 3, Multiplier: 0.3})
			if shape, err := InputShape(name, m.Weights); err != nil || shape != in.Shape {
				t.Errorf("%s for %v takes %v, %v", name, in.Shape, shape, err)
			}
		}
	}
}

// stack returns a model of a stem and then the layers. One that names no inputs reads the one before it.
func stack(layers ...model.Layer) *model.Model {
	layers = append([]model.Layer{modeltest.Conv("stem", model.InputName, 4, 1, valid(3, 1))}, layers...)
	for i := range layers {
		if l := &layers[i]; l.Inputs == nil {
			l.Inputs = []string{layers[i-1].Name}
		}
	}
	return modeltest.New(modeltest.Input(1, 4, 4), layers...)
}

func TestNewHeadOnOtherGraphs(t *testing.T) {
	layer := modeltest.Layer
	conv, dense := modeltest.Conv("head", "stem", 4, 1, same(1, 1)), modeltest.Dense("head", "flat", 4)
	pool, flat, one := layer(model.GlobalPool, "pool"), layer(model.Flatten, "flat"), model.Range{Count: 1, Step: 1}
	constant := func(name, operator string, channels int) model.Layer {
		return model.Layer{Name: name, Kind: model.Arithmetic, Operator: operator, Constant: &model.Constant{Shape: model.Shape{C: channels, H: 1, W: 1}}}
	}
	for fresh, m := range map[string]*model.Model{
		"head":            stack(conv, layer(model.ReLU, "relu"), pool, flat),
		"head norm":       stack(conv, layer(model.BatchNorm, "norm"), model.Layer{Name: "mean", Kind: model.Reduce, Operator: "mean", Axes: "hw"}, flat),
		"head offset":     stack(flat, dense, constant("offset", "add", 4), constant("temperature", "div", 1)),
		"head other":      stack(flat, dense, modeltest.Dense("other", "flat", 4), layer(model.Add, "sum", "head", "other")),
		"head ":           stack(flat, dense, model.Layer{Name: "rest", Kind: model.Slice, Ranges: [3]model.Range{{Start: 1, Count: 3, Step: 1}, one, one}}),
		" head":           stack(conv, pool, model.Layer{Name: "view", Kind: model.Rearrange, To: model.Shape{C: 4, H: 1, W: 1}}, flat),
		"aux.head cosine": modeltest.Menagerie(),
	} {
		before := m.Hash()
		got, err := NewHead(m, nil, 7, 0)
		must(t, err)
		for name, tensor := range got.Weights {
			if slices.Contains(strings.Fields(fresh), name[:strings.LastIndex(name, ".")]) == (tensor == m.Weights[name]) {
				t.Errorf("with the fresh layers %q, %s has the shape %v", fresh, name, tensor.Shape)
			}
		}
		if pixels, _ := modeltest.Images(m, 1); len(logits(t, got, pixels)[got.Output()]) != 7 || m.Hash() != before {
			t.Errorf("with the fresh layers %q, the model is wrong or the old one changed", fresh)
		}
	}
	for want, m := range map[string]*model.Model{
		"the flatten layer flat": stack(flat),
		"the concat layer both":  stack(flat, dense, layer(model.Concat, "both", "head", "head")),
		"no conv or dense layer": modeltest.New(modeltest.Input(3, 1, 1), layer(model.Flatten, "flat", model.InputName)),
	} {
		if _, err := NewHead(m, nil, 7, 0); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestNewHeadLeavesTheOldMaskAndCentresBehind(t *testing.T) {
	m := stack(modeltest.Layer(model.Flatten, "flat"), modeltest.Dense("head", "flat", 4))
	head, w := m.Layer("head"), m.Weights["head.weight"]
	clear(w.F32)
	head.Masked, head.Shared, m.Weights["head"+model.Mask] = true, 1, &model.Tensor{Shape: w.Shape, I8: make([]int8, w.Len())}
	must(t, m.Validate())
	got, err := NewHead(m, nil, 7, 0)
	must(t, err)
	if l := got.Layer("head"); l.Masked || l.Shared != 0 || len(got.Weights["head.weight"].Distinct()) < 7 {
		t.Errorf("the head is %+v", l)
	}
}

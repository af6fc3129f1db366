package prune

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pith/backend/internal/model"
	"pith/backend/internal/model/modeltest"
	"pith/backend/internal/onnximport"
	"pith/backend/internal/testenv"
	"pith/backend/internal/zoo"
)

var point = model.Square(1, 1, 0)

// prune returns the notes as lines.
func prune(t *testing.T, m *model.Model, o Options) (*model.Model, string) {
	t.Helper()
	pruned, notes, err := Model(t.Context(), m, o)
	must(t, err)
	return pruned, strings.Join(notes, "\n")
}

// chain returns a model whose layers each read the one before unless they say otherwise, with a head of 3 classes.
func chain(input model.Input, layers ...model.Layer) *model.Model {
	layers = append(layers, modeltest.Layer(model.Flatten, "flatten", ""), modeltest.Dense("head", "", 3))
	for i, before := 0, model.InputName; i < len(layers); i, before = i+1, layers[i].Name {
		if layers[i].Inputs[0] == "" {
			layers[i].Inputs[0] = before
		}
	}
	return withRanges(input, layers)
}

func conv(name string, channels, groups int) model.Layer {
	return modeltest.Conv(name, "", channels, groups, point)
}

func widths(m *model.Model) (all []int) {
	for _, name := range m.FilterLayers() {
		all = append(all, m.Layer(name).Channels)
	}
	return all
}

func build(t *testing.T, name string, o zoo.Options) *model.Model {
	t.Helper()
	o.Input, o.Outputs = modeltest.Input(3, 32, 32), 10
	m, err := zoo.Build(name, o)
	must(t, err)
	return m
}

func shareOfMACs(m, pruned *model.Model) float64 {
	_, whole := m.Costs()
	_, left := pruned.Costs()
	return float64(left.MACs) / float64(whole.MACs)
}

func says(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func TestRatioRoundsDown(t *testing.T) {
	m := chain(modeltest.Input(1, 1, 1), conv("a", 100, 1))
	for ratio, want := range map[float64]int{0: 100, 0.009: 100, 0.29: 71, 0.295: 71, 0.57: 43, 0.99: 1, 0.999999: 1} {
		for _, scope := range []string{Global, Layer} {
			if pruned, _ := prune(t, m, Options{Ratio: ratio, Scope: scope}); widths(pruned)[0] != want || ratio == 0 && pruned.Hash() != m.Hash() {
				t.Errorf("the %s ratio %g leaves %v, not %d", scope, ratio, widths(pruned), want)
			}
		}
	}
}

func TestBothSidesOfAnAddGoTogether(t *testing.T) {
	m := chain(modeltest.Input(3, 2, 2), conv("stem", 8, 1),
		conv("inner", 6, 1), conv("outer", 8, 1), modeltest.Layer(model.Add, "identity", "", "stem"),
		conv("wide", 12, 1), modeltest.Conv("projection", "identity", 12, 1, point), modeltest.Layer(model.Add, "sum", "", "wide"))
	if got := fmt.Sprint(Prunable(m)); got != "[[stem outer] [inner] [wide projection]]" {
		t.Errorf("the prunable layers are %s", got)
	}
	for want, o := range map[string]Options{
		"[4 3 4 6 6 3]":   {Scope: Layer},
		"[4 6 4 12 12 3]": {Only: "outer"},
		"[8 3 8 12 12 3]": {Only: "inner"},
		"[8 3 8 6 6 3]":   {Scope: Layer, Skip: model.Names{"stem"}},
		"[4 4 4 8 8 3]":   {Scope: Layer, RoundTo: 4},
	} {
		o.Ratio = 0.5
		pruned, _ := prune(t, m, o)
		if got := fmt.Sprint(widths(pruned)); got != want {
			t.Errorf("%+v leaves %s, not %s", o, got, want)
		}
		checkRemoval(t, m, pruned)
	}
}

func TestGroupsKeepDividing(t *testing.T) {
	for _, c := range []struct {
		in, out, groups int
		want            string
	}{
		{8, 16, 4, "[6 12 3] in 3"},   // narrow groups go whole
		{8, 8, 8, "[6 6 3] in 6"},     // depthwise
		{8, 24, 8, "[6 18 3] in 6"},   // with a multiplier
		{20, 16, 2, "[14 12 3] in 2"}, // wide groups shrink alike
	} {
		m := chain(modeltest.Input(3, 2, 2), conv("a", c.in, 1), conv("b", c.out, c.groups))
		pruned, _ := prune(t, m, Options{Ratio: 0.3, Scope: Layer})
		if got := fmt.Sprint(widths(pruned), " in ", pruned.Layer("b").Groups); got != c.want {
			t.Errorf("%+v leaves %s", c, got)
		}
		checkRemoval(t, m, pruned)
	}
}

func TestNoLayerIsEmptied(t *testing.T) {
	m := chain(modeltest.Input(3, 2, 2), conv("a", 20, 1), conv("tiny", 10, 1), conv("b", 20, 1))
	for i := range m.Weights["tiny.weight"].F32 {
		m.Weights["tiny.weight"].F32[i] *= 1e-6
	}
	pruned, notes := prune(t, m, Options{Ratio: 0.99, Method: "conv_avg"})
	if got := widths(pruned); !slices.Equal(got, []int{1, 1, 1, 3}) {
		t.Errorf("the widths are %v", got)
	}
	says(t, notes, "removed 47 of 50 channels (94.0%)", "only one channel is left in a, tiny, b", "comes to 49 channels")
	checkRemoval(t, m, pruned)

	// The scale of a layer's weights does not mislead the default method.
	if pruned, _ = prune(t, m, Options{Ratio: 0.5}); widths(pruned)[1] < 3 {
		t.Errorf("auto leaves %v", widths(pruned))
	}
}

func TestKeepMACsLandsClose(t *testing.T) {
	m := build(t, "resnet20", zoo.Options{})
	for _, method := range []string{Auto, "conv_avg", "random"} {
		for _, keep := range []float64{0.2, 0.35, 0.5, 0.62, 0.75, 0.9, 1} {
			pruned, _ := prune(t, m, Options{KeepMACs: keep, Method: method})
			all := widths(pruned)
			if got := shareOfMACs(m, pruned); got > keep || got < keep-0.03 || slices.ContainsFunc(all[:len(all)-1], func(n int) bool { return n%8 != 0 }) {
				t.Errorf("%s keeps %.3f for %g, with the widths %v", method, got, keep, all)
			}
		}
	}
}

// In LeNet a step of the second convolution is worth more than both hidden dense layers.
func TestCoarseStepsSpareTheCheapLayers(t *testing.T) {
	m := build(t, "lenet", zoo.Options{})
	for _, keep := range []float64{0.8, 0.85, 0.9} {
		if pruned, _ := prune(t, m, Options{KeepMACs: keep}); shareOfMACs(m, pruned) > keep || min(widths(pruned)[2], widths(pruned)[3]) < 24 {
			t.Errorf("keep_macs=%g leaves %v", keep, widths(pruned))
		}
	}
	pruned, notes := prune(t, m, Options{KeepMACs: 0.6})
	if says(t, notes, "out of reach with round_to=8, so round_to is 4"); shareOfMACs(m, pruned) > 0.6 {
		t.Errorf("it keeps %g", shareOfMACs(m, pruned))
	}
}

func TestUnreachableGoalNamesOneThatIsNot(t *testing.T) {
	m := build(t, "lenet", zoo.Options{})
	for _, roundTo := range []int{0, 8} {
		_, _, err := Model(t.Context(), m, Options{KeepMACs: 0.001, RoundTo: roundTo})
		if !errors.Is(err, ErrUnreachable) {
			t.Fatal(err)
		}
		var least float64
		_, advice, _ := strings.Cut(err.Error(), "ask for keep_macs=")
		_, err = fmt.Sscanf(advice, "%g", &least)
		must(t, err)
		if pruned, _ := prune(t, m, Options{KeepMACs: least, RoundTo: roundTo}); shareOfMACs(m, pruned) < 0.98*least {
			t.Errorf("%g is not the least", least)
		}
	}
}

func TestRefusals(t *testing.T) {
	m := chain(modeltest.Input(3, 2, 2), conv("a", 4, 1))
	for want, o := range map[string]Options{
		"ratio must be from 0 to below 1":                      {Ratio: 1},
		"keep_macs must be":                                    {KeepMACs: 1.5},
		`no method "l1"`:                                       {Method: "l1"},
		`skip names "b"`:                                       {Skip: model.Names{"b"}},
		"give it data":                                         {Method: "taylor"},
		"a stay: bn needs a batch norm after them":             {Ratio: 0.5, Method: "bn"},
		"dnn prunes only dense layers":                         {Ratio: 0.5, Method: "dnn"},
		"removed: the filters of a stay: skip names them":      {Ratio: 0.5, Skip: model.Names{"a"}},
		"removed: the filters of head stay: they give the log": {Ratio: 0.5, Only: "head"},
	} {
		_, _, err := Model(t.Context(), m, o)
		says(t, fmt.Sprint(err), want)
	}
	stopped, stop := context.WithCancel(t.Context())
	stop()
	if _, _, err := Model(stopped, m, Options{Ratio: 0.5}); !errors.Is(err, context.Canceled) {
		t.Errorf("an interrupt gives %v", err)
	}
}

func TestPinnedLayersAreNoted(t *testing.T) {
	m := chain(modeltest.Input(3, 2, 2),
		conv("residual", 3, 1), modeltest.Layer(model.Add, "sum", "", model.InputName),
		conv("centred", 4, 1), model.Layer{Name: "average", Kind: model.Reduce, Operator: "mean", Axes: "c", Inputs: []string{""}},
		modeltest.Arithmetic("difference", "centred", "sub", "average"), conv("free", 4, 1))
	pruned, notes := prune(t, m, Options{Ratio: 0.5})
	says(t, notes, "residual stay: they are tied to the image's channels", "centred stay: average takes the mean across their channels",
		"head stay: they give the logits", "removed 2 of 4 channels")
	checkRemoval(t, m, pruned)
}

func TestCompressedLayersAreCutAlong(t *testing.T) {
	m := chain(modeltest.Input(3, 2, 2), conv("a", 8, 1),
		model.Layer{Name: "watch", Kind: model.Quantizer, Rule: model.MovingAbsMax, Watch: true, Inputs: []string{""}}, conv("b", 4, 1))
	w, mask := m.Weights["b.weight"], &model.Tensor{Shape: []int{4, 8, 1, 1}, I8: slices.Repeat([]int8{1, 1, 0, 0}, 8)}
	for i := range w.F32 {
		w.F32[i] = float32(mask.I8[i]) * float32(i%3+1)
	}
	b := m.Layer("b")
	b.Masked, b.Shared, b.Rule, m.Weights["b.weight_mask"] = true, 2, model.AbsMax, mask
	must(t, m.Validate())
	for _, c := range []struct {
		scores []float64
		mask   []int8
		broken bool
	}{
		{[]float64{1, 1, 1, 1, 0, 0, 0, 0}, []int8{1, 1, 0, 0}, false},
		{[]float64{1, 1, 0, 1, 1, 0, 0, 0}, []int8{1, 1, 0, 1}, true},
	} {
		pruned, notes := prune(t, m, Options{Ratio: 0.5, Only: "a", Score: func(string, *model.Tensor) ([]float64, error) { return c.scores, nil }})
		got := pruned.Layer("b")
		if !slices.Equal(pruned.Weights["b.weight_mask"].I8, slices.Repeat(c.mask, 4)) || !got.Masked || got.Shared != 2 || got.Rule != b.Rule ||
			strings.Contains(notes, "no longer 2:4; prune first") != c.broken {
			t.Errorf("the scores %v give the mask %v, and the notes:\n%s", c.scores, pruned.Weights["b.weight_mask"].I8, notes)
		}
		if d := modeltest.Distance(logits(t, pruned), logits(t, zeroed(t, m, pruned)), 0); d > 1e-5 {
			t.Errorf("the logits differ by %g", d)
		}
	}
}

func TestTheZoo(t *testing.T) {
	for _, name := range zoo.Names() {
		m := build(t, name, zoo.Options{Multiplier: 0.125})
		if widths(m)[0] == 1 { // too narrow to lose anything
			m = build(t, name, zoo.Options{})
		}
		pruned, _ := prune(t, m, Options{KeepMACs: 0.5, RoundTo: 1})
		if got := shareOfMACs(m, pruned); got > 0.5 || got < 0.35 || slices.ContainsFunc(logits(t, pruned), model.NotFinite) {
			t.Errorf("%s keeps %.3f of its MACs, or its logits are not finite", name, got)
		}
	}
}

func TestImportedModels(t *testing.T) {
	paths, err := filepath.Glob(filepath.Join(testenv.Folder(t, "ONNX classifiers", "PITH_TEST_MODELS", ""), "*.onnx"))
	must(t, err)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			file, err := os.ReadFile(path)
			must(t, err)
			read, err := onnximport.Read(file, onnximport.Options{})
			must(t, err)
			m := read.Model
			for _, name := range m.FilterLayers() { // keptFilters tells filters apart by their biases
				l := m.Layer(name)
				l.Bias, m.Weights[name+model.Bias] = true, model.Floats(l.Channels)
				for i := range l.Channels {
					m.Weights[name+model.Bias].F32[i] = float32(i) / 1000
				}
			}
			pruned, _ := prune(t, m, Options{Ratio: 0.5, Scope: Layer})
			before, after := widths(m), widths(pruned)
			for i := range len(before) - 1 { // residual streams too, whatever their shortcuts
				if after[i] != before[i]/2 {
					t.Fatalf("the widths %v became %v", before, after)
				}
			}
			checkRemoval(t, m, pruned)
		})
	}
}

// A unit of a grouped or depthwise convolution has many filters, which must not make it seem precious.
func TestAutoThinsGroupsBeforeItStarvesStreams(t *testing.T) {
	for arch, c := range map[string]struct{ grouped, stream string }{
		"resnext50_32x4d": {"layer3.1.conv2", "layer1.0.conv3"},
		"mobilenet_v2":    {"features.3.conv.1.0", "features.3.conv.2"},
	} {
		m := build(t, arch, zoo.Options{Multiplier: 0.5})
		pruned, _ := prune(t, m, Options{KeepMACs: 0.5, RoundTo: 1})
		if pruned.Layer(c.grouped).Groups == m.Layer(c.grouped).Groups || 2*pruned.Layer(c.stream).Channels < m.Layer(c.stream).Channels {
			t.Errorf("%s is left with %v", arch, widths(pruned))
		}
	}
}

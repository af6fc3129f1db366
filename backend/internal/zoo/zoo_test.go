package zoo

import (
	"math"
	"slices"
	"strings"
	"testing"

	"pith/backend/internal/model"
	"pith/backend/internal/model/modeltest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func build(t *testing.T, name string, o Options) *model.Model {
	t.Helper()
	m, err := Build(name, o)
	must(t, err)
	return m
}

// cost returns what a model takes, without making its weights.
func cost(t *testing.T, name string, o Options) model.Cost {
	t.Helper()
	a, err := find(name)
	must(t, err)
	m, _, err := a.graph(o, nil)
	must(t, err)
	_, err = vary(m, o)
	must(t, err)
	_, total := m.Costs()
	return total
}

var (
	digits      = Options{Input: modeltest.Input(1, 28, 28), Outputs: 10}
	thumbnails  = Options{Input: modeltest.Input(3, 32, 32), Outputs: 10}
	photographs = Options{Input: modeltest.Input(3, 224, 224), Outputs: 1000}
)

// with returns the options after a change.
func (o Options) with(change func(*Options)) Options {
	change(&o)
	return o
}

func (o Options) times(multiplier float64) Options {
	return o.with(func(o *Options) { o.Multiplier = multiplier })
}

func TestSizes(t *testing.T) {
	// The counts are torchvision's and timm's, or worked out from the sources' definitions. MACs are in thousands of
	// millions, and zero where there is no outside figure.
	for _, c := range []struct {
		name   string
		o      Options
		params int64
		macs   float64
	}{
		{"lenet", digits, 156 + 2416 + 48120 + 10164 + 850, (150*784 + 2400*100 + 48000 + 10080 + 840) / 1e9},
		{"resnet20", thumbnails, 272_474, 0.04081},
		{"resnet32", thumbnails, 272_474 + 2*(4672+18560+73984), 0},
		{"resnet56", thumbnails, 272_474 + 6*(4672+18560+73984), 0},
		{"resnet18", photographs, 11_689_512, 1.814},
		{"resnet50", photographs, 25_557_032, 4.089},
		// ResNet-50, with another stem and two gates. Three 3×3 convolutions run before their pools, at four times the work.
		{"se_resnet50", photographs, 25_557_032 - (9408 + 128) + (864 + 64 + 9216 + 64 + 18432 + 128) + 525_568 + 2_099_712,
			4.089 + (112*112*(864+9216+18432-9408)+3*3*28*28*128*128*9+524_288+2_097_152)/1e9},
		{"seresnet50", photographs, 28_088_024, 0},
		{"se_resnext50_32x4d", photographs, 27_559_896, 0},
		{"googlenet", photographs.with(func(o *Options) { o.NoAuxiliary = true }), 6_624_904, 1.498},
		{"mobilenet_v1", photographs, 4_231_976, 0.5687},
		{"mobilenet_v1", photographs.times(0.5), 1_331_592, 0},
		{"mobilenet_v2", photographs.times(0.35), 1_677_128, 0},
		{"mobilenet_v2", photographs.times(1.4), 6_108_776, 0},
		{"lightnasnet", photographs, 4_383_312 + 32*32 + 2*32, 0}, // MnasNet-B1, and a convolution in the first block
		{"dubhe_lenet", thumbnails, 62_050, 0},
		{"dubhe_lenet", digits, 44_470, 0},
		{"dubhe_lenet", thumbnails.with(func(o *Options) { o.NoNorms = true }), 62_050 - 2*(6+16), 0},
		{"dubhe_alexnet", thumbnails, 21_624_906, 0},
		{"dubhe_alexnet_simple", thumbnails, 2_140_826, 0},
		{"dubhe_vgg", thumbnails, 15_052_746, 0},
		{"dubhe_resnet", photographs, 178_709_480, 0},
		{"dnn_2", thumbnails, 394_634, 0},
		{"dnn_4", thumbnails, 13_670_026, 0},
	} {
		if got := cost(t, c.name, c.o); got.Params != c.params || c.macs > 0 && math.Abs(float64(got.MACs)/1e9/c.macs-1) > 3e-4 {
			t.Errorf("%s has %d parameters and %d MACs", c.name, got.Params, got.MACs)
		}
	}
}

// Stored results are found by these hashes.
func TestWeightsForASeedNeverChange(t *testing.T) {
	for name, want := range map[string]string{
		"lenet": "6a3ef057042e4517", "resnet20": "4d215f0d0b9f52c9", "resnet18": "b74976d1f4483cca", "resnet50": "cacc4fca94064ea3",
	} {
		if got := build(t, name, thumbnails.with(func(o *Options) { o.Seed = 7 })).Hash(); !strings.HasPrefix(got, want) {
			t.Errorf("%s has the hash %s", name, got)
		}
	}
}

func TestWidthsMayEndInTheClasses(t *testing.T) {
	for _, widths := range [][]int{{6, 5, 4, 10}, {6, 5, 4, 10, 10}} {
		m := build(t, "dubhe_lenet", digits.with(func(o *Options) { o.Widths = widths }))
		if got := slices.Concat(m.Weights["dense0.weight"].Shape, m.Weights["dense2.weight"].Shape); !slices.Equal(got, []int{4, 5 * 16, 10, 10}) {
			t.Errorf("with %v, the dense layers have the shapes %v", widths, got)
		}
	}
}

func TestSmallImagesAreScaledUp(t *testing.T) {
	// The least sides of torchvision's models are those that it states.
	for _, c := range []struct {
		name         string
		o            Options
		h, w         int
		resize, note string
	}{
		{"alexnet", digits, 63, 63, "crop", "scales them to 63x63"},
		{"vgg16_bn", digits, 32, 32, "crop", "cannot take images of 28x28"},
		{"googlenet", Options{Input: modeltest.Input(1, 8, 8), Outputs: 2}, 15, 15, "crop", "15x15"},
		{"inception_v3", digits, 299, 299, "crop", "with auxiliary=False it takes 75x75"},
		{"lenet", Options{Input: modeltest.Input(1, 1, 40), Outputs: 2}, 12, 40, "stretch", "12x40"},
		{"resnet50", Options{Input: modeltest.Input(1, 1, 1), Outputs: 2}, 1, 1, "crop", ""},
	} {
		m, notes, err := BuildNoting(c.name, c.o.times(0.02))
		must(t, err)
		in, note := m.Input, strings.Join(notes, "")
		whole := in.Resize == "stretch" || (in.Crop == 1) == (c.note != "")
		if in.Shape.H != c.h || in.Shape.W != c.w || in.Resize != c.resize || !whole || !strings.Contains(note, c.note) || c.note == "" && note != "" {
			t.Errorf("%s takes %+v, and notes %q", c.name, in, note)
		}
	}
}

func TestInitializers(t *testing.T) {
	const in, out = 25 * 40, 25 * 90 // the fans of conv2
	cases := map[string]struct {
		Initializer
		deviation, bound float64
	}{
		"torch_uniform":   {deviation: math.Sqrt(1. / 3 / in), bound: math.Sqrt(1. / in)},
		"he_normal":       {deviation: math.Sqrt(2. / in)},
		"he_normal_out":   {deviation: math.Sqrt(2. / out)},
		"he_uniform":      {deviation: math.Sqrt(2. / in), bound: math.Sqrt(6. / in)},
		"lecun_normal":    {deviation: math.Sqrt(1. / in)},
		"lecun_uniform":   {deviation: math.Sqrt(1. / in), bound: math.Sqrt(3. / in)},
		"lecun_truncated": {deviation: math.Sqrt(1. / in), bound: 2 / (0.8796256610 * math.Sqrt(in))},
		"xavier_normal":   {deviation: math.Sqrt(2. / (in + out))},
		"xavier_uniform":  {deviation: math.Sqrt(2. / (in + out)), bound: math.Sqrt(6. / (in + out))},
		"normal":          {Normal(0.01), 0.01, 0},
		"truncated":       {TruncatedNormal(0.01), 0.008796, 0.02},
	}
	for name, init := range Initializers {
		c := cases[name]
		c.Initializer = init
		cases[name] = c
	}
	for name, c := range cases {
		m := build(t, "lenet", digits.with(func(o *Options) { o.Widths, o.ConvInit = []int{40, 90, 2, 2}, c.Initializer }))
		w, biased := m.Weights["conv2.weight"], rms(m.Weights["conv2.bias"]) > 0
		peak := farthest(w.F32, make([]float32, w.Len()))
		bounded := c.bound == 0 && peak > 3.5*c.deviation || math.Abs(peak/c.bound-0.999) < 0.00101
		if !(math.Abs(rms(w)/c.deviation-1) < 0.01) || !bounded || biased != (name == "torch_uniform") {
			t.Errorf("%s gives the deviation %g and the peak %g", name, rms(w), peak)
		}
	}
	m := build(t, "lenet", digits.with(func(o *Options) { o.DenseInit = xavierUniform }))
	if got := rms(m.Weights["fc1.weight"]); math.Abs(got/math.Sqrt(2./(400+120))-1) > 0.01 {
		t.Errorf("a dense layer has the deviation %g", got)
	}
}

func TestZeroGammaAndFewerNormsFindTheBranches(t *testing.T) {
	for _, c := range []struct {
		name, last      string
		zeroed, removed int
	}{
		{"resnet20", "bn2.weight", 9, 0},
		{"resnet50", "bn3.weight", 16, 32},
		{"se_resnet50", "bn3.weight", 16, 32},
		{"dubhe_resnet", "_bn.weight", 16, 32},
		{"mobilenet_v2", "conv.3.weight", 10, 20},
		{"vgg16_bn", "", 0, 0},
	} {
		o := thumbnails.with(func(o *Options) { o.Widths = map[string][]int{"mobilenet_v2": {2, 3, 4, 5, 6, 7, 8, 9, 9}}[c.name] })
		if o.Widths == nil {
			o.Multiplier = 1. / 16
		}
		m, notes, err := BuildNoting(c.name, o.with(func(o *Options) { o.ZeroGamma, o.FewerNorms = true, true }))
		must(t, err)
		zeroed := 0
		for _, name := range norms(m.Layers) {
			if name += model.Weight; rms(m.Weights[name]) == 0 && strings.HasSuffix(name, c.last) && !strings.Contains(name, "shortcut") {
				zeroed++
			} else if rms(m.Weights[name]) != 1 {
				t.Errorf("%s: %s does not start at 1", c.name, name)
			}
		}
		removed := len(norms(build(t, c.name, o).Layers)) - len(norms(m.Layers))
		if zeroed != c.zeroed || removed != c.removed || len(notes) != 2-min(zeroed, 1)-min(removed, 1) {
			t.Errorf("%s has %d scales of zero, lost %d batch norms, and notes %q", c.name, zeroed, removed, notes)
		}
	}
}

func TestCosineHead(t *testing.T) {
	m := build(t, "dnn_2", Options{Input: modeltest.Input(1, 1, 1), Outputs: 2, Widths: []int{2}, CosineHead: true})
	if scale := m.Weights["dense1.scale.weight"].F32; !slices.Equal(scale, []float32{1}) || m.Weights["dense1.bias"] != nil {
		t.Errorf("the scale starts at %v", scale)
	}
	for name, values := range map[string][]float32{"dense0.weight": {0, 0}, "dense0.bias": {3, 4}, "dense1.weight": {2, 0, -5, 12}, "dense1.scale.weight": {10}} {
		m.Weights[name].F32 = values
	}
	if got := logits(t, m, []uint8{0})[m.Output()]; farthest(got, []float32{10 * 3. / 5, 10 * (48 - 15.) / 65}) > 1e-4 {
		t.Errorf("the logits are %v", got)
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	second := func(_ *model.Model, err error) error { return err }
	widths := func(name string, widths ...int) error {
		return second(Build(name, digits.with(func(o *Options) { o.Widths = widths })))
	}
	lenet := build(t, "lenet", digits)
	for want, err := range map[string]error{
		`no model is named "resnet21"; choose from lenet`: second(Build("resnet21", digits)),
		"must be 4 numbers":                         widths("lenet", 1),
		"the number of classes (10) may follow":     widths("dnn_2", 128, 100),
		"googlenet has no list of widths":           widths("googlenet", 1),
		"dnn_4 would have 3.2 billion parameters":   second(Build("dnn_4", Options{Input: modeltest.Input(3, 512, 512), Outputs: 2})),
		"no filters named fc.weight":                second(Adopt("resnet18", digits.Input, lenet.Weights)),
		"tensor fc1.weight has the shape [120 400]": second(Adopt("lenet", modeltest.Input(1, 32, 32), lenet.Weights)),
		"layer conv2: its 5x5 window is larger":     second(Adopt("lenet", modeltest.Input(1, 8, 8), lenet.Weights)),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

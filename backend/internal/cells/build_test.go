package cells

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.starlark.net/starlark"

	"pith/backend/internal/zoo"
	"pith/backend/protocol"
)

// writeStripes makes a folder of noisy images whose stripes run across or down, and are no brighter in either class.
func writeStripes(b *book, count int) {
	const side = 28
	r := rand.New(rand.NewPCG(1, 2))
	for i := range count {
		picture, shift := image.NewGray(image.Rect(0, 0, side, side)), r.IntN(2)
		for j := range picture.Pix {
			place := []int{j / side, j % side}[i%2]
			picture.Pix[j] = uint8((place+shift)/4%2*190 + r.IntN(48))
		}
		var file bytes.Buffer
		b.must(png.Encode(&file, picture))
		folder := filepath.Join(b.folder, "stripes", []string{"across", "down"}[i%2])
		b.must(os.MkdirAll(folder, 0o777))
		b.must(os.WriteFile(filepath.Join(folder, fmt.Sprint(i, ".png")), file.Bytes(), 0o666))
	}
}

// In so few steps, batch norms need a high momentum to catch up, and a deep ResNet needs its branches to start at zero.
func TestEveryNamedModelLearns(t *testing.T) {
	b := newBook(t)
	writeStripes(b, 96)
	b.run(`
def learn(arch, size=32, epochs=5, multiplier=1/16, **options):
    stripes = load_data("stripes", val=0.25, size=size, resize="stretch")
    m = build_model(arch, stripes, multiplier=multiplier, zero_gamma=True, norm_momentum=0.5, **options)
    return evaluate(train(m, stripes, epochs=epochs, batch=8, optimizer=optim.adam(lr=0.003)), stripes).top1`)
	settings := map[string]string{
		"lenet": "multiplier=0.5", "dubhe_lenet": "multiplier=0.5",
		"resnet20": "multiplier=0.25", "resnet32": "multiplier=0.25", "resnet56": "multiplier=0.25",
		"googlenet": "multiplier=1/8", "inception_v3": "epochs=2",
		"mobilenet_v1": "multiplier=1/4, size=96", "mobilenet_v2": "multiplier=1/4, size=96", "lightnasnet": "multiplier=1/4, size=96",
	}
	calls := []string{`"resnet50", fewer_norms=True, cosine_head=True`, `"dubhe_alexnet_simple", batch_norm=False`}
	for _, name := range zoo.Names() {
		calls = append(calls, fmt.Sprintf("%q, %s", name, settings[name]))
	}
	for _, call := range calls {
		b.run("top1 = learn(" + call + ")")
		if top1, _ := starlark.AsFloat(b.scope["top1"]); top1 < 90 {
			t.Errorf("%s gets %g%% of the validation images right", call, top1)
		}
	}
}

func TestBuildOptions(t *testing.T) {
	b := newBook(t)
	b.run(`
def largest(name, **options):
    return build_model("lenet", data, **options).weights[name].abs().max()
cfg = [[2, 3, 4] * 3, [2, 3, 5] * 4, [2, 3, 6] * 6, [2, 3, 7] * 3, 10]
build_model("alexnet", data, multiplier=0.01, fewer_norms=True)`)
	if notes := b.shown(protocol.KindNote); !strings.Contains(notes, "build_model: alexnet cannot take images of 28x28") || !strings.Contains(notes, "fewer_norms has no effect") {
		t.Errorf("the notes are %q", notes)
	}
	b.gives(map[string]string{
		"round(largest('fc1.weight', dense_init=('truncated_normal', 0.01)), 3)":                 "0.02",
		"round(largest('conv2.weight', conv_init='he_uniform'), 2)":                              "0.2", // √(6/150)
		"build_model('dubhe_resnet', data, widths=cfg).weights['conv_shortcut1_0.weight'].shape": "(5, 4, 3, 3)",
		"build_model('dubhe_lenet', data, batch_norm=False).params":                              "44426",
		"build_model('inception_v3', data, multiplier=0.01, auxiliary=False).shape":              "(1, 75, 75)",
	})
	b.run("m = build_model('resnet20', data, norm_epsilon=1e-4, norm_momentum=0.003)")
	if m, _ := modelKind.convert(b.scope["m"]); m.(*modelValue).Layer("bn1").Epsilon != 1e-4 || m.(*modelValue).Layer("layer3.2.bn2").Momentum != 0.003 {
		t.Error("the batch norms lack the chosen constants")
	}
	b.refuses(map[string]string{
		"build_model('mobilenetv2', data)":                         "did you mean mobilenet_v2?",
		"build_model('lenet', data, conv_init='xavier_unifrom')":   "did you mean xavier_uniform?",
		"build_model('lenet', data, conv_init=(0.1, 'normal'))":    "conv_init must be",
		"build_model('lenet', data, dense_init=('normal', 0))":     "dense_init must be",
		"build_model('lenet', data, widths=[6, [16, [120]], 84])":  "widths must be a list of channel counts",
		"build_model('lenet', data, widths=[6, 16, 120, 84, 100])": "the number of classes (10) may follow",
		"build_model('lenet', data, multiplier=0)":                 "multiplier must be",
	})
}

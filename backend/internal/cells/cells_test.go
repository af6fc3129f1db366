package cells

import (
	"flag"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.starlark.net/starlark"

	"pith/backend/internal/devices"
	"pith/backend/internal/runner"
	"pith/backend/internal/store"
	"pith/backend/internal/workspace"
	"pith/backend/protocol"
)

// book runs cells one below the other, on the CPU.
type book struct {
	*testing.T
	folder  string
	session *Session
	scope   starlark.StringDict
	params  map[string]string
	// outputs are those of the last cell.
	outputs []protocol.Output
}

// newBook returns a book that has run a cell which defines data and fresh.
func newBook(t *testing.T) *book {
	t.Helper()
	b := &book{T: t, folder: t.TempDir(), scope: starlark.StringDict{}}
	guard, err := workspace.NewGuard(b.folder, b.folder, nil)
	b.must(err)
	results, err := store.Open(b.folder)
	b.must(err)
	b.session = NewSession(Config{Guard: guard, Store: results, Limits: PageLimits, Open: func() (runner.Runner, string, error) { return devices.Open("cpu", 1) }})
	t.Cleanup(b.session.Close)
	b.run(`data = load_data("fashion-mini").sample(train=40, val=20)` + "\n" + `fresh = build_model("lenet", data)`)
	return b
}

func (b *book) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b *book) try(source string) (Result, error) {
	b.outputs = nil
	result, err := b.session.Run(b.Context(), Cell{Source: source, Scope: b.scope, Params: b.params, Report: func(e protocol.Event) {
		b.outputs = e.AddTo(b.outputs)
	}})
	maps.Copy(b.scope, result.Values)
	return result, err
}

func (b *book) run(source string) Result {
	b.Helper()
	result, err := b.try(source)
	if err != nil {
		b.Fatalf("%s: %v", source, err)
	}
	return result
}

// shown joins the text of the last cell's outputs of a kind.
func (b *book) shown(kind protocol.OutputKind) (text string) {
	for _, o := range b.outputs {
		if o.Kind == kind {
			text += strings.TrimSuffix(o.Text, "\n") + "\n"
		}
	}
	return strings.TrimSuffix(text, "\n")
}

// gives checks the text of expressions.
func (b *book) gives(cases map[string]string) {
	b.Helper()
	for expression, want := range cases {
		if _, err := b.try("print(" + expression + ")"); err != nil || b.shown(protocol.KindText) != want {
			b.Errorf("%s gives %s, %v; want %s", expression, b.shown(protocol.KindText), err, want)
		}
	}
}

// refuses checks the errors of cells.
func (b *book) refuses(cases map[string]string) {
	b.Helper()
	for source, want := range cases {
		if _, err := b.try(source); err == nil || !strings.Contains(err.Error(), want) {
			b.Errorf("%s gives the error %v; want %q", source, err, want)
		}
	}
}

var update = flag.Bool("update", false, "write the reference in docs/cells.md")

func TestReferenceIsCurrent(t *testing.T) {
	const marker = "<!-- The rest is written by: go test ./backend/internal/cells -run Reference -update -->\n\n"
	path := filepath.Join("..", "..", "..", "docs", "cells.md")
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	prose, _, _ := strings.Cut(string(page), marker)
	switch want := prose + marker + Reference(); {
	case *update:
		if err := os.WriteFile(path, []byte(want), 0o666); err != nil {
			t.Fatal(err)
		}
	case string(page) != want:
		t.Error("docs/cells.md is out of date; run: go test ./backend/internal/cells -run Reference -update")
	}
}

// Notebooks depend on these, so they may gain options but never change.
func TestSignaturesAreFixed(t *testing.T) {
	for _, signature := range []string{
		`load_data(source=None, *, val=None, test=None, size=224, resize="crop", seed=0)`,
		`synthetic_data(shape, classes, count)`,
		`build_model(arch, data, *, widths=None, seed=0)`,
		`load_model(source, *, arch=None, classes=None, head_for=None, mean=None, std=None, color="rgb", size=None, resize=None)`,
		`train(model, data, *, epochs=1, batch=128, optimizer=optim.sgd(), schedule=schedules.cosine(), augment=[], smoothing=0, slimming=0, teacher=None, precision="auto", seed=0)`,
		`optim.sgd(lr=None, momentum=0.9, weight_decay=5e-4, decay_all=True, *, nesterov=False)`,
		`schedules.cosine(warmup=0)`,
		`evaluate(model, data, *, batch=256, top_k=5)`,
		`predict(model, images)`,
		`benchmark(model, *, batch=1, mode="infer")`,
		`compare(*models, data)`,
		`quantize(model, data, *, method="auto", weight_bits=8, samples=512, skip=[], per_channel=True, equalize=None, correct_bias=None, adaptive_rounding=None, ranges=None)`,
		`sparsify(model, pattern="2:4", *, method="mask_1d", skip=[])`,
		`cluster(model, bits)`,
		`export(value, path, *, overwrite=False)`,
		`param(name, default, *, choices=None, min=None, max=None)`,
		`check(condition, message, *, points=1)`,
	} {
		if !strings.Contains(Reference(), "\n"+strings.TrimSuffix(signature, ")")) {
			t.Errorf("there is no %s", signature)
		}
	}
}

func TestWrongArgumentsAreRefusedBeforeAnyWork(t *testing.T) {
	b := newBook(t)
	b.refuses(map[string]string{
		"train(fresh, data, epoch=2)":                                     "train: no argument is called epoch (did you mean epochs?)",
		"train(fresh, data, 2)":                                           "give each option by name",
		"train(fresh)":                                                    "data is missing",
		"train(fresh, data, model=fresh)":                                 "model is given twice",
		"train(data, fresh)":                                              "model must be a model, not",
		"train(fresh, data, epochs=0)":                                    "epochs must be a whole number from 1",
		"train(fresh, data, epochs=1.5)":                                  "not 1.5",
		"train(fresh, data, epochs=True)":                                 "not True",
		"train(fresh, data, epochs=1000000, batch=1, seed=-1)":            "seed must be",
		"train(fresh, load_data('fashion-mini'), epochs=999999, batch=1)": "lower epochs",
		"train(fresh, data, optimizer=optim.sgd)":                         "call it, as in optim.sgd()",
		"train(fresh, data, schedule=schedules.cosine)":                   "call it, as in schedules.cosine()",
		"train(fresh, data, schedule=lambda step, total: -1)":             "what schedule returns for step 0 must be a number of at least 0",
		"train(fresh, data, schedule=lambda step: 1)":                     "train: schedule: ",
		"train(fresh, data, augment=transforms.flip())":                   "augment must be a list",
		"train(fresh, data, augment=[transforms.flip()] * 2)":             "twice",
		"train(fresh, data, precision='bf61')":                            "did you mean bf16?",
		"train(fresh, data, precision='fp8')":                             `"bf16" or "fp16"`,
		"train(fresh, data, slimming=-1e-4)":                              "slimming must be a number of at least 0",
		"train(fresh, data, teacher=data)":                                "teacher must be a model, or None",
		"train(fresh, load_data(val='fashion-mini'))":                     "no training images",
		"train(fresh, synthetic_data((1, 28, 28), 12, 24))":               "head_for",
		"optim.sgd(lr=math.nan)":                                          "lr must be a number above 0",
		"optim.sgd(momentum=0, nesterov=True)":                            "nesterov needs a momentum",
		"optim.sdg()":                                                     "no .sdg",
		"quantize(fresh, data, weight_bits=9)":                            "weight_bits must be a whole number from 2 to 8",
		"quantize(fresh, data, method='min_max')":                         "did you mean minmax?",
		"quantize(fresh, data, skip=['fc9'])":                             `skip names "fc9"`,
		"build_model('lenet', data, widths=[1])":                          "widths for lenet",
		"load_model('m.safetensors')":                                     "there is no file m.safetensors",
		"load_data('fashion-mini', val=1)":                                "fraction between 0 and 1",
		"load_data('fashion-mini', size=(1, 2, 3))":                       "size must be",
		"synthetic_data((28, 28), 10, 10)":                                "(channels, height, width)",
		"compare(fresh, data)":                                            "models must be models",
		"compare(fresh)":                                                  "data is missing",
		"compare(data=data)":                                              "models must be",
		"export(fresh, 'm.pb')":                                           "writes a model as .cache, .onnx, .onnx.gz, .safetensors or .tflite",
		"export(fresh.layers, 't.cvs')":                                   "did you mean .csv?",
		"export(data, 'd.csv')":                                           "value must be a model, or a table",
		"export(fresh, '.m.onnx')":                                        "starts with a dot",
		"param('n', [1])":                                                 "default must be",
		"param('n', 5, max=4)":                                            "the default of n must be at most 4",
		"param('n', 1, choices=[1, 2.5])":                                 "each of choices must be a whole number",
		"param('n', 'a', min=1)":                                          "need a default that is a number",
		"check(tensor([0]), 'm')":                                         "neither true nor false",
		"fresh.param":                                                     "did you mean .params?",
	})
	if b.session.runner != nil {
		t.Error("the device was opened")
	}
	b.refuses(map[string]string{"train(fresh, data, precision='tf32')": `precision cannot be "tf32" on cpu`})
}

func TestABadParamStillShowsItsControl(t *testing.T) {
	b := newBook(t)
	b.params = map[string]string{"lr": "2"}
	result, err := b.try("param('lr', 0.5, choices=[0.5, 1])")
	if err == nil || !result.BadParam || len(b.outputs) != 1 || b.outputs[0].Param.Value != "0.5" {
		t.Fatalf("got %v and %+v", err, b.outputs)
	}
	b.params["lr"] = "1"
	b.gives(map[string]string{"param('lr', 0.5, choices=[0.5, 1])": "1.0"})
}

func TestTablesThatDrawCanBeCompared(t *testing.T) {
	b := newBook(t)
	b.run("m = build_model('lenet', synthetic_data((1, 28, 28), 2, 4))\nt = diff(m, m)")
	b.gives(map[string]string{"t == t": "True", "t in [filters(m), m.layers]": "False"})
}

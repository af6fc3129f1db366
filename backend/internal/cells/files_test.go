package cells

import (
	"bytes"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v14/arrow/ipc"

	"pith/backend/internal/safetensors"
	"pith/backend/internal/testenv"
	"pith/backend/protocol"
)

func (b *book) read(name string) []byte {
	b.Helper()
	content, err := os.ReadFile(filepath.Join(b.folder, name))
	b.must(err)
	return content
}

func (b *book) write(name string, content []byte) {
	b.Helper()
	b.must(os.WriteFile(filepath.Join(b.folder, name), content, 0o666))
}

func TestTablesExportWithEveryDigitAndNoFormula(t *testing.T) {
	b := newBook(t)
	b.run(`t = table([{"=name": "=1+1", "x": -1 / 3}, {"=name": " @a,\"b\"", "x": 1e6}, {"=name": "a-b"}])
export(t, "out/t.CSV")
export(t, "t.arrow")
export(table([{"x": None}]), "blank.csv")`)
	if got := b.shown(protocol.KindFile); got != "out/t.CSV\nt.arrow\nblank.csv" {
		t.Errorf("the files are %q", got)
	}
	for name, want := range map[string]string{
		"out/t.CSV": "'=name,x\n'=1+1,-0.3333333333333333\n\"' @a,\"\"b\"\"\",1000000\na-b,\n",
		"blank.csv": "x\n\"\"\n",
	} {
		if got := string(b.read(name)); got != want {
			t.Errorf("%s holds %q, want %q", name, got, want)
		}
	}
	file, err := ipc.NewFileReader(bytes.NewReader(b.read("t.arrow")))
	b.must(err)
	record, err := file.Record(0)
	b.must(err)
	if record.NumRows() != 3 || record.Column(0).ValueStr(0) != "=1+1" {
		t.Errorf("the Arrow file holds %v", record)
	}
}

func TestLoadModelOptions(t *testing.T) {
	b := newBook(t)
	b.run("export(fresh, 'own.safetensors')")
	own, err := safetensors.DecodeModel(b.read("own.safetensors"))
	b.must(err)
	bare, err := safetensors.Encode(own.Weights, nil)
	b.must(err)
	b.write("bare.safetensors", bare)
	b.write("cut.safetensors", bare[:len(bare)/2])

	b.run("plain = load_model('bare.safetensors', arch='lenet')")
	if notes := b.shown(protocol.KindNote); !strings.Contains(notes, "only divided by 255") {
		t.Errorf("the notes are %q", notes)
	}
	b.run(`same = load_model("bare.safetensors", arch="lenet", mean=fresh.mean, std=fresh.std, classes=data.classes)
backwards = load_model("own.safetensors", classes=data.classes[::-1])
three = load_model("own.safetensors", head_for=synthetic_data((1, 28, 28), 3, 9))`)
	b.gives(map[string]string{
		"plain.mean, plain.std, plain.classes, plain.shape":                                             "[0.0] [1.0] [] (1, 28, 28)",
		"predict(same, data).logits == predict(fresh, data).logits":                                     "True",
		"evaluate(backwards, data).classes[0], backwards.lineage[1][:28]":                               `Ankle boot load_model("own.safetensors"`,
		"three.weights['fc3.weight'].shape, three.weights['fc2.weight'] == fresh.weights['fc2.weight']": "(3, 84) True",
	})
	b.refuses(map[string]string{
		"load_model('bare.safetensors')":                              "arch=",
		"load_model('bare.safetensors', arch='resnet20')":             "do not fit resnet20",
		"load_model('cut.safetensors', arch='lenet')":                 "cut.safetensors: ",
		"load_model('own.safetensors', classes=['a'])":                "10 outputs, but 1 class names",
		"load_model('own.safetensors', classes=['a'] * 10)":           "must not repeat",
		"load_model('own.safetensors', classes=['a'], head_for=data)": "only one",
		"load_model('own.safetensors', mean=[0, 0, 0])":               "mean has 3 values",
		"load_model('own.safetensors', size=64)":                      "fc1.weight",
	})
}

func TestPredictOnAPicture(t *testing.T) {
	b := newBook(t)
	var picture bytes.Buffer
	b.must(png.Encode(&picture, image.NewGray(image.Rect(0, 0, 50, 40))))
	b.write("a.png", picture.Bytes())
	b.write("cut.png", picture.Bytes()[:40])
	b.gives(map[string]string{"predict(fresh, 'a.png').logits.shape": "(1, 10)"})
	b.refuses(map[string]string{"predict(fresh, 'cut.png')": "cut.png: ", "predict(fresh, '../a.png')": "outside the workspace"})
}

func TestTorchvisionWeightsGiveTorchvisionsLogits(t *testing.T) {
	python := testenv.Python(t, "torch", "torchvision", "safetensors")
	b := newBook(t)
	want := testenv.Run(t, python, filepath.Join("testdata", "torch_resnet18.py"), b.folder)
	b.run(`m = load_model("resnet18.safetensors", arch="resnet18", size=(32, 40), color="bgr", mean=[0.4, 0.5, 0.6], std=[0.2, 0.3, 0.25])
want = tensor(` + string(want) + `)`)
	b.gives(map[string]string{`(predict(m, "picture.png").logits - want).abs().max() < 1e-4 * want.abs().max()`: "True"})
}

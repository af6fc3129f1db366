package cells

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pith/backend/internal/testenv"
	"pith/backend/protocol"
)

func TestTwoOfFourSurvivesTrainingAndEveryWayOut(t *testing.T) {
	python := testenv.Python(t, "numpy", "onnx", "ai_edge_litert")
	b := newBook(t)
	b.run(`sparse = train(sparsify(fresh), data, batch=8)
frozen = freeze(train(fake_quantize(sparse, data), data, batch=8))
export(sparse, "sparse.onnx")
export(frozen, "float.onnx", weights="float")
export(frozen, "int8.onnx.gz")
export(frozen, "mobile.tflite")
export(freeze(fake_quantize(sparse, data, weight_bits=4)), "narrow.onnx")`)
	args := []string{filepath.Join("testdata", "two_of_four.py")}
	for _, name := range []string{"sparse.onnx", "float.onnx", "int8.onnx.gz", "mobile.tflite", "narrow.onnx"} {
		args = append(args, filepath.Join(b.folder, name))
	}
	// The convolutions have 1 and 6 input channels, so they stay dense.
	if got, want := testenv.Run(t, python, args...), strings.Repeat("fc1 fc2 fc3\n", 5); string(got) != want {
		t.Errorf("the files' 2:4 layers are %q, want %q", got, want)
	}
}

func TestBytesAreThoseOfTheFiles(t *testing.T) {
	b := newBook(t)
	for source, label := range map[string]string{
		"fresh":                      "lenet",
		"sparsify(fresh, 0.9)":       "lenet sparse",
		"cluster(fresh, 4)":          "lenet clustered",
		"fake_quantize(fresh, data)": "lenet fake-quantized",
		"fake_quantize(fresh, data, weight_bits=3)":         "lenet 3-bit fake-quantized",
		"quantize(sparsify(fresh), data, method='minmax')":  "lenet sparse int8",
		"freeze(fake_quantize(fresh, data, weight_bits=4))": "lenet 4-bit",
	} {
		b.run("m = " + source + `
export(m, "m.onnx")
export(m, "m.ONNX.gz")
export(m, "m.safetensors")
plain, packed, own = [load_model("m." + kind) for kind in ("onnx", "ONNX.gz", "safetensors")]`)
		size := len(b.read("m.onnx"))
		b.gives(map[string]string{
			"m.bytes, m.gzip_bytes":                fmt.Sprint(size, len(b.read("m.ONNX.gz"))),
			"plain.bytes, packed.bytes, own.bytes": fmt.Sprint(size, size, size),
			"own.weights == m.weights":             "True",
			"str(m).split(':')[0]":                 "<model " + label,
			"str(own) == str(m)":                   "True",
		})
	}
	b.gives(map[string]string{"sparsify(fresh, 0.9).gzip_bytes < fresh.gzip_bytes / 4, cluster(fresh, 4).bytes < fresh.bytes / 7": "True True"})
}

func TestFakeQuantizedModelsAreWrittenFrozen(t *testing.T) {
	b := newBook(t)
	b.run(`fake, blind = fake_quantize(fresh, data), fake_quantize(fresh)
export(freeze(fake), "frozen.onnx", weights="float")
export(freeze(fake), "frozen.tflite")`)
	b.run(`export(fake, "fake.onnx")` + "\n" + `export(fake, "fake.tflite")`)
	if notes := b.shown(protocol.KindNote); !strings.Contains(notes, "written frozen, with float weights") {
		t.Errorf("the notes are %q", notes)
	}
	for _, extension := range []string{".onnx", ".tflite"} {
		if !slices.Equal(b.read("fake"+extension), b.read("frozen"+extension)) {
			t.Errorf("the %s file is not that of the frozen model", extension)
		}
	}
	b.run("show(blind)\nshow(compare(fake, blind, data=data))\nreport('report', blind, freeze(fake), data)\nexport(blind, 'blind.safetensors')")
	b.gives(map[string]string{"blind.bytes == fake.bytes": "True", "str(load_model('fake.onnx')).split(':')[0]": "<model lenet int8 with float weights"})
	b.refuses(map[string]string{
		"export(blind, 'm.onnx')":                        "ranges were never observed",
		"export(blind, 'm.tflite')":                      "train it first",
		"export(fresh, 'm.tflite')":                      "quantize it first",
		"export(fake, 'm.tflite', weights='float')":      "is for a model that is written as .onnx",
		"export(fresh.layers, 't.csv', weights='float')": "leave it out",
		"export(fake, 'm.onnx', weights='floats')":       `"float"`,
		"export(load_model('fake.onnx'), 'm.tflite')":    "layer conv1 has float weights",
		"export(fresh, 'm.gz')":                          "writes a model as",
	})
}

func TestNewWeightsKeepToMasksSharingAndWidths(t *testing.T) {
	b := newBook(t)
	b.run(`sparse, shared, narrow = sparsify(fresh), cluster(fresh, 2), freeze(fake_quantize(fresh, data, weight_bits=4))
dense = {"fc3.weight": fresh.weights["fc3.weight"]}
def row(m):
    return [(r["bits"], r["zeros"]) for r in m.layers if r["name"] == "fc3"][0]`)
	for source, note := range map[string]string{
		"masked = sparse.with_weights(dense)":   "the mask of fc3 zeroed 420 of its weights",
		"unshared = shared.with_weights(dense)": "fc3 has more than 4 different weights now",
	} {
		if b.run(source); !strings.Contains(b.shown(protocol.KindNote), note) {
			t.Errorf("%s has the notes %q", source, b.shown(protocol.KindNote))
		}
	}
	b.gives(map[string]string{
		"masked.weights == sparse.weights, row(masked), row(fresh), row(unshared)":             "True (32, 50.0) (32, 0.0) (32, 0.0)",
		"row(shared.with_weights({'fc3.weight': shared.weights['fc3.weight'] * 2}))":           "(2, 0.0)",
		"row(sparse.with_weights({'fc3.weight_mask': sparse.weights['fc3.weight_mask'] * 0}))": "(32, 100.0)",
		"row(narrow.with_weights({'fc3.weight': narrow.weights['fc3.weight'] * 0 + 7}))":       "(4, 0.0)",
		"fresh.layers[1]['bits'], fresh.layers[1]['zeros']":                                    "None None",
	})
	b.refuses(map[string]string{
		"narrow.with_weights({'fc3.weight': narrow.weights['fc3.weight'] * 2})":           "must lie within ±7",
		"sparse.with_weights({'fc3.weight': fresh.weights['fc2.weight']})":                "has the shape",
		"sparse.with_weights({'fc3.weight_mask': sparse.weights['fc3.weight_mask'] * 2})": "mask must hold 0 and 1",
	})
}

package onnximport

import (
	"encoding/json"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pith/backend/internal/model"
	"pith/backend/internal/testenv"
)

// inRuntime runs some files in ONNX Runtime, or without any those that testdata/graphs.py makes.
func inRuntime(t *testing.T, paths ...string) (cases []exported) {
	python := testenv.Python(t, "onnx", "onnxruntime")
	check(t, json.Unmarshal(testenv.Run(t, python, append([]string{"testdata/graphs.py", t.TempDir()}, paths...)...), &cases))
	return cases
}

func logSoftmax(logits []float32, classes int) (out []float32) {
	for row := range slices.Chunk(logits, classes) {
		total := 0.0
		for _, v := range row {
			total += math.Exp(float64(v))
		}
		for _, v := range row {
			out = append(out, v-float32(math.Log(total)))
		}
	}
	return out
}

func kinds(m *model.Model) string {
	var list []string
	for _, l := range m.Layers {
		if list = append(list, string(l.Kind)); l.Integer {
			list[len(list)-1] += "8"
		}
	}
	return strings.Join(list, " ")
}

func TestOtherExportersFiles(t *testing.T) {
	wantedKinds := map[string]string{
		"channels-last.onnx":   "function arithmetic conv relu avg_pool rearrange flatten dense",
		"quantized-False.onnx": "conv8 conv8 add max_pool global_pool flatten dense8",
		"quantized-True.onnx":  "conv8 conv8 add max_pool global_pool flatten dense8",
	}
	for _, c := range inRuntime(t) {
		name := filepath.Base(c.Path)
		t.Run(name, func(t *testing.T) {
			result, within := readFile(t, c.Path), 1e-4
			got := predict(t, result.Model, c.Pixels)
			if want := wantedKinds[name]; want != "" && kinds(result.Model) != want {
				t.Errorf("got the layers %s, want %s", kinds(result.Model), want)
			}
			if dropped := strings.Contains(strings.Join(result.Notes, ""), "Softmax"); dropped != (name == "channels-last.onnx" || name == "caffe.onnx") {
				t.Errorf("got the notes %q", result.Notes)
			} else if dropped {
				got = logSoftmax(got, 5)
			}
			if name == "channels-last.onnx" {
				for i, p := range c.Logits {
					c.Logits[i] = float32(math.Log(float64(p)))
				}
			}
			if result.Model.Quantized() { // the file rounds its logits to 8 bits too, and Pith does not
				within = float64(max(slices.Max(c.Logits), 0)-min(slices.Min(c.Logits), 0)) / 255
			}
			agree(t, got, c.Logits, within)
		})
	}
}

func TestPublishedFiles(t *testing.T) {
	folder := testenv.Folder(t, "published ONNX classifiers", "PITH_TEST_MODELS", "")
	paths, err := filepath.Glob(filepath.Join(folder, "*.onnx"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("%s holds no .onnx file: %v", folder, err)
	}
	for _, c := range inRuntime(t, paths...) {
		t.Run(filepath.Base(c.Path), func(t *testing.T) { agree(t, predict(t, readFile(t, c.Path).Model, c.Pixels), c.Logits, 1e-3) })
	}
}

package onnximport

import (
	"encoding/json"
	"flag"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pith/backend/internal/model"
	"pith/backend/internal/testenv"
)

var families = flag.String("families", "", "torchvision's or timm's names for models, with spaces between, to export in place of the small modules")

func TestWhatPyTorchExports(t *testing.T) {
	python := testenv.Python(t, "torch", "onnx", "onnxscript")
	var cases []exported
	args := append([]string{"-B", "testdata/export.py", t.TempDir()}, strings.Fields(*families)...)
	check(t, json.Unmarshal(testenv.Run(t, python, args...), &cases))
	for _, c := range cases {
		t.Run(filepath.Base(c.Path), func(t *testing.T) {
			m := readFile(t, c.Path).Model
			agree(t, predict(t, m, c.Pixels), c.Logits, 1e-4*max(1, float64(slices.Max(c.Logits))/10))
			for _, l := range m.Layers {
				named := func(p string) bool { return strings.HasPrefix(p, l.Name+".") }
				if (l.HasFilters() || l.Kind == model.BatchNorm) && !slices.ContainsFunc(c.Parameters, named) && m.Weights[l.Name+model.Weight].F32[0] != 1 {
					t.Errorf("PyTorch has no parameters for the layer %s", l.Name)
				}
			}
			for _, function := range []string{"silu", "hard_swish", "mish", "gelu", "gelu_tanh"} {
				whole := slices.ContainsFunc(m.Layers, func(l model.Layer) bool { return l.Function.Name == function })
				if !whole && strings.Contains(c.Path, "/opset-1") {
					t.Errorf("%s is left in pieces", function)
				}
			}
		})
	}
}

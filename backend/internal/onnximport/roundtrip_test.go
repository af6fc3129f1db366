package onnximport

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"pith/backend/internal/model"
	"pith/backend/internal/model/modeltest"
	"pith/backend/internal/onnx"
	"pith/backend/internal/onnx/onnxtest"
	"pith/backend/internal/quantize"
	"pith/backend/internal/zoo"
)

func quantized(t *testing.T, m *model.Model, skip ...string) *model.Model {
	q, _, err := quantize.Model(t.Context(), device(t), m, onnxtest.Images(m, 8), quantize.Options{Method: "minmax", Skip: skip}, nil)
	check(t, err)
	return q
}

func export(t testing.TB, m *model.Model) []byte {
	file, err := onnx.Export(m)
	check(t, err)
	return file
}

func roundTrip(t *testing.T, m *model.Model) *model.Model {
	back, err := Read(export(t, m), Options{})
	check(t, err)
	if len(back.Notes) > 0 || !back.Standardized {
		t.Errorf("Pith's own file gave the notes %q, and standardized is %t", back.Notes, back.Standardized)
	}
	return back.Model
}

func TestEverySettingComesBack(t *testing.T) {
	for name, float := range onnxtest.Models() {
		t.Run(name, func(t *testing.T) {
			pixels := onnxtest.Images(float, 8).Pixels
			for _, m := range []*model.Model{float, quantized(t, float)} {
				back := roundTrip(t, m)
				agree(t, predict(t, back, pixels), predict(t, m, pixels), 1e-4)
				for _, l := range model.ForInference(m).Layers {
					twin := back.Layer(l.Name)
					if l.HasFilters() && (twin == nil || twin.Integer != l.Integer) {
						t.Errorf("%+v came back as %+v", l, twin)
					}
					if l.Kind == model.Apply && !slices.ContainsFunc(back.Layers, func(k model.Layer) bool { return k.Function.Name == l.Function.Name }) {
						t.Errorf("%s came back in pieces", l.Function.Name)
					}
				}
			}
		})
	}
}

func TestZooFilesComeBackByteForByte(t *testing.T) {
	in := modeltest.Input(3, 32, 24)
	in.Resize, in.Color, in.Crop, in.Filter = "pad", "bgr", 0.95, "bicubic"
	for arch, skip := range map[string][]string{"lenet": {"conv2"}, "resnet20": nil, "mobilenet_v2": nil} {
		float, err := zoo.Build(arch, zoo.Options{Input: in, Outputs: 3, Classes: []string{"a", `"b"`, "ç"}})
		check(t, err)
		for _, m := range []*model.Model{float, quantized(t, float, skip...)} {
			back := roundTrip(t, m)
			if diff := cmp.Diff([]any{m.Arch, m.Input, m.Classes}, []any{back.Arch, back.Input, back.Classes}); diff != "" {
				t.Errorf("%s (-want +got):\n%s", arch, diff)
			}
			if !slices.Equal(export(t, back), export(t, m)) {
				t.Errorf("%s, int8 %t: the second file differs from the first:\n%.3000s", arch, m.Quantized(), cmp.Diff(model.ForInference(m).Layers, back.Layers))
			}
		}
	}
}

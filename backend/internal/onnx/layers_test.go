package onnx

import (
	"testing"

	"pith/backend/internal/data"
	"pith/backend/internal/model"
	"pith/backend/internal/model/modeltest"
	"pith/backend/internal/onnx/onnxtest"
	"pith/backend/internal/quantize"
	"pith/backend/internal/runner"
	"pith/kernels/reference"
)

func TestEverySettingAgreesWithONNXRuntime(t *testing.T) {
	type expected struct {
		name   string
		logits *model.Tensor
		within float64
	}
	var paths []string
	var wanted []expected
	r := newRig(t)
	r.cpu = runner.Local(reference.New())
	for name, m := range onnxtest.Models() {
		images := &data.Images{Shape: m.Input.Shape}
		images.Pixels, images.Labels = modeltest.Images(m, 16)
		q := r.quantize(m, images, quantize.Options{Method: "minmax"})
		float, integer := r.inPith(m, images), r.inPith(q, images)
		loss, _ := distance(integer.F32, float)
		wanted = append(wanted, expected{name, float, roundoff}, expected{name + " in int8", integer, loss})
		paths = append(append(paths, r.files(m, images)...), r.files(q, images)...)
	}
	for i, out := range r.runFiles(paths) {
		for setting, run := range out.Settings {
			if overall, closest := distance(run.Logits, wanted[i].logits); !(overall <= wanted[i].within && closest <= roundoff) {
				t.Errorf("%s, %s: the logits are %.1e apart, and may be %.1e; %.1e on the closest image: %v", wanted[i].name, setting, overall, wanted[i].within, closest, run.Ops)
			}
		}
	}
}

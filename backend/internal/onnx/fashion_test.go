package onnx

import (
	"testing"

	"pith/backend/internal/data"
	"pith/backend/internal/model"
	"pith/backend/internal/quantize"
	"pith/backend/internal/score"
	"pith/backend/internal/testenv"
)

// TestFashionMNISTFromTrainingToONNXRuntime does Pith's main job on a whole data set. With the same recipe PyTorch
// reaches 89.0 to 89.5.
func TestFashionMNISTFromTrainingToONNXRuntime(t *testing.T) {
	if testing.Short() {
		t.Skip("trains for three epochs on 60,000 images")
	}
	r := newRig(t)
	d, err := data.Load(t.Context(), data.Request{Source: testenv.FashionMNIST(t)})
	check(t, err)
	float := r.train(build(t, "lenet", d.Input(), d.Classes), d, 3, 128, 0.05)
	integer := r.quantize(float, d.Train.Sample(512, 0), quantize.Options{Method: quantize.Auto})

	measure := func(kind string, m *model.Model, leastAgreement float64) float64 {
		logits := r.inPith(m, d.Val)
		top1 := score.Evaluate(logits, d.Val.Labels, 1).Top1
		file, err := Export(m)
		check(t, err)
		t.Logf("%s: %.2f%% in Pith, %d bytes", kind, top1, len(file))
		for name, run := range r.inRuntime(m, d.Val).Settings {
			theirs := &model.Tensor{Shape: logits.Shape, F32: run.Logits}
			agreement := score.Evaluate(theirs, score.Labels(logits), 1).Top1
			t.Logf("%s, %s: %.2f%% in ONNX Runtime, with Pith's label on %.2f%%", kind, name, score.Evaluate(theirs, d.Val.Labels, 1).Top1, agreement)
			if agreement < leastAgreement {
				t.Errorf("%s, %s: want Pith's label on at least %g%%", kind, name, leastAgreement)
			}
		}
		return top1
	}
	before, after := measure("float", float, 99.9), measure("int8", integer, 99)
	if before < 88.3 {
		t.Errorf("the float model scores %.2f, want at least 88.3", before)
	}
	if after < before-0.5 || after > before+0.5 {
		t.Errorf("the int8 model scores %.2f, want it within 0.5 of %.2f", after, before)
	}
}

package onnx

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"pith/backend/internal/data"
	"pith/backend/internal/model"
	"pith/backend/internal/quantize"
	"pith/backend/internal/score"
	"pith/backend/internal/testenv"
	"pith/backend/internal/tflite"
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
	t.Run("three ways out", func(t *testing.T) { rig{t, r.cpu, r.python}.threeWaysOut(float, d) })
}

// threeWaysOut trains a model a little with its quantizers, and wants the frozen model's label from each of its files on
// at least 99% of the validation images. The .tflite file loses some wherever two logits round to one step.
func (r rig) threeWaysOut(float *model.Model, d *data.Data) {
	testenv.Python(r, "ai_edge_litert")
	few, err := d.Sample(3000, 100)
	check(r.T, err)
	fake, _, err := quantize.Fake(r.Context(), r.cpu, float, few.Train.Sample(512, 0), quantize.UsualFake(), nil)
	check(r.T, err)
	frozen, err := quantize.Freeze(r.train(fake, few, 1, 128, 0.001))
	check(r.T, err)
	mobile, err := tflite.Export(frozen)
	check(r.T, err)

	images, err := binary.Append(nil, binary.BigEndian, []uint32{0x803, uint32(d.Val.Count()), 28, 28})
	check(r.T, err)
	labels := []byte("label\n")
	for _, label := range score.Labels(r.inPith(frozen, d.Val)) {
		labels = fmt.Appendln(labels, label)
	}
	args, folder := []string{filepath.Join(testenv.Root(r), "bench", "runtimes.py")}, r.TempDir()
	add := func(name string, content []byte) {
		args = append(args, filepath.Join(folder, name))
		check(r.T, os.WriteFile(filepath.Join(folder, name), content, 0o644))
	}
	add("images", append(images, d.Val.Pixels...))
	add("labels.csv", labels)
	add("float.onnx", export(r.T, FloatWeights(frozen)))
	add("int8.onnx.gz", Gzip(export(r.T, frozen)))
	add("mobile.tflite", mobile)

	rows := strings.Split(strings.TrimSpace(string(testenv.Run(r, r.python, args...))), "\n")[2:]
	if len(rows) != 3 {
		r.Fatalf("got the results %q, want three", rows)
	}
	for _, row := range rows {
		r.Log(row)
		if same, err := strconv.ParseFloat(strings.TrimSpace(strings.Split(row, "|")[4]), 64); err != nil || same < 99 {
			r.Errorf("want Pith's label on at least 99%% of the images: %s", row)
		}
	}
}

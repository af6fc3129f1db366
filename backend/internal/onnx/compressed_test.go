package onnx

import (
	"bytes"
	"math"
	"slices"
	"strings"
	"testing"

	"pith/backend/internal/model"
	"pith/backend/internal/model/modeltest"
	"pith/backend/internal/onnx/onnxtest"
)

func export(t *testing.T, m *model.Model) []byte {
	t.Helper()
	file, err := Export(m)
	check(t, err)
	return file
}

func TestEachLayerIsWithinOneStepInONNXRuntime(t *testing.T) {
	python, block, ties := newRig(t).python, onnxtest.Quantized(t, onnxtest.Depthwise()), onnxtest.Ties()
	var probes []onnxtest.Probe
	for name, q := range map[string]*model.Model{"block": block, "narrow block": onnxtest.Narrowed(block, 4, 8, 3, 2), "ties": ties} {
		probes = append(probes, onnxtest.NewProbe(t, name, q, export(t, q), false),
			onnxtest.NewProbe(t, name+" with float weights", q, export(t, FloatWeights(q)), false))
	}
	for _, gap := range onnxtest.Gaps(t, python, "testdata/layers.py", 2, probes) {
		// ONNX rounds half to even, as Pith does, so exact ties leave no room for a difference.
		if gap.Steps > 1 || gap.Share > 0.01 || gap.Steps > 0 && strings.HasPrefix(gap.Probe, "ties") {
			t.Errorf("%+v", gap)
		}
	}
}

func TestTiesRoundToEven(t *testing.T) {
	m := onnxtest.Ties()
	pixels, ties := onnxtest.Images(m, 4).Pixels, 0
	for i, got := range onnxtest.NewProbe(t, "", m, nil, false).Steps["conv"] {
		half := (float64(pixels[i]) - 128) / 2
		if ties += int(pixels[i] % 2); got != int(math.RoundToEven(half)) {
			t.Errorf("%g became %d", half, got)
		}
	}
	if ties < len(pixels)/3 {
		t.Errorf("only %d of %d values are ties", ties, len(pixels))
	}
}

func TestCompressedFilesAgreeWithONNXRuntime(t *testing.T) {
	r := newRig(t)
	var names, paths []string
	var wanted []*model.Tensor
	for name, float := range map[string]*model.Model{"tangle": modeltest.Tangle(), "menagerie": modeltest.Menagerie()} {
		q, images := onnxtest.Quantized(t, float), onnxtest.Images(float, 16)
		narrow, clustered := onnxtest.Narrowed(q, 4, 8, 3), onnxtest.Clustered(float, 4, 1, 8, 5)
		for form, pair := range map[string][2]*model.Model{
			"narrow": {narrow, narrow}, "float weights": {narrow, FloatWeights(narrow)}, "clustered": {clustered, clustered},
		} {
			names, wanted = append(names, name+" "+form), append(wanted, r.inPith(pair[0], images))
			paths = append(paths, r.files(pair[1], images)...)
		}
	}
	for i, out := range r.runFiles(paths) {
		name, within := names[i], 0.02 // a value next to a tie may round the other way
		if strings.HasSuffix(name, "clustered") {
			within = roundoff
		}
		for setting, run := range out.Settings {
			if overall, closest := distance(run.Logits, wanted[i]); !(overall <= within && closest <= roundoff) {
				t.Errorf("%s, %s: the logits are %.1e apart, and %.1e on the closest image: %v", name, setting, overall, closest, run.Ops)
			}
			if name == "tangle clustered" && (count(out.Ops, "Gather") == 0 || count(run.Ops, "Gather", "Cast") > 0) {
				t.Errorf("ONNX Runtime does not look up the shared weights as it loads them: %v", run.Ops)
			}
			if strings.HasSuffix(name, "float weights") && count(run.Ops, "QLinearConv", "QGemm") > 0 {
				t.Errorf("%s: ONNX Runtime rounded the weights again: %v", name, run.Ops)
			}
		}
	}
}

func TestFilesShrinkWithTheirWeights(t *testing.T) {
	const weights = 300*192 + 10*300
	float := modeltest.New(modeltest.Input(3, 8, 8),
		modeltest.Layer(model.Flatten, "flatten", model.InputName), modeltest.Dense("hidden", "flatten", 300), modeltest.Dense("head", "hidden", 10))
	q := onnxtest.Quantized(t, float)
	for name, c := range map[string]struct {
		m       *model.Model
		bits    int
		edition edition
	}{
		"float": {float, 32, usual}, "float weights": {FloatWeights(q), 32, usual}, "int8": {q, 8, usual},
		"5-bit": {onnxtest.Narrowed(q, 5), 8, usual}, "4-bit": {onnxtest.Narrowed(q, 4), 4, fourBit}, "2-bit": {onnxtest.Narrowed(q, 2), 4, fourBit},
		"32 centres": {onnxtest.Clustered(float, 5), 8, usual}, "16 centres": {onnxtest.Clustered(float, 4), 4, fourBit},
	} {
		file := export(t, c.m)
		// Each unit also has up to 13 bytes of bias and scales.
		if rest := len(file) - weights*c.bits/8; rest < 0 || rest > 13*310+1500 {
			t.Errorf("%s: the file has %d bytes beside its weights of %d bits", name, rest, c.bits)
		}
		if !bytes.HasPrefix(file, message{}.int(1, c.edition.ir)) {
			t.Errorf("%s: the file does not have IR version %d", name, c.edition.ir)
		}
	}
}

func TestFoldedZerosAreNotNegative(t *testing.T) {
	m := modeltest.New(modeltest.Input(8, 1, 1), modeltest.Conv("conv", model.InputName, 3, 1, model.Square(1, 1, 0)),
		modeltest.Layer(model.BatchNorm, "norm", "conv"), modeltest.Layer(model.Flatten, "flatten", "norm"))
	m.Layers[0].Masked, m.Weights["conv.weight"] = true, model.Floats(3, 8, 1, 1)
	m.Weights["conv.weight_mask"] = &model.Tensor{Shape: []int{3, 8, 1, 1}, I8: make([]int8, 24)}
	if slices.Min(m.Weights["norm.weight"].F32) >= 0 || !bytes.Contains(export(t, m), make([]byte, 4*24)) {
		t.Error("the file lacks the layer's zeros")
	}
}

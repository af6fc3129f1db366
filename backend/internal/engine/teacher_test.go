package engine

import (
	"math"
	"slices"
	"strings"
	"testing"

	"pith/backend/internal/model"
	"pith/backend/internal/model/modeltest"
	"pith/kernels"
	"pith/kernels/reference"
)

// smallTeacher is smallNet with sharper logits, other preprocessing, and its classes in another order.
func smallTeacher() *Teacher {
	m := smallNet()
	m.Input.Mean, m.Input.Std, m.Input.Color = []float32{0.1, 0.5, 0.3}, []float32{0.2, 0.1, 0.4}, "bgr"
	for i := range m.Weights["head.weight"].F32 {
		m.Weights["head.weight"].F32[i] *= 4
	}
	return &Teacher{Model: m, Outputs: []int32{2, 0, 3, 1}, Temperature: 3, Weight: 0.7}
}

func TestATaughtRunResumesExactlyAndLogsTheLabelsLoss(t *testing.T) {
	o := recipes()["everything"].options(kernels.Float16)
	alone, err := follow(t, newCPU(t, 1), smallNet(), o, 0)
	must(t, err)
	o.Teacher = smallTeacher()
	taught, err := follow(t, newCPU(t, 1), smallNet(), o, 0)
	must(t, err)
	if !slices.Equal(taught[0].Scores, alone[0].Scores) || slices.Equal(taught[9].Scores, alone[9].Scores) {
		t.Errorf("the scores go from %v to %v with a teacher, and from %v to %v without", taught[0].Scores, taught[9].Scores, alone[0].Scores, alone[9].Scores)
	}
	resumesExactly(t, compressedNet(t), o)
}

// With only a teacher's loss, the gradient of the last bias is τ times the mean difference of the softened answers.
func TestAnyTeacherGivesTheAnswersThatItWouldAlone(t *testing.T) {
	const batch, temperature = 4, 2
	student := modeltest.New(modeltest.Input(3, 8, 14),
		modeltest.Layer(model.GlobalPool, "pool", model.InputName), modeltest.Layer(model.Flatten, "flat", "pool"), modeltest.Dense("head", "flat", 3))
	soften := func(logits []float32, outputs []int32, sign float64, into []float32) {
		for row := range slices.Chunk(logits, len(logits)/batch) {
			sum := 0.0
			for _, k := range outputs {
				sum += math.Exp(float64(row[k]) / temperature)
			}
			for i, k := range outputs {
				into[i] += float32(sign * temperature / batch * math.Exp(float64(row[k])/temperature) / sum)
			}
		}
	}
	rounding := modeltest.Tangle()
	rounding.Input.Mean, rounding.Input.Grid = []float32{0.2, 0.3, 0.4}, &model.Grid{Scale: 0.31, Zero: -9}
	for name, m := range map[string]*model.Model{"float": modeltest.Tangle(), "with a grid": rounding} {
		teacher, want := &Teacher{Model: m, Outputs: []int32{4, 0, 2}, Temperature: temperature, Weight: 1}, make([]float32, 3)
		soften(logits(t, reference.New(), student, batch), []int32{0, 1, 2}, 1, want)
		soften(logits(t, reference.New(), m, batch), teacher.Outputs, -1, want)
		for _, device := range []kernels.Device{&spy{Device: reference.New(), multiple: 8}, newCPU(t, 2)} {
			for precision, within := range map[kernels.Precision]float64{kernels.FP32: 1e-5, kernels.BFloat16: 0.05} {
				got := train(t, device, student, batch, TrainOptions{Precision: precision, Teacher: teacher}).grads["head.bias"].F32
				if modeltest.Distance(got, want, 0) > within {
					t.Errorf("%s, in %s on %s: the gradient is %v, want %v", name, precision, device.Traits().Name, got, want)
				}
			}
		}
	}
}

func TestATeacherSeesGreyWhereTheChannelsDiffer(t *testing.T) {
	grey, colour := modeltest.Input(1, 2, 2), modeltest.Input(3, 2, 2)
	colour.Color, colour.Mean, colour.Std = "bgr", []float32{0.1, 0.2, 0.3}, []float32{0.5, 0.25, 1}
	for _, c := range []struct {
		given, own    model.Input
		pixels, wants []float32
	}{
		{grey, colour, []float32{0.6}, []float32{1, 1.6, 0.3}},
		{colour, grey, []float32{1, 0, 0}, []float32{(0.114 - 0.45) / 0.3}},
	} {
		m := taking(c.given, modeltest.New(c.own, modeltest.Layer(model.Flatten, "flat", model.InputName)))
		must(t, m.Validate())
		got := slices.Clone(m.Weights[m.Layers[0].Name+model.Bias].F32)
		for i, w := range m.Weights[m.Layers[0].Name+model.Weight].F32 {
			from := i % len(c.pixels)
			got[i/len(c.pixels)] += w * (c.pixels[from] - c.given.Mean[from]) / c.given.Std[from]
		}
		if modeltest.Distance(got, c.wants, 0) > 1e-6 {
			t.Errorf("the pixel %v reaches the teacher as %v, want %v", c.pixels, got, c.wants)
		}
	}
}

func TestATeacherOfAnotherSizeIsRefused(t *testing.T) {
	o := recipes()["clip"].options(kernels.FP32)
	o.Teacher = smallTeacher()
	o.Teacher.Model = modeltest.Tangle()
	if _, err := follow(t, newCPU(t, 1), smallNet(), o, 0); err == nil || !strings.Contains(err.Error(), "(3, 8, 14), but the model takes (3, 6, 8)") {
		t.Errorf("the error is %v", err)
	}
}

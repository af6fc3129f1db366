package analysis

import (
	"math"
	"slices"
	"testing"

	"pith/backend/internal/data"
	"pith/backend/internal/model"
	"pith/backend/internal/model/modeltest"
	"pith/backend/internal/runner"
	"pith/backend/internal/score"
	"pith/kernels/cpu"
)

// analyse labels random images with the model's own answers, so that its float accuracy is 100.
func analyse(t *testing.T, m *model.Model, bits int) *Result {
	t.Helper()
	r := runner.Local(cpu.New(cpu.Options{}))
	defer r.Close()
	pixels, labels := modeltest.Images(m, 64)
	images := &data.Images{Shape: m.Input.Shape, Pixels: pixels, Labels: labels}
	logits, err := runner.Do(t.Context(), r, runner.Predict{Model: m, Images: images, Batch: 64}, nil)
	if err != nil {
		t.Fatal(err)
	}
	images.Labels = score.Labels(logits)
	result, err := Run(t.Context(), r, m, Options{Calibration: images, Scored: images, WeightBits: bits, Ratios: []float64{0.25, 0.9}}, func(runner.Event) {})
	if err != nil || result.Float != 100 {
		t.Fatal(result, err)
	}
	return result
}

// One channel is made a thousand times larger, and its readers as much smaller. The logits stay, but the other channels
// vanish in the next layer's input.
func TestFindsAPlantedOutlier(t *testing.T) {
	window := model.Square(3, 1, 1)
	m := modeltest.New(modeltest.Input(3, 6, 6),
		modeltest.Conv("first", model.InputName, 8, 1, window), modeltest.Layer(model.ReLU, "relu1", "first"),
		modeltest.Conv("first.victim", "relu1", 8, 1, window), modeltest.Layer(model.ReLU, "relu2", "first.victim"),
		modeltest.Layer(model.Flatten, "flatten", "relu2"), modeltest.Dense("head", "flatten", 10),
	)
	for i := range 27 {
		m.Weights["first.weight"].F32[i] *= 1000
	}
	m.Weights["first.bias"].F32[0] *= 1000
	for i := range m.Weights["first.victim.weight"].F32 {
		if i/9%8 == 0 {
			m.Weights["first.victim.weight"].F32[i] /= 1000
		}
	}
	r := analyse(t, m, 8)
	first, victim, head := r.Layers[0], r.Layers[1], r.Layers[2]
	if victim.LogitSNR > 15 || min(first.LogitSNR, head.LogitSNR) < 30 || victim.Alone > 90 || min(first.Alone, head.Alone) < 95 {
		t.Errorf("alone: %+v", r.Layers)
	}
	if victim.Spared < 95 || max(r.Quantized, first.Spared, head.Spared) > 90 || first.OutputSNR < 30 || victim.OutputSNR > 15 {
		t.Errorf("together: %+v", r)
	}
	if first.Low != 0 || first.High < 100*victim.High || first.Largest < 100*victim.Largest {
		t.Errorf("ranges: %+v", r.Layers)
	}
	if !math.IsNaN(head.Pruned[0]) || !(victim.Pruned[1] < victim.Pruned[0]) {
		t.Errorf("pruned: %+v", r.Layers)
	}
}

// Rounding noise grows with the square of the step, so from 127 steps to 7 it grows by 25.2 dB.
func TestEveryLayerOfAnyGraphFollowsTheRuleOfSteps(t *testing.T) {
	for _, m := range []*model.Model{modeltest.Tangle(), modeltest.Menagerie()} {
		wide, narrow := analyse(t, m, 8), analyse(t, m, 4)
		var names model.Names
		for i, l := range wide.Layers {
			names = append(names, l.Name)
			if gap := l.WeightSNR - narrow.Layers[i].WeightSNR; math.Abs(gap-25.2) > 4 || !(l.OutputSNR > 20) || !(l.LogitSNR > narrow.Layers[i].LogitSNR) {
				t.Errorf("8 bits: %+v; 4 bits: %+v", l, narrow.Layers[i])
			}
		}
		if !slices.Equal(names, model.ForInference(m).FilterLayers()) {
			t.Errorf("the layers are %q", names)
		}
	}
}

package runner

import (
	"math"
	"slices"
	"testing"

	"pith/backend/internal/data"
	"pith/backend/internal/model"
	"pith/backend/internal/model/modeltest"
	"pith/backend/internal/score"
	"pith/kernels/cpu"
)

func TestSlopesMatchFiniteDifferences(t *testing.T) {
	m := modeltest.New(modeltest.Input(4, 3, 3), modeltest.Conv("conv", model.InputName, 6, 2, model.Square(3, 1, 1)),
		modeltest.Apply("tanh", "conv", "tanh", 0, 0), modeltest.Layer(model.Flatten, "flat", "tanh"), modeltest.Dense("head", "flat", 3))
	r, images := Local(cpu.New(cpu.Options{Threads: 1})), &data.Images{Shape: m.Input.Shape}
	defer r.Close()
	images.Pixels, images.Labels = modeltest.Images(m, 12)
	slopes, err := Do(t.Context(), r, Slopes{Model: m, Images: images, Batch: 4}, nil)
	if err != nil {
		t.Fatal(err)
	}
	// A factor on one of the image's channels divides its deviation.
	loss := func(channel int, factor float32) float64 {
		scaled := m.Clone()
		scaled.Input.Std = slices.Clone(m.Input.Std)
		scaled.Input.Std[channel] /= factor
		logits, err := Do(t.Context(), r, Predict{Model: scaled, Images: images, Batch: 12}, nil)
		if err != nil {
			t.Fatal(err)
		}
		return score.Evaluate(logits, images.Labels, 1).Loss
	}
	for c := range 4 {
		batches := slopes["conv"].F32
		got, want := float64(batches[c]+batches[4+c]+batches[8+c])/3, (loss(c, 1.01)-loss(c, 0.99))/0.02
		if math.Abs(got-want) > 1e-4 || math.Abs(want) < 1e-3 {
			t.Errorf("the slope of channel %d is %g, not %g", c, got, want)
		}
	}
}

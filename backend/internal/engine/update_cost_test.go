package engine

import (
	"slices"
	"testing"

	"pith/backend/internal/model/modeltest"
	"pith/backend/internal/optim"
	"pith/backend/internal/zoo"
	"pith/kernels/cpu"
)

func TestNoRecipeAllocatesInAStep(t *testing.T) {
	for name, r := range recipes() {
		r.Update.Curvature.Frequency = 100 // only the step that warms up inverts
		trainer, free := start(t, newCPU(t, 1), smallNet(), 4, TrainOptions{Rates: slices.Repeat([]float32{r.Rate}, 13), Update: r.Update})
		if allocations := testing.AllocsPerRun(12, func() { must(t, trainer.Run(4)) }); allocations > 0 {
			t.Errorf("%s: %g allocations in a step", name, allocations)
		}
		free()
	}
}

// BenchmarkUpdates times steps of ResNet-20 on 64 images.
func BenchmarkUpdates(b *testing.B) {
	const batch = 64
	m, err := zoo.Build("resnet20", zoo.Options{Input: modeltest.Input(3, 32, 32), Outputs: 10})
	must(b, err)
	for _, c := range []struct {
		name   string
		update optim.Options
	}{
		{"sgd", optim.Usual()},
		{"adam", recipes()["adam"].Update},
		{"lars", recipes()["lars"].Update},
		{"thor", optim.Options{Method: optim.THOR, Curvature: optim.Curvature{Damping: 0.03, Decay: 1, Frequency: 20, Block: 128}}},
		{"clip and scale", recipes()["fixed scale"].Update},
		{"gradient freezing", optim.Options{Freezing: optim.Freezing{Share: 0.3, Groups: 10}}},
		{"frozen backbone", optim.Options{Frozen: optim.Backbone(m)}},
	} {
		b.Run(c.name, func(b *testing.B) {
			device := cpu.New(cpu.Options{})
			defer device.Close()
			trainer, free := start(b, device, m, batch, TrainOptions{Rates: slices.Repeat([]float32{1e-4}, b.N), Update: c.update})
			defer free()
			b.ResetTimer()
			for range b.N {
				must(b, trainer.Run(batch))
			}
		})
	}
}

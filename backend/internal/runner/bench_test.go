package runner_test

import (
	"fmt"
	"testing"
	"time"

	"pith/backend/internal/data"
	"pith/backend/internal/model"
	"pith/backend/internal/model/modeltest"
	"pith/backend/internal/quantize"
	"pith/backend/internal/runner"
	"pith/backend/internal/zoo"
	"pith/kernels"
	"pith/kernels/cpu"
)

func build(t testing.TB, name string, channels, side int) *model.Model {
	t.Helper()
	m, err := zoo.Build(name, zoo.Options{Input: modeltest.Input(channels, side, side), Outputs: 10})
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func images(m *model.Model, count int) *data.Images {
	pixels, labels := modeltest.Images(m, count)
	return &data.Images{Shape: m.Input.Shape, Pixels: pixels, Labels: labels}
}

func do[R any](t testing.TB, r runner.Runner, job runner.Job[R]) R {
	t.Helper()
	result, err := runner.Do(t.Context(), r, job, nil)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// BenchmarkCPU times whole programs for two seconds each. -cpu sets the threads.
func BenchmarkCPU(b *testing.B) {
	for _, c := range []struct {
		name                  string
		channels, side, batch int
	}{{"lenet", 1, 28, 128}, {"resnet20", 3, 32, 128}, {"resnet18", 3, 224, 16}} {
		measure := func(kind string, batch int) {
			b.Run(fmt.Sprintf("%s/%s/%d", c.name, kind, batch), func(b *testing.B) {
				r := runner.Local(cpu.New(cpu.Options{}))
				defer r.Close()
				m := build(b, c.name, c.channels, c.side)
				if kind == "int8" {
					var err error
					if m, _, err = quantize.Model(b.Context(), r, m, images(m, 4), quantize.Options{Method: "minmax"}, nil); err != nil {
						b.Fatal(err)
					}
				}
				timing := do(b, r, runner.Time{Model: m, Batch: batch, Train: kind == "train", Duration: 2 * time.Second})
				b.ReportMetric(timing.Percentile(50)*1e6, "ns/op")
				b.ReportMetric(float64(batch)*1000/timing.Percentile(50), "images/s")
				b.ReportMetric(float64(batch)*1000/timing.Percentile(0), "best-images/s")
				b.ReportMetric(float64(timing.Bytes)/(1<<20), "MiB")
			})
		}
		measure("train", c.batch)
		for _, batch := range []int{1, min(c.batch, 100)} {
			measure("float", batch)
			measure("int8", batch)
		}
	}
}

// BenchmarkFeeding times an epoch of ResNet-20 with its images on the device, in chunks, and with more augmentation.
func BenchmarkFeeding(b *testing.B) {
	m := build(b, "resnet20", 3, 32)
	plain := runner.Augment{Flip: true, PadCrop: 4}
	cropped := runner.Augment{Flip: true, Crop: runner.Crop{Area: [2]float64{0.08, 1}, Aspect: [2]float64{3. / 4, 4. / 3}}}
	all := cropped
	all.Rotate, all.Jitter, all.Cutout, all.CutoutChance = 10, [4]float64{0.4, 0.4, 0.4, 0.1}, 16, 1
	for _, c := range []struct {
		name    string
		chunk   int
		augment runner.Augment
	}{{"resident", 512, plain}, {"streamed", 128, plain}, {"cropped", 512, cropped}, {"everything", 512, all}} {
		b.Run(c.name, func(b *testing.B) {
			runner.SetChunkBytes(b, c.chunk*m.Input.Shape.Len())
			r := runner.Local(cpu.New(cpu.Options{}))
			defer r.Close()
			j := runner.Train{Model: m, Train: images(m, 512), Val: images(m, 1), Epochs: 1, Batch: 128, Rates: make([]float32, 4), Augment: c.augment, Precision: kernels.FP32}
			for b.Loop() {
				do(b, r, j)
			}
		})
	}
}

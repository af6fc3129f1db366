package runner

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"pith/backend/internal/engine"
	"pith/backend/internal/model"
	"pith/backend/internal/optim"
	"pith/backend/internal/system"
	"pith/kernels"
)

const (
	minSamples = 5
	// A sample of training is a burst of steps, as in Train: as many as take about sampleTime, up to maxBurst.
	sampleTime = 20 * time.Millisecond
	maxBurst   = 32
)

// timed is a program to measure: an engine.Trainer or an engine.Predictor.
type timed interface {
	Seek(cursor, step int) error
	Run(batch int) error
	Bytes() int
	Listing() []engine.Line
	Pieces() ([]engine.Piece, error)
	Close()
}

func (j Time) do(ctx context.Context, device kernels.Device, report Report) (any, error) {
	return j.with(device, func(program timed, precision string) (any, error) {
		samples, err := j.measure(ctx, device, program, report)
		return Timing{Milliseconds: samples, Precision: precision, Bytes: program.Bytes()}, err
	})
}

func (j List) do(_ context.Context, device kernels.Device, _ Report) (any, error) {
	return Time(j).with(device, func(program timed, precision string) (any, error) {
		return Listing{Lines: program.Listing(), Precision: precision, Bytes: program.Bytes()}, nil
	})
}

// with compiles the program, and frees it when use returns.
func (j Time) with(device kernels.Device, use func(program timed, precision string) (any, error)) (any, error) {
	if j.Batch < 1 {
		return nil, fmt.Errorf("a batch cannot have %d images", j.Batch)
	}
	usual := kernels.FP32
	if j.Train {
		usual = device.Traits().Precisions[0]
	}
	j.Precision = cmp.Or(j.Precision, usual)
	if err := checkPrecision(device, j.Precision); err != nil {
		return nil, err
	}
	images, err := j.randomImages(device)
	if err != nil {
		return nil, err
	}
	defer images.Close()
	program, err := j.compile(device, images)
	if err != nil {
		return nil, err
	}
	defer program.Close()
	if j.Model.Quantized() {
		return use(program, "int8")
	}
	return use(program, string(j.Precision))
}

func (j Time) randomImages(device kernels.Device) (*engine.Images, error) {
	// A large batch of large images would fail here, in Go's heap, where running out is fatal. Ask the device first.
	bytes := j.Batch * j.Model.Input.Shape.Len()
	trial, err := device.Alloc(bytes * kernels.F32.Size())
	if err != nil {
		return nil, err
	}
	trial.Free()

	source := rand.NewChaCha8([32]byte{})
	pixels, labels, outputs := make([]uint8, bytes), make([]int32, j.Batch), j.Model.Outputs()
	_, _ = source.Read(pixels) // never fails
	for i := range labels {
		labels[i] = int32(i % outputs)
	}
	return engine.Upload(device, j.Model.Input.Shape, pixels, labels)
}

func (j Time) compile(device kernels.Device, images *engine.Images) (timed, error) {
	if !j.Train {
		m := model.ForInference(j.Model)
		return engine.NewPredictor(device, m, images, engine.PredictOptions{Batches: []int{j.Batch}, Precision: j.Precision, Keep: []string{m.Output()}})
	}
	// The rate is too small to move the model far, so the last sample does the same arithmetic as the first.
	options := engine.TrainOptions{Update: optim.Usual(), StepsPerEpoch: maxBurst}
	options.Batches, options.Precision, options.Picks = []int{j.Batch}, j.Precision, maxBurst*j.Batch
	options.Rates = slices.Repeat([]float32{1e-6}, maxBurst)
	trainer, err := engine.NewTrainer(device, j.Model, images, options)
	if err != nil {
		return nil, err
	}
	if err := trainer.SetPicks(slices.Repeat(inOrder(0, j.Batch).picks, maxBurst)); err != nil {
		trainer.Close()
		return nil, err
	}
	return trainer, nil
}

func (j Time) measure(ctx context.Context, device kernels.Device, program timed, report Report) ([]float64, error) {
	sample := func(burst int) (time.Duration, error) {
		if err := cmp.Or(ctx.Err(), program.Seek(0, 0)); err != nil {
			return 0, err
		}
		began := system.Clock()
		for range burst {
			if err := program.Run(j.Batch); err != nil {
				return 0, err
			}
		}
		err := device.Wait()
		return (system.Clock() - began) / time.Duration(burst), err
	}
	// Warm up for a tenth of the time: the first runs fault in pages and fill caches.
	burst := 1
	for began := time.Now(); ; {
		took, err := sample(burst)
		if err != nil {
			return nil, err
		}
		if j.Train {
			burst = max(1, min(int(sampleTime/(took+1)), maxBurst))
		}
		if time.Since(began) >= j.Duration/10 {
			break
		}
	}

	var samples []float64
	began := time.Now()
	for reported := began; len(samples) < minSamples || time.Since(began) < j.Duration; {
		took, err := sample(burst)
		if err != nil {
			return nil, err
		}
		samples = append(samples, float64(took)/float64(time.Millisecond))
		if time.Since(reported) >= reportEvery {
			total := max(j.Duration, minSamples*took*time.Duration(burst), time.Since(began))
			report(Event{Done: int(time.Since(began).Milliseconds()), Total: int(total.Milliseconds())})
			reported = time.Now()
		}
	}
	slices.Sort(samples)
	return samples, nil
}

//go:build pith_cuda

package main

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"pith/backend/internal/model/modeltest"
	"pith/backend/internal/optim"
	"pith/backend/internal/runner"
	"pith/kernels"
)

func TestTheCardsMemoryReturnsAfterEveryInterrupt(t *testing.T) {
	gpu, _ := runners(t)
	var now kernels.Memory
	gpu.WatchMemory(func(m kernels.Memory) { now = m })
	baseline, m := now, modeltest.Tangle()
	job := runner.Train{
		Model: m, Train: images(m, 20), Val: images(m, 2), Epochs: 1000, Batch: 2, Rates: slices.Repeat([]float32{0.001}, 10_000),
		Optimizer: optim.Usual(), Precision: kernels.FP32, CheckpointEvery: time.Hour,
	}
	for i := range 20 {
		ctx, stop := context.WithCancel(t.Context())
		var busy int64
		_, err := runner.Do(ctx, gpu, job, func(e runner.Event) {
			if busy = max(busy, now.Used); e.Done > 0 {
				stop()
			}
		})
		if stop(); !errors.Is(err, context.Canceled) || now != baseline || busy <= baseline.Used || busy > baseline.Total {
			t.Fatalf("interrupt %d gives %v; the card had %+v, then %d bytes in use, and now %+v", i, err, baseline, busy, now)
		}
	}
}

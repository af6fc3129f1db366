package runner_test

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"pith/backend/internal/runner"
	"pith/kernels"
	"pith/kernels/cpu"
)

// TestMain makes the test binary a runner's process, as pith-cuda is.
func TestMain(m *testing.M) {
	if len(os.Args) != 3 || os.Args[1] != "serve" {
		os.Exit(m.Run())
	}
	err := runner.Serve(func() (kernels.Device, error) {
		if os.Args[2] == "absent" {
			return nil, errors.New("no such card")
		}
		return faulty{cpu.New(cpu.Options{})}, nil
	})
	if err != nil {
		os.Exit(1)
	}
}

// faulty crashes its process on a program whose batch has 13 images.
type faulty struct{ kernels.Device }

func (f faulty) Compile(ops []kernels.Op, o kernels.Options) (kernels.Program, error) {
	if g, gathers := ops[0].(*kernels.Gather); gathers && g.X.Shape[0] == 13 {
		panic("illegal address")
	}
	return f.Device.Compile(ops, o)
}

func remote(t *testing.T) runner.Runner {
	r, err := runner.Remote(os.Args[0], "serve", "present")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close() })
	return r
}

func TestRemoteGivesWhatLocalGives(t *testing.T) {
	there, here, j := remote(t), local(t, 0), job()
	sameRun(t, do(t, there, j), do(t, here, j))
	predict := runner.Predict{Model: j.Model, Images: j.Val, Batch: 4}
	calibrate := runner.Calibrate{Model: j.Model, Images: j.Val, Values: []string{"input", "relu3"}}
	if diff := cmp.Diff(
		[]any{here.Info(), do(t, here, predict), do(t, here, calibrate)},
		[]any{there.Info(), do(t, there, predict), do(t, there, calibrate)},
	); diff != "" {
		t.Error(diff)
	}
	if timing := do(t, there, runner.Time{Model: j.Model, Batch: 1}); len(timing.Milliseconds) == 0 {
		t.Errorf("got %+v", timing)
	}
}

func TestRemoteStopsWithACheckpointAndGoesOn(t *testing.T) {
	r, j := remote(t), job()
	j.Epochs, j.CheckpointEvery = 100_000, time.Hour
	j.Rates = slices.Repeat([]float32{0.001}, 4*j.Epochs)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	_, err := runner.Do(ctx, r, j, func(e runner.Event) {
		if j.Resume = e.Checkpoint; e.Done > 0 {
			stop()
		}
	})
	if !errors.Is(err, context.Canceled) || j.Resume == nil {
		t.Fatalf("got %v, and the checkpoint %v", err, j.Resume)
	}
	sameRun(t, do(t, r, job()), do(t, local(t, 0), job()))
}

func TestRemoteNamesFailuresAndRecovers(t *testing.T) {
	if _, err := runner.Remote(os.Args[0], "serve", "absent"); err == nil || err.Error() != "no such card" {
		t.Errorf("got %v", err)
	}
	r, j := remote(t), job()
	if _, err := runner.Do(t.Context(), r, runner.Time{Model: j.Model, Batch: 13}, nil); err == nil || !strings.Contains(err.Error(), "illegal address") {
		t.Errorf("a crash gave %v", err)
	}
	j.Resume = &runner.Checkpoint{Model: j.Model}
	if _, err := runner.Do(t.Context(), r, j, nil); !errors.Is(err, runner.ErrCheckpoint) {
		t.Errorf("a wrong checkpoint gave %v", err)
	}
	sameRun(t, do(t, r, job()), do(t, local(t, 0), job()))
}

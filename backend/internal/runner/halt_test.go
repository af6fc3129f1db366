package runner_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"pith/backend/internal/model/modeltest"
	"pith/backend/internal/optim"
	"pith/backend/internal/quantize"
	"pith/backend/internal/runner"
	"pith/kernels"
	"pith/kernels/cpu"
)

// halting is a device that runs so many programs, and is then interrupted in a step, after all that may be halted.
type halting struct {
	kernels.Device
	passes    int
	interrupt func()
	// ops and firm count those of the programs that were halted.
	ops, firm int
}

type haltingProgram struct {
	kernels.Program
	device  *halting
	ops     []kernels.Op
	options kernels.Options
}

func (h *halting) SetHalt(bool) {}

func (h *halting) Compile(ops []kernels.Op, o kernels.Options) (kernels.Program, error) {
	p, err := h.Device.Compile(ops, o)
	return haltingProgram{p, h, ops, o}, err
}

func (p haltingProgram) Run() error {
	h := p.device
	if h.passes--; h.passes >= 0 || p.options.Firm == 0 {
		return p.Program.Run()
	}
	h.ops, h.firm = h.ops+len(p.ops), h.firm+p.options.Firm
	start, err := h.Device.Compile(p.ops[:len(p.ops)-p.options.Firm], kernels.Options{})
	if err != nil {
		return err
	}
	defer start.Free()
	h.interrupt()
	return errors.Join(start.Run(), kernels.ErrHalted)
}

func TestAStepThatIsHaltedLeavesNoTrace(t *testing.T) {
	r := local(t, 1)
	fake, _, err := quantize.Fake(t.Context(), r, modeltest.Tangle(), nil, quantize.UsualFake(), nil)
	if err != nil {
		t.Fatal(err)
	}
	for name, adjust := range map[string]func(*runner.Train){
		"sgd":            func(*runner.Train) {},
		"fake-quantized": func(j *runner.Train) { j.Model = fake },
		"adam in fp16": func(j *runner.Train) {
			j.Optimizer, j.Precision = optim.Options{Method: optim.Adam, Momentum: 0.9, Memory: 0.99, Epsilon: 1e-3, Accumulate: 3}, kernels.Float16
		},
		"thor": func(j *runner.Train) {
			j.Optimizer.Method, j.Optimizer.Curvature = optim.THOR, optim.Curvature{Damping: 0.3, Decay: 0.01, Frequency: 2, Block: 16}
		},
	} {
		t.Run(name, func(t *testing.T) {
			j := job()
			j.Epochs, j.Rates, j.CheckpointEvery = 2, j.Rates[4:], time.Hour
			adjust(&j)
			want, device := do(t, r, j), &halting{Device: cpu.New(cpu.Options{Threads: 1})}
			defer device.Close()
			for halts := 0; ; halts++ {
				ctx, cancel := context.WithCancel(t.Context())
				device.interrupt, device.passes = cancel, 2
				announced := false
				got, err := runner.Do(ctx, runner.Local(device), j, func(e runner.Event) {
					if announced = announced || e.Saving; e.Checkpoint != nil && announced {
						j.Resume = e.Checkpoint
					}
				})
				if cancel(); err == nil {
					if sameRun(t, got, want); halts < 3 || 2*device.firm > device.ops {
						t.Errorf("there were %d halts, and %d of %d ops were firm", halts, device.firm, device.ops)
					}
					return
				} else if !errors.Is(err, context.Canceled) || halts > 10 {
					t.Fatalf("halt %d gave %v", halts, err)
				}
			}
		})
	}
}

package runner_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"pith/backend/internal/model/modeltest"
	"pith/backend/internal/runner"
	"pith/kernels"
)

// interrupted runs a job until one rank's context has been asked about so often. It returns rank 0's last checkpoint,
// and whether the job ended first.
func interrupted(t *testing.T, size, who, asked int, j runner.Train) (last *runner.Checkpoint, finished bool) {
	t.Helper()
	errs := make([]error, size)
	eachRank(size, nil, func(rank int, r runner.Runner) {
		ctx := t.Context()
		if rank == who {
			ctx = &countdown{Context: ctx, left: asked}
		}
		_, errs[rank] = runner.Do(ctx, r, j, func(e runner.Event) {
			if rank == 0 && e.Checkpoint != nil {
				last = e.Checkpoint
			}
		})
		// The ranks are still in step.
		if _, err := runner.Do(t.Context(), r, runner.Predict{Model: j.Model, Images: j.Val, Batch: 4}, nil); err != nil {
			t.Error(err)
		}
	})
	for _, err := range errs {
		if (err == nil) != (errs[0] == nil) || err != nil && !errors.Is(err, context.Canceled) {
			t.Fatalf("after %d votes, the ranks gave %v", asked, errs)
		}
	}
	return last, errs[0] == nil
}

func TestRanksStopTogetherAndAnyNumberGoesOn(t *testing.T) {
	for _, reduce := range runner.Reductions {
		j := tenSteps(modeltest.Tangle())
		j.Optimizer.Accumulate, j.Parallel.Reduce, j.CheckpointEvery = 2, reduce, time.Hour
		runner.SetChunkBytes(t, j.Train.Shape.Len()) // so there are votes at each step
		want, checkpoints := together(t, 3, j), 0
		for asked := 0; ; asked++ {
			last, finished := interrupted(t, 3, asked%3, asked, j)
			if finished {
				break
			} else if last == nil {
				continue
			}
			checkpoints++
			resumed, others := j, []int{1, 2, 4}[asked%3]
			resumed.Resume = last
			if reduce == runner.ReduceAdaSum { // its steps depend on the number of ranks, and on each one's own momentum
				together(t, others, resumed)
				continue
			}
			sameRun(t, together(t, 3, resumed), want)
			if others == 1 {
				near(t, j, do(t, local(t, 1), resumed), want, 1e-3)
			} else {
				near(t, j, together(t, others, resumed), want, 1e-3)
			}
		}
		if checkpoints < 10 {
			t.Errorf("%s: there were only %d checkpoints", reduce, checkpoints)
		}
	}
}

func TestCheckpointsChangeNothingOnRanks(t *testing.T) {
	for _, reduce := range runner.Reductions {
		j := tenSteps(modeltest.Tangle())
		j.Parallel.Reduce = reduce
		want := together(t, 2, j)
		j.CheckpointEvery = time.Nanosecond
		sameRun(t, together(t, 2, j), want)
	}
}

// unlucky is a device that fails one of its allocations or of its runs, counted together from zero.
type unlucky struct {
	kernels.Device
	left int
}

type unluckyProgram struct {
	kernels.Program
	device *unlucky
}

func (u *unlucky) fails() bool {
	u.left--
	return u.left == -1
}

func (u *unlucky) Alloc(bytes int) (kernels.Buffer, error) {
	if u.fails() {
		return nil, kernels.ErrOutOfMemory
	}
	return u.Device.Alloc(bytes)
}

func (u *unlucky) Compile(ops []kernels.Op, o kernels.Options) (kernels.Program, error) {
	p, err := u.Device.Compile(ops, o)
	return unluckyProgram{p, u}, err
}

func (p unluckyProgram) Run() error {
	if p.device.fails() {
		return errors.New("a fault")
	}
	return p.Program.Run()
}

func TestAFailureOnOneRankReachesAll(t *testing.T) {
	j := tenSteps(modeltest.Tangle())
	want, outcomes := together(t, 3, j), map[string]int{}
	for call := range 26 {
		results, errs := make([]runner.Trained, 3), make([]error, 3)
		eachRank(3, func(rank int, device kernels.Device) kernels.Device {
			if rank == 1 {
				return &unlucky{device, call}
			}
			return device
		}, func(rank int, r runner.Runner) { results[rank], errs[rank] = runner.Do(t.Context(), r, j, nil) })
		switch err := errs[0]; {
		case err == nil && errors.Join(errs...) == nil: // that rank alone streams its images instead
			sameRun(t, results[0], want)
			outcomes["recovered"]++
		case errors.Is(err, runner.ErrRanksLost) && errors.Is(errs[1], runner.ErrRanksLost) && errors.Is(errs[2], runner.ErrRanksLost):
			outcomes["lost"]++
		case err == nil || errs[1] == nil || errs[2] == nil || err.Error() != "rank 1: "+errs[1].Error() || errs[2].Error() != err.Error():
			t.Errorf("call %d gave %q", call, errs)
		case errors.Is(err, kernels.ErrOutOfMemory) && strings.HasSuffix(err.Error(), "try a smaller batch"):
			outcomes["memory"]++
		default:
			outcomes["told"]++
		}
	}
	// Only a fault within one of the ten steps loses the ranks.
	if len(outcomes) != 4 || outcomes["lost"] != 10 {
		t.Errorf("the outcomes were %v", outcomes)
	}
}

// unpadded is a device that lays a model out in its own way.
type unpadded struct{ kernels.Device }

func (u unpadded) Traits() kernels.Traits {
	traits := u.Device.Traits()
	traits.Pad = func(channels int, _ kernels.DType, _ bool) int { return channels }
	return traits
}

func TestBadJobsNameTheirCauseOnEveryRank(t *testing.T) {
	const unlike = "the same kind of device"
	for want, spoil := range map[string]func(*runner.Train){
		"the loss is NaN or infinite": func(j *runner.Train) { j.Rates[0] = 1e30 },
		"does not belong":             func(j *runner.Train) { j.Resume = &runner.Checkpoint{Model: j.Model} },
		`cannot reduce by "ring"`:     func(j *runner.Train) { j.Parallel.Reduce = "ring" },
		"cannot hold -1 bytes":        func(j *runner.Train) { j.Parallel.BucketBytes = -1 },
		unlike:                        func(*runner.Train) {},
	} {
		j := job()
		spoil(&j)
		eachRank(2, func(rank int, device kernels.Device) kernels.Device {
			if rank == 1 && want == unlike {
				return unpadded{device}
			}
			return device
		}, func(rank int, r runner.Runner) {
			if _, err := runner.Do(t.Context(), r, j, nil); err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, runner.ErrRanksLost) {
				t.Errorf("rank %d got %v, want %q", rank, err, want)
			}
		})
	}
}

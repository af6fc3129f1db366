package runner_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"pith/backend/internal/model"
	"pith/backend/internal/model/modeltest"
	"pith/backend/internal/optim"
	"pith/backend/internal/runner"
	"pith/backend/internal/score"
	"pith/kernels"
	"pith/kernels/cpu"
)

func local(t *testing.T, threads int) runner.Runner {
	r := runner.Local(cpu.New(cpu.Options{Threads: threads}))
	t.Cleanup(func() { r.Close() })
	return r
}

// job has three epochs of four steps. The last of each takes 9 images, because one would be left alone.
func job() runner.Train {
	m := modeltest.Tangle()
	return runner.Train{
		Model: m, Train: images(m, 33), Val: images(m, 10), Epochs: 3, Batch: 8, Seed: 7, TopK: 2,
		Optimizer: optim.Options{Momentum: 0.9, WeightDecay: 1e-3, DecayAll: true},
		Rates:     []float32{.05, .05, .04, .04, .03, .03, .02, .02, .01, .01, .005, .005},
		Augment:   runner.Augment{Flip: true, PadCrop: 1}, Precision: kernels.FP32,
	}
}

func sameRun(t *testing.T, got, want runner.Trained) {
	t.Helper()
	got.Kept, want.Kept = runner.Kept{}, runner.Kept{} // Checkpoints may have handed some of it over.
	if diff := cmp.Diff(want, got, cmpopts.EquateNaNs(), cmpopts.IgnoreFields(model.Epoch{}, "Seconds", "ValSeconds", "DataSeconds")); diff != "" {
		t.Errorf("the runs differ:\n%.2000s", diff)
	}
}

func TestTrainReportsEachPointOnceAndKeepsAHistory(t *testing.T) {
	r, j := local(t, 0), job()
	before := j.Model.Hash()
	var reported []runner.Point
	got, err := runner.Do(t.Context(), r, j, func(e runner.Event) { reported = append(reported, e.Points...) })
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(got.Curve, reported, cmpopts.EquateNaNs()); diff != "" || len(reported) != 12 {
		t.Errorf("reported %d points: %s", len(reported), diff)
	}
	for i, p := range got.Curve {
		if math.IsNaN(p.ValTop1) == (i%4 == 3) || p.Epoch != float64(i+1)/4 || p.Rate != float64(j.Rates[i]) {
			t.Errorf("point %d is %+v", i, p)
		}
	}
	last := got.Model.History[2]
	val := score.Evaluate(do(t, r, runner.Predict{Model: got.Model, Images: j.Val, Batch: 3}), j.Val.Labels, 1)
	if last.ValTop1 != val.Top1 || last.ValLoss != val.Loss {
		t.Errorf("the history has %+v, but the model scores %+v", last, val)
	}
	c := got.Curve[8:]
	if want := (8*(c[0].Loss+c[1].Loss+c[2].Loss) + 9*c[3].Loss) / 33; math.Abs(last.Loss-want) > 1e-9 {
		t.Errorf("the epoch's loss is %g, not %g", last.Loss, want)
	}
	if j.Model.Hash() != before || !got.Model.Trained {
		t.Error("training must leave its input alone, and mark its result")
	}
}

func TestEveryImageIsTrainedOnOnce(t *testing.T) {
	// At a rate of zero and without batch norm, an epoch's loss is that of evaluating the training images.
	r, m := local(t, 0), build(t, "lenet", 1, 28)
	set := images(m, 10)
	want := score.Evaluate(do(t, r, runner.Predict{Model: m, Images: set, Batch: 64}), set.Labels, 5)
	for batch, steps := range map[int]int{1: 10, 3: 3, 4: 3, 9: 1, 10: 1, 64: 1} {
		j := runner.Train{Model: m, Train: set, Val: set, Epochs: 1, Batch: batch, Rates: make([]float32, steps), TopK: 5, Precision: kernels.FP32}
		got := do(t, r, j).Model.History[0]
		if math.Abs(got.Loss-want.Loss) > 1e-6 || got.Top1 != want.Top1 || got.ValLoss != want.Loss || got.TopK != want.TopK || got.ValTopK != want.TopK {
			t.Errorf("batch %d: got %+v, want %+v", batch, got, want)
		}
	}
}

func TestResumingFromAnyCheckpointEndsBitForBit(t *testing.T) {
	want := do(t, local(t, 1), job())
	for stopAt := range 19 {
		j := job()
		j.CheckpointEvery = time.Hour
		// The context ends when it has been asked about often enough, which covers steps and validations alike.
		ctx := &countdown{Context: t.Context(), left: 3 + stopAt}
		_, err := runner.Do(ctx, local(t, 2), j, func(e runner.Event) { j.Resume = e.Checkpoint })
		if !errors.Is(err, context.Canceled) || j.Resume == nil {
			t.Fatalf("stop %d: got %v, and the checkpoint %v", stopAt, err, j.Resume)
		}
		var reported []runner.Point
		got, err := runner.Do(t.Context(), local(t, 3), j, func(e runner.Event) { reported = append(reported, e.Points...) })
		if err != nil || len(reported) != 12 {
			t.Fatalf("stop %d: got %v after %d points", stopAt, err, len(reported))
		}
		sameRun(t, got, want)
	}
}

type countdown struct {
	context.Context
	left int
}

func (c *countdown) Err() error {
	if c.left--; c.left < 0 {
		return context.Canceled
	}
	return nil
}

func TestSeedAndEarlierEpochsChangeTheShuffle(t *testing.T) {
	r := local(t, 0)
	first := func(j runner.Train) float64 { return do(t, r, j).Curve[0].Loss }
	reseeded, continued := job(), job()
	reseeded.Seed++
	continued.Model.History = make([]model.Epoch, 1)
	if losses := []float64{first(job()), first(reseeded), first(continued)}; len(slices.Compact(slices.Sorted(slices.Values(losses)))) != 3 {
		t.Errorf("the first losses are %v", losses)
	}
}

func TestDecayCanSpareVectors(t *testing.T) {
	r, j := local(t, 0), job()
	j.Epochs, j.Batch, j.Rates = 1, 33, []float32{0.5}
	after := func(decay float32, all bool) map[string]*model.Tensor {
		j.Optimizer = optim.Options{WeightDecay: decay, DecayAll: all}
		return do(t, r, j).Model.Weights
	}
	none, filters, all := after(0, false), after(0.1, false), after(0.1, true)
	for name, decayed := range map[string]bool{"head.weight": true, "head.bias": false, "norm.weight": false, "norm.bias": false} {
		shrunk := none[name].F32[0] - 0.05*j.Model.Weights[name].F32[0]
		want := map[bool]float32{true: shrunk, false: none[name].F32[0]}[decayed]
		if modeltest.Distance([]float32{filters[name].F32[0], all[name].F32[0]}, []float32{want, shrunk}, 0) > 1e-5 {
			t.Errorf("%s: got %g and %g, want %g and %g", name, filters[name].F32[0], all[name].F32[0], want, shrunk)
		}
	}
}

func TestBadJobsNameTheirCause(t *testing.T) {
	r := local(t, 0)
	for want, spoil := range map[string]func(*runner.Train){
		"the loss is NaN or infinite; try a learning rate below 1e+30": func(j *runner.Train) { j.Rates[0] = 1e30 },
		"diverged at step 4 of epoch 3: tensor":                        func(j *runner.Train) { j.Rates[11] = float32(math.Inf(1)) },
		`does not offer the precision "tf32"`:                          func(j *runner.Train) { j.Precision = kernels.TF32 },
		"11 learning rates for 12 steps":                               func(j *runner.Train) { j.Rates = j.Rates[1:] },
		"labels beyond the model's 5 outputs":                          func(j *runner.Train) { j.Val.Labels[0] = 5 },
		"images of the shape (3, 8, 14), not (3, 14, 8)":               func(j *runner.Train) { j.Train.Shape.H, j.Train.Shape.W = 14, 8 },
		"does not belong":                                              func(j *runner.Train) { j.Resume = &runner.Checkpoint{Model: j.Model} },
	} {
		j := job()
		spoil(&j)
		if _, err := runner.Do(t.Context(), r, j, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	_, err := runner.Do(t.Context(), r, runner.Time{Model: job().Model, Batch: 1 << 40}, nil)
	if !errors.Is(err, kernels.ErrOutOfMemory) {
		t.Errorf("a huge batch gave %v", err)
	}
	sameRun(t, do(t, r, job()), do(t, local(t, 0), job()))
}

func TestTimeMeasuresBothPrograms(t *testing.T) {
	r, m := local(t, 0), modeltest.Tangle()
	infer, train := do(t, r, runner.Time{Model: m, Batch: 4}), do(t, r, runner.Time{Model: m, Batch: 4, Train: true})
	for _, timing := range []runner.Timing{infer, train} {
		if ms := timing.Milliseconds; len(ms) < 5 || !slices.IsSorted(ms) || ms[0] <= 0 || timing.Precision != "fp32" {
			t.Errorf("got %+v", timing)
		}
	}
	if train.Bytes <= infer.Bytes {
		t.Errorf("training takes %d bytes, and inference %d", train.Bytes, infer.Bytes)
	}
	if got := (runner.Timing{Milliseconds: []float64{1, 2, 4, 8}}).Percentile(50); got != 3 {
		t.Errorf("the median is %g", got)
	}
}

func TestTheLastShortBatchIsScored(t *testing.T) {
	r, m := local(t, 1), modeltest.Tangle()
	set := images(m, 10)
	set.Labels = score.Labels(do(t, r, runner.Predict{Model: m, Images: set, Batch: 10}))
	set.Labels[8], set.Labels[9] = (set.Labels[8]+1)%5, (set.Labels[9]+1)%5
	for _, batch := range []int{1, 3, 4, 64} {
		if got := score.Evaluate(do(t, r, runner.Predict{Model: m, Images: set, Batch: batch}), set.Labels, 1); got.Top1 != 80 || got.Count != 10 {
			t.Errorf("batches of %d score %g%% of %d images", batch, got.Top1, got.Count)
		}
	}
}

func TestWhatIsKeptIsHandedOverOnce(t *testing.T) {
	r, j := local(t, 1), job()
	j.Keep, j.ValEvery, j.CheckpointEvery = []int{1, 3}, 2, time.Nanosecond
	var epochs []int
	var best *model.Model
	collect := func(kept runner.Kept) {
		for _, s := range kept.Epochs {
			epochs = append(epochs, s.Epoch, len(s.Model.History))
		}
		if kept.Best != nil {
			best = kept.Best
		}
	}
	checkpoints := 0
	got, err := runner.Do(t.Context(), r, j, func(e runner.Event) {
		if e.Checkpoint != nil {
			checkpoints++
			collect(e.Checkpoint.Kept)
		}
	})
	collect(got.Kept)
	if err != nil || !slices.Equal(epochs, []int{1, 1, 3, 3}) || checkpoints < 3 {
		t.Fatalf("got %v, and the epochs %v in %d checkpoints", err, epochs, checkpoints)
	}
	h, want := got.Model.History, 3
	if h[1].ValTop1 > h[2].ValTop1 {
		want = 2
	}
	if !h[0].Unvalidated || h[1].Unvalidated || h[2].Unvalidated || len(best.History) != want {
		t.Errorf("the best of %+v is epoch %d", h, len(best.History))
	}
}

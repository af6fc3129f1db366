package runner_test

import (
	"context"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"pith/backend/internal/model"
	"pith/backend/internal/model/modeltest"
	"pith/backend/internal/optim"
	"pith/backend/internal/quantize"
	"pith/backend/internal/runner"
	"pith/backend/internal/sparse"
	"pith/kernels"
	"pith/kernels/cpu"
	"pith/kernels/grouptest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eachRank calls a function for each of some ranks at once, with its runner. dress, if set, changes the devices.
func eachRank(size int, dress func(rank int, device kernels.Device) kernels.Device, do func(rank int, r runner.Runner)) {
	grouptest.Run(size, func(group kernels.Group) {
		device := cpu.New(cpu.Options{Threads: 1})
		if dress != nil {
			device = dress(group.Rank(), device)
		}
		r := runner.Ranked(device, group)
		defer r.Close()
		do(group.Rank(), r)
	})
}

func onRanks[R any](t *testing.T, size int, job runner.Job[R]) []R {
	t.Helper()
	results, errs := make([]R, size), make([]error, size)
	eachRank(size, nil, func(rank int, r runner.Runner) { results[rank], errs[rank] = runner.Do(t.Context(), r, job, nil) })
	for _, err := range errs {
		must(t, err)
	}
	return results
}

// together trains on some ranks, which must all end with the same bits.
func together(t *testing.T, size int, j runner.Train) runner.Trained {
	t.Helper()
	all := onRanks(t, size, j)
	for _, other := range all[1:] {
		sameRun(t, other, all[0])
	}
	return all[0]
}

// tenSteps has two epochs of five steps. Three ranks share the batches of 8 unevenly, and one has none of the last 2.
func tenSteps(m *model.Model) runner.Train {
	j := job()
	j.Model, j.Train, j.Val, j.Epochs = m, images(m, 34), images(m, 10), 2
	j.Rates, j.Parallel = slices.Repeat([]float32{0.005}, 10), runner.Parallel{SyncBN: true, BucketBytes: 1000}
	return j
}

// apart returns how far two runs' changes to a tensor lie apart, as a share of the change, for the worst tensor. One
// that should not move, such as a bias before a batch norm, is measured against a hundredth of the typical change.
func apart(from *model.Model, got, want runner.Trained) (worst float64, name string) {
	change := func(to runner.Trained, name string) []float32 {
		d := slices.Clone(to.Model.Weights[name].F32)
		for i, old := range from.Weights[name].F32 {
			d[i] -= old
		}
		return d
	}
	var lengths []float64
	for tensor := range from.Weights {
		if d := change(want, tensor); len(d) > 0 {
			lengths = append(lengths, modeltest.Distance(d, make([]float32, len(d)), 1))
		}
	}
	slices.Sort(lengths)
	for tensor := range from.Weights {
		if d := modeltest.Distance(change(got, tensor), change(want, tensor), lengths[len(lengths)/2]/100); d > worst {
			worst, name = d, tensor
		}
	}
	return worst, name
}

func near(t *testing.T, j runner.Train, got, want runner.Trained, within float64) {
	t.Helper()
	d, name := apart(j.Model, got, want)
	if t.Logf("off by %.2g in %s", d, name); d > within {
		t.Errorf("the change of %s is off by %g of its length", name, d)
	}
	for i, p := range want.Curve {
		if q := got.Curve[i]; math.Abs(q.Loss-p.Loss) > within*p.Loss || math.Abs(q.ValLoss-p.ValLoss) > within*p.ValLoss {
			t.Errorf("step %d is %+v, not %+v", i, q, p)
		}
	}
}

func faked(t *testing.T, m *model.Model, rule string) *model.Model {
	o := quantize.UsualFake()
	o.Activations = rule
	m, _, err := quantize.Fake(t.Context(), local(t, 1), m, nil, o, nil)
	must(t, err)
	return m
}

type variation struct {
	within float64
	adjust func(*runner.Train)
}

func variations(t *testing.T) map[string]variation {
	masked, _, err := sparse.Sparsify(t.Context(), modeltest.Tangle(), sparse.Options{Pattern: sparse.Pattern{TwoOfFour: true}, Method: sparse.Methods[0]})
	must(t, err)
	shared, _, err := sparse.Cluster(t.Context(), modeltest.Tangle(), 3, nil)
	must(t, err)
	of := func(m *model.Model) func(*runner.Train) { return func(j *runner.Train) { *j = tenSteps(m) } }
	const rounding, quantized = 1e-3, 1e-4
	return map[string]variation{
		"float":                 {rounding, func(*runner.Train) {}},
		"2:4":                   {rounding, of(masked)},
		"shared weights":        {rounding, of(shared)},
		"dropout and two heads": {rounding, of(modeltest.Menagerie())},
		model.AbsMax:            {quantized, of(faked(t, modeltest.Tangle(), model.AbsMax))},
		model.RangeAbsMax:       {quantized, of(faked(t, modeltest.Tangle(), model.RangeAbsMax))},
		model.MovingAbsMax:      {quantized, of(faked(t, masked, model.MovingAbsMax))},
		"augmented":             {rounding, func(j *runner.Train) { j.Balanced, j.Augment = true, varied().Augment }},
		"slimming and a teacher": {rounding, func(j *runner.Train) {
			j.Optimizer.Slimming, j.Teacher = 0.1, &runner.Teacher{Model: shared, Outputs: []int32{4, 3, 2, 1, 0}, Temperature: 2, Weight: 0.7}
		}},
		"accumulated and clipped": {rounding, func(j *runner.Train) { j.Optimizer.Accumulate, j.Optimizer.Clip = 3, 1 }},
		"freezing": {rounding, func(j *runner.Train) {
			j.Optimizer.Frozen, j.Optimizer.Freezing = []string{"norm"}, optim.Freezing{Share: 0.5, Groups: 3}
		}},
		"thor": {rounding, func(j *runner.Train) {
			j.Optimizer.Method, j.Optimizer.Curvature = optim.THOR, optim.Curvature{Damping: 0.3, Decay: 0.5, Frequency: 2, Block: 16}
		}},
		// Each rank rounds its own gradients to 16 bits, and ten steps magnify that.
		"fp16": {0.05, func(j *runner.Train) { j.Precision = kernels.Float16 }},
		"a step in fp16": {5e-3, func(j *runner.Train) {
			j.Precision, j.Train, j.Epochs, j.Rates = kernels.Float16, images(j.Model, 8), 1, j.Rates[:1]
		}},
	}
}

func TestRanksChangeTheWeightsAsOneDeviceDoes(t *testing.T) {
	for name, v := range variations(t) {
		j := tenSteps(modeltest.Tangle())
		v.adjust(&j)
		coarse := j.Model.FakeQuantized() || j.Precision != kernels.FP32
		if coarse {
			j.Val = images(j.Model, j.Batch)
		}
		want := do(t, local(t, 1), j)
		var tape []recorded
		if coarse {
			tape = record(t, j, want)
		}
		for _, way := range []struct {
			size   int
			reduce string
		}{{1, ""}, {2, ""}, {3, runner.ReduceAll}, {3, runner.ReduceServer}} {
			t.Run(fmt.Sprint(name, way), func(t *testing.T) {
				j := j
				j.Parallel.Reduce = way.reduce
				got := together(t, way.size, j)
				if coarse {
					got = replay(t, way.size, j, tape)
				}
				near(t, j, got, want, v.within)
			})
		}
		// The bound means something: without the synchronised norms, a run lies far outside it.
		j.Parallel.SyncBN = false
		if d, _ := apart(j.Model, together(t, 2, j), want); d < 10*v.within {
			t.Errorf("%s: norms of their own change the weights by only %g", name, d)
		}
		j.Parallel.Reduce = runner.ReduceAdaSum
		together(t, 3, j)
	}
}

func TestRanksSeeEveryImageOnce(t *testing.T) {
	// At a rate of zero and without batch norm, an epoch's scores are those of one device, whatever the batches.
	m := build(t, "lenet", 1, 28)
	set := images(m, 10)
	for _, c := range []struct{ size, batch, val, chunk int }{{2, 3, 10, 99}, {3, 4, 10, 1}, {3, 1, 2, 3}, {4, 9, 7, 99}, {2, 2, 1, 2}} {
		runner.SetChunkBytes(t, c.chunk*set.Shape.Len())
		j := runner.Train{
			Model: m, Train: set, Val: images(m, c.val), Epochs: 1, Batch: c.batch, Rates: make([]float32, runner.StepsPerEpoch(10, c.batch)),
			TopK: 5, Precision: kernels.FP32, Augment: runner.Augment{Flip: true, PadCrop: 2},
		}
		sameRun(t, together(t, c.size, j), do(t, local(t, 1), j))
		predict := runner.Predict{Model: m, Images: j.Val, Batch: c.batch}
		for _, got := range onRanks(t, c.size, predict) {
			if diff := cmp.Diff(do(t, local(t, 1), predict), got); diff != "" {
				t.Errorf("%+v: %.1000s", c, diff)
			}
		}
	}
}

func TestRanksSkipTheSameUpdates(t *testing.T) {
	j := tenSteps(modeltest.Tangle())
	j.Precision, j.Keep = kernels.Float16, []int{2}
	j.Optimizer.Scale = optim.Scale{Initial: 1 << 22, Growth: 2, Backoff: 0.125, Interval: 3, Patience: 1}
	for _, reduce := range runner.Reductions {
		j.Parallel = runner.Parallel{Reduce: reduce, SyncBN: reduce == runner.ReduceAll}
		all := onRanks(t, 3, j)
		ledger := all[0].Kept.Epochs[0].State["ledger"].F32
		if skipped := ledger[kernels.LedgerSkipped]; skipped < 2 || skipped > 7 {
			t.Errorf("%s skipped %g updates", reduce, skipped)
		}
		for _, other := range all[1:] {
			if sameRun(t, other, all[0]); !slices.Equal(other.Kept.Epochs[0].State["ledger"].F32, ledger) {
				t.Errorf("%s: the ledgers differ", reduce)
			}
		}
	}
}

func TestOnlyTrainAndPredictAreShared(t *testing.T) {
	if !runner.Shared(job()) || !runner.Shared(runner.Predict{}) || runner.Shared(runner.List{}) {
		t.Error("the wrong jobs are shared")
	}
	eachRank(2, nil, func(rank int, r runner.Runner) {
		if rank == 0 {
			if _, err := runner.Do(context.Background(), r, runner.List{Model: job().Model, Batch: 2}, nil); err != nil {
				t.Error(err)
			}
		}
	})
}

// BenchmarkRanks trains resnet20 in batches of 128, on one thread for each rank. The ranks are goroutines, so this shows
// what the arithmetic allows, without a transport. The runs take turns, and the fastest of each counts.
func BenchmarkRanks(b *testing.B) {
	m := build(b, "resnet20", 3, 32)
	j := runner.Train{
		Model: m, Train: images(m, 8*128), Val: images(m, 2), Epochs: 1, Batch: 128, Rates: make([]float32, 8),
		Optimizer: optim.Usual(), Precision: kernels.FP32,
	}
	best := map[string]float64{}
	measure := func(name string, r runner.Runner) {
		trained, err := runner.Do(b.Context(), r, j, nil)
		if err != nil {
			b.Error(err)
		} else if name != "" {
			e := trained.Model.History[0]
			best[name] = max(best[name], float64(e.Images)/(e.Seconds-e.ValSeconds))
		}
	}
	alone := runner.Local(cpu.New(cpu.Options{Threads: 1}))
	defer alone.Close()
	for b.Loop() {
		measure("alone", alone)
		for name, p := range map[string]runner.Parallel{"allreduce": {}, "sync_bn": {SyncBN: true}, "server": {Reduce: runner.ReduceServer}, "adasum": {Reduce: runner.ReduceAdaSum}} {
			j.Parallel = p
			eachRank(2, nil, func(rank int, r runner.Runner) { measure([]string{name, ""}[rank], r) })
		}
	}
	for name, speed := range best {
		b.ReportMetric(speed/best["alone"], "x-"+name)
	}
	b.ReportMetric(best["alone"], "images/s-alone")
}

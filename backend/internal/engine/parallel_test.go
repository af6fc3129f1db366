package engine

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"pith/backend/internal/model"
	"pith/backend/internal/model/modeltest"
	"pith/backend/internal/optim"
	"pith/backend/internal/zoo"
	"pith/kernels"
	"pith/kernels/grouptest"
	"pith/kernels/reference"
)

// stepOn takes one step on a stretch of the test images, as all of a batch or as a rank's rows of it.
func stepOn(device kernels.Device, m *model.Model, batch, first, count int, o TrainOptions) (out outcome, err error) {
	pixels, labels := modeltest.Images(m, first+count)
	images, err := Upload(device, m.Input.Shape, pixels, labels)
	if err != nil {
		return out, err
	}
	defer images.Close()
	o.Batches, o.Picks, o.Precision, o.Rates = []int{batch}, count, kernels.FP32, []float32{0.1}
	trainer, err := NewTrainer(device, m, images, o)
	if err != nil {
		return out, err
	}
	defer trainer.Close()
	picks := make([]int32, count*kernels.PickLen)
	for i := range count {
		picks[i*kernels.PickLen] = int32(first + i)
	}
	if err = trainer.SetPicks(picks); err == nil {
		err = trainer.Run(batch)
	}
	if err == nil {
		out.weights, err = trainer.Weights()
	}
	if err == nil {
		out.grads, err = trainer.Gradients()
	}
	return out, err
}

// stepTogether returns rank 0's outcome of one step, and the ops that it ran. All ranks must have the same weights.
func stepTogether(t *testing.T, size int, fusions kernels.Fusions, m *model.Model, batch int, o TrainOptions) (outcome, []kernels.Op) {
	t.Helper()
	all, errs, devices := make([]outcome, size), make([]error, size), make([]*offering, size)
	grouptest.Run(size, func(group kernels.Group) {
		o, rank := o, group.Rank()
		first, count := Rows(batch, group)
		o.Group, devices[rank] = group, offer(fusions)
		all[rank], errs[rank] = stepOn(devices[rank], m, batch, first, count, o)
	})
	for rank := range all {
		must(t, errs[rank])
		alike(t, fmt.Sprint("rank ", rank, "'s weights"), all[rank].weights, all[0].weights, 0, 0)
	}
	return all[0], devices[0].ops
}

func stepAlone(t *testing.T, m *model.Model, first, count int, o TrainOptions) outcome {
	t.Helper()
	out, err := stepOn(reference.New(), m, count, first, count, o)
	must(t, err)
	return out
}

func TestRanksWeighTheirSharesByTheirSizes(t *testing.T) {
	m := smallNet()
	for _, shares := range [][]int{{3, 2, 2}, {1, 1, 0, 0}} {
		batch, first := 0, 0
		for _, n := range shares {
			batch += n
		}
		// A plain step is linear in the gradient, and so are the running statistics in the batch's own.
		want := map[string]*model.Tensor{}
		for name, w := range m.Weights {
			want[name] = model.Floats(w.Shape...)
		}
		for _, n := range shares {
			if n == 0 {
				continue
			}
			for name, change := range difference(stepAlone(t, m, first, n, TrainOptions{}).weights, m.Weights) {
				for i, d := range change.F32 {
					want[name].F32[i] += d * float32(n) / float32(batch)
				}
			}
			first += n
		}
		for _, reduce := range []string{ReduceAll, ReduceServer} {
			got, _ := stepTogether(t, len(shares), kernels.AllFusions, m, batch, TrainOptions{Parallel: Parallel{Reduce: reduce, BucketBytes: 1}})
			alike(t, fmt.Sprint(reduce, shares), difference(got.weights, m.Weights), want, 1e-4, 1e-3)
		}
	}
}

func TestALoneValueIsNeverStandardisedByItself(t *testing.T) {
	m := modeltest.New(modeltest.Input(1, 2, 2), modeltest.Layer(model.Flatten, "flatten", model.InputName),
		modeltest.Dense("hidden", "flatten", 4), modeltest.Layer(model.BatchNorm, "norm", "hidden"), modeltest.Dense("head", "norm", 3))
	for _, batch := range []int{2, 5} {
		got, _ := stepTogether(t, 3, 0, m, batch, TrainOptions{})
		alike(t, "the weights", got.weights, stepAlone(t, m, 0, batch, TrainOptions{}).weights, 1e-5, 0)
	}
}

func TestAdaSumMergesTheRanksStepsByItsFormula(t *testing.T) {
	pair := func(a, b []float32) (merged []float32) {
		ab, aa, bb := 1e-12, 1e-12, 1e-12
		for i := range a {
			x, y := float64(a[i]), float64(b[i])
			ab, aa, bb = ab+x*y, aa+x*x, bb+y*y
		}
		for i := range a {
			merged = append(merged, float32(1-ab/2/aa)*a[i]+float32(1-ab/2/bb)*b[i])
		}
		return merged
	}
	m, o := smallNet(), TrainOptions{Update: optim.Options{WeightDecay: 0.1}}
	var steps []map[string]*model.Tensor
	for rank := range 5 {
		steps = append(steps, difference(stepAlone(t, m, 3*rank, 3, o).weights, m.Weights))
	}
	o.Parallel = Parallel{Reduce: ReduceAdaSum, BucketBytes: 2000}
	for size := 1; size <= len(steps); size++ {
		out, _ := stepTogether(t, size, 0, m, 3*size, o)
		got, want := difference(out.weights, m.Weights), map[string]*model.Tensor{}
		maps.DeleteFunc(got, func(name string, _ *model.Tensor) bool { return strings.Contains(name, "running") })
		for name := range got {
			a, b, c, d, e := steps[0][name].F32, steps[1][name].F32, steps[2][name].F32, steps[3][name].F32, steps[4][name].F32
			four := pair(pair(a, b), pair(c, d))
			want[name] = &model.Tensor{F32: [][]float32{a, pair(a, b), pair(pair(a, b), c), four, pair(four, e)}[size-1]}
		}
		alike(t, fmt.Sprint("the change by ", size, " ranks"), got, want, 1e-4, 1e-3)
	}
}

func TestSyncedNormsWorkWithEveryFusion(t *testing.T) {
	c := &chain{}
	x := c.then(model.InputName, "conv", "norm", "relu", "pool", "conv", "norm", "relu6", "conv", "norm", "relu", "round")
	m := c.finish(c.then(c.add("add", c.then(x, "conv", "norm", "round"), x), "relu", "round"))
	want, o := stepAlone(t, m, 0, 5, TrainOptions{}), TrainOptions{Parallel: Parallel{SyncBN: true}}
	for _, fusions := range []kernels.Fusions{0, kernels.FuseReLU6 | kernels.FuseCapped, kernels.AllFusions} {
		got, ops := stepTogether(t, 3, fusions, m, 5, o)
		alike(t, "the gradients", got.grads, want.grads, 1e-3, 0.1)
		alike(t, "the weights", got.weights, want.weights, 1e-5, 0)
		counts := map[string]int{}
		if forms(ops, counts); fusions == kernels.AllFusions && (counts["NormalizePoolGrad"] == 0 || counts["Normalize.Mask"] == 0 || counts["Normalize.Peaks"] == 0) {
			t.Errorf("the forms are %v", counts)
		}
	}
}

func TestMostOfASmallModelsGradientsLeaveEarly(t *testing.T) {
	m, err := zoo.Build("resnet20", zoo.Options{Input: modeltest.Input(3, 8, 8), Outputs: 10})
	must(t, err)
	for bytes, bounds := range map[int][2]int{0: {5, 12}, 1: {44, 44}, math.MaxInt: {2, 2}} {
		_, ops := stepTogether(t, 1, 0, m, 2, TrainOptions{Parallel: Parallel{BucketBytes: bytes}})
		buckets, early, all, convsLeft := 0, 0, 0, 0
		for _, op := range slices.Backward(ops) {
			if _, ok := op.(*kernels.ConvGradFilter); ok {
				convsLeft++
			} else if o, ok := op.(*kernels.AllReduce); ok && o.X == o.Y {
				if buckets, all = buckets+1, all+o.X.Len(); convsLeft >= 7 {
					early += o.X.Len()
				}
			}
		}
		if buckets < bounds[0] || buckets > bounds[1] || bytes == 0 && early < all*8/10 {
			t.Errorf("buckets of %d bytes: there are %d, and %d of %d gradients leave before the first stage", bytes, buckets, early, all)
		}
	}
}

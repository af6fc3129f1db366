package prune

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"pith/backend/internal/data"
	"pith/backend/internal/model"
	"pith/backend/internal/model/modeltest"
	"pith/backend/internal/runner"
	"pith/kernels/cpu"
)

// removed lists the filters that are gone from each layer but the head.
func removed(m, pruned *model.Model) (names []string) {
	for _, name := range m.FilterLayers() {
		for i, kept := range keptFilters(m, pruned, name) {
			if !kept {
				names = append(names, fmt.Sprint(name, i))
			}
		}
	}
	return names
}

func TestMethodsByHand(t *testing.T) {
	norm := func(name string) model.Layer { return modeltest.Layer(model.BatchNorm, name, "") }
	m := chain(modeltest.Input(2, 1, 1), conv("a", 4, 1), norm("na"), conv("b", 4, 1), norm("nb"),
		modeltest.Layer(model.Flatten, "flat", ""), modeltest.Dense("c", "", 2), modeltest.Dense("d", "", 2))
	m.Weights["a.weight"].F32 = []float32{ // mean, sum, max, count from 0.06
		0.5, -0.5, // 0.5    1     0.5   2
		0.05, 0.9, // 0.475  0.95  0.9   1
		-0.45, 0.5, // 0.475  0.95  0.5   2
		0.06, -0.1, // 0.08   0.16  0.1   2
	}
	m.Weights["b.weight"].F32 = []float32{
		0.3, 0.3, -0.3, 0.3, // 0.3    1.2   0.3   4
		0, 0, 0, -0.8, // 0.2    0.8   0.8   1
		0.05, 0.05, 0.05, 0.05, // 0.05   0.2   0.05  0
		1, 0, 1, 0, // 0.5    2     1     2
	}
	m.Weights["na.weight"].F32 = []float32{-2, 0.1, 0.2, 1}
	m.Weights["nb.weight"].F32 = []float32{0.5, -0.5, 0.5, 3}
	m.Weights["c.weight"].F32 = []float32{1, 1, 1, 1, -0.5, -0.5, 0.5, 0.5}
	m.Weights["d.weight"].F32 = []float32{0.1, -0.1, 2, 2}

	for _, c := range []struct {
		Options
		want string
	}{
		{Options{Method: "bn", Ratio: 0.5}, "[a1 a2 b0 b1]"}, // magnitudes, and the first of equals
		{Options{Method: "bn", Ratio: 0.25}, "[a1 a2]"},
		{Options{Method: "bn", Ratio: 0.25, Scope: Layer}, "[a1 b0]"},
		{Options{Method: "conv_avg", Ratio: 0.5}, "[a3 b0 b1 b2]"},
		{Options{Method: "conv_all", Ratio: 0.4}, "[a3 b1 b2]"},
		{Options{Method: "conv_max", Ratio: 0.5}, "[a0 a3 b0 b2]"},
		{Options{Method: "conv_threshold", Ratio: 0.5}, "[a0 a1 b1 b2]"}, // those with the fewest large weights
		// In a, 0 and 2 are 0.0025 apart, and then 2 is 0.3121 from 3 and 0.32 from 1.
		// In b, 0 and 2 are 0.25 apart, and then 1 is 0.57 from 2.
		{Options{Method: "conv_similarity", Ratio: 0.5}, "[a0 a2 b0 b1]"},
		// In na, 1 is beside 2, and then 2 is nearest to 3. In nb, 0 equals 2, and then 1 is nearest to 2.
		{Options{Method: "bn_similarity", Ratio: 0.5}, "[a1 a2 b0 b1]"},
		{Options{Method: "bn_similarity", Ratio: 0.25}, "[a1 b0]"},
		{Options{Method: "dnn", Ratio: 0.25}, "[d0]"},
		{Options{Method: "dnn", Ratio: 0.5}, "[c1 d0]"},
		// The scales squared are 4, 0.01, 0.04 and 1, and b's columns squared 1.0925, 0.0925, 1.0925 and 0.7325.
		{Options{Method: "group_norm", Ratio: 0.75, Only: "a"}, "[a1 a2 a3]"},
	} {
		pruned, _ := prune(t, m, c.Options)
		if got := fmt.Sprint(removed(m, pruned)); got != c.want {
			t.Errorf("%s at %g removes %s, not %s", c.Method, c.Ratio, got, c.want)
		}
	}

	// A channel that nothing reads goes first, however large it is.
	for i := range 4 {
		m.Weights["b.weight"].F32[4*i] = 0
	}
	if pruned, _ := prune(t, m, Options{Ratio: 0.25, Only: "a"}); fmt.Sprint(removed(m, pruned)) != "[a0]" {
		t.Errorf("auto removes %v", removed(m, pruned))
	}
}

func TestRandomFollowsItsSeed(t *testing.T) {
	m := chain(modeltest.Input(1, 1, 1), conv("a", 10, 1), conv("b", 21, 1))
	draw := func(seed int64) []string {
		pruned, _ := prune(t, m, Options{Method: "random", Ratio: 0.5, Seed: seed})
		if got := widths(pruned); !slices.Equal(got, []int{5, 11, 3}) {
			t.Errorf("the widths are %v", got)
		}
		return removed(m, pruned)
	}
	if first := draw(1); !slices.Equal(first, draw(1)) || slices.Equal(first, draw(2)) {
		t.Error("the seed does not decide the choice")
	}
}

func TestFlattenLosesWholeRunsOfColumns(t *testing.T) {
	m := chain(modeltest.Input(1, 1, 2), conv("a", 3, 1))
	m.Weights["a.weight"].F32 = []float32{1, 0, 1}
	for i := range m.Weights["head.weight"].F32 {
		m.Weights["head.weight"].F32[i] = float32(i)
	}
	pruned, _ := prune(t, m, Options{Method: "conv_avg", Ratio: 0.34})
	if got := pruned.Weights["head.weight"].F32; !slices.Equal(got, []float32{0, 1, 4, 5, 6, 7, 10, 11, 12, 13, 16, 17}) {
		t.Errorf("the head keeps %v", got)
	}
}

func withImages(t *testing.T, m *model.Model, count int) (runner.Runner, *data.Images) {
	r, images := runner.Local(cpu.New(cpu.Options{Threads: 1})), &data.Images{Shape: m.Input.Shape}
	t.Cleanup(func() { r.Close() })
	images.Pixels, images.Labels = modeltest.Images(m, count)
	return r, images
}

func TestTaylorSeesWhatWeightsDoNot(t *testing.T) {
	m := chain(modeltest.Input(3, 2, 2), conv("a", 4, 1), modeltest.Layer(model.ReLU, "relu", ""))
	// Filter 2 is the largest, but never gets past the ReLU.
	copy(m.Weights["a.weight"].F32[6:], []float32{9, 9, 9})
	m.Weights["a.bias"].F32[2] = -1000
	r, images := withImages(t, m, 32)
	pruned, notes, err := WithData(t.Context(), r, m, images, Options{Ratio: 0.25}, nil)
	must(t, err)
	says(t, fmt.Sprint(notes), "by taylor", "from 32 training images")
	if blind, _ := prune(t, m, Options{Ratio: 0.25}); fmt.Sprint(removed(m, pruned)) != "[a2]" || slices.Contains(removed(m, blind), "a2") {
		t.Errorf("with data it removes %v, and without %v", removed(m, pruned), removed(m, blind))
	}
}

func TestTaylorByHand(t *testing.T) {
	m := chain(modeltest.Input(1, 1, 1), conv("a", 3, 1), conv("b", 3, 1), modeltest.Layer(model.Add, "sum", "", "a"))
	// The readers' slopes add up to (2, -2), (0, 0) and (1, 0). Alone, channel 1 has the steepest.
	slopes := Slopes{
		"b":    {Shape: []int{2, 3}, F32: []float32{1, 5, 1, -1, 5, 0}},
		"head": {Shape: []int{2, 3}, F32: []float32{1, -5, 0, -1, -5, 0}},
	}
	for ratio, want := range map[float64]string{0.34: "[a1 b1]", 0.67: "[a1 a2 b1 b2]"} {
		if pruned, _ := prune(t, m, Options{Ratio: ratio, Slopes: slopes}); fmt.Sprint(removed(m, pruned)) != want {
			t.Errorf("the ratio %g removes %v", ratio, removed(m, pruned))
		}
	}
}

func TestStatisticsAreThoseOfThePrunedModel(t *testing.T) {
	m := chain(modeltest.Input(3, 8, 8), conv("a", 6, 1), conv("b", 4, 1), modeltest.Layer(model.BatchNorm, "norm", ""))
	r, images := withImages(t, m, 64)
	pruned, _, err := WithData(t.Context(), r, m, images, Options{Ratio: 0.5, Method: "conv_avg", Scope: Layer}, nil)
	must(t, err)
	// A model that ends before the norm gives what the norm sees.
	cut := pruned.Clone()
	cut.Layers = append(cut.Layers[:2], modeltest.Layer(model.Flatten, "flatten", "b"))
	seen, err := runner.Do(t.Context(), r, runner.Predict{Model: cut, Images: images, Batch: 64}, nil)
	must(t, err)
	var mean, squares [2]float64
	for i, x := range seen.F32 {
		mean[i/64%2] += float64(x) / (64 * 64)
		squares[i/64%2] += square(float64(x)) / (64 * 64)
	}
	for c := range 2 {
		gotMean, gotVariance := float64(pruned.Weights["norm.running_mean"].F32[c]), float64(pruned.Weights["norm.running_var"].F32[c])
		if variance := squares[c] - square(mean[c]); math.Abs(gotMean-mean[c]) > 1e-4 || math.Abs(gotVariance/variance-1) > 0.03 {
			t.Errorf("channel %d has the statistics %g and %g, not %g and %g", c, gotMean, gotVariance, mean[c], variance)
		}
	}
	if pruned.Layer("norm").Momentum != m.Layer("norm").Momentum {
		t.Error("the momentum changed")
	}
}

package runner_test

import (
	"math"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"pith/backend/internal/data"
	"pith/backend/internal/model"
	"pith/backend/internal/model/modeltest"
	"pith/backend/internal/runner"
)

// With no bias, the mean square of a filter's output is wᵀ·Gram·w. The engine's own convolution gives the one side.
func TestGramMatricesPredictEachFiltersPower(t *testing.T) {
	// This has a filter of two pieces, the second of which is short. Only that one counts.
	long := modeltest.New(modeltest.Input(1, 1, 701), modeltest.Layer(model.Flatten, "flatten", model.InputName), modeltest.Dense("head", "flatten", 1))
	clear(long.Weights["head.weight"].F32[:351])
	for _, m := range []*model.Model{modeltest.Tangle(), model.ForInference(modeltest.Menagerie()), long} {
		for _, name := range m.FilterLayers() {
			if m.Layer(name).Bias {
				clear(m.Weights[name+model.Bias].F32)
			}
		}
		r, set := local(t, 0), images(m, 35) // few enough for every patch to be taken
		survey := do(t, r, runner.Survey{Model: m, Images: set, Values: m.FilterLayers()})
		for name, p := range do(t, r, runner.Patches{Model: m, Images: set, Layers: m.FilterLayers()}) {
			l, w := m.Layer(name), m.Weights[name+model.Weight]
			for k, filter := range slices.Collect(slices.Chunk(w.F32, w.Len()/l.Channels)) {
				first, power := k/(l.Channels/max(l.Groups, 1))*p.Parts*p.Side, 0.0
				for i, a := range filter {
					for j, b := range filter[i/p.Side*p.Side : min(len(filter), (i/p.Side+1)*p.Side)] {
						power += float64(a * b * p.Gram[(first+i)*p.Side+j])
					}
				}
				if want := survey[name].Power[k]; math.Abs(power-want) > 1e-3*want {
					t.Errorf("filter %d of %s has the power %g, not %g", k, name, want, power)
				}
			}
		}
	}
}

func TestLargeValuesAreSampledFromEveryPlace(t *testing.T) {
	m := modeltest.New(modeltest.Input(1, 512, 512), modeltest.Conv("conv", model.InputName, 1, 1, model.Square(1, 2, 0)),
		modeltest.Layer(model.GlobalPool, "pool", "conv"), modeltest.Layer(model.Flatten, "flatten", "pool"))
	m.Input.Mean[0], m.Input.Std[0] = 0.5, 0.5
	// Columns are -1, 1, 1 and 1 in turn, so a step of two would see a wrong share of each.
	set := &data.Images{Shape: m.Input.Shape, Pixels: slices.Repeat([]uint8{0, 255, 255, 255}, 66<<16), Labels: make([]int32, 66)}
	r := local(t, 0)
	h := do(t, r, runner.Calibrate{Model: m, Images: set, Values: []string{model.InputName}})[model.InputName]
	if low, high := h.Counts[0], h.Counts[len(h.Counts)-1]; h.Min != -1 || h.Max != 1 || high != 3*low || low+high > 1<<24 {
		t.Errorf("the histogram has %g at %g, and %g at %g", low, h.Min, high, h.Max)
	}
	// The convolution sees only the even columns.
	if p := do(t, r, runner.Patches{Model: m, Images: set, Layers: []string{"conv"}})["conv"]; math.Abs(p.Mean[0]) > 0.05 || p.Gram[0] != 1 {
		t.Errorf("the moments are %+v", p)
	}
}

func TestMeasurementsCrossToAnotherProcess(t *testing.T) {
	there, here, m := remote(t), local(t, 0), modeltest.Tangle()
	survey := runner.Survey{Model: m, Images: images(m, 3), Values: []string{"relu3"}}
	patches := runner.Patches{Model: m, Images: survey.Images, Layers: []string{"grouped"}}
	if diff := cmp.Diff([]any{do(t, here, survey), do(t, here, patches)}, []any{do(t, there, survey), do(t, there, patches)}); diff != "" {
		t.Error(diff)
	}
}

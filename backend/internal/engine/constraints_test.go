package engine

import (
	"maps"
	"slices"
	"testing"

	"pith/backend/internal/model"
	"pith/backend/internal/sparse"
	"pith/kernels"
)

// compressedNet is smallNet with a masked layer, a shared one, and two that are both.
func compressedNet(t *testing.T) *model.Model {
	m, _, err := sparse.Sparsify(t.Context(), smallNet(), sparse.Options{Method: "mask_1d", ByLayer: map[string]sparse.Pattern{
		"stem": {Share: 0.4}, "hidden": {TwoOfFour: true}, "head": {Share: 0.3},
	}})
	must(t, err)
	m, _, err = sparse.Cluster(t.Context(), m, 3, model.Names{"stem", "depthwise"})
	must(t, err)
	return m
}

// partition numbers the values of a tensor in the order that they first appear.
func partition(w *model.Tensor) (numbers []int) {
	seen := map[float32]int{}
	for _, x := range w.F32 {
		if seen[x] == 0 {
			seen[x] = len(seen) + 1
		}
		numbers = append(numbers, seen[x])
	}
	return numbers
}

func TestEveryRecipeKeepsMasksAndSharing(t *testing.T) {
	m, device := compressedNet(t), newCPU(t, 2)
	for name, r := range recipes() {
		for _, precision := range []kernels.Precision{kernels.FP32, kernels.BFloat16, kernels.Float16} {
			moments, err := follow(t, device, m, r.options(precision), 0)
			must(t, err)
			trained, _ := moments[len(moments)-1].resumed(m, TrainOptions{})
			if err := trained.Validate(); err != nil {
				t.Fatalf("%s in %s: %v", name, precision, err)
			}
			for _, layer := range []string{"stem", "down", "hidden", "head"} {
				before, after := m.Weights[layer+model.Weight], trained.Weights[layer+model.Weight]
				if !slices.Equal(partition(before), partition(after)) {
					t.Errorf("%s in %s: other weights of %s are equal than before", name, precision, layer)
				}
				if slices.Equal(before.F32, after.F32) != slices.Contains(r.Update.Frozen, layer) {
					t.Errorf("%s in %s: %s should move unless it is frozen", name, precision, layer)
				}
			}
		}
	}
}

func TestCompressedModelsResumeExactly(t *testing.T) {
	resumesExactly(t, compressedNet(t), recipes()["scaled thor"].options(kernels.FP32))
	resumesExactly(t, compressedNet(t), recipes()["everything"].options(kernels.Float16))
}

func TestCentresThatMeetAtACheckpointPartAgain(t *testing.T) {
	m, o := compressedNet(t), recipes()["clip"].options(kernels.FP32)
	moments, err := follow(t, newCPU(t, 1), m, o, 0)
	must(t, err)
	m, o = moments[0].resumed(m, o)
	m.Weights = maps.Clone(m.Weights)
	m.Weights["down.weight"] = model.Floats(m.Weights["down.weight"].Shape...)
	moments, err = follow(t, newCPU(t, 1), m, o, 1)
	must(t, err)
	if centres := moments[0].Weights["down.weight"].Distinct(); len(centres) != 8 {
		t.Errorf("the 8 centres have become %v", centres)
	}
}

// A velocity that an earlier run left would carry masked weights off zero, and shared ones apart.
func TestAnOldVelocityMovesNoConstrainedWeight(t *testing.T) {
	o := recipes()["nesterov"].options(kernels.BFloat16)
	dense, err := follow(t, newCPU(t, 1), smallNet(), o, 0)
	must(t, err)
	m := compressedNet(t)
	o.State = dense[3].State
	moments, err := follow(t, newCPU(t, 1), m, o, 0)
	must(t, err)
	trained, _ := moments[0].resumed(m, o)
	must(t, trained.Validate())
	resumesExactly(t, m, o) // which it would not if the 16-bit copies had strayed
}

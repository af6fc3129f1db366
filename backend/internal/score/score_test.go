package score

import (
	"math"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"pith/backend/internal/model"
)

// logs returns the logits whose softmax is each row of three probabilities, moved far from zero.
func logs(probabilities ...float64) *model.Tensor {
	t := model.Floats(len(probabilities)/3, 3)
	for i, p := range probabilities {
		t.F32[i] = float32(math.Log(p) + 100)
	}
	return t
}

func TestEvaluate(t *testing.T) {
	got := Evaluate(logs(
		0.7, 0.2, 0.1, // right
		0.4, 0.4, 0.2, // a tie, which the first class wins
		0.1, 0.6, 0.3, // wrong, and not in the top two
		0.2, 0.5, 0.3, // right
	), []int32{0, 1, 0, 1}, 2)
	want := Scores{
		Top1: 50, TopK: 75, Loss: -math.Log(0.7*0.4*0.1*0.5) / 4, Count: 4,
		Confusion: [][]int{{1, 1, 0}, {1, 1, 0}, {0, 0, 0}},
		Recall:    []float64{50, 50, 0}, Precision: []float64{50, 50, 0},
	}
	if diff := cmp.Diff(want, got, cmpopts.EquateApprox(1e-5, 0)); diff != "" {
		t.Error(diff)
	}
}

func TestRecallAndPrecisionAreNotSwapped(t *testing.T) {
	got := Evaluate(logs(0.8, 0.1, 0.1, 0.8, 0.1, 0.1), []int32{0, 2}, 1)
	if got.Recall[0] != 100 || got.Precision[0] != 50 || got.Confusion[2][0] != 1 {
		t.Errorf("got %+v", got)
	}
}

func TestDivergence(t *testing.T) {
	p, q := logs(0.5, 0.25, 0.25), logs(0.25, 0.5, 0.25)
	if got := Divergence(p, q); math.Abs(got-math.Ln2/4) > 1e-5 || Divergence(p, p) != 0 {
		t.Errorf("got %g, want %g", got, math.Ln2/4)
	}
}

package runner_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"pith/backend/internal/runner"
)

func TestATallyAccountsForEveryNumber(t *testing.T) {
	// 2.4 is rounded to the last step, 2, so it is not clipped. 2.6 and -1.6 would be rounded to steps outside.
	r := runner.Range{Low: -1, High: 2, Step: 1}
	got := runner.NewTally(-2, 4, r, 3)
	got.Add([]float32{-2, -1.6, -1.4, 0, 0, 0.5})
	got.Add([]float32{2.4, 2.6, 4})
	want := &runner.Tally{Range: r, From: -2, To: 4, Counts: []float64{3, 1, 3}, Min: -2, Max: 4, Total: 9, Zeros: 2, Clipped: 4}
	if diff := cmp.Diff(want, got); diff != "" || got.Centre(2) != 3 {
		t.Errorf("the last centre is %g\n%s", got.Centre(2), diff)
	}
}

func TestTapsAndCountsComeBackFromAnotherProcess(t *testing.T) {
	there, here, j := remote(t), local(t, 0), job()
	tap := runner.Tap{Model: j.Model, Images: j.Val, Value: "relu3"}
	count := runner.Count{Model: j.Model, Images: j.Val, Ranges: map[string]runner.Range{"input": {}, "relu3": {High: 1, Step: 0.1}}, Bins: 8}
	if diff := cmp.Diff([]any{do(t, here, tap), do(t, here, count)}, []any{do(t, there, tap), do(t, there, count)}); diff != "" {
		t.Error(diff)
	}
}

package plain

import "testing"

func TestATensorKeepsEveryDigitOfAWholeNumber(t *testing.T) {
	if got, want := Tensor([]int{2, 2}, []float64{149230080, -3, 1.0 / 3, 1e30}), "[[149230080, -3], [0.333333, 1e+30]]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

package app

import (
	"math"
	"slices"
	"strings"
	"testing"

	"pith/backend/protocol"
)

func TestSlidersStopAtRoundNumbers(t *testing.T) {
	for _, c := range []struct {
		kind, fallback string
		low, high      float64
		count          int
		start          string
	}{
		{"int", "3", 0.5, 9.5, 9, "1 2 3 4 5 6 7 8 9"},
		{"int", "15", 0, 1000, 102, "0 10 15 20 30"},
		{"int", "1", 1, 1000, 28, "1 2 3 4 5 6 7 8 9 10 20"},
		{"float", "0.5", 0, 1, 101, "0 0.01 0.02 0.03 0.04 0.05 0.06 0.07"},
		{"float", "0.0", -0.3, 0.3, 61, "-0.3 -0.29 -0.28"},
		{"float", "0.00025", 1e-4, 0.1, 29, "0.0001 0.0002 0.00025 0.0003"},
		{"int", "1", 1, 1, 0, ""}, {"float", "1", 2, 1, 0, ""}, {"string", "a", 0, 1, 0, ""}, {"float", "1", math.NaN(), 1, 0, ""},
	} {
		var got []string
		for _, stop := range sliderStops(protocol.Param{Type: c.kind, Default: c.fallback, Min: &c.low, Max: &c.high}) {
			got = append(got, decimal(stop))
		}
		if len(got) != c.count || !strings.HasPrefix(strings.Join(got, " "), c.start) {
			t.Errorf("%+v gives %d stops: %v", c, len(got), got)
		}
	}
}

func FuzzSliderStops(f *testing.F) {
	for _, seed := range [][2]float64{{math.Inf(-1), math.Inf(1)}, {5e-324, 1}, {1e-30, 1e15}, {1e15 - 0.125, 1e15}, {-1e15, 1e15}} {
		f.Add(seed[0], seed[1], "NaN")
	}
	f.Fuzz(func(t *testing.T, low, high float64, fallback string) {
		stops := sliderStops(protocol.Param{Type: "float", Default: fallback, Min: &low, Max: &high})
		if len(stops) > 500 || slices.ContainsFunc(stops, func(x float64) bool { return !(x >= low && x <= high) }) {
			t.Errorf("got %v", stops)
		}
	})
}

package cells

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"pith/backend/protocol"
)

// usualBins is how many bins hist makes by itself, at most.
const usualBins = 64

func histFunction() *function {
	return &function{
		name: "hist",
		help: "Returns a plot of how often a tensor's values fall into each of some bins of one width, from the lowest value to the highest. " +
			"A note counts the values that are not finite.",
		params: []parameter{{"tensor", numbersKind, "The values, of any shape."}},
		options: []parameter{
			{"bins=None", optional(whole(1, 100_000)), "By default 64, or for whole numbers, at most 64 that each hold equally many of those."},
			{"range=None", optional(listOf("a list of two numbers", anyNumber, 2)), "A lowest and a highest value to mark, such as a quantizer's. A note counts the values outside."},
			titleParameter, logParameter,
		},
		run: runHist,
	}
}

func runHist(c *cell, a arguments) (any, error) {
	values, marked := get[[]float64](a, "tensor"), getList[float64](a, "range")
	if marked != nil && (len(marked) != 2 || marked[0] > marked[1]) {
		return nil, fmt.Errorf("range must be a lowest and a highest value, in that order, not %v", marked)
	}
	finite, outside, allWhole := make([]float64, 0, len(values)), 0, true
	low, high := math.Inf(1), math.Inf(-1)
	for _, v := range values {
		if math.IsNaN(v) || math.IsInf(v, 0) {
			continue
		} else if marked != nil && (v < marked[0] || v > marked[1]) {
			outside++
		}
		finite, low, high, allWhole = append(finite, v), min(low, v), max(high, v), allWhole && v == math.Trunc(v)
	}
	count := func(n int) string { return protocol.Count(float64(n)) }
	switch {
	case len(finite) == 0:
		return nil, fmt.Errorf("none of the %s values is finite, so there is nothing to draw", count(len(values)))
	case max(-low, high) > 1e290:
		return nil, errors.New("the values reach beyond 1e290, which is too large to draw; clip or scale them first")
	case len(finite) < len(values):
		c.note("hist: %s of the %s values are NaN or infinite, and are left out", count(len(values)-len(finite)), count(len(values)))
	}
	if marked != nil {
		c.note("hist: %s of the %s values are outside the range", count(outside), count(len(finite)))
	}

	bins := cmp.Or(get[int](a, "bins"), usualBins)
	width := (high - low) / float64(bins)
	if tiny := max(-low, high, 1e-280) * 1e-12; allWhole && a.isNone("bins") && tiny < 1 {
		// Bins that held now two whole numbers and now three would draw a comb.
		width = math.Ceil((high - low + 1) / usualBins)
		bins, low = int((high-low)/width)+1, low-0.5
	} else if width < tiny {
		bins, width, low = 1, 1, low-0.5
	}
	centres, counts := numberColumn("value"), countColumn("count")
	counts.Numbers = make([]float64, bins)
	for bin := range bins {
		centres.Numbers = append(centres.Numbers, low+(float64(bin)+0.5)*width)
	}
	for _, v := range finite {
		counts.Numbers[int(min((v-low)/width, float64(bins-1)))]++
	}
	return &plotValue{table: newTableBuilder(centres, counts).Table, charts: []protocol.Chart{{
		Title: cmp.Or(get[string](a, "title"), "Histogram of "+count(len(finite))+" values"),
		Form:  protocol.FormHistogram, X: centres.Name, Y: []string{counts.Name}, BinWidth: width, Range: marked, Log: get[bool](a, "log"),
	}}}, nil
}

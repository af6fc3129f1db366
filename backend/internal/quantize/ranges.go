package quantize

import (
	"math"

	"pith/backend/internal/runner"
)

// A method chooses the span that a value's grid covers. A wide span clips nothing but has coarse steps, and a
// narrow one has fine steps but clips the rare large values.
type method struct {
	name   string
	choose func(*runner.Histogram) span
}

var minmax = method{"minmax", func(h *runner.Histogram) span { return span{h.Min, h.Max} }}

var clipping = method{"percentile", percentile}

var methods = []method{
	minmax,
	clipping,
	{"entropy", func(h *runner.Histogram) span { return cheapest(h, lostInformation) }},
	{"mse", func(h *runner.Histogram) span { return cheapest(h, squaredError) }},
}

func methodNames() []string {
	names := make([]string, len(methods))
	for i, m := range methods {
		names[i] = m.name
	}
	return names
}

const (
	levels = 256
	// tail is the share of values that percentile clips at each end.
	tail = 1e-5
	// maxClipped is the largest share that entropy may clip. It is blind to how far a value moves, so on a histogram
	// with tall spikes, as plain backgrounds make, it would otherwise cut off the whole tail.
	maxClipped = 1e-3
)

// between returns the span of the bins from first up to last, widened to hold zero.
func between(h *runner.Histogram, first, last int) span {
	width := (h.Max - h.Min) / float64(len(h.Counts))
	return span{min(h.Min+float64(first)*width, 0), max(h.Min+float64(last)*width, 0)}
}

func sum(counts []float64) (total float64) {
	for _, c := range counts {
		total += c
	}
	return total
}

func percentile(h *runner.Histogram) span {
	spare := tail * sum(h.Counts)
	first, last := 0, len(h.Counts)
	for clipped := 0.0; first < last-1 && clipped+h.Counts[first] <= spare; first++ {
		clipped += h.Counts[first]
	}
	for clipped := 0.0; first < last-1 && clipped+h.Counts[last-1] <= spare; last-- {
		clipped += h.Counts[last-1]
	}
	return between(h, first, last)
}

// cheapest tries clipping at ever smaller distances from zero, and returns the span that costs least. cost is given
// the counts, and the bins from first up to last that are not clipped.
func cheapest(h *runner.Histogram, cost func(counts []float64, first, last int) float64) span {
	const stride = 16
	bins := len(h.Counts)
	if h.Max == h.Min {
		return span{}
	}
	zero := int(-h.Min / (h.Max - h.Min) * float64(bins))
	best, least := span{h.Min, h.Max}, math.Inf(1)
	for reach := max(zero, bins-zero); reach >= levels; reach -= stride {
		first, last := max(zero-reach, 0), min(zero+reach, bins)
		if c := cost(h.Counts, first, last); c < least {
			best, least = between(h, first, last), c
		}
	}
	return best
}

// squaredError adds up the damage in units of a bin's width. Rounding to a step of size s costs s²/12 on average.
func squaredError(counts []float64, first, last int) (total float64) {
	step := float64(last-first) / (levels - 1)
	for i, count := range counts {
		if beyond := max(float64(first-i)-0.5, float64(i-last)+0.5); beyond > 0 {
			total += count * beyond * beyond
		} else {
			total += count * step * step / 12
		}
	}
	return total
}

// lostInformation is the Kullback-Leibler divergence between the clipped histogram and its picture in 256 levels,
// each of which spreads its count evenly over its occupied bins.
func lostInformation(counts []float64, first, last int) (divergence float64) {
	inside := counts[first:last]
	clipped := append([]float64(nil), inside...)
	clipped[0] += sum(counts[:first])
	clipped[len(clipped)-1] += sum(counts[last:])
	all, kept := sum(clipped), sum(inside)
	if kept < (1-maxClipped)*all {
		return math.Inf(1)
	}
	for level := range levels {
		from, to := level*len(inside)/levels, (level+1)*len(inside)/levels
		occupied := 0.0
		for _, count := range clipped[from:to] {
			occupied += min(count, 1)
		}
		// A level that holds only clipped values would make the divergence infinite, so it gets half a count.
		q := max(sum(inside[from:to]), 0.5) / occupied / kept
		for _, count := range clipped[from:to] {
			if p := count / all; p > 0 {
				divergence += p * math.Log(p/q)
			}
		}
	}
	return divergence
}

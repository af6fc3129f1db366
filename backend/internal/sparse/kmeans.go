package sparse

import (
	"math"
	"slices"
	"sort"
)

// In one dimension a cluster is a stretch of the sorted values, so k-means only has to place k-1 cuts, and dynamic
// programming finds the best places without any random start.

// mostCuts is how many places the dynamic program considers. With no more different values than that, it is exact.
const mostCuts = 4096

// line is some sorted values, with the sum of those before each place.
type line struct {
	values []float32
	before []float64
}

// kMeans cuts sorted values into at most k clusters with the least sum of squared distances from their means. It returns
// the largest value of each cluster, and its mean.
func kMeans(sorted []float32, k int) (tops, centres []float32) {
	if len(sorted) == 0 {
		return nil, nil
	}
	l := line{sorted, make([]float64, len(sorted)+1)}
	for i, x := range sorted {
		l.before[i+1] = l.before[i] + float64(x)
	}
	cuts := l.candidates()
	if len(cuts)-1 > k {
		cuts = l.polish(l.bestCuts(cuts, k))
	}
	for i, end := range cuts[1:] {
		tops, centres = append(tops, sorted[end-1]), append(centres, float32(l.mean(cuts[i], end)))
	}
	return tops, centres
}

// mean is kept within the stretch, so that one of equal values has exactly their value.
func (l line) mean(from, to int) float64 {
	return min(max((l.before[to]-l.before[from])/float64(to-from), float64(l.values[from])), float64(l.values[to-1]))
}

// above returns the place of the first value above x. Equal values are never parted by such a cut.
func (l line) above(x float64) int {
	return sort.Search(len(l.values), func(i int) bool { return float64(l.values[i]) > x })
}

// candidates returns the places where a cut is considered, with both ends. If there are too many, half of those that it
// takes are evenly spaced by value, for the outliers, and half by rank, for the crowd.
func (l line) candidates() []int {
	n, cuts := len(l.values), []int{0}
	for at := 0; at < n && len(cuts) <= mostCuts; {
		at = l.above(float64(l.values[at]))
		cuts = append(cuts, at)
	}
	if cuts[len(cuts)-1] == n {
		return cuts
	}
	const steps = mostCuts / 2
	cuts, low, high := []int{0, n}, float64(l.values[0]), float64(l.values[n-1])
	for i := range steps {
		cuts = append(cuts, l.above(low+(high-low)*float64(i)/steps), l.above(float64(l.values[i*n/steps])))
	}
	slices.Sort(cuts)
	return slices.Compact(cuts)
}

// bestCuts chooses the k+1 best of more candidates. A cluster's squared error is Σx² - (Σx)²/n, and the first terms
// add up to the same whatever the cuts, so the best cuts are those with the greatest total of the second: the gain.
func (l line) bestCuts(candidates []int, k int) []int {
	sums := make([]float64, len(candidates))
	for i, at := range candidates {
		sums[i] = l.before[at]
	}
	// gains[j] is the greatest gain of the clusters so far if they end at candidate j, and starts[c][j] is where
	// cluster c then starts.
	gains, starts := slices.Repeat([]float64{math.Inf(-1)}, len(candidates)), make([][]int, k)
	gains[0] = 0
	for c := range starts {
		next := slices.Repeat([]float64{math.Inf(-1)}, len(candidates))
		starts[c] = make([]int, len(candidates))
		// A later end never has an earlier best start, so the middle end's halves the search for the others.
		var solve func(firstEnd, lastEnd, firstStart, lastStart int)
		solve = func(firstEnd, lastEnd, firstStart, lastStart int) {
			if firstEnd > lastEnd {
				return
			}
			end := (firstEnd + lastEnd) / 2
			for start := firstStart; start <= min(lastStart, end-1); start++ {
				sum := sums[end] - sums[start]
				if gain := gains[start] + sum*sum/float64(candidates[end]-candidates[start]); gain > next[end] {
					next[end], starts[c][end] = gain, start
				}
			}
			solve(firstEnd, end-1, firstStart, starts[c][end])
			solve(end+1, lastEnd, starts[c][end], lastStart)
		}
		solve(c+1, len(candidates)-1, c, len(candidates)-2)
		gains = next
	}
	cuts, end := make([]int, k+1), len(candidates)-1
	for c := k - 1; c >= 0; c-- {
		cuts[c+1], end = candidates[end], starts[c][end]
	}
	return cuts
}

// polish takes Lloyd's steps, which move each cut to halfway between its neighbours' means, and so off the candidates.
func (l line) polish(cuts []int) []int {
	const mostSteps = 200
	for range mostSteps {
		moved := slices.Clone(cuts)
		for i := 1; i < len(cuts)-1; i++ {
			moved[i] = l.above((l.mean(cuts[i-1], cuts[i]) + l.mean(cuts[i], cuts[i+1])) / 2)
		}
		if moved = slices.Compact(moved); len(moved) < len(cuts) || slices.Equal(moved, cuts) {
			break
		}
		cuts = moved
	}
	return cuts
}

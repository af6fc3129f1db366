package plot

import "math"

// blockLength is how many values a summary covers.
const blockLength = 64

// track is a list of values that can grow, and that finds the extremes of any stretch without reading all of it.
type track struct {
	values []float64
	// blocks summarises each whole block of values. It is brought up to date when it is needed.
	blocks []extremes

	// average is the moving average that was last asked for, with its weight. total is the sum of the weights in its
	// last value, which rises to 1.
	average       *track
	weight, total float64
}

// extremes holds the places of the lowest value, of the highest, and of the lowest above zero. One that is lacking is
// -1. It has those values too, because fetching them from all over a long track is slow.
type extremes struct {
	low, high, positive        int
	least, most, leastPositive float64
}

func noExtremes() extremes { return extremes{-1, -1, -1, math.Inf(1), math.Inf(-1), math.Inf(1)} }

// join takes in the extremes of another stretch.
func (e *extremes) join(other *extremes) {
	if other.least < e.least {
		e.low, e.least = other.low, other.least
	}
	if other.most > e.most {
		e.high, e.most = other.high, other.most
	}
	if other.leastPositive < e.leastPositive {
		e.positive, e.leastPositive = other.positive, other.leastPositive
	}
}

// scan returns the extremes of a stretch that is not empty, by reading it.
func scan(values []float64, from, to int) extremes {
	values = values[from:to]
	e := extremes{low: from, high: from, least: values[0], most: values[0]}
	for i, v := range values {
		if v < e.least {
			e.low, e.least = from+i, v
		}
		if v > e.most {
			e.high, e.most = from+i, v
		}
	}
	if e.positive, e.leastPositive = e.low, e.least; e.least <= 0 {
		e.positive, e.leastPositive = -1, math.Inf(1)
		for i, v := range values {
			if v > 0 && v < e.leastPositive {
				e.positive, e.leastPositive = from+i, v
			}
		}
	}
	return e
}

// extremes returns those of a stretch.
func (t *track) extremes(from, to int) extremes {
	for start := len(t.blocks) * blockLength; start < to && start+blockLength <= len(t.values); start += blockLength {
		t.blocks = append(t.blocks, scan(t.values, start, start+blockLength))
	}
	all := noExtremes()
	first, last := (from+blockLength-1)/blockLength, to/blockLength
	for i := first; i < last; i++ {
		all.join(&t.blocks[i])
	}
	// What is left at each end is read only if its block has anything to add.
	head := min(first*blockLength, to)
	for _, end := range [...][2]int{{from, head}, {max(last*blockLength, head), to}} {
		hoped := all
		if block := end[0] / blockLength; block < len(t.blocks) {
			if hoped.join(&t.blocks[block]); hoped == all {
				continue
			}
		}
		if end[0] < end[1] {
			part := scan(t.values, end[0], end[1])
			all.join(&part)
		}
	}
	return all
}

// smoothed returns the exponential moving average in which each value counts for weight times as much as the next.
// It is divided by the weights so far, so it starts at the first value and not at zero.
func (t *track) smoothed(weight float64) *track {
	if weight == 0 {
		return t
	}
	if t.average == nil {
		t.average = &track{}
	}
	a := t.average
	if weight != t.weight {
		a.values, a.blocks, t.weight, t.total = a.values[:0], a.blocks[:0], weight, 0
	}
	i, mean, share := len(a.values), 0.0, 1-weight
	if i > 0 {
		mean = a.values[i-1]
	}
	if cap(a.values) < len(t.values) {
		a.values = append(make([]float64, 0, cap(t.values)), a.values...)
	}
	a.values = a.values[:len(t.values)]
	values, means := t.values, a.values
	for ; i < len(values) && t.total < 1-1e-10; i++ {
		t.total = t.total*weight + share
		mean += (values[i] - mean) * (share / t.total)
		means[i] = mean
	}
	// From here on there is nothing to divide by. A turn of a loop is dear in WebAssembly, so each does four values.
	for ; i+4 <= len(values); i += 4 {
		v, m := (*[4]float64)(values[i:]), (*[4]float64)(means[i:])
		m0 := mean*weight + v[0]*share
		m1 := m0*weight + v[1]*share
		m2 := m1*weight + v[2]*share
		mean = m2*weight + v[3]*share
		m[0], m[1], m[2], m[3] = m0, m1, m2, mean
	}
	for ; i < len(values); i++ {
		mean = mean*weight + values[i]*share
		means[i] = mean
	}
	return a
}

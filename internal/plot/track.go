package plot

// blockLength is how many values a summary covers.
const blockLength = 64

// track is a list of values that can grow, and that finds the extremes of any stretch without reading all of it.
type track struct {
	values []float64
	// blocks summarises each whole block of values. It is brought up to date when it is needed.
	blocks []extremes

	// average is the moving average that was last asked for, with its weight, and the two sums that continue it.
	average            *track
	weight, sum, total float64
}

// extremes holds the places of the lowest value, of the highest, and of the lowest above zero. One that is lacking is -1.
type extremes struct{ low, high, positive int }

// scan returns the extremes of a stretch that is not empty.
func scan(values []float64, from, to int) extremes {
	e, low, high := extremes{from, from, -1}, values[from], values[from]
	for i, v := range values[from:to] {
		if v < low {
			e.low, low = from+i, v
		} else if v > high {
			e.high, high = from+i, v
		}
	}
	if low > 0 {
		e.positive = e.low
	} else if high > 0 {
		e.positive = e.high
		for i, v := range values[from:to] {
			if v > 0 && v < high {
				e.positive, high = from+i, v
			}
		}
	}
	return e
}

// extremes returns those of a stretch that is not empty.
func (t *track) extremes(from, to int) extremes {
	values := t.values
	for start := len(t.blocks) * blockLength; start+blockLength <= to; start += blockLength {
		t.blocks = append(t.blocks, scan(values, start, start+blockLength))
	}
	all := extremes{from, from, -1}
	for from < to {
		var e extremes
		end := min(from-from%blockLength+blockLength, to)
		if end-from == blockLength {
			e = t.blocks[from/blockLength]
		} else {
			e = scan(values, from, end)
		}
		if values[e.low] < values[all.low] {
			all.low = e.low
		}
		if values[e.high] > values[all.high] {
			all.high = e.high
		}
		if e.positive >= 0 && (all.positive < 0 || values[e.positive] < values[all.positive]) {
			all.positive = e.positive
		}
		from = end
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
		a.values, a.blocks, t.weight, t.sum, t.total = a.values[:0], a.blocks[:0], weight, 0, 0
	}
	done, sum, total := len(a.values), t.sum, t.total
	if cap(a.values) < len(t.values) {
		a.values = append(make([]float64, 0, cap(t.values)), a.values...)
	}
	a.values = a.values[:len(t.values)]
	fresh, share := a.values[done:], 1-weight
	for i, v := range t.values[done:] {
		sum, total = sum*weight+v*share, total*weight+share
		fresh[i] = sum / total
	}
	t.sum, t.total = sum, total
	return a
}

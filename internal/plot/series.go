package plot

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"pith/backend/protocol"
)

// series is the points of one column, among the rows of one group. Once its figure has read a table, x never falls.
type series struct {
	name, column string
	x            []float64
	y            track
	// rows holds the row of each point, or the first row of each mean.
	rows []int32
	// counts, low and high describe the values behind each mean. They are empty unless some x repeats.
	counts    []int
	low, high track
	// gap is how many of its group's rows there are for each point.
	gap float64
	// falls and repeats say that x has done so from one point to the next.
	falls, repeats bool
}

func (s *series) add(x, y float64, row int) {
	if n := len(s.x); n > 0 && x <= s.x[n-1] {
		s.falls, s.repeats = s.falls || x < s.x[n-1], true
	}
	s.x, s.y.values, s.rows = append(s.x, x), append(s.y.values, y), append(s.rows, int32(row))
}

// sort puts the points in the order of x, and otherwise of their rows.
func (s *series) sort() {
	type point struct {
		x, y float64
		row  int32
	}
	points := make([]point, len(s.x))
	for i := range points {
		points[i] = point{s.x[i], s.y.values[i], s.rows[i]}
	}
	slices.SortFunc(points, func(a, b point) int {
		if a.x != b.x {
			return cmp.Compare(a.x, b.x)
		}
		return int(a.row - b.row)
	})
	s.y = track{values: s.y.values}
	for i, p := range points {
		s.x[i], s.y.values[i], s.rows[i] = p.x, p.y, p.row
	}
}

// merge replaces the sorted points that share an x by their mean and their spread.
func (s *series) merge(spread protocol.Spread) {
	merged := series{name: s.name, column: s.column, gap: s.gap}
	for start, end := 0, 0; start < len(s.x); start = end {
		for end < len(s.x) && s.x[end] == s.x[start] {
			end++
		}
		values, n := s.y.values[start:end], float64(end-start)
		var shift, squares float64 // measured from the first value, so that equal values give that very mean
		for _, v := range values {
			shift += (v - values[0]) / n
		}
		mean := values[0] + shift
		for _, v := range values {
			squares += (v - mean) * (v - mean)
		}
		deviation := min(math.Sqrt(squares/max(n-1, 1)), 1e300)
		low, high := mean-deviation, mean+deviation
		if spread == protocol.SpreadRange {
			low, high = slices.Min(values), slices.Max(values)
		}
		merged.add(s.x[start], mean, int(s.rows[start]))
		merged.counts = append(merged.counts, len(values))
		merged.low.values, merged.high.values = append(merged.low.values, low), append(merged.high.values, high)
	}
	if len(merged.x) < len(s.x) {
		*s = merged
	}
}

// weight returns the weight of the past from one point to the next. Smoothing counts rows, so a column that has a value
// only once an epoch is averaged over the same stretch of training as one that has a value at every step.
func (s *series) weight(smooth float64) float64 { return math.Pow(smooth, max(s.gap, 1)) }

// between returns the stretch of points whose x is from low to high.
func (s *series) between(low, high float64) (from, to int) {
	from = sort.SearchFloat64s(s.x, low)
	return from, from + sort.Search(len(s.x)-from, func(i int) bool { return s.x[from+i] > high })
}

// within returns the stretch of points that an axis covers.
func (s *series) within(x axis) (from, to int) {
	margin := (x.high - x.low) * slack
	return s.between(x.unscale(x.low-margin), x.unscale(x.high+margin))
}

// thin returns the places of the points to draw out of a stretch: all of a short one, and otherwise its ends, and the
// lowest and highest in each unit of the axis. If positive, it has only those above zero.
func (s *series) thin(t *track, from, to int, x axis, positive bool) []int {
	columns := int(x.to - x.from)
	kept := make([]int, 0, min(to-from, 2*columns+4))
	keep := func(i int) {
		if i >= 0 && (!positive || t.values[i] > 0) && (len(kept) == 0 || i > kept[len(kept)-1]) {
			kept = append(kept, i)
		}
	}
	if to-from <= 2*columns {
		for i := from; i < to; i++ {
			keep(i)
		}
		return kept
	}
	keep(from)
	for column, start := 1, from; start < to; column++ {
		end := to
		if column < columns {
			end = start + sort.SearchFloat64s(s.x[start:to], x.value(x.from+float64(column)))
		}
		if end > start {
			e := t.extremes(start, end)
			if positive {
				e.low = e.positive
			}
			keep(min(e.low, e.high))
			keep(max(e.low, e.high))
		}
		start = end
	}
	keep(to - 1)
	return kept
}

// spot is a point as values, with its place in its series. That is -1 where a line crosses the end of the axis.
type spot struct {
	x, y  float64
	index int
}

func (s *series) spots(t *track, places []int) []spot {
	spots := make([]spot, len(places), len(places)+2)
	for i, place := range places {
		spots[i] = spot{s.x[place], t.values[place], place}
	}
	return spots
}

// trace returns the line of one of the series' tracks, from one end of an axis to the other.
func (s *series) trace(t *track, x axis, log bool) []spot {
	from, to := s.within(x)
	crossing := func(after int, end float64) []spot {
		if after == 0 || after == len(s.x) || x.log && s.x[after-1] <= 0 || log && min(t.values[after-1], t.values[after]) <= 0 {
			return nil
		}
		y, left, right := axis{log: log}, x.scale(s.x[after-1]), x.scale(s.x[after])
		if left == right {
			return nil
		}
		share := min(max((end-left)/(right-left), 0), 1)
		return []spot{{x.unscale(end), y.unscale(y.scale(t.values[after-1])*(1-share) + y.scale(t.values[after])*share), -1}}
	}
	return slices.Concat(crossing(from, x.low), s.spots(t, s.thin(t, from, to, x, log)), crossing(to, x.high))
}

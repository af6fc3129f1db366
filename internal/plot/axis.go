package plot

import (
	"math"
	"strconv"
)

// slack is the share of a step that is put down to rounding.
const slack = 1e-6

// axis maps values to positions in the picture.
type axis struct {
	low, high float64 // the values at its ends
	from, to  float64 // their positions
	step      float64 // between ticks
}

// span is the range of the values seen so far.
type span struct {
	low, high float64
	any       bool
}

func (s *span) add(v float64) {
	if !s.any {
		*s = span{v, v, true}
	}
	s.low, s.high = min(s.low, v), max(s.high, v)
}

// padded returns the span with a share of its length added at both ends, and at least a hundredth of its values' size,
// but not across zero.
func (s span) padded(share float64) span {
	margin := max((s.high-s.low)*share, math.Abs(s.high)/100)
	wider := span{s.low - margin, s.high + margin, s.any}
	if s.low >= 0 {
		wider.low = max(0, wider.low)
	}
	return wider
}

// newAxis returns an axis over a span with about five round ticks. If rounded, it begins and ends on one.
func newAxis(s span, from, to float64, rounded bool) axis {
	if size := max(math.Abs(s.low), math.Abs(s.high)); size < 1e-300 {
		s.low, s.high = 0, 1
	} else if s.high-s.low < size*1e-9 {
		s.low, s.high = s.low-size/20, s.high+size/20
	}
	rough := (s.high - s.low) / 6
	power := math.Pow(10, math.Floor(math.Log10(rough)))
	a := axis{low: s.low, high: s.high, from: from, to: to, step: 10 * power}
	for _, factor := range []float64{5, 2, 1} {
		if factor*power >= rough {
			a.step = factor * power
		}
	}
	if rounded {
		a.low, a.high = math.Floor(s.low/a.step+slack)*a.step, math.Ceil(s.high/a.step-slack)*a.step
	}
	return a
}

func (a axis) position(v float64) float64 { return a.from + (v-a.low)/(a.high-a.low)*(a.to-a.from) }

func (a axis) ticks() []float64 {
	var ticks []float64
	for i := math.Ceil(a.low/a.step - slack); i <= a.high/a.step+slack; i++ {
		ticks = append(ticks, i*a.step)
	}
	return ticks
}

// label writes a tick with just enough digits to tell it from its neighbours.
func (a axis) label(tick float64) string {
	size := max(math.Abs(a.low), math.Abs(a.high))
	switch {
	case tick == 0:
		return "0"
	case size >= 1e12 || size < 1e-3:
		return strconv.FormatFloat(tick, 'g', int(math.Log10(size/a.step))+2, 64)
	}
	unit, suffix := 1.0, ""
	for _, larger := range []struct {
		from, unit float64
		suffix     string
	}{{1e4, 1e3, "k"}, {1e6, 1e6, "M"}, {1e9, 1e9, "G"}} {
		if size >= larger.from {
			unit, suffix = larger.unit, larger.suffix
		}
	}
	decimals := max(0, int(math.Ceil(-math.Log10(a.step/unit)-1e-9)))
	return strconv.FormatFloat(tick/unit, 'f', decimals, 64) + suffix
}

package plot

import (
	"math"
	"strconv"
)

// slack is the share of a step that is put down to rounding.
const slack = 1e-6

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

// axis maps values to positions in the picture.
type axis struct {
	log       bool
	low, high float64 // its ends, as scale gives them
	from, to  float64 // their positions
	count     float64 // the most steps that there is room for
	step      float64 // between the ticks of a linear axis
}

type tick struct {
	value float64
	label string
}

// newAxis returns an axis over a span, with round ticks at least some room apart. If rounded, a linear one begins and
// ends on a tick, and a logarithmic one has a margin. The span of a logarithmic one is above zero.
func newAxis(s span, log bool, from, to, room float64, rounded bool) axis {
	a := axis{log: log, low: s.low, high: s.high, from: from, to: to, count: max(3, math.Abs(to-from)/room)}
	if log {
		if !s.any {
			s = span{1, 10, true}
		}
		a.low, a.high = a.scale(s.low), a.scale(s.high)
		margin := 0.0
		if a.high-a.low < 1e-9 {
			margin = 0.3
		} else if rounded {
			margin = (a.high - a.low) * 0.05
		}
		a.low, a.high = max(-307, a.low-margin), min(307, a.high+margin)
		return a
	}
	if size := max(math.Abs(s.low), math.Abs(s.high)); size < 1e-290 {
		a.low, a.high = 0, 1
	} else if s.high-s.low < size*1e-12 {
		a.low, a.high = s.low-size/20, s.high+size/20
	}
	rough := (a.high - a.low) / a.count
	power := math.Pow(10, math.Floor(math.Log10(rough)))
	a.step = 10 * power
	for _, factor := range []float64{5, 2, 1} {
		if factor*power >= rough {
			a.step = factor * power
		}
	}
	if rounded {
		a.low, a.high = math.Floor(a.low/a.step+slack)*a.step, math.Ceil(a.high/a.step-slack)*a.step
	}
	return a
}

// scale returns what the axis is linear in.
func (a axis) scale(v float64) float64 {
	if a.log {
		return math.Log10(max(v, 1e-300))
	}
	return v
}

func (a axis) unscale(v float64) float64 {
	if a.log {
		return math.Pow(10, v)
	}
	return v
}

// position returns where a value is. One that is off the axis is at its end.
func (a axis) position(v float64) float64 {
	return a.from + min(max((a.scale(v)-a.low)/(a.high-a.low), 0), 1)*(a.to-a.from)
}

func (a axis) value(position float64) float64 {
	return a.unscale(a.low + (position-a.from)/(a.to-a.from)*(a.high-a.low))
}

// covers reports whether a value is on the axis.
func (a axis) covers(v float64) bool {
	margin := (a.high - a.low) * slack
	return a.scale(v) >= a.low-margin && a.scale(v) <= a.high+margin && (v > 0 || !a.log)
}

func (a axis) ticks() (ticks []tick) {
	if a.log {
		return a.logTicks()
	}
	for i := math.Ceil(a.low/a.step - slack); i <= a.high/a.step+slack; i++ {
		ticks = append(ticks, tick{i * a.step, a.label(i * a.step)})
	}
	return ticks
}

// logTicks marks powers of ten, and their doubles and halves if there is room. Less than one power is marked evenly.
func (a axis) logTicks() (ticks []tick) {
	decades := a.high - a.low
	if decades < 1 {
		return newAxis(span{a.unscale(a.low), a.unscale(a.high), true}, false, 0, a.count, 1, false).ticks()
	}
	factors, every := []float64{1}, math.Ceil(decades/(a.count+1))
	if decades*3 <= a.count+3 {
		factors = []float64{1, 2, 5}
	}
	for power := math.Floor(a.low/every) * every; power <= a.high; power += every {
		for _, factor := range factors {
			if v := factor * math.Pow10(int(power)); a.covers(v) {
				ticks = append(ticks, tick{v, axis{high: v, step: math.Pow10(int(power))}.label(v)})
			}
		}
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
		if size >= larger.from && a.step >= larger.unit/10 {
			unit, suffix = larger.unit, larger.suffix
		}
	}
	decimals := max(0, int(math.Ceil(-math.Log10(a.step/unit)-1e-9)))
	if decimals == 0 && suffix == "" && size >= 1e4 {
		return exact(math.Round(tick))
	}
	return strconv.FormatFloat(tick/unit, 'f', decimals, 64) + suffix
}

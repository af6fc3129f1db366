package plot

import (
	"math"
	"slices"
	"strings"

	"pith/backend/protocol"
)

// reading is the values at a stop, in words.
type reading struct {
	heading string
	entries []entry
}

// entry is a line of a reading. Its series is -1 unless it is about the point of one, which is drawn at at.
type entry struct {
	series            int
	at                Point
	name, value, more string
}

// xText says where along the axis a point is.
func (d *drawing) xText(s stop) string {
	of := d.series[s.series]
	switch x := of.x[s.index]; {
	case d.named:
		return d.nameAt(s)
	case d.Form == protocol.FormHistogram:
		edge := func(v float64) string {
			if math.Abs(v) < d.barWidth(of)*slack {
				return "0"
			}
			return brief(v)
		}
		return edge(x-d.barWidth(of)/2) + " to " + edge(x+d.barWidth(of)/2)
	default:
		return d.X + " " + exact(x)
	}
}

// reading returns all that is known of a point, or for lines and bars, the value of every series there.
func (d *drawing) reading(s stop) reading {
	r, of := reading{heading: d.xText(s)}, d.series[s.series]
	if d.scattered() {
		row := int(of.rows[s.index])
		r.entries = []entry{{series: s.series, at: s.at, name: of.column, value: exact(of.y.values[s.index])}}
		if label := d.column(d.Label); label != nil {
			r.heading = text(label, row)
			r.entries = append(r.entries, entry{series: -1, name: d.X, value: text(d.table.Column(d.X), row)})
		}
		for _, name := range append(slices.Clone(d.Details[:min(len(d.Details), 12)]), d.By) {
			if value := d.column(name).Cell(row); value != "" && name != d.X {
				r.entries = append(r.entries, entry{series: -1, name: name, value: value})
			}
		}
		return r
	}
	for number := range d.series {
		if near, ok := d.beside(s, number); ok {
			e := d.entry(near)
			if there := d.xText(near); there != r.heading {
				e.more = strings.TrimSpace(e.more + " at " + there)
			}
			r.entries = append(r.entries, e)
		}
	}
	return r
}

// beside returns a series' point in view that is nearest to a stop across. On an axis of text it must share its name.
func (d *drawing) beside(s stop, number int) (near stop, ok bool) {
	if number == s.series {
		return s, true
	}
	x, other := d.series[s.series].x[s.index], d.series[number]
	from, to := other.within(d.x)
	if !d.Shows(number) || from == to {
		return near, false
	}
	i, _ := other.between(x, x)
	if i = max(i, from); i >= to || i > from && x-other.x[i-1] < other.x[i]-x {
		i = min(i, to) - 1
	}
	at := Point{d.x.position(other.x[i]), d.y.position(other.y.smoothed(other.weight(d.Smooth)).values[i])}
	return stop{number, i, at}, other.x[i] == x || !d.named
}

func (d *drawing) entry(s stop) entry {
	of := d.series[s.series]
	e := entry{series: s.series, at: s.at, name: of.name, value: exact(of.y.values[s.index])}
	var more []string
	if of.counts != nil && of.counts[s.index] > 1 {
		spread := "± " + brief(of.high.values[s.index]-of.y.values[s.index])
		if d.Spread == protocol.SpreadRange {
			spread = exact(of.low.values[s.index]) + " to " + exact(of.high.values[s.index])
		}
		more = append(more, spread, "n = "+exact(float64(of.counts[s.index])))
	}
	if weight := of.weight(d.Smooth); weight > 0 {
		more = append(more, "smoothed "+brief(of.y.smoothed(weight).values[s.index]))
	}
	e.more = strings.Join(more, ", ")
	return e
}

func (r reading) String() string {
	var parts []string
	for _, e := range r.entries {
		parts = append(parts, e.name+" "+e.value)
	}
	return r.heading + ": " + strings.Join(parts, ", ")
}

func (r reading) html() string {
	var w writer
	w.printf("<strong>%s</strong>", escape(r.heading))
	for _, e := range r.entries {
		w.printf(`<div><span>%s%s</span> <b>%s</b> <small>%s</small></div>`, swatch(e.series, false), escape(e.name), escape(e.value), escape(e.more))
	}
	return w.String()
}

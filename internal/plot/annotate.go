package plot

import (
	"cmp"
	"fmt"
	"slices"
)

// floor returns the least y that the budget allows, if there is a budget and a first row to measure it from.
func (f *figure) floor() (y float64, ok bool) {
	if f.Budget == nil || len(f.Y) == 0 {
		return 0, false
	}
	y = f.table.Column(f.Y[0]).Number(0) - f.Budget.MaxDrop
	return y, drawable(y)
}

// limits shades what lies outside a quantizer's range or a budget, and draws their edges.
func (d *drawing) limits() {
	inside := d.frame
	var edges [][]Point
	upright := func(x float64) float64 {
		at := d.x.position(x)
		if d.x.covers(x) {
			edges = append(edges, []Point{{crisp(at), d.frame.top}, {crisp(at), d.frame.bottom}})
		}
		return at
	}
	if r := d.Range; len(r) == 2 && drawable(r[0]) && drawable(r[1]) && r[0] <= r[1] {
		inside.left, inside.right = upright(r[0]), upright(r[1])
		d.notes = append(d.notes, fmt.Sprintf("Range: %s to %s", brief(r[0]), brief(r[1])))
	} else if floor, ok := d.floor(); ok {
		note := fmt.Sprintf("Budget (unshaded): %s ≥ %s", d.Y[0], brief(floor))
		if inside.bottom = d.y.position(floor); d.y.covers(floor) {
			edges = append(edges, []Point{{d.frame.left, crisp(inside.bottom)}, {d.frame.right, crisp(inside.bottom)}})
		}
		if most := d.Budget.MaxX; most > 0 && drawable(most) {
			inside.right, note = upright(most), fmt.Sprintf("%s, %s ≤ %s", note, d.X, brief(most))
		}
		d.notes = append(d.notes, note+".")
	} else {
		return
	}
	f := d.frame
	d.add(Area{Paint{"outside", faint, 0.87}, [][]Point{
		box{f.left, f.top, inside.left, f.bottom}.corners(),
		box{inside.right, f.top, f.right, f.bottom}.corners(),
		box{inside.left, inside.bottom, inside.right, f.bottom}.corners(),
	}})
	for _, edge := range edges {
		d.stroke("limit", soft, 4, edge...)
	}
}

// unbeaten returns the points that no other beats with at most their x and at least their y, from left to right.
func unbeaten(points []Point) (front []Point) {
	slices.SortFunc(points, func(a, b Point) int { return cmp.Or(cmp.Compare(a.X, b.X), cmp.Compare(b.Y, a.Y)) })
	for _, p := range points {
		if len(front) == 0 || p.Y > front[len(front)-1].Y {
			front = append(front, p)
		}
	}
	return front
}

// front returns the values on the Pareto frontier. The points that a zoom leaves out still count.
func (d *drawing) front() []Point {
	var all []Point
	for number, s := range d.series {
		for i := 0; d.Frontier && d.Shows(number) && i < len(s.x); i++ {
			all = append(all, Point{s.x[i], s.y.values[i]})
		}
	}
	return unbeaten(all)
}

// frontier draws the best y that each x can buy. It has steps, because there is no model between two points.
func (d *drawing) frontier() {
	var steps []Point
	for _, p := range d.front() {
		at := Point{d.x.position(p.X), d.y.position(p.Y)}
		if at.X == d.frame.right && !d.x.covers(p.X) {
			break
		} else if at.X == d.frame.left {
			steps = nil
		}
		if len(steps) > 0 {
			steps = append(steps, Point{at.X, steps[len(steps)-1].Y})
		}
		steps = append(steps, at)
	}
	if len(steps) > 0 {
		d.add(Line{Paint{"frontier", faint, 0}, append(steps, Point{d.frame.right, steps[len(steps)-1].Y}), 1.5, 0})
		d.notes = append([]string{"The line is the Pareto frontier."}, d.notes...)
	}
}

// labels rings the marked point, and names as many points as there is room for: that one, the first row, those on
// the frontier, and then the rest.
func (d *drawing) labels() {
	names, marked := d.column(d.Label), d.markedRow()
	if names == nil && marked < 0 {
		return
	}
	row := func(s stop) int { return int(d.series[s.series].rows[s.index]) }
	ringed := slices.IndexFunc(d.stops, func(s stop) bool {
		return row(s) == marked && (d.Mark.Y == "" || d.Mark.Y == d.series[s.series].column)
	})
	if ringed >= 0 {
		at, words := d.stops[ringed].at, d.Mark.Text
		if name := cmp.Or(names.Cell(marked), d.nameAt(d.stops[ringed])); name != "" {
			words += ": " + name
		}
		ring := Marker(0).Outline(at, 9)
		d.add(Line{Paint{"ring", ink, 0}, append(ring, ring[0], ring[1]), 1.5, 0})
		d.taken = append(d.taken, around(at, 9))
		d.label(at, words, 12, true, true)
	}
	if names == nil || !d.scattered() {
		return
	}
	front := map[Point]bool{}
	for _, p := range d.front() {
		front[p] = true
	}
	var ranks [3][]stop
	for i, s := range d.stops {
		switch of := d.series[s.series]; {
		case i == ringed:
		case row(s) == 0:
			ranks[0] = append(ranks[0], s)
		case front[Point{of.x[s.index], of.y.values[s.index]}]:
			ranks[1] = append(ranks[1], s)
		default:
			ranks[2] = append(ranks[2], s)
		}
	}
	ranked := slices.Concat(ranks[:]...)
	for _, s := range ranked[:min(len(ranked), fewPoints/4)] {
		d.label(s.at, names.Cell(row(s)), 8, false, row(s) == 0 || len(ranked) < 6)
	}
}

// nameAt returns what stands under a point, on an axis of text.
func (d *drawing) nameAt(s stop) string {
	if !d.named {
		return ""
	}
	return d.names[int(d.series[s.series].x[s.index])]
}

// label writes words beside a point, on the first side where they are clear of the other labels and points. If there is
// none, it writes nothing, unless the label is needed and can be clear of the labels alone.
func (d *drawing) label(at Point, words string, gap float64, bold, needed bool) {
	const height, descent = 14, 3.5
	size := textSize
	if bold {
		size *= 1.13
	}
	words = fit(words, size, d.frame.width()*0.6)
	width := textWidth(words, size)
	var texts []Text
	var places []box
	// Above comes first, because a frontier leaves its points sideways and downwards.
	for _, side := range [...]Point{{0, -1}, {1, 0}, {-1, 0}, {0, 1}, {0.8, -0.8}, {0.8, 0.8}, {-0.8, -0.8}, {-0.8, 0.8}} {
		align := float64(1-cmp.Compare(side.X, 0)) / 2
		x, middle := at.X+side.X*gap, at.Y+side.Y*(gap+height/2-1)
		place := box{x - align*width, middle - height/2, x + (1-align)*width, middle + height/2}
		if place.left >= d.frame.left && place.right <= d.frame.right+10 && place.top >= d.frame.top-10 && place.bottom <= d.frame.bottom &&
			!slices.ContainsFunc(d.taken, place.overlaps) {
			texts = append(texts, Text{Paint{"label", ink, 0}, words, Point{x, place.bottom - descent}, align, textSize, 0, bold, true})
			places = append(places, place)
		}
	}
	best := slices.IndexFunc(places, func(place box) bool {
		return !slices.ContainsFunc(d.stops, func(s stop) bool { return s.at != at && place.overlaps(around(s.at, 6.5)) })
	})
	if best < 0 && needed && len(places) > 0 {
		best = 0
	}
	if best >= 0 && words != "" {
		d.add(texts[best])
		d.taken = append(d.taken, places[best])
	}
}

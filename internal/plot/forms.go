package plot

import (
	"math"
	"slices"

	"pith/backend/protocol"
)

const (
	// markRoom is how far apart a curve's points must be, on average, for each to be marked.
	markRoom = 12
	// markEvery is the distance between the markers that tell crowded curves apart.
	markEvery = 96
	// fewPoints is the most points that are drawn large, and with labels.
	fewPoints = 400
)

// visit makes the points of a layer stops for the cursor, and returns their positions.
func (d *drawing) visit(number int, spots []spot, points []Point) (visited []Point) {
	for i, p := range spots {
		if p.index >= 0 {
			d.stops, visited = append(d.stops, stop{number, p.index, points[i]}), append(visited, points[i])
		}
	}
	return visited
}

// curves draws the bands and the raw lines behind all the main lines, and the markers in front of them.
func (d *drawing) curves(layers []layer) {
	var lines, marks []Shape
	for _, l := range layers {
		colour, points := colourOf(l.number), d.positions(l.main)
		if len(l.lower) > 0 {
			lower := d.positions(l.lower)
			slices.Reverse(lower)
			d.add(Area{Paint{"band", colour, 0.82}, [][]Point{append(d.positions(l.upper), lower...)}})
		}
		if len(l.raw) > 0 {
			raw := d.positions(l.raw)
			d.add(Line{Paint{"raw", colour, 0.72}, d.detailed(l, 0, raw), 1, 0})
			if len(raw) > int(d.frame.width()) { // or a spike that smoothing hides could not be pointed at
				d.visit(l.number, l.raw, raw)
			}
		}
		lines = append(lines, Line{Paint{"curve", colour, 0}, d.detailed(l, d.Smooth, points), lineWidth(points, d.frame), 0})

		marked := d.visit(l.number, l.main, points)
		if crowded(marked) && len(d.series) == 1 {
			continue
		} else if crowded(marked) {
			marked = spaced(marked, d.frame.left+markEvery*(float64(l.number)+0.5)/float64(len(d.series)))
		}
		marks = append(marks, Marks{Paint: Paint{"mark", colour, 0}, Points: marked, Marker: markerOf(l.number), Radius: 3})
	}
	d.add(slices.Concat(lines, marks)...)
}

// detailed returns a layer's line at some smoothing, with as many points as the view asks for.
func (d *drawing) detailed(l layer, smooth float64, thinned []Point) []Point {
	if d.detail == ForPixels {
		return thinned
	}
	wide := d.x
	wide.to = wide.from + float64(len(l.x)) // With a column for each point, none is left out.
	return d.positions(l.trace(l.y.smoothed(l.weight(smooth)), wide, d.Log))
}

// lineWidth is one pixel for a line that zigzags across the frame. That shows more of it, and a browser paints such a
// line many times faster than a wider one.
func lineWidth(points []Point, frame box) float64 {
	travel := 0.0
	for i := 1; i < len(points); i++ {
		travel += math.Abs(points[i].Y - points[i-1].Y)
	}
	if travel > 8*frame.width() {
		return 1
	}
	return 1.75
}

// crowded reports whether marks on a curve's points would run together. That depends on how much of the frame they
// take up, and not on their number: a curve that has just begun has few points, all in one corner.
func crowded(points []Point) bool {
	return len(points) > 1 && points[len(points)-1].X-points[0].X < markRoom*float64(len(points)-1)
}

// spaced returns a point for each markEvery, from a position on.
func spaced(points []Point, next float64) (kept []Point) {
	for _, p := range points {
		if p.X >= next {
			kept, next = append(kept, p), next+markEvery*(1+math.Floor((p.X-next)/markEvery))
		}
	}
	return kept
}

// barWidth returns how much of x one of a series' bars stands for.
func (f *figure) barWidth(s *series) float64 {
	switch n := len(s.x); {
	case !f.barred():
		return 0
	case f.named || n == 0:
		return 1
	case f.BinWidth > 0 && drawable(f.BinWidth):
		return f.BinWidth
	case s.x[n-1] > s.x[0]:
		return (s.x[n-1] - s.x[0]) / float64(n-1)
	}
	return 1
}

// bars draws named bars side by side, and histograms over each other.
func (d *drawing) bars(layers []layer) {
	const widestBar = 56
	base := d.y.position(0)
	for nth, l := range layers {
		paint, slot := Paint{"bars", colourOf(l.number), 0}, d.barWidth(l.series)
		width, shift := slot, 0.0
		if d.Form == protocol.FormBars {
			width = min(slot*0.76/float64(len(layers)), widestBar*(d.x.high-d.x.low)/d.frame.width())
			shift = width * (float64(nth) - float64(len(layers)-1)/2)
		} else if len(layers) > 1 {
			paint.Fade = 0.45
		}
		var polygons [][]Point
		var whiskers []Shape
		tops := make([]Point, len(l.main))
		for i, p := range l.main {
			left, right, y := d.x.position(p.x+shift-width/2), d.x.position(p.x+shift+width/2), d.y.position(p.y)
			tops[i] = Point{(left + right) / 2, y}
			if right-left >= 6 {
				left, right = left+0.5, right-0.5
			}
			// A bar is at least a pixel each way, so that one stray value in a million still shows.
			if p.y > 0 {
				polygons = append(polygons, box{left, min(y, base-1), max(right, left+1), base}.corners())
			} else if p.y < 0 {
				polygons = append(polygons, box{left, base, max(right, left+1), max(y, base+1)}.corners())
			}
			if l.counts != nil && l.counts[p.index] > 1 && right-left >= 3 {
				x := tops[i].X
				whiskers = append(whiskers, Line{Paint{"whisker", ink, 0}, []Point{{x, d.y.position(l.lower[i].y)}, {x, d.y.position(l.upper[i].y)}}, 1.5, 0})
			}
		}
		d.add(Area{paint, polygons})
		d.add(whiskers...)
		if d.visit(l.number, l.main, tops); len(d.series) > 1 {
			for i := range tops { // Markers stand at the foot, clear of the whiskers.
				tops[i].Y = min(max(tops[i].Y, base-9), base+9)
			}
			if crowded(tops) {
				tops = spaced(tops, d.frame.left+markEvery*(float64(l.number)+0.5)/float64(len(d.series)))
			}
			d.add(Marks{Paint: Paint{"mark", paint.Colour, 0}, Points: tops, Marker: markerOf(l.number), Radius: 3})
		}
	}
}

// points draws a mark for each point. Of very many, it draws one for each small square that has any.
func (d *drawing) points(layers []layer) {
	const square = 3
	total := 0
	for _, l := range layers {
		total += len(l.main)
	}
	d.frontier()
	for _, l := range layers {
		marks := Marks{Paint: Paint{"mark", colourOf(l.number), 0}, Marker: markerOf(l.number), Radius: 4.5}
		points := d.positions(l.main)
		if total <= fewPoints {
			for i, at := range d.visit(l.number, l.main, points) {
				marks.Points, marks.Tip = []Point{at}, d.reading(stop{l.number, l.main[i].index, at}).String()
				d.add(marks)
			}
			continue
		}
		rows := int(d.frame.bottom-d.frame.top)/square + 1
		seen := make([]bool, rows*(int(d.frame.width())/square+1))
		for i, at := range points {
			if cell := int(at.X-d.frame.left)/square*rows + int(at.Y-d.frame.top)/square; !seen[cell] {
				seen[cell], marks.Points = true, append(marks.Points, at)
				d.stops = append(d.stops, stop{l.number, l.main[i].index, at})
			}
		}
		marks.Radius = 2
		d.add(marks)
	}
}

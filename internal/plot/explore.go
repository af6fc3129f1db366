package plot

import (
	"math"
	"slices"

	"pith/backend/protocol"
)

// leastDrag is how far the pointer must move for a press to be a drag, and not a click.
const leastDrag = 6

// Explorer is one chart that a person looks into. Its methods take what the pointer and the keys do, and it gives
// back the markup of what has changed. Positions are those of the picture.
type Explorer struct {
	// View may be changed at any time. It stays as it is when the table grows.
	View   View
	figure *figure
	size   Point

	// drawn is nil after a change of the rows or the size. shown is the drawing that Picture last gave.
	drawn, shown *drawing
	drawnView    View
	// cursor is the point whose values are shown, or nil.
	cursor *stop
	// drag holds the two ends of the range being dragged, or nothing.
	drag []float64
}

// NewExplorer returns an explorer of a chart. It has no rows and no size until Update.
func NewExplorer(chart protocol.Chart) *Explorer {
	return &Explorer{View: firstView(chart), figure: newFigure(chart, nil)}
}

// Title returns the chart's name.
func (e *Explorer) Title() string { return e.figure.title() }

// Update takes in the rows that the table has gained, and the size of the picture.
func (e *Explorer) Update(table *protocol.Table, width, height float64) {
	size := Point{max(math.Floor(width), 160), max(math.Floor(height), 120)}
	if table != e.figure.table || table.Rows() != e.figure.rows || size != e.size {
		e.figure.read(table)
		e.size, e.drawn = size, nil
	}
}

// drawing returns the drawing of the view as it is now, and keeps the cursor on its point.
func (e *Explorer) drawing() *drawing {
	if e.drawn != nil && e.drawnView == e.View {
		return e.drawn
	}
	d := e.figure.draw(e.View, box{0, 0, e.size.X, e.size.Y})
	e.drawn, e.drawnView = d, e.View
	if c := e.cursor; c != nil {
		e.cursor = nil
		if i := slices.IndexFunc(d.stops, func(s stop) bool { return s.series == c.series && s.index >= c.index }); i >= 0 {
			e.cursor = &d.stops[i]
		}
	}
	return d
}

// Picture returns the chart as an svg element, and its notes as text. If they are as they last were, it returns neither.
func (e *Explorer) Picture() (svg, notes string, changed bool) {
	d := e.drawing()
	if d == e.shown {
		return "", "", false
	}
	e.shown = d
	return d.inline(), d.note(), true
}

// Overlay returns an svg element to lay over the picture, with the crosshair or the range being dragged. tip is the
// markup of the values at the cursor, which belongs beside at.
func (e *Explorer) Overlay() (svg, tip string, at Point) {
	d := e.drawing()
	over, f := Scene{Width: d.Width, Height: d.Height}, d.frame
	switch {
	case e.dragging():
		over.add(Area{Paint{"dragged", soft, 0.8}, [][]Point{box{e.drag[0], f.top, e.drag[1], f.bottom}.corners()}})
	case e.cursor != nil:
		r := d.reading(*e.cursor)
		tip, at = r.html(), e.cursor.at
		over.add(Line{Paint{"crosshair", soft, 0}, []Point{{crisp(at.X), f.top}, {crisp(at.X), f.bottom}}, 1, 0},
			Line{Paint{"crosshair", soft, 0.5}, []Point{{f.left, crisp(at.Y)}, {f.right, crisp(at.Y)}}, 1, 3})
		for _, entry := range r.entries {
			if n := entry.series; n >= 0 && (!d.barred() || n == e.cursor.series) {
				over.add(Marks{Paint: Paint{"mark", colourOf(n), 0}, Points: []Point{entry.at}, Marker: markerOf(n), Radius: 4.5})
			}
		}
	default:
		return "", "", at
	}
	return over.element(`class="overlay" aria-hidden="true"`), tip, at
}

func (e *Explorer) dragging() bool {
	return e.drag != nil && math.Abs(e.drag[1]-e.drag[0]) >= leastDrag
}

// Move puts the cursor on the point nearest to the pointer, and stretches a drag. On lines and bars the height counts
// for little: just enough to catch a spike from a few pixels away.
func (e *Explorer) Move(to Point) {
	d, rise, least := e.drawing(), 0.1, math.Inf(1)
	if e.drag != nil {
		e.drag[1] = min(max(to.X, d.frame.left), d.frame.right)
	}
	if d.scattered() {
		rise = 1
	}
	for i, s := range d.stops {
		if dx, dy := s.at.X-to.X, (s.at.Y-to.Y)*rise; dx*dx+dy*dy < least {
			e.cursor, least = &d.stops[i], dx*dx+dy*dy
		}
	}
}

// Press begins a drag.
func (e *Explorer) Press(at Point) {
	e.drag = []float64{0, 0}
	e.Move(at)
	e.drag[0] = e.drag[1]
}

// Release ends a drag, and zooms to its range.
func (e *Explorer) Release() {
	if x := e.drawing().x; e.dragging() {
		e.zoom(x.scale(x.value(slices.Min(e.drag))), x.scale(x.value(slices.Max(e.drag))))
		e.cursor = nil
	}
	e.drag = nil
}

// Leave takes the cursor away, and gives up a drag.
func (e *Explorer) Leave() { e.cursor, e.drag = nil, nil }

// Reset ends the zoom.
func (e *Explorer) Reset() { e.View.From, e.View.To = 0, 0 }

// zoom shows a range of the x axis' scale, moved inside the whole axis.
func (e *Explorer) zoom(low, high float64) {
	whole, length := e.drawing().whole, high-low
	switch {
	case length >= (whole.high-whole.low)*(1-slack):
		e.Reset()
	case length > max(math.Abs(low), math.Abs(high), whole.high-whole.low)*1e-9:
		low = min(max(low, whole.low), whole.high-length)
		e.View.From, e.View.To = whole.unscale(low), whole.unscale(low+length)
	}
}

// magnify zooms by a factor about the cursor, or about the middle.
func (e *Explorer) magnify(factor float64) {
	d := e.drawing()
	centre := (d.x.low + d.x.high) / 2
	if e.cursor != nil {
		centre = d.x.scale(d.x.value(e.cursor.at.X))
	}
	reach := (d.x.high - d.x.low) / factor / 2
	e.zoom(centre-reach, centre+reach)
}

func (e *Explorer) pan(share float64) {
	x := e.drawing().x
	e.zoom(x.low+share*(x.high-x.low), x.high+share*(x.high-x.low))
}

// step moves the cursor left (-1) or right (1) to the next point that is at least some distance away. Past the last
// in view, it pans.
func (e *Explorer) step(direction int, distance float64) {
	if !e.advance(direction, distance) && e.View.Zoomed() {
		e.pan(float64(direction) / 4)
		e.advance(direction, distance)
	}
}

func (e *Explorer) advance(direction int, distance float64) (moved bool) {
	d := e.drawing()
	if e.cursor == nil {
		e.toEnd(-direction)
		return e.cursor != nil
	}
	from := *e.cursor
	if !d.scattered() { // One reading covers all the series there.
		distance = max(distance, 1e-9)
	}
	for i := slices.Index(d.stops, from) + direction; i >= 0 && i < len(d.stops); i += direction {
		if e.cursor = &d.stops[i]; math.Abs(e.cursor.at.X-from.at.X) >= distance {
			return true
		}
	}
	return e.cursor.at.X != from.at.X
}

// toEnd puts the cursor on the first (-1) or the last (1) point in view.
func (e *Explorer) toEnd(direction int) {
	if stops := e.drawing().stops; len(stops) > 0 {
		e.cursor = &stops[max(direction*(len(stops)-1), 0)]
	}
}

// toExtreme puts the cursor on the highest (-1) or the lowest (1) point in view.
func (e *Explorer) toExtreme(direction float64) {
	stops := e.drawing().stops
	for i, s := range stops {
		if i == 0 || (s.at.Y-e.cursor.at.Y)*direction > 0 {
			e.cursor = &stops[i]
		}
	}
}

// keyHelp tells a reader the keys of Key.
const keyHelp = "Left and right arrows read the points, H and L find the highest and the lowest, plus and minus zoom, and 0 resets."

// Key takes a key by its name in a browser, and reports whether it means anything.
func (e *Explorer) Key(name string, shift bool) bool {
	distance := 0.0
	if shift {
		distance = e.drawing().frame.width() / 10
	}
	act := map[string]func(){
		"ArrowLeft": func() { e.step(-1, distance) }, "ArrowRight": func() { e.step(1, distance) },
		"Home": func() { e.toEnd(-1) }, "End": func() { e.toEnd(1) },
		"h": func() { e.toExtreme(-1) }, "l": func() { e.toExtreme(1) },
		"+": func() { e.magnify(2) }, "=": func() { e.magnify(2) }, "-": func() { e.magnify(0.5) }, "0": e.Reset,
	}[name]
	if name == "Escape" && (e.cursor != nil || e.drag != nil) {
		act = e.Leave
	}
	if act != nil {
		act()
	}
	return act != nil
}

package plot

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"pith/backend/protocol"
)

const (
	// textSize is that of the ticks and the labels, in a picture of any width.
	textSize = 11.5
	// tickRoomX and tickRoomY are the least distances between ticks.
	tickRoomX, tickRoomY = 56, 28
	// nameTilt is the angle of names that are too long to stand side by side, and nameRoom their greatest length.
	nameTilt, nameRoom = 35, 104
)

// drawing is a figure under a view, in a box of a scene.
type drawing struct {
	*figure
	View
	Scene
	// frame is the box between the axes.
	frame box
	x, y  axis
	// whole is the x axis without any zoom.
	whole axis
	// stops holds the points that are drawn, from left to right. A cursor moves among them.
	stops []stop
	// taken holds the places of the labels so far.
	taken []box
	// notes says what a reader could not tell from the picture.
	notes []string
}

// stop is a point of a series, and where it is drawn.
type stop struct {
	series, index int
	at            Point
}

// layer is what there is to draw of one series, as values.
type layer struct {
	*series
	number int
	// main is its line, its bars or its points. raw is the line before smoothing, and lower and upper are its band.
	main, raw, lower, upper []spot
}

// draw lays a figure out in a box. It thins the series first, because the y axis fits what is in view.
func (f *figure) draw(v View, b box) *drawing {
	if !f.lined() {
		v.Smooth = 0
	}
	d := &drawing{figure: f, View: v, Scene: Scene{Width: b.right, Height: b.bottom, Title: f.title()}}
	logX := f.LogX && !f.named && !f.barred()
	d.whole = newAxis(f.across(logX), logX, b.left, b.right, tickRoomX, f.scattered() && !f.named)
	if d.x = d.whole; v.Zoomed() {
		d.x = newAxis(span{v.From, v.To, true}, logX, b.left, b.right, tickRoomX, false)
	}
	layers := d.layers()

	names, tilted := d.nameTicks(b.width() - 60)
	below := 38.0
	if tilted {
		below = 20 + widest(names)*math.Sin(nameTilt*math.Pi/180)
	} else if f.named || f.Where != "" {
		below = 24
	}
	d.frame = box{top: b.top + 10, right: b.right - 12, bottom: math.Round(b.bottom - below)}
	d.y = newAxis(d.upwards(layers), v.Log, d.frame.bottom, d.frame.top, tickRoomY, true)
	ticks := d.y.ticks()
	d.frame.left = b.left + math.Ceil(min(max(widest(ticks)+9, 36), b.width()/2))
	d.x.from, d.x.to = d.frame.left, d.frame.right

	d.axes(b, ticks, names, tilted)
	d.limits()
	switch {
	case f.barred():
		d.bars(layers)
	case f.scattered():
		d.points(layers)
	default:
		d.curves(layers)
	}
	slices.SortStableFunc(d.stops, func(a, b stop) int { return cmp.Compare(a.at.X, b.at.X) })
	d.labels()
	d.explain(layers)
	return d
}

func (f *figure) title() string {
	return cmp.Or(f.Title, f.Where, strings.Join(f.Y[:min(len(f.Y), 4)], ", "))
}

// across returns the span of x. It counts the hidden series too, so that hiding one moves nothing sideways.
func (f *figure) across(log bool) (xs span) {
	if f.named {
		return span{-0.5, float64(max(len(f.names), 1)) - 0.5, true}
	}
	add := func(x float64) {
		if drawable(x) && (x > 0 || !log) {
			xs.add(x)
		}
	}
	for _, s := range f.series {
		from := 0
		if log {
			from, _ = s.between(math.SmallestNonzeroFloat64, 0)
		}
		if from < len(s.x) {
			add(s.x[from] - f.barWidth(s)/2)
			add(s.x[len(s.x)-1] + f.barWidth(s)/2)
		}
	}
	if f.XMax > 0 {
		add(0)
		add(f.XMax)
	}
	if len(f.Range) == 2 {
		add(f.Range[0])
		add(f.Range[1])
		margin := (xs.high - xs.low) / 40
		add(xs.low - margin)
		add(xs.high + margin)
	}
	if f.Budget != nil && f.Budget.MaxX > 0 && f.Budget.MaxX < 1.5*xs.high {
		add(f.Budget.MaxX)
	}
	if f.Frontier || f.Label != "" { // A tight frame would make a trivial difference between two points look like a large one.
		add(0)
	}
	if f.scattered() && !log {
		return xs.padded(0.03)
	}
	return xs
}

func (d *drawing) layers() (layers []layer) {
	for i, s := range d.series {
		if !d.Shows(i) {
			continue
		}
		l, weight := layer{series: s, number: i}, s.weight(d.Smooth)
		switch {
		case d.barred():
			from, to := s.between(d.x.low-d.barWidth(s)*0.49, d.x.high+d.barWidth(s)*0.49)
			places := s.thin(&s.y, from, to, d.x, d.Log)
			if l.main = s.spots(&s.y, places); s.counts != nil {
				l.lower, l.upper = s.spots(&s.low, places), s.spots(&s.high, places)
			}
		case d.scattered():
			for from, to := s.within(d.x); from < to; from++ {
				if y := s.y.values[from]; y > 0 || !d.Log {
					l.main = append(l.main, spot{s.x[from], y, from})
				}
			}
		default:
			if l.main = s.trace(s.y.smoothed(weight), d.x, d.Log); weight > 0 {
				l.raw = s.trace(&s.y, d.x, d.Log)
			}
			if s.counts != nil {
				l.lower, l.upper = s.trace(s.low.smoothed(weight), d.x, false), s.trace(s.high.smoothed(weight), d.x, false)
			}
		}
		layers = append(layers, l)
	}
	return layers
}

// upwards returns the span of y.
func (d *drawing) upwards(layers []layer) (ys span) {
	add := func(y float64) {
		if y > 0 || !d.Log {
			ys.add(y)
		}
	}
	for _, l := range layers {
		for _, spots := range [][]spot{l.main, l.raw, l.lower, l.upper} {
			for _, p := range spots {
				add(p.y)
			}
		}
	}
	if floor, ok := d.floor(); ok && ys.any && math.Abs(floor-ys.low) <= max(2*(ys.high-ys.low), math.Abs(ys.high)/10) {
		add(floor)
	}
	switch {
	case d.barred() && d.Log:
		add(ys.low / 2) // or the lowest bar would have no height
	case d.barred():
		add(0)
	case (d.scattered() || d.Mark != nil) && !d.Log:
		return ys.padded(0.08)
	}
	return ys
}

func widest(ticks []tick) (width float64) {
	for _, t := range ticks {
		width = max(width, textWidth(t.label, textSize))
	}
	return width
}

// nameTicks returns as many of the names in view as fit into a width, and says whether they must be tilted.
func (d *drawing) nameTicks(width float64) (ticks []tick, tilted bool) {
	const tiltedRoom = 21
	if !d.named {
		return nil, false
	}
	each := max(width, 1) / (d.x.high - d.x.low)
	every := max(1, math.Ceil(tiltedRoom/each))
	for at := math.Ceil(max(d.x.low, 0)/every) * every; at <= d.x.high && at < float64(len(d.names)); at += every {
		ticks = append(ticks, tick{at, fitName(d.names[int(at)], max(nameRoom, each-8))})
	}
	return ticks, widest(ticks) > each*every-6
}

func (d *drawing) write(class string, colour Colour, words string, at Point, align float64) {
	d.add(Text{Paint: Paint{class, colour, 0}, Text: words, At: at, Align: align, Size: textSize})
}

func (d *drawing) stroke(class string, colour Colour, dash float64, points ...Point) {
	d.add(Line{Paint{class, colour, 0}, points, 1, dash})
}

// crisp returns the middle of a pixel, where a thin line is sharp.
func crisp(position float64) float64 { return math.Floor(position) + 0.5 }

func (d *drawing) axes(b box, yTicks, names []tick, tilted bool) {
	f := d.frame
	for _, t := range yTicks {
		y := crisp(d.y.position(t.value))
		d.stroke("rule", rule, 0, Point{f.left, y}, Point{f.right, y})
		d.write("tick", soft, t.label, Point{f.left - 7, y + 4}, 1)
	}
	d.stroke("axis", faint, 0, Point{f.left, crisp(f.bottom)}, Point{f.right, crisp(f.bottom)})
	xTicks, free := names, math.Inf(-1)
	if !d.named {
		xTicks = d.x.ticks()
	}
	for _, t := range xTicks {
		x, half := crisp(d.x.position(t.value)), textWidth(t.label, textSize)/2
		d.stroke("axis", faint, 0, Point{x, f.bottom}, Point{x, f.bottom + 4})
		if tilted {
			label := fitName(t.label, (x+3-b.left)/math.Cos(nameTilt*math.Pi/180))
			d.add(Text{Paint: Paint{"tick", soft, 0}, Text: label, At: Point{x + 3, f.bottom + 14}, Align: 1, Size: textSize, Tilt: nameTilt})
		} else if x = min(x, b.right-half); x-half >= free {
			d.write("tick", soft, t.label, Point{x, f.bottom + 17}, 0.5)
			free = x + half + 4
		}
	}
	if !d.named && d.Where == "" {
		d.write("name", soft, fit(d.X, textSize, f.width()), Point{(f.left + f.right) / 2, b.bottom - 4}, 0.5)
	}
}

func (d *drawing) positions(spots []spot) []Point {
	points := make([]Point, len(spots))
	for i, p := range spots {
		points[i] = Point{d.x.position(p.x), d.y.position(p.y)}
	}
	return points
}

// explain adds the notes that are about the series.
func (d *drawing) explain(layers []layer) {
	var counts span
	hidden := false
	for _, l := range layers {
		if l.counts != nil {
			counts.add(float64(slices.Min(l.counts)))
			counts.add(float64(slices.Max(l.counts)))
		} else if len(l.x) > 0 {
			counts.add(1)
		}
		if len(l.x) > 0 && d.Form != protocol.FormHistogram {
			hidden = hidden || d.x.log && l.x[0] <= 0 || d.Log && l.y.extremes(0, len(l.x)).least <= 0
		}
	}
	if number := exact(counts.high); counts.high > 1 {
		if counts.low < counts.high {
			number = exact(counts.low) + " to " + number
		}
		spread := "± 1 standard deviation"
		if d.Spread == protocol.SpreadRange {
			spread = "and range"
		}
		d.notes = append(d.notes, fmt.Sprintf("Mean %s of %s values.", spread, number))
	}
	if hidden {
		d.notes = append(d.notes, "A log scale leaves out the values of 0 or less.")
	}
	if d.tooMany {
		d.notes = append(d.notes, fmt.Sprintf("Only the first %d series are drawn.", MostSeries))
	}
}

// Package plot draws a chart of a table as SVG. It knows nothing of browsers, and leaves colours to the style sheet.
//
// A curve is thinned to the lowest and highest point in each column of the picture, so that drawing costs the same
// for any length of run and no spike is lost. A value that is NaN or infinite has no point.
package plot

import (
	"fmt"
	"html"
	"math"
	"slices"
	"strings"

	"pith/backend/protocol"
)

const (
	// The picture, and the frame of the axes inside it.
	width, height            = 420, 240
	left, right, top, bottom = 46, 406, 10, 202

	// markRoom is how far apart a curve's points must be, on average, for each to be marked.
	markRoom = 12
	colours  = 6
	// letterWidth estimates the width of a label's letter.
	letterWidth = 6.5
)

// point is a row of the table, as values or as a position.
type point struct {
	x, y float64
	row  int
}

// Class returns the CSS class that colours the series with that number.
func Class(series int) string { return fmt.Sprint("series-", series%colours) }

// drawable is false for NaN, for infinities, and for values whose differences would be infinite.
func drawable(v float64) bool { return math.Abs(v) < 1e300 }

func points(x, y *protocol.Column) []point {
	if x == nil || y == nil {
		return nil
	}
	var all []point
	for row := range min(len(x.Numbers), len(y.Numbers)) {
		if drawable(x.Numbers[row]) && drawable(y.Numbers[row]) {
			all = append(all, point{x.Numbers[row], y.Numbers[row], row})
		}
	}
	return all
}

// Latest returns a column's last value that is not missing, as it is shown. It is empty if there is none.
func Latest(c *protocol.Column) string {
	if c != nil {
		for row, v := range slices.Backward(c.Numbers) {
			if !math.IsNaN(v) {
				return c.Cell(row)
			}
		}
	}
	return ""
}

// picture is an SVG element being written.
type picture struct {
	strings.Builder
	x, y axis
	// taken holds the places of the labels so far.
	taken []box
}

type box struct{ left, right, y float64 }

// SVG returns the chart as an svg element. All the text in it is escaped.
func SVG(chart protocol.Chart, table *protocol.Table) string {
	xColumn, labels := table.Column(chart.X), table.Column(chart.Label)
	scatter := chart.Label != "" && labels != nil
	var xs, ys span
	series := make([][]point, len(chart.Y))
	for i, name := range chart.Y {
		series[i] = points(xColumn, table.Column(name))
		for _, p := range series[i] {
			xs.add(p.x)
			ys.add(p.y)
		}
	}
	if chart.XMax > 0 && drawable(chart.XMax) {
		xs.add(0)
		xs.add(chart.XMax)
	}
	if scatter {
		// A tight frame would make a trivial difference between two points look like a large one.
		xs.add(0)
		xs, ys = xs.padded(0.05), ys.padded(0.2)
	}

	p := picture{x: newAxis(xs, left, right, scatter), y: newAxis(ys, bottom, top, true)}
	fmt.Fprintf(&p, `<svg class="plot" viewBox="0 0 %d %d" role="img" aria-label="%s">`, width, height, html.EscapeString(chart.Title))
	p.axes(chart.X)
	for i, values := range series {
		for j, v := range values {
			values[j] = point{p.x.position(v.x), p.y.position(v.y), v.row}
		}
		if !scatter {
			p.curve(thin(values), i)
		}
		if !scatter && crowded(values) {
			continue
		}
		yColumn := table.Column(chart.Y[i])
		for _, at := range values {
			tip := fmt.Sprintf("%s %s, %s %s", chart.X, xColumn.Cell(at.row), yColumn.Name, yColumn.Cell(at.row))
			if scatter {
				p.mark(at, 6, i*len(values)+at.row, labels.Cell(at.row)+": "+tip)
				p.label(at, labels.Cell(at.row))
			} else {
				p.mark(at, 3.75, i, tip)
			}
		}
	}
	return p.String() + "</svg>"
}

// crowded reports whether marks on a curve's points would run together. That depends on how much of the frame they
// take up, and not on their number: a curve that has just begun has few points, all in one corner.
func crowded(positions []point) bool {
	var across span
	for _, at := range positions {
		across.add(at.x)
	}
	return across.high-across.low < markRoom*float64(len(positions)-1)
}

func (p *picture) text(class, anchor string, x, y float64, text string) {
	fmt.Fprintf(p, `<text class="%s" text-anchor="%s" x="%.1f" y="%.1f">%s</text>`, class, anchor, x, y, html.EscapeString(text))
}

func (p *picture) axes(xName string) {
	for _, tick := range p.y.ticks() {
		y := p.y.position(tick)
		fmt.Fprintf(p, `<path class="rule" d="M%d %.1fH%d"/>`, left, y, right)
		p.text("tick", "end", left-7, y+4, p.y.label(tick))
	}
	fmt.Fprintf(p, `<path class="axis" d="M%d %dH%d"/>`, left, bottom, right)
	for _, tick := range p.x.ticks() {
		x := p.x.position(tick)
		fmt.Fprintf(p, `<path class="axis" d="M%.1f %dv4"/>`, x, bottom)
		p.text("tick", "middle", x, bottom+17, p.x.label(tick))
	}
	p.text("name", "middle", (left+right)/2, height-5, xName)
}

func (p *picture) curve(positions []point, series int) {
	fmt.Fprintf(p, `<polyline class="curve %s" points="`, Class(series))
	for _, at := range positions {
		fmt.Fprintf(p, "%.1f,%.1f ", at.x, at.y)
	}
	p.WriteString(`"/>`)
}

func (p *picture) mark(at point, radius float64, series int, tip string) {
	fmt.Fprintf(p, `<circle class="mark %s" cx="%.1f" cy="%.1f" r="%g"><title>%s</title></circle>`,
		Class(series), at.x, at.y, radius, html.EscapeString(tip))
}

// label writes a point's name on the side that has more room, and moves it off the labels before it.
func (p *picture) label(at point, name string) {
	const gap, lineHeight = 10, 13
	length := letterWidth * float64(len([]rune(name)))
	place, anchor, x := box{at.x + gap, at.x + gap + length, at.y + 4}, "start", at.x+gap
	if at.x > (left+right)/2 {
		place.left, place.right, anchor, x = at.x-gap-length, at.x-gap, "end", at.x-gap
	}
	overlaps := func(b box) bool {
		return b.left < place.right && place.left < b.right && math.Abs(b.y-place.y) < lineHeight
	}
	for tries := 0; tries < 8 && slices.ContainsFunc(p.taken, overlaps); tries++ {
		place.y += math.Copysign(lineHeight, (top+bottom)/2-at.y)
	}
	p.taken = append(p.taken, place)
	p.text("label", anchor, x, place.y, name)
}

// thin keeps the two ends of a curve, and the lowest and highest of each run of points within one unit of x.
func thin(positions []point) []point {
	var kept []point
	for start, end := 0, 0; start < len(positions); start = end {
		lowest, highest := start, start
		for ; end < len(positions) && int(positions[end].x) == int(positions[start].x); end++ {
			if positions[end].y < positions[lowest].y {
				lowest = end
			}
			if positions[end].y > positions[highest].y {
				highest = end
			}
		}
		kept = append(kept, positions[min(lowest, highest)], positions[max(lowest, highest)])
	}
	if len(positions) > 0 {
		kept = slices.Concat(positions[:1], kept, positions[len(positions)-1:])
	}
	return slices.Compact(kept)
}

package plot

import (
	"cmp"
	"strings"

	"pith/backend/protocol"
)

const (
	// sheetMargin surrounds each chart of a sheet, and lineHeight is that of its legends and notes.
	sheetMargin = 20
	lineHeight  = 18
)

// Detail is how much of a long curve a sheet holds.
type Detail int

// The details. ForPixels keeps what can be seen at the sheet's own size, and EveryPoint is for a file that can be enlarged.
const (
	ForPixels Detail = iota
	EveryPoint
)

// Sheet returns all of an output's charts as one scene, with the caption, titles, legends and notes that a page
// would put around them.
func Sheet(o protocol.Output, detail Detail) Scene {
	var panels []panel
	for _, chart := range Charts(o) {
		panels = append(panels, panel{newFigure(chart, o.Table), firstView(chart)})
	}
	return sheet(o.Text, layoutOf(o), panels, detail)
}

// Sheet returns the chart as it is being looked at, as a scene that stands alone.
func (e *Explorer) Sheet(detail Detail) Scene {
	return sheet("", layout{columns: 1, width: 760, height: 380}, []panel{{e.figure, e.View}}, detail)
}

type panel struct {
	*figure
	view View
}

func sheet(caption string, l layout, panels []panel, detail Detail) Scene {
	s := Scene{Width: float64(l.columns)*(l.width+sheetMargin) + sheetMargin, Title: caption}
	top := s.paragraph(caption, Point{sheetMargin, sheetMargin - 6}, s.Width-2*sheetMargin)
	for start := 0; start < len(panels); start += l.columns {
		row := panels[start:min(start+l.columns, len(panels))]
		left := func(i int) float64 { return sheetMargin + float64(i)*(l.width+sheetMargin) }
		below := top
		for i, p := range row {
			s.Title = cmp.Or(s.Title, p.title())
			below = max(below, s.heading(p, Point{left(i), top}, l.width))
		}
		for i, p := range row {
			p.view.detail = detail
			d := p.draw(p.view, box{left(i), below, left(i) + l.width, below + l.height})
			if d.Smooth > 0 {
				d.notes = append(d.notes, "Smoothed with a weight of "+exact(d.Smooth)+".")
			}
			s.add(d.Shapes...)
			top = max(top, s.paragraph(d.note(), Point{left(i), below + l.height}, l.width)+sheetMargin/2)
		}
	}
	s.Height = top + sheetMargin/2
	return s
}

// heading writes a chart's title and legend, and returns the height at which they end.
func (s *Scene) heading(p panel, corner Point, width float64) (bottom float64) {
	at := Point{corner.X, corner.Y + lineHeight}
	s.add(Text{Paint: Paint{"title", ink, 0}, Text: fit(p.title(), 15, width), At: at, Size: 14, Bold: true})
	at.X += width // so that the first key starts a line
	for _, k := range p.keys() {
		if k.series >= 0 && !p.view.Shows(k.series) {
			continue
		}
		name, indent := fit(k.name, textSize, width-30), 0.0
		if k.series >= 0 {
			indent = 25
		}
		length := indent + textWidth(name, textSize)
		if at.X+length > corner.X+width {
			at = Point{corner.X, at.Y + lineHeight + 2}
		}
		if k.series >= 0 {
			s.add(sample(k.series, p.lined(), Point{at.X + 10, at.Y - 4})...)
		}
		s.add(Text{Paint: Paint{"key", soft, 0}, Text: name, At: Point{at.X + indent, at.Y}, Size: textSize})
		at.X += length + 12
	}
	return at.Y + 8
}

// paragraph writes words in a few lines of a width, and returns the height at which they end.
func (s *Scene) paragraph(text string, corner Point, width float64) (bottom float64) {
	const mostLines = 6
	for words, lines := strings.Fields(text), 0; len(words) > 0 && lines < mostLines; lines++ {
		line := words[0]
		for words = words[1:]; len(words) > 0 && textWidth(line+" "+words[0], textSize) <= width; words = words[1:] {
			line += " " + words[0]
		}
		corner.Y += lineHeight
		s.add(Text{Paint: Paint{"note", soft, 0}, Text: fit(line, textSize, width), At: Point{corner.X, corner.Y - 4}, Size: textSize})
	}
	return corner.Y
}

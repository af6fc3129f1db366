package plot

import (
	"fmt"
	"html"
	"math"
	"strconv"
	"strings"
)

// writer collects markup.
type writer struct{ strings.Builder }

func (w *writer) printf(format string, args ...any) { fmt.Fprintf(w, format, args...) }

// escape makes any text safe in an element or an attribute. XML has no way to write control characters.
func escape(text string) string {
	return html.EscapeString(strings.Map(func(r rune) rune {
		if r < ' ' || r == 0xfffe || r == 0xffff {
			return ' '
		}
		return r
	}, text))
}

// points writes positions to a tenth of a pixel. It goes by way of integers, which are much quicker to write.
func (w *writer) points(points []Point) {
	var buffer [48]byte
	for _, p := range points {
		text := append(appendTenths(buffer[:0], p.X), ',')
		w.Write(append(appendTenths(text, p.Y), ' '))
	}
}

func appendTenths(text []byte, v float64) []byte {
	tenths := int64(math.Abs(v)*10 + 0.5)
	if v < 0 {
		text = append(text, '-')
	}
	return append(strconv.AppendInt(text, tenths/10, 10), '.', byte('0'+tenths%10))
}

// open begins an element. Its colour is an attribute, which a file falls back on and a style sheet overrides.
func (w *writer) open(tag string, p Paint) {
	w.printf(`<%s class="%s %s" color="#%06x"`, tag, p.Class, p.Colour.class, p.Colour.RGB)
	if p.Fade > 0 {
		w.printf(` opacity="%.2f"`, 1-p.Fade)
	}
}

// mostLinePoints keeps an element's points well under the 10 MB that libxml2 reads as one attribute.
const mostLinePoints = 200_000

func (l Line) write(w *writer) {
	for ; len(l.Points) > mostLinePoints; l.Points = l.Points[mostLinePoints-1:] {
		Line{l.Paint, l.Points[:mostLinePoints], l.Width, l.Dash}.write(w)
	}
	w.open("polyline", l.Paint)
	w.printf(` fill="none" stroke="currentColor" stroke-width="%g"`, l.Width)
	if l.Dash > 0 {
		w.printf(` stroke-dasharray="%g"`, l.Dash)
	}
	if len(l.Points) > fewPoints { // Round joints take most of the time of painting, and so many cannot be seen.
		w.WriteString(` stroke-linejoin="bevel"`)
	}
	w.WriteString(` points="`)
	w.points(l.Points)
	w.WriteString(`"/>`)
}

func (a Area) write(w *writer) {
	w.open("path", a.Paint)
	w.WriteString(` d="`)
	for _, polygon := range a.Polygons {
		w.WriteByte('M')
		w.points(polygon)
		w.WriteByte('Z')
	}
	w.WriteString(`"/>`)
}

func (m Marks) write(w *writer) {
	w.open("path", m.Paint)
	w.printf(` stroke="#fff" stroke-width="%g" paint-order="stroke" d="`, 2*Rim)
	circle := fmt.Sprintf("a%g,%[1]g 0 1 1 0,%ga%[1]g,%[1]g 0 1 1 0,-%[2]g", m.Radius, 2*m.Radius)
	for _, at := range m.Points {
		if w.WriteByte('M'); m.Marker == 0 {
			w.points([]Point{{at.X, at.Y - m.Radius}})
			w.WriteString(circle)
		} else {
			w.points(m.Marker.Outline(at, m.Radius))
		}
		w.WriteByte('Z')
	}
	if w.WriteString(`">`); m.Tip != "" {
		w.printf("<title>%s</title>", escape(m.Tip))
	}
	w.WriteString("</path>")
}

func (t Text) write(w *writer) {
	w.open("text", t.Paint)
	w.printf(` x="%.1f" y="%.1f" font-size="%g" text-anchor="%s"`, t.At.X, t.At.Y, t.Size, [...]string{"start", "middle", "end"}[int(2*t.Align)])
	if t.Tilt != 0 {
		w.printf(` transform="rotate(%g %.1f %.1f)"`, -t.Tilt, t.At.X, t.At.Y)
	}
	if t.Bold {
		w.WriteString(` font-weight="600"`)
	}
	if t.Halo {
		w.printf(` stroke="#fff" stroke-width="%g" paint-order="stroke"`, 2*Rim)
	}
	w.printf(">%s</text>", escape(t.Text))
}

// element returns the scene as an svg element with more attributes.
func (s Scene) element(attributes string) string {
	var w writer
	w.printf(`<svg %s width="%g" height="%g" viewBox="0 0 %[2]g %[3]g" fill="currentColor" stroke-linejoin="round">`, attributes, s.Width, s.Height)
	for _, shape := range s.Shapes {
		shape.write(&w)
	}
	w.WriteString("</svg>")
	return w.String()
}

// inline returns the scene as a picture in a page.
func (s Scene) inline() string {
	return s.element(`class="plot" role="img" aria-label="` + escape(s.Title) + `"`)
}

// SVG returns the scene as a file that needs nothing else, on white. All the text in it is escaped.
func (s Scene) SVG() []byte {
	paper := Area{Paint{"paper", Colour{RGB: 0xffffff}, 0}, [][]Point{box{0, 0, s.Width, s.Height}.corners()}}
	s.Shapes = append([]Shape{paper}, s.Shapes...)
	return []byte(s.element(`xmlns="http://www.w3.org/2000/svg" font-family="Helvetica, Arial, sans-serif" role="img" aria-label="`+escape(s.Title)+`"`) + "\n")
}

package plot

import (
	"fmt"
	"math"
	"strings"

	"pith/backend/protocol"
)

// An output's charts are drawn up to a number of them, and of the values that they read together.
const mostCharts, mostValues = 240, 32 << 20

// Charts returns those of an output's charts that are drawn.
func Charts(o protocol.Output) []protocol.Chart {
	values := 0
	for nth, chart := range o.Charts {
		if values += o.Table.Rows() * max(len(chart.Y), 1); nth == mostCharts || nth > 0 && values > mostValues {
			return o.Charts[:nth]
		}
	}
	return o.Charts
}

// layout is how an output's charts share the width. The style sheet has the same heights.
type layout struct {
	class         string
	columns       int
	width, height float64
}

func layoutOf(o protocol.Output) layout {
	switch n := len(o.Charts); {
	case n <= 1:
		return layout{"single", 1, 840, 300}
	case o.Charts[0].Form == protocol.FormHistogram && n > 2 || n > 8:
		return layout{"small", 3, 270, 140}
	}
	return layout{"paired", 2, 416, 260}
}

// HTML returns an output's charts as markup that needs no script. All the text in it is escaped.
func HTML(o protocol.Output) string {
	l := layoutOf(o)
	return cards(o, "still", func(w *writer, _ int, chart protocol.Chart) {
		f := newFigure(chart, o.Table)
		d := f.draw(firstView(chart), box{0, 0, l.width, l.height})
		w.printf(`<div class="chart-head"><strong>%s</strong></div><div class="legend">%s</div>`, escape(f.title()), f.legend(false))
		w.printf(`<div class="chart-area">%s</div><div class="chart-note">%s</div>`, d.inline(), escape(d.note()))
	})
}

// Frames returns the markup of HTML with controls, and with the pictures and legends left for explorers to fill in.
// Each control says what it does in data-act. menu gives the markup of the nth chart's menu.
func Frames(o protocol.Output, menu func(nth int, title string) string) string {
	return cards(o, "live", func(w *writer, nth int, chart protocol.Chart) {
		f, view := newFigure(chart, nil), firstView(chart)
		title := escape(f.title())
		w.printf(`<div class="chart-head"><strong title="%s">%[1]s</strong><div class="chart-tools">`, title)
		w.WriteString(`<button class="chip reset" data-act="reset" hidden>Reset zoom</button>`)
		if x := o.Table.Column(chart.X); f.lined() && (x == nil || x.Format != protocol.FormatText || view.Smooth > 0) {
			w.printf(`<label class="smoothing"><span></span><input type="range" data-act="smooth" max="%d" value="%d" aria-label="Smoothing of %s"></label>`,
				smoothingSteps, int(math.Round(-10*math.Log10(1-view.Smooth))), title)
		}
		w.printf(`<button class="chip" data-act="log" title="Logarithmic scale">Log</button>%s</div></div><div class="legend"></div>`, menu(nth, f.title()))
		w.printf(`<div class="chart-area" tabindex="0" role="application" aria-roledescription="chart" aria-label="%s. %s">`, title, keyHelp)
		w.WriteString(`<div class="chart-picture"></div><div class="chart-over"></div><div class="chart-tip" aria-live="polite"></div></div><div class="chart-note"></div>`)
	})
}

// smoothingSteps is the length of the slider. Ten of its steps average over ten times as many points.
const smoothingSteps = 40

// Smoothing returns the weight that a step of the slider stands for.
func Smoothing(step float64) float64 {
	digits := math.Pow(10, 2+math.Floor(step/10))
	return math.Round((1-math.Pow(10, -min(max(step, 0), smoothingSteps)/10))*digits) / digits
}

func cards(o protocol.Output, class string, card func(w *writer, nth int, chart protocol.Chart)) string {
	var w writer
	w.printf(`<div class="charts %s %s">`, class, layoutOf(o).class)
	for nth, chart := range Charts(o) {
		w.printf(`<div class="chart-card" data-nth="%d">`, nth)
		card(&w, nth, chart)
		w.WriteString("</div>")
	}
	if more := len(o.Charts) - len(Charts(o)); more > 0 {
		w.printf(`<div class="chart-note">%d more charts are not shown.</div>`, more)
	}
	return w.String() + "</div>"
}

func (d *drawing) note() string { return strings.Join(d.notes, " ") }

// key is an entry of a legend. Its series is -1 if it names the y axis.
type key struct {
	series       int
	name, latest string
}

func (f *figure) keys() (keys []key) {
	if len(f.Y) == 1 && f.Form != protocol.FormHistogram && f.Y[0] != f.title() && (f.grouped() || !f.lined()) {
		keys = append(keys, key{series: -1, name: "↑ " + f.Y[0]})
	}
	if len(f.series) == 1 && !f.grouped() && !f.lined() {
		return keys
	}
	for number, s := range f.series {
		k := key{series: number, name: s.name}
		if n := len(s.x); n > 0 && f.lined() && !f.named {
			k.latest = (&protocol.Column{Format: f.table.Column(s.column).Format, Numbers: s.y.values}).Cell(n - 1)
		}
		keys = append(keys, k)
	}
	return keys
}

// sample returns a series' marker, on a piece of line if it has one.
func sample(series int, lined bool, at Point) (shapes []Shape) {
	if lined {
		shapes = append(shapes, Line{Paint{"sample", colourOf(series), 0}, []Point{{at.X - 10, at.Y}, {at.X + 10, at.Y}}, 1.75, 0})
	}
	return append(shapes, Marks{Paint: Paint{"mark", colourOf(series), 0}, Points: []Point{at}, Marker: markerOf(series), Radius: 3.5})
}

// swatch returns a sample as an svg element.
func swatch(series int, lined bool) string {
	s := Scene{Width: 12, Height: 12}
	if lined {
		s.Width = 20
	}
	if series >= 0 {
		s.Shapes = sample(series, lined, Point{s.Width / 2, 6})
	}
	return s.element(`class="swatch" aria-hidden="true"`)
}

// legend returns the markup of the keys. Live ones are buttons, whose latest values are left empty.
func (f *figure) legend(live bool) string {
	var w writer
	for _, k := range f.keys() {
		tag, attributes, latest := "span", "", k.latest
		if live {
			tag, latest = "button", ""
			attributes = fmt.Sprintf(` data-act="toggle" data-series="%d" title="Show or hide"`, k.series)
		}
		if k.series < 0 {
			w.printf(`<span class="upwards">%s</span>`, escape(k.name))
		} else {
			w.printf(`<%s class="key"%s>%s<span>%s</span> <b>%s</b></%[1]s>`, tag, attributes, swatch(k.series, f.lined()), escape(k.name), escape(latest))
		}
	}
	return w.String()
}

// Legend returns the markup of the legend, and the latest value for the b element of each of its buttons. They are
// apart so that a growing curve does not replace a button while it is being pressed.
func (e *Explorer) Legend() (markup string, latest []string) {
	for _, k := range e.figure.keys() {
		if k.series >= 0 {
			latest = append(latest, k.latest)
		}
	}
	return e.figure.legend(true), latest
}

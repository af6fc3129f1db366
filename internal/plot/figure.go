package plot

import (
	"cmp"
	"math"
	"slices"

	"pith/backend/protocol"
)

// MostSeries is how many series a chart draws. Each has a pair of colour and marker of its own.
const MostSeries = len(palette) * len(markers)

// figure is a chart with the rows that it has read.
type figure struct {
	protocol.Chart
	table *protocol.Table
	rows  int

	series []*series
	groups map[string]*group
	// names holds what stands along an axis of text, and places the x values that each name has there.
	names  []string
	places map[string][]int
	// named says that the axis is of text, rearranged that some series is no longer in the order of its rows, and
	// tooMany that there are more series than are drawn.
	named, rearranged, tooMany bool
}

// group is the rows that share a value in the By column. It has a series for each of the chart's Y.
type group struct {
	series []*series
	rows   int
	// uses counts the times that each name has been its x.
	uses map[string]int
}

func newFigure(chart protocol.Chart, table *protocol.Table) *figure {
	f := &figure{Chart: chart}
	if f.Form == protocol.FormCurve && f.Label != "" {
		f.Form = protocol.FormPoints
	}
	f.read(table)
	return f
}

func (f *figure) barred() bool {
	return f.Form == protocol.FormBars || f.Form == protocol.FormHistogram
}

func (f *figure) scattered() bool { return f.Form == protocol.FormPoints }

// lined is true for a form that this version does not know, too.
func (f *figure) lined() bool { return !f.barred() && !f.scattered() }

// grouped reports whether the series are named by the By column.
func (f *figure) grouped() bool { return f.Where == "" && f.column(f.By) != nil }

// column returns the column that a field of the chart names, if it is set.
func (f *figure) column(name string) *protocol.Column {
	if name == "" {
		return nil
	}
	return f.table.Column(name)
}

// text returns a column's value in a row, with all its digits.
func text(c *protocol.Column, row int) string {
	if v := c.Number(row); drawable(v) {
		return exact(v)
	}
	return c.Cell(row)
}

// read takes in the rows that a table has gained, or all the rows of another table.
func (f *figure) read(table *protocol.Table) {
	if f.groups != nil && table == f.table && table.Rows() == f.rows {
		return
	}
	if f.groups == nil || table != f.table || table.Rows() < f.rows || f.rearranged {
		*f = figure{Chart: f.Chart, table: table, groups: map[string]*group{}, places: map[string][]int{}}
	}
	x, by, grouped := table.Column(f.X), f.column(f.By), f.grouped()
	f.named = x != nil && (x.Format == protocol.FormatText || f.Form == protocol.FormBars)
	ys := make([]*protocol.Column, min(len(f.Y), MostSeries))
	for i := range ys {
		ys[i] = table.Column(f.Y[i])
	}
	var g *group
	if !grouped {
		g = f.group("")
	}
	for row, rows := f.rows, table.Rows(); row < rows; row++ {
		if grouped {
			g = f.group(text(by, row))
		}
		if g == nil || f.Where != "" && text(by, row) != f.Where {
			continue
		}
		at := x.Number(row)
		if f.named {
			at = f.place(g, text(x, row))
		}
		g.rows++
		for i, s := range g.series {
			if y := ys[i].Number(row); drawable(at) && drawable(y) {
				s.add(at, y, row)
				s.gap = math.Floor(float64(g.rows)/float64(len(s.x)) + 0.5)
			}
		}
	}
	f.rows = table.Rows()
	for _, s := range f.series {
		if s.falls {
			s.sort()
			f.rearranged = true
		}
		if s.repeats && f.Spread != "" && !f.scattered() {
			s.merge(f.Spread)
			f.rearranged = true
		}
	}
}

// group returns the group of a name, which is made if it is new. It is nil if there is no room for more series.
func (f *figure) group(name string) *group {
	if g := f.groups[name]; g != nil {
		return g
	} else if len(f.series) == MostSeries || len(f.Y) == 0 {
		f.tooMany = len(f.Y) > 0
		return nil
	}
	g := &group{uses: map[string]int{}}
	for _, column := range f.Y {
		if len(f.series) == MostSeries {
			f.tooMany = true
			break
		}
		s := &series{name: column, column: column}
		if !f.grouped() && f.Where == "" {
			n := f.table.Rows()
			s.x, s.y.values, s.rows = make([]float64, 0, n), make([]float64, 0, n), make([]int32, 0, n)
		} else if f.grouped() {
			if s.name = cmp.Or(name, "(none)"); len(f.Y) > 1 {
				s.name += " · " + column
			}
		}
		g.series, f.series = append(g.series, s), append(f.series, s)
	}
	f.groups[name] = g
	return g
}

// place returns the x of a name. Groups share places, but a name that comes again in one group gets another, unless
// the chart takes means.
func (f *figure) place(g *group, name string) float64 {
	use := 0
	if f.Spread == "" && !f.scattered() {
		use = g.uses[name]
		g.uses[name]++
	}
	if use == len(f.places[name]) {
		f.places[name], f.names = append(f.places[name], len(f.names)), append(f.names, name)
	}
	return float64(f.places[name][use])
}

// markedRow returns the row that the chart singles out, or -1.
func (f *figure) markedRow() int {
	if f.Mark == nil {
		return -1
	} else if f.Mark.Last == "" {
		return f.Mark.Row
	}
	row, last := f.rows-1, f.table.Column(f.Mark.Last)
	for row >= 0 && last.Number(row) != 1 {
		row--
	}
	return row
}

// Data returns every row that some charts draw from a table, in the columns that they use.
func Data(table *protocol.Table, charts ...protocol.Chart) *protocol.Table {
	data, used, whole := &protocol.Table{}, map[string]bool{}, false
	for _, c := range charts {
		for _, name := range slices.Concat([]string{c.X, c.By, c.Label}, c.Y, c.Details) {
			used[name] = true
		}
		whole = whole || c.Where == ""
	}
	if table == nil {
		return data
	}
	var rows []int
	for row := 0; !whole && row < table.Rows(); row++ {
		if slices.ContainsFunc(charts, func(c protocol.Chart) bool { return text(table.Column(c.By), row) == c.Where }) {
			rows = append(rows, row)
		}
	}
	for _, c := range table.Columns {
		if used[c.Name] && whole {
			data.Columns = append(data.Columns, c)
		} else if used[c.Name] {
			c.Numbers, c.Texts = pick(c.Numbers, rows), pick(c.Texts, rows)
			data.Columns = append(data.Columns, c)
		}
	}
	return data
}

func pick[T any](values []T, rows []int) (picked []T) {
	for _, row := range rows {
		if row < len(values) {
			picked = append(picked, values[row])
		}
	}
	return picked
}

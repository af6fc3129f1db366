package cells

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"pith/backend/internal/lang"
	"pith/backend/protocol"
	"pith/internal/plot"
)

// mostPlotted is how many columns plot draws when it is not told which.
const mostPlotted = 8

// plotValue is charts of a table.
type plotValue struct {
	table   *protocol.Table
	caption string
	charts  []protocol.Chart
}

func (p *plotValue) output() protocol.Output {
	return protocol.Output{Kind: protocol.KindChart, Text: p.caption, Table: p.table, Charts: p.charts}
}

func (p *plotValue) show(c *cell) error {
	c.output(p.output())
	return nil
}

func (p *plotValue) String() string {
	var columns []string
	for _, chart := range p.charts {
		columns = append(columns, chart.Y...)
	}
	return fmt.Sprintf("<plot of %s against %s>", strings.Join(columns, ", "), p.charts[0].X)
}

func (p *plotValue) class() class {
	return class{
		name:       "plot",
		help:       "What `plot` and `hist` return. It is drawn when it is shown, and `export` writes it as a picture or as a table.",
		attributes: []attribute{{"table", "Every point that it was drawn from.", func() any { return p.table }}},
	}
}

func plotClasses() []class { return []class{(*plotValue)(nil).class()} }

func plotFunctions() []*function { return []*function{plotFunction(), histFunction()} }

var (
	titleParameter = parameter{"title=None", optional(text("a string")), "The words above it."}
	logParameter   = parameter{"log=False", boolean, "Make the y axis logarithmic."}
	// usualX holds the columns that plot takes as x by itself.
	usualX = []string{"x", "epoch", "step", "index"}
	// plotForms holds the choices of kind, but for "auto".
	plotForms = map[string]protocol.ChartForm{"line": protocol.FormCurve, "points": protocol.FormPoints, "bars": protocol.FormBars}
)

func plotFunction() *function {
	column := text("a column's name")
	return &function{
		name: "plot",
		help: "Returns a plot of a table's columns. Rows that share an x are drawn as their mean, with a band for their spread. " +
			"So `plot({\"sgd\": [m0, m1, m2], \"adam\": [m3, m4, m5]}, y=\"val_top1\")` compares two recipes over their seeds. " +
			"[charts.md](charts.md) is the manual.",
		params: []parameter{
			{"table", runsKind, "What to draw. A trained model stands for its curve, and a list of numbers for one column. " +
				"A list of runs is one series, and a dict has a series for each name."},
			{"x=None", optional(column), "By default `x`, `epoch`, `step` or `index`, or else the first column."},
			{"y=None", optional(either(column, listOf("a list of them", column, 1))), "The columns to draw together. By default each column of numbers gets a chart."},
			{"by=None", optional(column), "The rows that share a value in this column are a series."},
		},
		options: []parameter{
			titleParameter,
			{`kind="auto"`, oneOf("auto", "line", "points", "bars"), "`auto` is `points` with a `label`, `bars` if x is text, and otherwise `line`."},
			{"label=None", optional(column), "The column that names the points."},
			{`spread="std"`, oneOf(string(protocol.SpreadStd), string(protocol.SpreadRange)),
				"The band covers one sample standard deviation to each side of the mean, or the lowest value to the highest."},
			{"smooth=0", belowOne, "The weight of the past in a line's moving average. 0.9 averages over about 10 rows, and 0.99 over 100."},
			logParameter,
			{"log_x=False", boolean, "Make the x axis logarithmic."},
		},
		run: runPlot,
	}
}

func runPlot(c *cell, a arguments) (any, error) {
	chart := protocol.Chart{
		X: get[string](a, "x"), By: get[string](a, "by"), Label: get[string](a, "label"), Spread: protocol.Spread(get[string](a, "spread")),
		Smooth: get[float64](a, "smooth"), Log: get[bool](a, "log"), LogX: get[bool](a, "log_x"),
	}
	if y, one := a.values["y"].(string); one {
		chart.Y = []string{y}
	} else {
		chart.Y = getList[string](a, "y")
	}
	runs := get[overlay](a, "table")
	if err := runs.load(slices.Concat([]string{chart.X, chart.By, chart.Label}, chart.Y)); err != nil {
		return nil, err
	}
	// A dict of lists of numbers is a series for each name, unless it is plainly a table.
	if _, isDict := runs[0].source.(*starlark.Dict); isDict && len(runs) == 1 && chart.X+chart.By+chart.Label == "" && chart.Y == nil {
		columns := runs[0].table.Columns
		if !slices.ContainsFunc(columns, func(c protocol.Column) bool { return c.Texts != nil || slices.Contains(usualX, c.Name) }) {
			chart.Y = (&tableValue{table: runs[0].table}).names()
		}
	}
	apart := chart.Y == nil
	if err := chooseColumns(c, &chart, runs); err != nil {
		return nil, err
	}
	if err := chooseForm(&chart, get[string](a, "kind"), runs[0].table.Column(chart.X)); err != nil {
		return nil, err
	}
	table, err := runs.join(&chart)
	if err != nil {
		return nil, err
	}
	together := chart.Y
	if apart {
		together = chart.Y[:1]
	}
	if n := distinct(table, chart.By) * len(together); n > plot.MostSeries {
		return nil, fmt.Errorf("that makes %s series, and a chart tells %d apart; draw fewer columns or groups", protocol.Count(float64(n)), plot.MostSeries)
	}
	if chart.Form == protocol.FormCurve && !runs.aligned(chart) {
		c.note("plot: the runs of a series differ in their values of %s, so each mean is of those that have a value there", chart.X)
	}

	p := &plotValue{table: table}
	for y := range slices.Chunk(chart.Y, len(together)) {
		one := chart
		one.Y = y
		p.charts = append(p.charts, one)
	}
	if title := get[string](a, "title"); len(p.charts) == 1 {
		p.charts[0].Title = title
	} else {
		p.caption = title
	}
	return p, nil
}

// chooseColumns checks the columns that a chart names, and fills in those that it does not. It may number the rows.
func chooseColumns(c *cell, chart *protocol.Chart, runs overlay) error {
	first := &tableValue{table: runs[0].table}
	if first.table.Rows() == 0 {
		return fmt.Errorf("%s has no rows to draw", runs.describe(0))
	}
	unused := func(name string) bool {
		return name != chart.X && name != chart.By && name != chart.Label && !slices.Contains(chart.Y, name)
	}
	free := slices.DeleteFunc(first.names(), func(name string) bool { return !unused(name) })
	for _, name := range usualX {
		if chart.X == "" && slices.Contains(free, name) {
			chart.X = name
		}
	}
	if chart.X == "" && (len(free) > 1 || len(free) == 1 && chart.Y != nil) {
		chart.X = free[0]
	} else if chart.X == "" {
		chart.X = freeName(first.table, "index")
		runs.number(chart.X)
	}
	if chart.Y == nil {
		for _, name := range free {
			if name != chart.X && slices.ContainsFunc(first.table.Column(name).Numbers, func(v float64) bool { return !math.IsNaN(v) }) {
				chart.Y = append(chart.Y, name)
			}
		}
		if chart.Y == nil {
			return fmt.Errorf("there is no column of numbers to draw against %s; the table has %q", chart.X, first.names())
		} else if len(chart.Y) > mostPlotted {
			c.note("plot: drawing the first %d of %d columns; choose others with y=", mostPlotted, len(chart.Y))
			chart.Y = chart.Y[:mostPlotted]
		}
	}

	for i, r := range runs {
		names := (&tableValue{table: r.table}).names()
		for _, name := range slices.Concat([]string{chart.X, chart.By, chart.Label}, chart.Y) {
			if column := r.table.Column(name); name != "" && column == nil {
				return fmt.Errorf("%s has no column %q%s; it has %q", runs.describe(i), name, lang.Suggest(name, names), names)
			} else if slices.Contains(chart.Y, name) && column.Texts != nil {
				return fmt.Errorf("y must name numbers, but %q is text in %s; it can be x, by or label", name, runs.describe(i))
			}
		}
	}
	return nil
}

// chooseForm resolves kind, and refuses the options that would do nothing.
func chooseForm(chart *protocol.Chart, kind string, x *protocol.Column) error {
	named := x.Format == protocol.FormatText
	switch {
	case kind != "auto":
	case chart.Label != "":
		kind = "points"
	case named:
		kind = "bars"
	default:
		kind = "line"
	}
	switch chart.Form = plotForms[kind]; {
	case chart.Label != "" && kind != "points":
		return fmt.Errorf(`label names points, so kind cannot be %q`, kind)
	case chart.Smooth > 0 && kind != "line":
		return fmt.Errorf(`smooth is for lines, and this plot has %s; leave it out, or pass kind="line"`, kind)
	case chart.LogX && (named || kind == "bars"):
		return errors.New("log_x needs numbers along the x axis, and this plot has names there")
	}
	return nil
}

// distinct counts the values of a column. Without one, all rows are alike.
func distinct(table *protocol.Table, name string) int {
	texts, numbers := map[string]bool{}, map[uint64]bool{}
	if column := table.Column(name); column != nil && name != "" {
		for _, v := range column.Texts {
			texts[v] = true
		}
		for _, v := range column.Numbers {
			numbers[math.Float64bits(v)] = true
		}
	}
	return cmp.Or(len(texts)+len(numbers), 1)
}

// freeName returns a name like the given one that no column of a table has.
func freeName(table *protocol.Table, name string) string {
	for table.Column(name) != nil {
		name += "_"
	}
	return name
}

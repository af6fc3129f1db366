package cells

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"go.starlark.net/starlark"

	"pith/backend/internal/lang"
	"pith/backend/protocol"
)

// overlay is the runs that plot draws over each other. There is at least one.
type overlay []overlaid

// overlaid is one run.
type overlaid struct {
	// named says that it came in a dict, under the name group. nth counts the runs of its group from 0.
	named bool
	group string
	nth   int
	// source is a model, a table, or what table() takes. load turns it into table.
	source any
	table  *protocol.Table
}

// numbersKind takes a tensor or a list of numbers, and gives a []float64. None is NaN.
var numbersKind = kind{wants: "a tensor, or a list of numbers", convert: func(v starlark.Value) (any, bool) {
	if t, ok := v.(tensorObject); ok {
		return t.array().Values(), true
	}
	items, ok := listOf("", anything, 1).convert(v)
	if !ok {
		return nil, false
	}
	var numbers []float64
	for _, item := range items.([]any) {
		x, isNumber := starlark.AsFloat(item.(starlark.Value))
		if !isNumber && item != starlark.None {
			return nil, false
		}
		numbers = append(numbers, known(isNumber, x))
	}
	return numbers, true
}}

// runsKind gives an overlay.
var runsKind = kind{wants: "a table, a trained model, a list of those, or a dict of either by name", convert: func(v starlark.Value) (any, bool) {
	one := either(modelKind, instance[*tableValue](""), rowsKind, numbersKind)
	var runs overlay
	add := func(r overlaid, v starlark.Value) bool {
		source, ok := one.convert(v)
		sources := []any{source}
		if t, isTensor := v.(tensorObject); isTensor && len(t.array().Shape()) > 1 {
			return false
		} else if !ok {
			source, ok = listOf("", one, 1).convert(v)
			sources, _ = source.([]any)
		}
		for r.nth, r.source = range sources {
			runs = append(runs, r)
		}
		return ok
	}
	dict, isDict := v.(*starlark.Dict)
	if _, isColumns := rowsKind.convert(v); !isDict || isColumns {
		ok := add(overlaid{}, v)
		return runs, ok
	}
	for name, v := range dict.Entries() {
		if !add(overlaid{named: true, group: lang.Text(name)}, v) {
			return nil, false
		}
	}
	return runs, true
}}

func (o overlay) describe(i int) string {
	switch r := o[i]; {
	case r.named:
		return fmt.Sprintf("run %d of %q", r.nth, r.group)
	case len(o) > 1:
		return fmt.Sprint("run ", i)
	}
	return "the table"
}

// load finds each run's table. A model gives its curve, unless that lacks one of the columns or it has none, and then
// its history. No run's table depends on the other runs.
func (o overlay) load(columns []string) (err error) {
	lacking := func(name string) bool { return name != "" && curveTable(nil).Column(name) == nil }
	for i := range o {
		r := &o[i]
		switch source := r.source.(type) {
		case *tableValue:
			r.table, err = source.ready()
		case []float64:
			r.table = &protocol.Table{Columns: []protocol.Column{{Name: "value", Format: protocol.FormatGeneral, Numbers: source}}}
		case *modelValue:
			if len(source.History) == 0 {
				err = errors.New("the model has not been trained, so it has no curve; pass what train returns")
			} else if r.table = source.history(); source.run != nil && !slices.ContainsFunc(columns, lacking) {
				r.table, err = source.curveSoFar()
			}
		default:
			r.table, err = buildTable(source)
		}
		if err != nil && len(o) > 1 {
			return fmt.Errorf("%s: %w", o.describe(i), err)
		}
	}
	return err
}

// curveSoFar returns the curve of the training that a model came from, up to the model's own epoch.
func (m *modelValue) curveSoFar() (*protocol.Table, error) {
	file, err := m.run.file(curveFile)
	if err != nil {
		return nil, err
	}
	curve, err := protocol.ReadArrow(file)
	if err != nil {
		return nil, err
	}
	if end := slices.IndexFunc(curve.Column("epoch").Numbers, func(epoch float64) bool { return epoch > float64(m.epoch()) }); end >= 0 {
		for i := range curve.Columns {
			curve.Columns[i].Numbers = curve.Columns[i].Numbers[:end]
		}
	}
	return curve, nil
}

// number gives each run a column that counts its rows from 0.
func (o overlay) number(name string) {
	for i, r := range o {
		index := countColumn(name)
		for row := range r.table.Rows() {
			index.Numbers = append(index.Numbers, float64(row))
		}
		o[i].table = &protocol.Table{Columns: append([]protocol.Column{index}, r.table.Columns...)}
	}
}

// join returns one table with the chart's columns from every run. If the runs have names or are several, it has the
// columns group and run too, which the chart is told of.
func (o overlay) join(chart *protocol.Chart) (*protocol.Table, error) {
	if o[0].named && chart.By != "" {
		return nil, errors.New("the dict's names are the series already; leave by out, or pass a table or a list of runs")
	}
	joined := &protocol.Table{}
	for _, name := range slices.Concat([]string{chart.By, chart.Label, chart.X}, chart.Y) {
		if name == "" || joined.Column(name) != nil {
			continue
		}
		column := protocol.Column{Name: name, Format: o[0].table.Column(name).Format}
		for i, r := range o {
			part := r.table.Column(name)
			if (part.Format == protocol.FormatText) != (column.Format == protocol.FormatText) {
				return nil, fmt.Errorf("%q is text in only one of %s and %s", name, o.describe(0), o.describe(i))
			} else if part.Format != column.Format {
				column.Format = protocol.FormatGeneral
			}
			column.Numbers, column.Texts = append(column.Numbers, part.Numbers...), append(column.Texts, part.Texts...)
		}
		joined.Columns = append(joined.Columns, column)
	}

	group, run := textColumn(freeName(joined, "group")), countColumn(freeName(joined, "run"))
	if len(o) > 1 || o[0].named {
		for _, r := range o {
			group.Texts = append(group.Texts, slices.Repeat([]string{r.group}, r.table.Rows())...)
			run.Numbers = append(run.Numbers, slices.Repeat([]float64{float64(r.nth)}, r.table.Rows())...)
		}
		joined.Columns, chart.Details = slices.Insert(joined.Columns, 0, run), []string{run.Name}
	}
	if o[0].named {
		joined.Columns, chart.By = slices.Insert(joined.Columns, 0, group), group.Name
	}
	return joined, nil
}

// aligned reports whether the runs of each group have their points at the same values of x, as far as they go.
func (o overlay) aligned(chart protocol.Chart) bool {
	for _, y := range chart.Y {
		var longest []float64
		for _, r := range o {
			var xs []float64
			values := r.table.Column(y)
			for row, x := range r.table.Column(chart.X).Numbers {
				if !math.IsNaN(values.Number(row)) && !math.IsNaN(x) {
					xs = append(xs, x)
				}
			}
			if n := min(len(xs), len(longest)); r.nth > 0 && !slices.Equal(xs[:n], longest[:n]) {
				return false
			} else if r.nth == 0 || len(xs) > n {
				longest = xs
			}
		}
	}
	return true
}

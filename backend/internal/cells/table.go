package cells

import (
	"fmt"
	"math"

	"go.starlark.net/starlark"

	"pith/backend/internal/lang"
	"pith/backend/internal/plain"
	"pith/backend/protocol"
)

// tableValue is a table, with what is shown beside it.
type tableValue struct {
	table   *protocol.Table
	caption string
	charts  []protocol.Chart
	// measure, if set, has still to complete the table with timings. See measured.
	measure func() error
}

// ready returns the table, complete.
func (t *tableValue) ready() (*protocol.Table, error) {
	return t.table, measured(&t.measure)
}

// measured runs a pending measurement, once. A replayed cell leaves its timings pending, so that they cost nothing
// unless something reads them, and are fresh when it does.
func measured(pending *func() error) error {
	if *pending != nil {
		if err := (*pending)(); err != nil {
			return err
		}
		*pending = nil
	}
	return nil
}

func (t *tableValue) String() string {
	table, err := t.ready()
	if err != nil {
		return fmt.Sprintf("<table: %v>", err)
	}
	return plain.Table(table)
}

func (t *tableValue) show(c *cell) error {
	table, err := t.ready()
	if err != nil {
		return err
	}
	c.showTable(t.caption, table)
	if t.charts != nil {
		c.output(protocol.Output{Kind: protocol.KindChart, Charts: t.charts, Table: table})
	}
	return nil
}

func (t *tableValue) names() []string {
	var names []string
	for _, column := range t.table.Columns {
		names = append(names, column.Name)
	}
	return names
}

func (t *tableValue) class() class {
	return class{
		name: "table",
		help: "Named columns of one length. `t[\"top1\"]` is a column as a list, `t[0]` is a row as a dict, " +
			"`len(t)` counts the rows, and `for row in t` visits them. A missing number is `None`.",
		attributes: []attribute{
			{"columns", "The names of the columns.", func() any { return t.names() }},
			{"rows", "The rows, as a list of dicts.", func() any {
				if _, err := t.ready(); err != nil {
					return err
				}
				return t.rows()
			}},
		},
	}
}

func cellValue(column *protocol.Column, row int) starlark.Value {
	if column.Format == protocol.FormatText {
		return starlark.String(column.Texts[row])
	}
	switch x := column.Numbers[row]; {
	case math.IsNaN(x):
		return starlark.None
	case column.Format == protocol.FormatCount:
		return starlark.MakeInt64(int64(x))
	default:
		return starlark.Float(x)
	}
}

func (t *tableValue) row(i int) starlark.Value {
	row := starlark.NewDict(len(t.table.Columns))
	for _, column := range t.table.Columns {
		_ = row.SetKey(starlark.String(column.Name), cellValue(&column, i)) // a new dict takes any string
	}
	return row
}

func (t *tableValue) rows() *starlark.List {
	rows := make([]starlark.Value, t.table.Rows())
	for i := range rows {
		rows[i] = t.row(i)
	}
	return starlark.NewList(rows)
}

// tableObject gives a table its length, rows and columns.
type tableObject struct{ object }

func (o tableObject) table() *tableValue { return o.subject.(*tableValue) }

func (o tableObject) Len() int             { return o.table().table.Rows() }
func (o tableObject) Truth() starlark.Bool { return o.Len() > 0 }

func (o tableObject) Iterate() starlark.Iterator {
	_, _ = o.table().ready() // An iterator cannot fail, so a timing that cannot be taken stays None.
	return o.table().rows().Iterate()
}

func (o tableObject) Get(key starlark.Value) (starlark.Value, bool, error) {
	table, err := o.table().ready()
	if err != nil {
		return nil, false, err
	}
	if i, err := starlark.AsInt32(key); err == nil {
		if i < -o.Len() || i >= o.Len() {
			return nil, false, fmt.Errorf("the table has %d rows, and no row %d", o.Len(), i)
		}
		return o.table().row((i + o.Len()) % o.Len()), true, nil
	}
	column := table.Column(lang.Text(key))
	if column == nil {
		return nil, false, fmt.Errorf("the table has no column %s%s; it has %q", key, lang.Suggest(lang.Text(key), o.table().names()), o.table().names())
	}
	values := make([]starlark.Value, o.Len())
	for i := range values {
		values[i] = cellValue(column, i)
	}
	return starlark.NewList(values), true, nil
}

// tableBuilder fills a table row by row.
type tableBuilder struct{ *protocol.Table }

func newTableBuilder(columns ...protocol.Column) tableBuilder {
	return tableBuilder{&protocol.Table{Columns: columns}}
}

func textColumn(name string) protocol.Column {
	return protocol.Column{Name: name, Format: protocol.FormatText}
}

func countColumn(name string) protocol.Column {
	return protocol.Column{Name: name, Format: protocol.FormatCount}
}

func percentColumn(name string) protocol.Column {
	return protocol.Column{Name: name, Format: protocol.FormatFixed}
}

func numberColumn(name string) protocol.Column {
	return protocol.Column{Name: name, Format: protocol.FormatGeneral}
}

// add appends a row of strings, ints and floats.
func (b tableBuilder) add(row ...any) {
	for i, v := range row {
		column := &b.Columns[i]
		switch v := v.(type) {
		case string:
			column.Texts = append(column.Texts, v)
		case int:
			column.Numbers = append(column.Numbers, float64(v))
		case int64:
			column.Numbers = append(column.Numbers, float64(v))
		default:
			column.Numbers = append(column.Numbers, v.(float64))
		}
	}
}

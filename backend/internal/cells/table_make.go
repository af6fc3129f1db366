package cells

import (
	"fmt"
	"math"
	"slices"

	"go.starlark.net/starlark"

	"pith/backend/internal/lang"
	"pith/backend/protocol"
)

// rowsKind takes what buildTable does.
var rowsKind = either(listOf("a list of dicts", is[*starlark.Dict]("a dict"), 0), columnsKind)

// columnsKind takes a dict of lists of plain values, or of tensors with one axis.
var columnsKind = kind{wants: "a dict of lists", convert: func(v starlark.Value) (any, bool) {
	dict, ok := v.(*starlark.Dict)
	if !ok {
		return nil, false
	}
	plain := kind{convert: func(v starlark.Value) (any, bool) {
		_, isObject := v.(interface{ self() subject })
		_, isList := v.(starlark.Iterable)
		return v, !isObject && !isList
	}}
	for _, column := range dict.Entries() {
		if t, isTensor := column.(tensorObject); isTensor {
			ok = ok && len(t.array().Shape()) == 1
		} else if _, isList := listOf("", plain, 0).convert(column); !isList {
			ok = false
		}
	}
	return dict, ok
}}

func tableFunction() *function {
	return &function{
		name: "table",
		help: "Returns a table. Its columns are the rows' keys, in the order in which they first appear. " +
			"A column that holds anything but numbers and `None` is text.",
		params: []parameter{{"rows", rowsKind, "One dict for each row; or the columns by name, as lists, ranges or tensors of one length."}},
		run:    func(_ *cell, a arguments) (any, error) { return buildTable(a.values["rows"]) },
	}
}

// buildTable returns the table of a list of rows, or of a dict of columns.
func buildTable(source any) (*protocol.Table, error) {
	table := &protocol.Table{}
	if columns, ok := source.(*starlark.Dict); ok {
		for key, column := range columns.Entries() {
			name, values := lang.Text(key), slices.Collect(starlark.Elements(column.(starlark.Iterable)))
			if table.Column(name) != nil {
				return nil, fmt.Errorf("two columns are called %q", name)
			} else if table.Columns != nil && len(values) != table.Rows() {
				return nil, fmt.Errorf("the columns must be of one length, but %q has %d values and %q has %d", table.Columns[0].Name, table.Rows(), name, len(values))
			}
			table.Columns = append(table.Columns, newColumn(name, values))
		}
		return table, nil
	}

	rows := source.([]any)
	var names []string
	values := map[string][]starlark.Value{}
	for i, row := range rows {
		for key, v := range row.(*starlark.Dict).Entries() {
			name := lang.Text(key)
			if values[name] == nil {
				names, values[name] = append(names, name), slices.Repeat([]starlark.Value{starlark.None}, len(rows))
			}
			values[name][i] = v
		}
	}
	for _, name := range names {
		table.Columns = append(table.Columns, newColumn(name, values[name]))
	}
	return table, nil
}

// newColumn chooses the narrowest format that holds the values exactly.
func newColumn(name string, values []starlark.Value) protocol.Column {
	column := countColumn(name)
	for _, v := range values {
		x, ok := starlark.AsFloat(v)
		if _, isFloat := v.(starlark.Float); isFloat {
			column.Format = protocol.FormatGeneral
		} else if v != starlark.None && (!ok || math.Abs(x) >= 1<<53) {
			return columnOfTexts(name, values)
		}
		column.Numbers = append(column.Numbers, known(ok, x))
	}
	return column
}

func columnOfTexts(name string, values []starlark.Value) protocol.Column {
	column := protocol.Column{Name: name, Format: protocol.FormatText, Texts: make([]string, len(values))}
	for i, v := range values {
		if v != starlark.None {
			column.Texts[i] = lang.Text(v)
		}
	}
	return column
}

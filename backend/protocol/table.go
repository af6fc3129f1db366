package protocol

import (
	"encoding/base64"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Format says what a column holds and how it is written.
type Format string

// The formats. A FormatText or FormatPNG column holds Texts, and every other holds Numbers.
const (
	FormatText    Format = "text"
	FormatCount   Format = "count"   // 61,706
	FormatFixed   Format = "fixed"   // 89.05, for accuracies
	FormatGeneral Format = "general" // 0.01235, to four significant digits
	FormatPNG     Format = "png"     // each text is the bytes of a PNG file, or is empty
)

// Table is a list of columns of one length.
type Table struct{ Columns []Column }

// Column is a named list of values. A number that is missing is NaN.
type Column struct {
	Name    string
	Format  Format
	Numbers []float64
	Texts   []string
}

// Rows returns the table's length. A nil table has none.
func (t *Table) Rows() int {
	if t == nil || len(t.Columns) == 0 {
		return 0
	}
	return max(len(t.Columns[0].Numbers), len(t.Columns[0].Texts))
}

// Bytes returns the size of the values and the names. A nil table has none.
func (t *Table) Bytes() (bytes int) {
	for i := 0; t != nil && i < len(t.Columns); i++ {
		bytes += len(t.Columns[i].Name) + 8*len(t.Columns[i].Numbers)
		for _, text := range t.Columns[i].Texts {
			bytes += 4 + len(text)
		}
	}
	return bytes
}

// Column returns the column of that name, or nil.
func (t *Table) Column(name string) *Column {
	if t == nil {
		return nil
	}
	if i := slices.IndexFunc(t.Columns, func(c Column) bool { return c.Name == name }); i >= 0 {
		return &t.Columns[i]
	}
	return nil
}

// From returns a copy of the table from a row onwards.
func (t *Table) From(row int) *Table {
	if t == nil {
		return nil
	}
	rest := &Table{Columns: slices.Clone(t.Columns)}
	for i := range rest.Columns {
		c := &rest.Columns[i]
		c.Numbers = slices.Clone(c.Numbers[min(row, len(c.Numbers)):])
		c.Texts = slices.Clone(c.Texts[min(row, len(c.Texts)):])
	}
	return rest
}

// Append adds the rows of a table with the same columns. It does nothing if either is nil.
func (t *Table) Append(more *Table) {
	if t == nil || more == nil {
		return
	}
	for i := range min(len(t.Columns), len(more.Columns)) {
		c := &t.Columns[i]
		c.Numbers = append(c.Numbers, more.Columns[i].Numbers...)
		c.Texts = append(c.Texts, more.Columns[i].Texts...)
	}
}

// Number returns the number in a row. It is NaN if the column is nil, or has no number there.
func (c *Column) Number(row int) float64 {
	if c == nil || row < 0 || row >= len(c.Numbers) {
		return math.NaN()
	}
	return c.Numbers[row]
}

// Cell returns the value in a row as it is shown. It is empty if the column is nil, or has no such row.
func (c *Column) Cell(row int) string {
	switch {
	case c == nil || c.Format == FormatPNG:
		return ""
	case c.Format == FormatText && row >= 0 && row < len(c.Texts):
		return c.Texts[row]
	}
	v := c.Number(row)
	switch {
	case math.IsNaN(v):
		return ""
	case math.IsInf(v, 0):
		return strconv.FormatFloat(v, 'g', -1, 64)
	case c.Format == FormatFixed:
		return strconv.FormatFloat(v, 'f', 2, 64)
	case c.Format == FormatCount || math.Abs(v) >= 9999.5 && math.Abs(v) < 1e15:
		return Count(v)
	}
	return strconv.FormatFloat(v, 'g', 4, 64)
}

// PictureURL returns a data URL of the picture in a row of a FormatPNG column.
func (c *Column) PictureURL(row int) string {
	return "data:image/png;base64," + base64.StdEncoding.EncodeToString([]byte(c.Texts[row]))
}

// Count writes v as a whole number with its digits in threes.
func Count(v float64) string {
	digits, negative := strings.CutPrefix(strconv.FormatFloat(v, 'f', 0, 64), "-")
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	if negative {
		return "-" + digits
	}
	return digits
}

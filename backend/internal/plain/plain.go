// Package plain writes tables and tensors as plain text, for a terminal and for print.
package plain

import (
	"math"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"pith/backend/protocol"
)

// Table returns a line for the header and one for each row. Text is aligned left, and numbers right.
func Table(t *protocol.Table) string {
	lines := make([]string, t.Rows()+1)
	for _, column := range t.Columns {
		cells, width := []string{column.Name}, 0
		for row := range t.Rows() {
			cells = append(cells, column.Cell(row))
		}
		for i := range cells {
			cells[i] = Line(cells[i])
			width = max(width, utf8.RuneCountInString(cells[i]))
		}
		for i, cell := range cells {
			room := strings.Repeat(" ", width-utf8.RuneCountInString(cell))
			if column.Format == protocol.FormatText {
				lines[i] += cell + room + "  "
			} else {
				lines[i] += room + cell + "  "
			}
		}
	}
	for i := range lines {
		lines[i] = strings.TrimRight(lines[i], " ")
	}
	return strings.Join(lines, "\n")
}

// Line returns text with its control characters spelled out, so that a name from a file stays on its line and cannot
// command the terminal.
func Line(text string) string {
	var line strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) {
			line.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			line.WriteRune(r)
		}
	}
	return line.String()
}

// Tensor returns row-major values as nested lists. A large tensor shows only both ends of each axis.
func Tensor(shape []int, values []float64) string {
	const large, ends = 200, 3
	var write func(shape []int, part []float64) string
	write = func(shape []int, part []float64) string {
		if len(shape) == 0 {
			if x := part[0]; x == math.Trunc(x) && math.Abs(x) < 1e15 { // an integer sum or bias, whose every digit counts
				return strconv.FormatFloat(x, 'f', 0, 64)
			}
			return strconv.FormatFloat(part[0], 'g', 6, 64)
		}
		var items []string
		for i := 0; i < shape[0]; i++ {
			if len(values) > large && i == ends && shape[0] > 2*ends {
				items, i = append(items, "..."), shape[0]-ends
			}
			size := len(part) / shape[0]
			items = append(items, write(shape[1:], part[i*size:][:size]))
		}
		return "[" + strings.Join(items, ", ") + "]"
	}
	return write(shape, values)
}

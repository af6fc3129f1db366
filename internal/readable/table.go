package readable

import (
	"cmp"
	"html"
	"math"
	"slices"
	"strings"

	"pith/backend/protocol"
)

// Order returns the first rows of a table, at most count of them, when it is sorted by a column. Without a column they
// keep their order, as do rows that tie. Missing values come last either way.
func Order(t *protocol.Table, by *protocol.Column, descending bool, count int) []int {
	total := t.Rows()
	count = max(min(count, total), 0)
	rows := make([]int, 0, 2*count)
	if by == nil || count == 0 {
		for row := range count {
			rows = append(rows, row)
		}
		return rows
	}
	compare, last := comparison(by, descending), -1
	trim := func() {
		slices.SortFunc(rows, compare)
		rows, last = rows[:count], rows[count-1]
	}
	// Only a row that beats the last of the best so far is kept, so a long table is never sorted whole. Going through it
	// in strides finds good rows early, even if it is in the opposite order.
	const stride = 61
	for start := range stride {
		for row := start; row < total; row += stride {
			if last >= 0 && compare(row, last) > 0 {
				continue
			}
			if rows = append(rows, row); len(rows) == cap(rows) {
				trim()
			}
		}
	}
	trim()
	return rows
}

func comparison(by *protocol.Column, descending bool) func(a, b int) int {
	sign := 1
	if descending {
		sign = -1
	}
	decide := func(a, b, order int, lacksA, lacksB bool) int {
		switch {
		case lacksA && !lacksB:
			return 1
		case lacksB && !lacksA:
			return -1
		case order == 0:
			return a - b
		}
		return sign * order
	}
	if by.Format == protocol.FormatText {
		return func(a, b int) int {
			x, y := by.Cell(a), by.Cell(b)
			return decide(a, b, natural(x, y), x == "", y == "")
		}
	}
	return func(a, b int) int {
		x, y := by.Number(a), by.Number(b)
		return decide(a, b, cmp.Compare(x, y), math.IsNaN(x), math.IsNaN(y))
	}
}

// natural compares texts as a person would, so that "conv2" comes before "Conv10".
func natural(a, b string) int {
	digits := func(text string) (n int) {
		for n < len(text) && text[n] >= '0' && text[n] <= '9' {
			n++
		}
		return n
	}
	lower := func(letter byte) byte {
		if letter >= 'A' && letter <= 'Z' {
			return letter - 'A' + 'a'
		}
		return letter
	}
	for a != "" && b != "" {
		i, j, order := digits(a), digits(b), 0
		if i > 0 && j > 0 {
			x, y := strings.TrimLeft(a[:i], "0"), strings.TrimLeft(b[:j], "0")
			order = cmp.Or(cmp.Compare(len(x), len(y)), strings.Compare(x, y))
		} else {
			i, j, order = 1, 1, cmp.Compare(lower(a[0]), lower(b[0]))
		}
		if order != 0 {
			return order
		}
		a, b = a[i:], b[j:]
	}
	return cmp.Compare(len(a), len(b))
}

// Rows returns some rows of a table as the markup of a tbody. All the text in it is escaped.
func Rows(t *protocol.Table, rows []int) string {
	var markup strings.Builder
	for _, row := range rows {
		markup.WriteString("<tr>")
		for i := range t.Columns {
			tag := "<td>"
			if t.Columns[i].Format == protocol.FormatText {
				tag = `<td class="words">`
			}
			markup.WriteString(tag + html.EscapeString(t.Columns[i].Cell(row)) + "</td>")
		}
		markup.WriteString("</tr>")
	}
	return markup.String()
}

package format

import (
	"bufio"
	"encoding/csv"
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"pith/backend/internal/data/picture"
)

// delimiters are tried in this order. A space stands for any run of blanks.
const delimiters = "\t;,| "

// line is a row of a table that is not blank, without the spaces around its cells and the empty cells at its end.
type line struct {
	number int
	cells  []string
}

// cell returns nothing for a column that the line does not reach.
func (l line) cell(column int) string {
	if column < 0 || column >= len(l.cells) {
		return ""
	}
	return l.cells[column]
}

// eachLine splits text into lines of cells. The list of cells is reused.
func eachLine(text io.Reader, delimiter rune, visit func(line) error) error {
	meter := &rowMeter{Reader: text}
	next := nextList(meter)
	if delimiter != ' ' {
		next = nextCSV(meter, delimiter)
	}
	for {
		meter.next()
		l, err := next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		end := 0
		for i := range l.cells {
			if l.cells[i] = strings.TrimSpace(l.cells[i]); l.cells[i] != "" {
				end = i + 1
			}
		}
		if l.cells = l.cells[:end]; end > 0 {
			if err := visit(l); err != nil {
				return err
			}
		}
	}
}

func nextCSV(text io.Reader, delimiter rune) func() (line, error) {
	r := csv.NewReader(text)
	r.Comma, r.FieldsPerRecord, r.LazyQuotes, r.ReuseRecord, r.TrimLeadingSpace = delimiter, -1, true, true, delimiter != '\t'
	return func() (l line, err error) {
		if l.cells, err = r.Read(); err == nil {
			l.number, _ = r.FieldPos(0)
		}
		return l, err
	}
}

func nextList(text io.Reader) func() (line, error) {
	r, number := bufio.NewReader(text), 0
	return func() (line, error) {
		text, err := r.ReadString('\n')
		if err != nil && !errors.Is(err, io.EOF) {
			return line{}, err
		}
		if number++; text != "" && errors.Is(err, io.EOF) {
			err = nil
		}
		return line{number, splitList(strings.TrimSpace(text))}, err
	}
}

var word = regexp.MustCompile(`\S+`)

// splitList splits a line at its blanks, but not those inside a picture's path or the name of a class.
func splitList(text string) []string {
	unquote := func(cell string) string { return strings.Trim(strings.TrimSpace(cell), `"'`) }
	words := strings.Fields(text)
	last := len(words) - 1
	for last >= 0 && !picture.HasExtension(unquote(words[last])) {
		last--
	}
	if last < 0 || len(words) == 1 {
		return words
	}
	places := word.FindAllStringIndex(text, -1)
	if len(places) != len(words) { // there are blanks beyond ASCII's
		return words
	}
	if last == len(words)-1 {
		return []string{unquote(words[0]), unquote(text[places[1][0]:])}
	}
	path, rest := unquote(text[:places[last][1]]), words[last+1:]
	if countNumbers(rest) == len(rest) {
		return append([]string{path}, rest...)
	}
	return []string{path, unquote(text[places[last][1]:])}
}

// parseNumber reads a number, whose decimal mark may be a comma.
func parseNumber(cell string) (float64, bool) {
	if n, err := strconv.Atoi(cell); err == nil {
		return float64(n), true
	}
	if cell == "" || !strings.ContainsRune("0123456789+-.,", rune(cell[0])) { // such as "inf" and "nan"
		return 0, false
	}
	n, err := strconv.ParseFloat(strings.Replace(cell, ",", ".", 1), 64)
	return n, err == nil
}

func isNumber(cell string) bool {
	_, ok := parseNumber(cell)
	return ok
}

func countNumbers(cells []string) int { return len(those(cells, isNumber)) }

// unpackCell returns the values of a cell that holds a whole image, as "70 80 82" or "[70, 80, 82]".
func unpackCell(cell string) []string {
	return strings.FieldsFunc(cell, func(r rune) bool { return strings.ContainsRune(" ,[]\n", r) })
}

// minPixels is the size of the smallest image that a table may hold.
const minPixels = 4

func isPacked(cell string) bool {
	values := unpackCell(cell)
	return len(values) >= minPixels && countNumbers(values) == len(values) && squareShape(len(values)).C != 0
}

// blanks are the ways in which spreadsheets and data frames write a missing value.
var blanks = []string{"na", "n/a", "nan", "null", "<na>", "?", "-", "#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!"}

// labelText returns the label in a cell, or nothing.
func labelText(cell string) string {
	if slices.Contains(blanks, strings.ToLower(cell)) {
		return ""
	}
	if isNumber(cell) {
		cell = strings.Replace(cell, ",", ".", 1)
	}
	return strings.Clone(className(cell))
}

package roster

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	encodings "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"
)

// decode returns the text of a file, with every line ending in \n. What has no byte-order mark and is not UTF-8 is
// what Excel calls CSV in the West.
func (r *Roster) decode(content []byte) (string, error) {
	if len(content) > MaxBytes {
		return "", fmt.Errorf("it is larger than %d MiB, the limit for a roster", MaxBytes>>20)
	}
	unmarked := encodings.UTF8.NewDecoder()
	if !utf8.Valid(content) && !bytes.HasPrefix(content, []byte("\xff\xfe")) && !bytes.HasPrefix(content, []byte("\xfe\xff")) {
		unmarked = charmap.Windows1252.NewDecoder()
		r.Notes = append(r.Notes, "the text is not UTF-8, and was read as Windows-1252; if a name looks wrong, save it as CSV UTF-8")
	}
	text, _, err := transform.Bytes(encodings.BOMOverride(unmarked), content)
	if err != nil || bytes.ContainsRune(text, 0) {
		return "", errors.New("it is not a text file; in the spreadsheet, save it as CSV UTF-8")
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), nil
}

// row is a line that is not blank, without the empty cells at its end.
type row struct {
	line  int
	cells []string
	// width counts the empty ones too.
	width int
}

func (r row) cell(column int) string {
	if column < len(r.cells) {
		return r.cells[column]
	}
	return ""
}

func (r row) filled() (cells []string) {
	for _, cell := range r.cells {
		if cell != "" {
			cells = append(cells, cell)
		}
	}
	return cells
}

func csvReader(text string, separator rune) *csv.Reader {
	r := csv.NewReader(strings.NewReader(text))
	r.Comma, r.FieldsPerRecord, r.TrimLeadingSpace = separator, -1, separator != '\t'
	return r
}

// rowsOf splits text, up to a number of rows.
func rowsOf(text string, separator rune, most int) (rows []row) {
	r := csvReader(text, separator)
	r.LazyQuotes = true
	for len(rows) < most {
		cells, err := r.Read()
		if err != nil { // With lazy quotes, that is the end.
			break
		}
		end := 0
		for i := range cells {
			if cells[i] = tidy(cells[i]); cells[i] != "" {
				end = i + 1
			}
		}
		if line, _ := r.FieldPos(0); end > 0 {
			rows = append(rows, row{line, cells[:end], len(cells)})
		}
	}
	return rows
}

// checkQuotes finds a quote that is not closed, which would swallow the students below it.
func checkQuotes(text string, separator rune) error {
	r := csvReader(text+"\n.", separator)
	for {
		_, err := r.Read()
		fault, faulty := errors.AsType[*csv.ParseError](err)
		switch {
		case faulty && errors.Is(fault, csv.ErrQuote):
			return fmt.Errorf(`line %d opens a quote (") that does not close at the end of its field`, fault.StartLine)
		case !faulty && err != nil:
			return nil
		}
	}
}

// tidy makes a cell one line of visible text, in one spelling: macOS writes an accented letter as two characters. The
// joiners stay, since Persian and the Indic scripts spell with them.
func tidy(cell string) string {
	cell = strings.Map(func(r rune) rune {
		switch {
		case unicode.IsControl(r):
			return ' '
		case unicode.Is(unicode.Cf, r) && !unicode.Is(unicode.Join_Control, r):
			return -1
		}
		return r
	}, cell)
	cell = norm.NFC.String(strings.Join(strings.Fields(cell), " "))
	if inner, ok := strings.CutPrefix(cell, `="`); ok { // This keeps Excel from dropping an ID's leading zeros.
		cell = strings.TrimSpace(strings.TrimSuffix(inner, `"`))
	}
	switch strings.ToLower(cell) {
	case "-", "n/a", "#n/a", "?":
		return ""
	}
	return cell
}

package grade

import (
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"pith/backend/internal/plain"
	"pith/backend/protocol"
)

// maxReason is the length in bytes at which a reason is cut. A student's fail() may give any text.
const maxReason = 300

// Sheet writes scores as CSV, each row as soon as it is known.
type Sheet struct {
	writer *csv.Writer
	checks []Check
}

// NewSheet writes the header.
func NewSheet(to io.Writer, checks []Check) (*Sheet, error) {
	header := []string{"submission", "total", "out_of", "reason", "file"}
	for _, check := range checks {
		name := check.Message
		for n := 2; slices.Contains(header, name); n++ {
			name = fmt.Sprintf("%s (%d)", check.Message, n)
		}
		header = append(header, name)
	}
	s := &Sheet{csv.NewWriter(to), checks}
	return s, s.write(header)
}

// Add writes a submission's row, and returns its points in words.
func (s *Sheet) Add(submission Submission, score Score) (string, error) {
	var earned, reasons []string
	var total, possible float64
	for i, check := range s.checks {
		points := 0.0
		if score.Passed[i] {
			points = check.Points
		}
		earned, total, possible = append(earned, number(points)), total+points, possible+check.Points
	}
	for _, reason := range score.Reasons {
		if len(reason) > maxReason {
			reason = strings.ToValidUTF8(reason[:maxReason], "") + "…"
		}
		reasons = append(reasons, reason)
	}
	row := []string{submission.Name, number(total), number(possible), strings.Join(reasons, " | "), submission.File}
	return number(total) + " of " + number(possible), s.write(append(row, earned...))
}

// number writes points, without the noise that adding tenths leaves.
func number(x float64) string { return strconv.FormatFloat(math.Round(x*1e9)/1e9, 'f', -1, 64) }

// write writes a row whose text is neither a formula to a spreadsheet nor a command to a terminal.
func (s *Sheet) write(row []string) error {
	for i, field := range row {
		// Where the list separator is a semicolon, a spreadsheet starts a new cell after each.
		parts := strings.Split(plain.Line(field), ";")
		for j := range parts {
			parts[j] = protocol.Inert(parts[j])
		}
		row[i] = strings.Join(parts, ";")
	}
	return s.writer.WriteAll([][]string{row})
}

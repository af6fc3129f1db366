// Package lab makes the students' copy of a notebook that holds solutions and hidden checks.
//
// Marks, each on a line of its own, enclose the secret parts. The copy is made line by line, so the rest of the file
// stays as it was written. Where there is any doubt about what is secret, there is an error and no copy.
package lab

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"pith/backend/internal/lang"
	"pith/backend/notebook"
)

// Part says what students see of a line.
type Part int

// The parts of a lab.
const (
	Given Part = iota
	Solution
	Hidden
)

// Blank stands for a solution in a cell, and blankProse for one in prose.
const (
	Blank      = lang.Blank
	blankProse = "*Write your answer here.*"
)

const byteOrderMark = "\uFEFF"

// Lab is a notebook whose marks are in order.
type Lab struct {
	*notebook.Notebook
	// Copy is the text for students.
	Copy  string
	lines []line
}

type line struct {
	text, end string
	// cell numbers the cell whose source it is, from 1. It is 0 for prose and fences.
	cell int
	part Part
	// mark is the zero value unless the line is one.
	mark mark
}

func (l line) blank() bool { return strings.TrimSpace(l.text) == "" }

// StudentCopy returns a lab with a blank for each solution, and without its hidden parts.
func StudentCopy(text string) (string, error) {
	l, err := Parse(text)
	if err != nil {
		return "", err
	}
	return l.Copy, nil
}

// HasSecrets reports whether a text has a mark, or anything that may have been meant as one.
func HasSecrets(text string) bool {
	return slices.ContainsFunc(splitLines(text), func(l line) bool {
		_, exact := readMark(l.text)
		return exact || resemblesMark(l.text)
	})
}

// Parse reads a lab. An error names the line, but never quotes it.
func Parse(text string) (*Lab, error) {
	book, err := notebook.Parse(text)
	if err != nil {
		return nil, err
	}
	l := &Lab{Notebook: book, Copy: text, lines: splitLines(text)}
	if !HasSecrets(text) {
		return l, nil
	}
	if open := book.Warnings(); len(open) > 0 {
		return nil, fmt.Errorf("line %d: %s", open[0].Line, open[0].Text)
	}
	for i, cell := range book.Cells() {
		first := book.Line(cell.ID) - 1
		for at := first; cell.Source != "" && at <= first+strings.Count(cell.Source, "\n"); at++ {
			l.lines[at].cell = i + 1
		}
	}
	if err := l.readMarks(); err != nil {
		return nil, err
	}
	kept := l.dropEmptyCells()
	if l.Copy = l.write(); strings.HasPrefix(text, byteOrderMark) {
		l.Copy = byteOrderMark + l.Copy
	}
	if err := l.checkCopy(kept); err != nil {
		return nil, err
	}
	return l, nil
}

// Part returns the part that a line belongs to. Lines count from 1.
func (l *Lab) Part(line int) Part { return l.lines[line-1].part }

var linePattern = regexp.MustCompile(`([^\r\n]*)(\r\n|\r|\n)|([^\r\n]+)`)

func splitLines(text string) (lines []line) {
	for _, found := range linePattern.FindAllStringSubmatch(strings.TrimPrefix(text, byteOrderMark), -1) {
		lines = append(lines, line{text: found[1] + found[3], end: found[2]})
	}
	return lines
}

// readMarks gives each line its part.
func (l *Lab) readMarks() error {
	var open line
	from := 0 // the number of that line
	for i := range l.lines {
		at := &l.lines[i]
		m, isMark := readMark(at.text)
		fault := ""
		switch {
		case from > 0 && at.cell != open.cell && open.cell > 0:
			return fmt.Errorf("line %d: %v is not closed in its cell; add %v", from, open.mark, open.mark.partner())
		case from > 0 && at.cell != open.cell && open.part == Solution:
			return fmt.Errorf("line %d: %v is not closed before the next cell; add %v", from, open.mark, open.mark.partner())
		case !isMark && resemblesMark(at.text):
			fault = "this looks like a mark but is none; write # BEGIN SOLUTION, # END HIDDEN or the like alone on its line, or reword it"
		case !isMark:
		case m.prose && at.cell > 0:
			fault = fmt.Sprintf("%v is for prose; in a cell, write %v", m, mark{m.part, m.opens, false})
		case !m.prose && at.cell == 0:
			fault = fmt.Sprintf("%v is outside any cell; put it in a fence marked starlark, or write %v", m, mark{m.part, m.opens, true})
		case from > 0 && m != open.mark.partner():
			fault = fmt.Sprintf("%v comes before the %v of line %d is closed; add %v above it", m, open.mark, from, open.mark.partner())
		case from == 0 && !m.opens:
			fault = fmt.Sprintf("%v closes nothing; add %v above it", m, m.partner())
		}
		if fault != "" {
			return fmt.Errorf("line %d: %s", i+1, fault)
		}
		at.mark, at.part = m, max(open.part, m.part)
		if m.opens {
			open, from = *at, i+1
		} else if isMark {
			open, from = line{}, 0
		}
	}
	if from > 0 {
		return fmt.Errorf("line %d: %v is never closed; add %v", from, open.mark, open.mark.partner())
	}
	return nil
}

// dropEmptyCells hides the cells that hold only what is hidden, fences and all, and returns the others.
func (l *Lab) dropEmptyCells() (kept []notebook.Block) {
	for _, cell := range l.Cells() {
		opening := l.Line(cell.ID) - 2
		source := l.lines[opening+1:][:strings.Count(cell.Source, "\n")+1]
		hides := slices.ContainsFunc(source, func(at line) bool { return at.part == Hidden })
		if !hides || slices.ContainsFunc(source, func(at line) bool { return at.part != Hidden && !at.blank() }) {
			kept = append(kept, cell)
			continue
		}
		for i := opening; cell.Source != "" && i <= opening+len(source)+1; i++ {
			l.lines[i].part = Hidden
		}
	}
	return kept
}

func (l *Lab) write() string {
	var kept []line
	from := 0 // where the solution in hand begins
	for i, at := range l.lines {
		afterBlank := len(kept) == 0 || kept[len(kept)-1].blank()
		switch {
		case at.part == Given && at.blank() && afterBlank && i > 0 && l.lines[i-1].part == Hidden: // A gap would show the place.
		case at.part == Given:
			kept = append(kept, at)
		case at.part == Hidden && i == len(l.lines)-1 && afterBlank && len(kept) > 0:
			kept = kept[:len(kept)-1]
		case at.mark.part == Solution && at.mark.opens:
			from = i
		case at.mark.part == Solution && at.mark.prose:
			kept = append(kept, line{text: indentation(at.text) + blankProse, end: at.end})
		case at.mark.part == Solution:
			first := from + max(0, slices.IndexFunc(l.lines[from:i], func(at line) bool { return lang.IsCode(at.text) }))
			kept = append(kept, line{text: indentation(l.lines[first].text) + Blank, end: at.end})
		}
	}
	var text strings.Builder
	for _, at := range kept {
		text.WriteString(at.text + at.end)
	}
	return text.String()
}

func indentation(text string) string { return text[:len(text)-len(strings.TrimLeft(text, " \t"))] }

// checkCopy makes sure that the copy has the cells that it should, and that cutting has broken none.
func (l *Lab) checkCopy(want []notebook.Block) error {
	book, err := notebook.Parse(l.Copy)
	if err != nil || len(book.Cells()) != len(want) || len(book.Warnings()) > 0 {
		return errors.New("the marks in the prose cut through a fence or a list, so the copy would have other cells; put them around whole blocks")
	}
	for i, cell := range book.Cells() {
		if lang.Parses(want[i].Source) && !lang.Parses(cell.Source) {
			return fmt.Errorf("line %d: without its marked lines, this cell has a syntax error; put the marks around whole statements", l.Line(want[i].ID))
		}
	}
	return nil
}

package grade

import (
	"fmt"
	"slices"
	"strings"

	"pith/backend/internal/lab"
	"pith/backend/internal/lang"
	"pith/backend/notebook"
)

// statement is a top-level statement, whose Line counts in its file.
type statement struct {
	lang.Statement
	// answer is set on what stands for a solution: the statement that gives a name the student's value.
	answer *answer
}

// script is the code of a notebook, cell by cell.
type script struct {
	cells [][]*statement
	// remarks says what in the file may not have been read as its author meant.
	remarks []string
}

func readScript(text string) (*script, error) {
	book, err := notebook.Parse(text)
	if err != nil {
		return nil, err
	}
	s := &script{}
	for _, w := range book.Warnings() {
		s.remarks = append(s.remarks, fmt.Sprintf("line %d: %s", w.Line, w.Text))
	}
	for _, block := range book.Cells() {
		first := book.Line(block.ID)
		var cell []*statement
		for _, found := range lang.Statements(block.Source) {
			found.Line += first - 1
			cell = append(cell, &statement{Statement: found})
		}
		s.cells = append(s.cells, cell)
	}
	return s, nil
}

func (s *statement) defines(name string) bool { return slices.Contains(s.Defines, name) }
func (s *statement) uses(name string) bool    { return slices.Contains(s.Uses, name) }

// blank reports whether the statement still has the placeholder of a student copy.
func (s *statement) blank() bool { return strings.Contains(s.gist(), squeeze(lab.Blank)) }

// gist returns the statement without its spaces and its lines of comment.
func (s *statement) gist() string {
	return squeeze(strings.Join(slices.DeleteFunc(strings.Split(s.Source, "\n"), func(line string) bool { return !lang.IsCode(line) }), ""))
}

func squeeze(text string) string { return strings.Join(strings.Fields(text), "") }

// places returns the last cell that has each statement, by its gist.
func (s *script) places() map[string]int {
	places := map[string]int{}
	for i, cell := range s.cells {
		for _, st := range cell {
			places[st.gist()] = i
		}
	}
	return places
}

// attempts returns the cells in which a name is defined by more than a blank.
func (s *script) attempts(name string) []int {
	return s.where(func(st *statement) bool { return st.defines(name) && !st.blank() })
}

// where returns the cells that have such a statement.
func (s *script) where(such func(*statement) bool) (found []int) {
	for i, cell := range s.cells {
		if slices.ContainsFunc(cell, such) {
			found = append(found, i)
		}
	}
	return found
}

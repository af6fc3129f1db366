package grade

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"pith/backend/internal/lab"
	"pith/backend/internal/lang"
)

// answer is a name that a solution defines and the rest of the lab uses.
type answer struct {
	name string
	// alias is its name on the way into the lab's cell.
	alias    string
	function bool
	// users holds the gists of the statements that use it, in order.
	users []string
}

// exam is a lab, taken apart.
type exam struct {
	// questions is the lab with a statement for each answer in place of the solutions.
	questions *script
	answers   []*answer
	// solved is the lab as it was written, and handout its student copy.
	solved, handout *script
	// spares holds the handout's cells without their blanks. They stand in for those that a student deleted.
	spares [][]*statement
}

func readExam(text string) (*exam, error) {
	marked, err := lab.Parse(text)
	if err != nil {
		return nil, err
	}
	e := &exam{questions: &script{}}
	if e.solved, err = readScript(text); err != nil {
		return nil, err
	} else if e.handout, err = readScript(marked.Copy); err != nil {
		return nil, err
	} else if len(e.solved.remarks) > 0 {
		return nil, errors.New(e.solved.remarks[0])
	}
	for _, cell := range e.handout.cells {
		e.spares = append(e.spares, slices.DeleteFunc(slices.Clone(cell), (*statement).blank))
	}
	solutions := map[*statement]bool{}
	for _, s := range slices.Concat(e.solved.cells...) {
		if s.Fault != nil {
			return nil, errors.New(s.fault())
		}
		for i, line := range strings.Split(s.Source, "\n") {
			solutions[s] = solutions[s] || lang.IsCode(line) && marked.Part(s.Line+i) == lab.Solution
		}
	}
	for i := range e.solved.cells {
		if err := e.addCell(e.solved.cells[i:], solutions); err != nil {
			return nil, err
		}
	}
	if len(e.answers) == 0 {
		return nil, errors.New("it has no answers to grade: nothing between # BEGIN SOLUTION and # END SOLUTION defines a name that the rest uses; " +
			"give the instructor's copy first, and then the submissions")
	}
	return e, nil
}

func (s *statement) fault() string {
	return fmt.Sprintf("line %d: %s", s.Line+max(s.Fault.Line, 1)-1, s.Fault.Message)
}

// addCell adds the first of some cells to the questions.
func (e *exam) addCell(cells [][]*statement, solutions map[*statement]bool) error {
	var asked []*statement
	cell := cells[0]
	for i, s := range cell {
		if !solutions[s] {
			asked = append(asked, s)
			continue
		}
		if s.uses("check") {
			return fmt.Errorf("line %d: this statement holds both a solution and a check, so the check would be the student's; move the check out of it", s.Line)
		}
		for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.Defines, s.Changes)))) {
			a := &answer{name: name, alias: fmt.Sprintf("_pith_answer_%d", len(e.answers)), function: s.Function}
			callers := slices.DeleteFunc(slices.Clone(cell[:i]), func(above *statement) bool { return !above.Function || !s.Function })
			for _, other := range slices.Concat(callers, cell[i+1:], slices.Concat(cells[1:]...)) {
				if !solutions[other] && other.uses(name) {
					a.users = append(a.users, other.gist())
				}
				if !other.defines(name) {
					continue
				} else if len(a.users) > 0 && !solutions[other] && slices.Contains(cell, other) {
					return fmt.Errorf("line %d: this assigns to the answer %s again in its own cell; choose another name, or start a new cell", other.Line, name)
				}
				break
			}
			if len(a.users) > 0 {
				e.answers = append(e.answers, a)
				asked = append(asked, &statement{lang.Statement{Source: name + " = " + a.alias, Line: s.Line, Defines: []string{name}}, a})
			}
		}
	}
	e.questions.cells = append(e.questions.cells, asked)
	return nil
}

// candidates returns the cells of a submission that may hold an answer, the likeliest first. That is the one whose
// value the student's own copy of the checks saw, so neither a draft above nor an experiment below takes its place.
func (a *answer) candidates(work *script) []int {
	cells := work.attempts(a.name)
	if len(cells) == 0 {
		cells = work.where(func(s *statement) bool { return s.defines(a.name) })
	}
	slices.Reverse(cells)
	places := work.places()
	for _, gist := range a.users {
		if place, found := places[gist]; found {
			below := max(0, slices.IndexFunc(cells, func(cell int) bool { return cell <= place }))
			return slices.Concat(cells[below:], cells[:below])
		}
	}
	return cells
}

package grade

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"pith/backend/internal/lang"
	"pith/backend/internal/worker"
	"pith/backend/protocol"
)

// A signal goes before each statement, so that the one at fault is known even if the worker dies. It is a check, which
// is sent at once and has its line, and one that fails, so it is of no use to a student who calls it.
const (
	signal       = "_pith_signal()"
	signalText   = "a statement begins"
	signalSource = "def " + signal + ":\n  check(False, '" + signalText + "')"
)

// standIns is what a student's code finds in place of three functions. Their checks count for nothing. They write only
// models, since tables or pictures in the folder could be taken for a data set that the lab loads by its name.
const standIns = `
def check(*args, **options):
    pass

report = check
export = (lambda write: lambda value, path, **options: write(value, path, **options) if type(value) == "model" else None)(export)
`

// maxSetbacks bounds the failed statements and false starts of one submission. Each costs another run of a cell.
const maxSetbacks = 200

// sitting is one submission's run through an exam.
type sitting struct {
	ctx   context.Context
	booth *booth
	exam  *exam
	work  *script
	// lab has the exam's questions, and student the spares and then the submission's cells.
	lab, student []*cell
	// checks holds what the checks of each of the lab's statements gave, by their line.
	checks map[*statement]map[int][]*protocol.Output
	// faults holds why a statement is left out of its cell.
	faults map[*statement]error
	// overruns holds the limit that was met by a call of some of the student's functions, by their names.
	overruns map[string]error
	setbacks int
	// ended is why nothing more is run.
	ended error
	// preludes holds the values of signalSource and standIns, for the booth's preludeLife.
	preludes    []worker.Cell
	preludeLife int
}

// cell is a cell in a sitting.
type cell struct {
	statements []*statement
	defined    map[string]bool
	// index is its place on its side, which is the lab's or the student's.
	index   int
	ofLab   bool
	running bool
	// values is what it left in the booth's life, and singles holds those of them that have been asked for.
	life    int
	values  worker.Cell
	singles map[string]worker.Cell
	// given has each name that its statements define, with nil or the reason why it has no value.
	given map[string]error
}

func newCell(statements []*statement, index int, ofLab bool) *cell {
	c := &cell{statements: statements, defined: map[string]bool{}, index: index, ofLab: ofLab}
	for _, st := range statements {
		for _, name := range st.Defines {
			c.defined[name] = true
		}
	}
	return c
}

func newSitting(ctx context.Context, b *booth, e *exam, work *script) *sitting {
	s := &sitting{
		ctx: ctx, booth: b, exam: e, work: work,
		checks: map[*statement]map[int][]*protocol.Output{}, faults: map[*statement]error{}, overruns: map[string]error{},
	}
	for i, statements := range e.questions.cells {
		s.lab = append(s.lab, newCell(statements, i, true))
	}
	for i, statements := range slices.Concat(e.spares, work.cells) {
		s.student = append(s.student, newCell(statements, i, false))
	}
	return s
}

// errCircle says that a cell cannot run yet, because it needs the one that needs it.
var errCircle = errors.New("the cells need each other")

// run makes sure that a cell has run. It is run again without each statement that fails, which keeps the meaning that
// a cell has as a whole: its functions see each other, and its values freeze only at its end.
func (s *sitting) run(c *cell) error {
	if c.running {
		s.setback()
		return errCircle
	}
	c.running = true
	defer func() { c.running = false }()
	for s.ended == nil && c.life != s.booth.life {
		life := s.booth.life
		above, live, err := s.prepare(c)
		if err != nil {
			return err
		} else if s.ended == nil && life == s.booth.life {
			s.try(c, above, live)
		}
	}
	return s.ended
}

func (s *sitting) setback() {
	if s.setbacks++; s.setbacks > maxSetbacks && s.ended == nil {
		s.ended = fmt.Errorf("grading stopped after %d statements had failed", maxSetbacks)
	}
}

// prelude returns the cells that go above every one on the side of c.
func (s *sitting) prelude(c *cell) []worker.Cell {
	if s.preludeLife != s.booth.life {
		s.preludes, s.preludeLife = nil, s.booth.life
		for _, source := range []string{signalSource, standIns} {
			values, err := s.booth.run(s.ctx, source, nil, nil)
			s.preludes, s.ended = append(s.preludes, values), cmp.Or(s.ended, err)
		}
	}
	if c.ofLab {
		return s.preludes[:1:1]
	}
	return slices.Clip(s.preludes)
}

// try runs some of a cell's statements. Either the cell then has its values, or one of them has a fault.
func (s *sitting) try(c *cell, above []worker.Cell, live []*statement) {
	type origin struct {
		statement *statement
		line      int // in the file, or 0 for a signal
	}
	var source strings.Builder
	origins := []origin{{}} // by line of the source
	for _, st := range live {
		source.WriteString(signal + "\n" + st.Source + "\n")
		origins = append(origins, origin{st, 0})
		for i := range strings.Count(st.Source, "\n") + 1 {
			origins = append(origins, origin{st, st.Line + i})
		}
	}
	source.WriteString("pass") // so that no value is drawn
	origins = append(origins, origin{})
	at := func(line int) origin { return origins[min(line, len(origins)-1)] }

	var current *statement
	life := s.booth.life
	values, err := s.booth.run(s.ctx, source.String(), above, func(o *protocol.Output) {
		switch from := at(o.Line); {
		case o.Text == signalText && from.line == 0:
			current = from.statement
			s.checks[current] = map[int][]*protocol.Output{}
		case o.Text != signalText && c.ofLab && current != nil:
			s.checks[current][from.line] = append(s.checks[current][from.line], o)
		}
	})
	cause, blamed := errors.AsType[*failure](err)
	switch {
	case err == nil:
		c.life, c.values, c.singles = life, values, map[string]worker.Cell{}
	case errors.Is(err, worker.ErrGone):
		s.setback()
	case !blamed || len(live) == 0:
		s.ended = err
	default:
		culprit := cmp.Or(current, at(cause.line).statement, live[0])
		s.faults[culprit] = s.explain(c, cause.message, cmp.Or(at(cause.line).line, culprit.Line))
		s.setback()
		late := strings.HasPrefix(cause.message, worker.ErrRunTime.Error())
		if called := s.called(culprit); c.ofLab && called != "" && (life != s.booth.life || late) {
			s.faults[culprit] = fmt.Errorf("%s: %s", called, cause.message)
			s.overruns[called] = s.faults[culprit]
		}
	}
}

// called names the student's functions that one of the lab's statements would call.
func (s *sitting) called(st *statement) string {
	var names []string
	for _, a := range s.exam.answers {
		if a.function && !st.Function && st.uses(a.name) {
			names = append(names, a.name)
		}
	}
	return strings.Join(names, ", ")
}

// inFunction matches the end of an error that arose in a function of another cell. Its line counts the signals.
var inFunction = regexp.MustCompile(` \(in (\S+), on line \d+ of the cell that defines it\)$`)

// explain words the failure at a line of a cell's file.
func (s *sitting) explain(c *cell, message string, line int) error {
	if found := inFunction.FindStringSubmatch(message); found != nil && strings.HasPrefix(message, lang.Unanswered) {
		return unanswered(found[1])
	}
	message = inFunction.ReplaceAllString(strings.Replace(message, lang.Unanswered, "not answered", 1), " (in $1)")
	switch {
	case c.ofLab:
		return fmt.Errorf("line %d of the lab: %s", line, message)
	case c.index < len(s.exam.spares):
		return fmt.Errorf("line %d of the student copy: %s", line, message)
	}
	return fmt.Errorf("line %d: %s", line, message)
}

func unanswered(name string) error { return errors.New(name + " is not answered") }

package grade

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"pith/backend/internal/cells"
	"pith/backend/internal/worker"
)

// builtin holds the names that need no cell to define them.
var builtin = sync.OnceValue(func() map[string]bool {
	names := map[string]bool{}
	for _, entry := range cells.Catalog().Globals {
		names[entry.Name] = true
	}
	return names
})

// prepare gets the values that a cell needs, and returns them with the statements that can run.
//
// The sides differ in what a failed statement leaves behind. On the lab's, nothing that it would have set can be used,
// or a check could pass on an older value. On the student's the older value stays, as it does in the page.
func (s *sitting) prepare(c *cell) (above []worker.Cell, live []*statement, err error) {
	above, c.given = s.prelude(c), map[string]error{}
	outside := map[string]error{} // what the other cells had for each name
	need := func(st *statement, name string) error {
		fault, local := c.given[name]
		if local && (fault == nil || c.ofLab) {
			return fault
		}
		err, asked := outside[name]
		if !asked {
			var values []worker.Cell
			values, err = s.find(c, name)
			above, outside[name] = append(above, values...), err
		}
		switch {
		case err == nil, errors.Is(err, errCircle):
			return err
		case !local && st.Function && c.defined[name]: // It is further down.
			return nil
		case errors.Is(err, errUnknown): // Starlark will say so.
			return fault
		}
		return cmp.Or(fault, err)
	}
	for _, st := range c.statements {
		if s.ended = cmp.Or(s.ended, context.Cause(s.ctx)); s.ended != nil {
			break
		}
		fault := s.faults[st]
		if st.Fault != nil {
			fault = errors.New(st.fault())
		} else if fault == nil && c.ofLab {
			fault = s.overruns[s.called(st)]
		}
		if fault == nil && st.answer != nil {
			var value worker.Cell
			if value, fault = s.take(st.answer); fault == nil {
				above = append(above, value)
			}
		}
		for i := 0; fault == nil && i < len(st.Uses); i++ {
			fault = need(st, st.Uses[i])
		}
		if errors.Is(fault, errCircle) {
			return nil, nil, fault
		} else if fault == nil {
			live = append(live, st)
			s.bringFiles(c, st)
		}
		s.faults[st] = fault
		c.record(st, fault)
	}
	return above, live, nil
}

// errUnknown says that no cell defines a name.
var errUnknown = errors.New("undefined")

// record notes what a statement that runs, or has a fault, does to the cell's names.
func (c *cell) record(st *statement, fault error) {
	for _, name := range st.Defines {
		if old, known := c.given[name]; c.ofLab || !known || old != nil {
			c.given[name] = fault
		}
	}
	if c.ofLab && fault != nil {
		for _, name := range c.changes(st, map[*statement]bool{}) {
			if _, local := c.given[name]; local { // The values of other cells are frozen.
				c.given[name] = fault
			}
		}
	}
}

// changes returns the names that a statement may change in place, itself or through the cell's functions. After it has
// failed, a list of mistakes that it was to fill must not pass for an empty one.
func (c *cell) changes(st *statement, seen map[*statement]bool) []string {
	seen[st] = true
	names := slices.Clone(st.Changes)
	for _, other := range c.statements {
		if other.Function && !seen[other] && st.uses(other.Defines[0]) {
			names = append(names, c.changes(other, seen)...)
		}
	}
	return names
}

func (s *sitting) side(c *cell) []*cell {
	if c.ofLab {
		return s.lab
	}
	return s.student
}

// find returns the value that a name has at the top of a cell, or none for a built-in. A student's cell that
// finds none above looks below, since cells may have been moved.
func (s *sitting) find(c *cell, name string) (_ []worker.Cell, first error) {
	for _, other := range slices.Backward(s.side(c)[:c.index]) {
		if !other.defined[name] {
			continue
		}
		value, err := s.give(other, name, name)
		if err == nil {
			return []worker.Cell{value}, nil
		} else if c.ofLab && !errors.Is(err, errUnknown) || errors.Is(err, errCircle) {
			return nil, err
		}
		first = cmp.Or(first, err)
	}
	if builtin()[name] {
		return nil, nil
	}
	for _, other := range s.side(c)[c.index+1:] {
		if c.ofLab || !other.defined[name] {
			continue
		}
		if value, err := s.give(other, name, name); err == nil {
			return []worker.Cell{value}, nil
		}
	}
	return nil, cmp.Or(first, errUnknown)
}

// give runs a cell, and returns one of its values under the name as.
func (s *sitting) give(c *cell, name, as string) (worker.Cell, error) {
	if err := s.run(c); err != nil {
		return worker.Cell{}, err
	} else if err := c.given[name]; err != nil {
		return worker.Cell{}, err
	} else if value, ok := c.singles[as]; ok {
		return value, nil
	}
	value, err := s.booth.single(s.ctx, name, as, append(s.prelude(c), c.values)...)
	switch _, blamed := errors.AsType[*failure](err); {
	case err == nil:
		c.singles[as] = value
	case blamed && c.life == s.booth.life: // The branch that defines it was not taken.
		err = errUnknown
	case blamed || errors.Is(err, worker.ErrGone):
		s.setback()
		return s.give(c, name, as)
	default:
		s.ended = cmp.Or(s.ended, err)
	}
	return value, err
}

// take returns the student's value of an answer, under its alias. It is the only way from their side to the lab's.
func (s *sitting) take(a *answer) (worker.Cell, error) {
	var first error
	for _, i := range a.candidates(s.work) {
		value, err := s.give(s.student[len(s.exam.spares)+i], a.name, a.alias)
		if err == nil {
			return value, nil
		} else if !errors.Is(err, errUnknown) {
			first = cmp.Or(first, err)
		}
	}
	return worker.Cell{}, cmp.Or(first, unanswered(a.name))
}

// bringFiles runs the cells above that write files, if a statement reads a model's.
func (s *sitting) bringFiles(c *cell, st *statement) {
	if !st.uses("load_model") {
		return
	}
	first := 0
	if !c.ofLab && c.index >= len(s.exam.spares) {
		first = len(s.exam.spares)
	}
	for _, other := range s.side(c)[first:c.index] {
		if slices.ContainsFunc(other.statements, func(st *statement) bool { return st.uses("export") }) {
			_ = s.run(other) // If the file is missing, the statement will say so.
		}
	}
}

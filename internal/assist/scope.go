package assist

import (
	"slices"
	"strings"

	"pith/backend/protocol"
)

// Value is what is known of a value without running anything.
type Value struct {
	// Type is as the cell function type gives it. Empty is unknown.
	Type string
	// Text is the expression that gives it.
	Text string
	// Maker is the function or attribute that it came from, such as "train" or "model.best". Inputs holds the value
	// that this belongs to, if any, and then the arguments.
	Maker  string
	Inputs []Value
	// Summary is from the last run, if there was one.
	Summary string

	// entry describes it, if the catalog does or it is a function.
	entry *protocol.Entry
}

// Scope holds the names that some cells define.
type Scope struct {
	catalog *protocol.Catalog
	// Names holds a value for each name, which is its Text. The latest definition is last.
	Names []Value
	// Calls holds the values of the statements that only call something.
	Calls []Value
	// ran holds the values that the cell which is being read left when it last ran.
	ran []protocol.Value
}

// NewScope returns the scope of a notebook's first cell.
func NewScope(catalog *protocol.Catalog) *Scope { return &Scope{catalog: catalog} }

// Add takes in the next cell, and the values that its last run left, if any.
func (s *Scope) Add(source string, ran []protocol.Value) {
	s.ran = ran
	s.read(source, withoutComments(scan(source)), false)
	s.ran = nil
}

// Within returns the scope inside the next cell, given the values that its last run left.
func (s *Scope) Within(ran []protocol.Value) *Scope {
	within := *s
	within.ran = ran
	return &within
}

// Has reports whether a name is taken, by a cell or by the catalog.
func (s *Scope) Has(name string) bool {
	return s.index(name) >= 0 || find(s.catalog.Globals, name) != nil
}

// Clone returns a scope that can be added to without changing this one.
func (s *Scope) Clone() *Scope {
	return &Scope{catalog: s.catalog, Names: slices.Clone(s.Names), Calls: slices.Clone(s.Calls), ran: s.ran}
}

func (s *Scope) index(name string) int {
	return slices.IndexFunc(s.Names, func(v Value) bool { return v.Text == name })
}

func find(entries []protocol.Entry, name string) *protocol.Entry {
	if i := slices.IndexFunc(entries, func(e protocol.Entry) bool { return e.Name == name }); i >= 0 {
		return &entries[i]
	}
	return nil
}

func (s *Scope) define(name string, v Value) {
	if i := s.index(name); i >= 0 {
		s.Names = slices.Delete(s.Names, i, i+1)
	}
	v.Text = name
	for _, r := range s.ran {
		if r.Name == name && (v.Type == "" || v.Type == r.Type) { // The cell may have been edited since, so its text wins.
			v.Type, v.Summary = r.Type, r.Summary
		}
	}
	s.Names = append(s.Names, v)
}

// read takes in the statements of a cell. If the tokens stop at a caret, it keeps the names that are local there.
func (s *Scope) read(source string, tokens []token, toCaret bool) {
	// Each def that is open has its indentation, and the scope to go back to.
	type function struct {
		column  int
		outside *Scope
	}
	var open []function
	leave := func(column int) {
		for ; len(open) > 0 && column <= open[len(open)-1].column; open = open[:len(open)-1] {
			*s = *open[len(open)-1].outside
		}
	}
	lines := split(tokens, 0, "\n")
	for i, line := range lines {
		atCaret := toCaret && i == len(lines)-1
		if len(line) > 0 {
			leave(line[0].column)
		} else if atCaret {
			leave(len(source) - strings.LastIndexByte(source, '\n') - 1)
		}
		if at(line, 0).text == "def" && at(line, 1).isName() {
			entry := declared(source, line)
			s.define(entry.Name, Value{Type: "function", entry: entry})
			open = append(open, function{line[0].column, s.Clone()})
			for _, p := range entry.Parameters {
				s.define(p.Name, Value{})
			}
		}
		s.loopNames(line, atCaret)
		if first := at(line, 0); first.kind == word && !first.isName() { // What follows the colon is a statement too.
			line = slices.Concat(split(line, 0, ":")[1:]...)
		}
		if !atCaret {
			for _, statement := range split(line, 0, ";") {
				s.statement(source, statement)
			}
		}
	}
	if !toCaret {
		leave(0)
	}
}

// declared describes the function whose def is on a line.
func declared(source string, line []token) *protocol.Entry {
	entry := &protocol.Entry{Name: line[1].text, Callable: true}
	inside := line[min(3, len(line)):]
	if end := slices.IndexFunc(inside, func(t token) bool { return t.depth == 0 }); end >= 0 {
		inside = inside[:end]
	}
	byName := false
	for _, part := range split(inside, 1, ",") {
		star := at(part, 0).text == "*"
		if i := slices.IndexFunc(part, token.isName); i >= 0 {
			p := protocol.Parameter{Name: part[i].text, Variadic: star, ByName: byName}
			if name, fallback := keyword(part); name != "" {
				p.Default = textOf(source, fallback)
			}
			entry.Parameters = append(entry.Parameters, p)
		}
		byName = byName || star
	}
	return entry
}

// loopNames defines the variables of a for statement, and also those of comprehensions if they are wanted.
func (s *Scope) loopNames(line []token, comprehensions bool) {
	for i, t := range line {
		if t.text == "for" && (i == 0 || comprehensions) {
			if n := slices.IndexFunc(line[i:], func(t token) bool { return t.text == "in" }); n > 0 {
				s.targets(line[i+1 : i+n])
			}
		}
	}
}

// targets defines the names on the left of an assignment, unless that changes an item or an attribute.
func (s *Scope) targets(left []token) {
	for i, t := range left {
		if next := at(left, i+1).text; t.kind == word && (next == "[" || next == "." || next == "(") {
			return
		} else if t.isName() {
			s.define(t.text, Value{})
		}
	}
}

func (s *Scope) statement(source string, statement []token) {
	sides := split(statement, 0, "=")
	switch left := sides[0]; {
	case len(sides) == 1:
		if v, start := s.chain(source, left); start == 0 && last(left).text == ")" {
			s.Calls = append(s.Calls, v)
		}
	case len(left) == 1 && left[0].isName():
		s.define(left[0].text, s.value(source, statement[2:]))
	default:
		s.targets(left)
	}
}

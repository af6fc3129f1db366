package lang

import (
	"regexp"
	"slices"
	"strings"

	"go.starlark.net/resolve"
	"go.starlark.net/syntax"
)

// Statement is a statement at the top level of a cell, or several that share a line.
type Statement struct {
	// Source has whole lines, up to the next statement. The first is Line of the cell, counted from 1.
	Source string
	Line   int
	// Defines and Uses are as Names gives them. Changes lists the outside names whose list, dict or set it is seen to
	// change in place, or would when it is called.
	Defines, Uses, Changes []string
	// Function says that it is a def.
	Function bool
	// Fault is its syntax error, if it has one. Defines is then a guess.
	Fault *Error
}

var (
	// carriesOn matches a line that is not the first of a top-level statement.
	carriesOn = regexp.MustCompile(`^($|[\s#)\]}]|else\b|elif\b)`)
	// definition captures the name that a statement sets out to define.
	definition = regexp.MustCompile(`^(?:def\s+([\pL\d_]+)|([\pL\d_]+)\s*=[^=])`)
	// changingMethods lists the methods that change a list, a dict or a set.
	changingMethods = strings.Fields("add append clear discard extend insert pop popitem remove setdefault update")
)

// Parses reports whether a cell is free of syntax errors.
func Parses(source string) bool {
	_, err := parse("", source)
	return err == nil
}

// IsCode reports whether a line is more than a comment.
func IsCode(line string) bool {
	line = strings.TrimSpace(line)
	return line != "" && line[0] != '#'
}

// Statements cuts a cell into its statements. One that does not parse is cut by its indentation, so that a syntax
// error spoils only the statement that it is in.
func Statements(source string) (statements []Statement) {
	source = strings.ReplaceAll(source, "\r", " ") // Starlark would count it as a line.
	lines := strings.Split(source, "\n")
	var starts []int
	if file, err := parse("", source); err == nil {
		end := 0
		for _, statement := range file.Stmts {
			first, last := statement.Span()
			if int(first.Line) > end {
				starts = append(starts, int(first.Line)-1)
			}
			end = int(last.Line)
		}
	} else {
		for i, line := range lines {
			if !carriesOn.MatchString(line) || starts == nil && IsCode(line) {
				starts = append(starts, i)
			}
		}
	}
	starts = append(starts, len(lines))
	for i, start := range starts[:len(starts)-1] {
		statements = append(statements, newStatement(strings.Join(lines[start:starts[i+1]], "\n"), start+1))
	}
	return statements
}

func newStatement(source string, line int) Statement {
	s := Statement{Source: source, Line: line}
	file, err := parse("", source)
	if err != nil {
		s.Fault = explain(err, "", source, nil)
		if found := definition.FindStringSubmatch(source); found != nil {
			s.Defines = []string{found[1] + found[2]}
		}
		return s
	}
	s.Defines, s.Uses = Names(source)
	anyName := func(string) bool { return true }
	_ = resolve.File(file, anyName, anyName) // Only the bindings matter here.
	syntax.Walk(file, func(node syntax.Node) bool {
		switch n := node.(type) {
		case *syntax.DefStmt:
			s.Function = s.Function || node == file.Stmts[0]
		case *syntax.AssignStmt:
			if item, ok := n.LHS.(*syntax.IndexExpr); ok {
				s.changes(item)
			}
		case *syntax.DotExpr:
			if slices.Contains(changingMethods, n.Name.Name) {
				s.changes(n.X)
			}
		}
		return true
	})
	return s
}

// changes adds the outside name, if any, that an expression such as rows[0].items starts with.
func (s *Statement) changes(x syntax.Expr) {
	switch x := x.(type) {
	case *syntax.IndexExpr:
		s.changes(x.X)
	case *syntax.DotExpr:
		s.changes(x.X)
	case *syntax.CallExpr:
		s.changes(x.Fn)
	case *syntax.Ident:
		if binding, ok := x.Binding.(*resolve.Binding); ok && binding.Scope == resolve.Predeclared && !slices.Contains(s.Changes, x.Name) {
			s.Changes = append(s.Changes, x.Name)
		}
	}
}

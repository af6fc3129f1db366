package lang

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.starlark.net/resolve"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"pith/internal/limit"
)

// Error is the failure of a cell.
type Error struct {
	Message string
	// Line and Column count from 1 within the cell that ran. A fault in a function of another cell is placed at the
	// call that led there.
	Line, Column int
	// Undefined is the name that has no value, if that is the cause.
	Undefined string
}

func (e *Error) Error() string { return e.Message }

// Blank stands where a student is to write an answer. Unanswered is the message of a cell that comes to it.
const (
	Blank      = `fail("` + blankWords + `")`
	Unanswered = "this exercise is not answered yet; replace " + Blank + " with your code"
	blankWords = "Write your answer here"
)

var undefined = regexp.MustCompile(`^(?:undefined: |global variable )([^ ]+)`)

// frozenAdvice says what to write in place of changing a value, by how Starlark's message ends.
var frozenAdvice = map[string]string{
	"frozen list":       "make a new list instead, such as rows = rows + [x]",
	"frozen hash table": "make a new dict or set instead, such as d = d | {key: value}",
}

// explain turns one of Starlark's errors in a cell, whose file is called name, into an Error.
func explain(err error, name, source string, globals starlark.StringDict) *Error {
	var (
		parsing   syntax.Error
		resolving resolve.ErrorList
		running   *starlark.EvalError
	)
	e, where := &Error{Message: err.Error()}, ""
	place := func(at syntax.Position) { e.Line, e.Column = int(at.Line), int(at.Col) }
	switch {
	case errors.As(err, &parsing):
		e.Message = "syntax error: " + parsing.Msg
		place(parsing.Pos)
		if bracket, at := unclosed(source); bracket != "" && at.Line < parsing.Pos.Line && strings.HasPrefix(parsing.Msg, "got ") {
			e.Message = "syntax error: this " + bracket + " is never closed"
			place(at)
		}
	case errors.As(err, &resolving):
		e.Message = resolving[0].Msg
		place(resolving[0].Pos)
	case errors.As(err, &running):
		// A built-in may have called back into the cell. The innermost error has the whole stack.
		for inner := running; errors.As(inner.Unwrap(), &inner); {
			running = inner
		}
		for _, frame := range running.CallStack {
			switch file := frame.Pos.Filename(); {
			case file == name:
				place(frame.Pos)
				where = ""
			case strings.HasPrefix(file, "cell "):
				where = fmt.Sprintf(" (in %s, on line %d of the cell that defines it)", frame.Name, frame.Pos.Line)
			}
		}
	}
	if strings.HasSuffix(e.Message, "fail: "+blankWords) {
		e.Message = Unanswered + where
		return e
	}
	advice := pythonAdvice(e, source)
	if match := undefined.FindStringSubmatch(e.Message); match != nil {
		e.Undefined = match[1]
		if advice != "" {
			e.Message = "undefined: " + e.Undefined
		} else if !strings.Contains(e.Message, "did you mean") {
			known := slices.DeleteFunc(slices.Concat(globals.Keys(), starlark.Universe.Keys()), func(name string) bool { return name[0] == '$' })
			e.Message = "undefined: " + e.Undefined + Suggest(e.Undefined, known)
		}
	}
	for ending, instead := range frozenAdvice {
		if strings.HasSuffix(e.Message, ending) {
			advice = "values freeze when their cell ends; " + instead
		}
	}
	if advice != "" {
		e.Message += ": " + advice
	}
	e.Message += where
	return e
}

// Nearest returns the choice that takes the fewest edits to reach from word, and how many. Case is ignored, and
// swapping two neighbouring letters is one edit.
func Nearest(word string, choices []string) (nearest string, edits int) {
	for i, choice := range choices {
		if d := distance([]rune(strings.ToLower(word)), []rune(strings.ToLower(choice))); i == 0 || d < edits {
			nearest, edits = choice, d
		}
	}
	return nearest, edits
}

// Suggest returns " (did you mean X?)" if word looks like a slip for the choice X, and otherwise nothing.
func Suggest(word string, choices []string) string {
	if len(word) > limit.NameBytes {
		return ""
	}
	if nearest, edits := Nearest(word, choices); nearest != "" && 2*edits <= max(len(word), len(nearest)) {
		return fmt.Sprintf(" (did you mean %s?)", nearest)
	}
	return ""
}

func distance(a, b []rune) int {
	before, above, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range a {
		before, above, row = above, row, before
		row[0] = i + 1
		for j := range b {
			row[j+1] = min(above[j+1], row[j], above[j]) + 1
			if a[i] == b[j] {
				row[j+1] = above[j]
			} else if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], before[j-1]+1)
			}
		}
	}
	return row[len(b)]
}

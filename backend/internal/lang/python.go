package lang

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"go.starlark.net/syntax"

	"pith/internal/limit"
)

// pattern is a habit, ready to be matched.
type pattern struct {
	message, code *regexp.Regexp
	advice        string
}

var patterns = sync.OnceValue(func() (all []pattern) {
	for _, h := range slices.Concat(certainHabits, habits) {
		all = append(all, pattern{regexp.MustCompile(h.message), regexp.MustCompile(h.code), h.advice})
	}
	return all
})

// column returns where the habit is in a line of code, counted from 1, or 0. That is its first group, if it has one.
func (p pattern) column(line string) int {
	match := p.code.FindStringSubmatchIndex(line)
	if match == nil {
		return 0
	}
	start := match[0]
	if len(match) > 2 {
		start = max(start, match[2])
	}
	return utf8.RuneCountInString(line[:start]) + 1
}

// codeParts matches a comment, a string or a bracket. A string may be left open, or each quotation mark inside it would
// start a search of its own.
var codeParts = regexp.MustCompile(`#.*|(?s:"""(?:\\.|[^\\])*?(?:"""|\\?$)|'''(?:\\.|[^\\])*?(?:'''|\\?$))|"(?:\\(?s:.)|[^"\\\n])*"?|'(?:\\(?s:.)|[^'\\\n])*'?|[][(){}]`)

// codeLines returns a cell's lines without their comments, and with a quotation mark for each letter of a string.
// Of a very long cell it returns none, since the server looks for habits at every key.
func codeLines(source string) []string {
	if len(source) > limit.AdvisedBytes {
		return nil
	}
	return strings.Split(codeParts.ReplaceAllStringFunc(source, func(part string) string {
		switch part[0] {
		case '#':
			return ""
		case '"', '\'':
			return strings.Map(func(r rune) rune {
				if r == '\n' {
					return r
				}
				return '"'
			}, part)
		}
		return part
	}), "\n")
}

// pythonAdvice returns the advice of the habit that caused an error, or nothing. It moves the error to the habit.
func pythonAdvice(e *Error, source string) string {
	lines := codeLines(source)
	if e.Line < 1 || e.Line > len(lines) {
		return ""
	}
	for _, p := range patterns() {
		if column := p.column(lines[e.Line-1]); column > 0 && p.message.MatchString(e.Message) {
			if p.code.String() != "" {
				e.Column = column
			}
			return p.advice
		}
	}
	return ""
}

// certainHabit returns the first of the certainHabits in a cell that parses, or nil.
func certainHabit(source string) *Error {
	_, uses := Names(source)
	// A name to which the cell gives a meaning of its own is no library.
	own := func(piece string) bool {
		name := leadingName.FindString(piece)
		return name != "" && !slices.Contains(uses, name)
	}
	for i, line := range codeLines(source) {
		var first *Error
		for _, p := range patterns()[:len(certainHabits)] {
			column := p.column(line)
			if column > 0 && (first == nil || column < first.Column) && !own(string([]rune(line)[column-1:])) {
				first = &Error{Message: p.advice, Line: i + 1, Column: column}
			}
		}
		if first != nil {
			return first
		}
	}
	return nil
}

var leadingName = regexp.MustCompile(`^\w*`)

// unclosed returns the innermost bracket that a cell never closes, and its place. The parser stumbles only at the next
// statement, which is not where the mistake is.
func unclosed(source string) (bracket string, at syntax.Position) {
	if len(source) > limit.AdvisedBytes {
		return "", at
	}
	var open []int
	for _, part := range codeParts.FindAllStringIndex(source, -1) {
		if c := source[part[0]]; strings.IndexByte("([{", c) >= 0 {
			open = append(open, part[0])
		} else if kind := strings.IndexByte(")]}", c); kind >= 0 {
			if len(open) == 0 || source[open[len(open)-1]] != "([{"[kind] {
				return "", at // The parser's own account of a wrong closer is better.
			}
			open = open[:len(open)-1]
		}
	}
	if len(open) == 0 {
		return "", at
	}
	start := open[len(open)-1]
	above := strings.Split(source[:start], "\n")
	return source[start : start+1], syntax.Position{Line: int32(len(above)), Col: int32(len([]rune(above[len(above)-1])) + 1)}
}

package lang

import (
	"regexp"
	"strings"

	"go.starlark.net/syntax"
)

// habits says what to write in place of Python that Starlark lacks. A row applies when Starlark's message matches,
// and so does the code on the line of the error, in which every string is "".
var habits = []struct{ message, code, advice string }{
	{`got '\*\*'`, `\*\*`, "there is no ** operator; write math.pow(x, y), or 1 << n for a whole power of two"},
	{`^undefined: pow\b`, ``, "write math.pow(x, y), or 1 << n for a whole power of two"},
	{`got string literal`, `\b[fF]""`, `there are no f-strings; write "{:.2f}".format(x) or "%.2f" % x`},
	{`got string literal`, `""\s*""`, "join strings with +"},
	{`got (import|from),`, `^\s*(import|from)\b`, "a cell imports nothing; math, json and Pith's functions are there already"},
	{`got is,`, ``, "write == or != in place of is"},
	{`got (try|except|finally|raise),`, ``, "there are no exceptions; test with if, and stop with fail(message)"},
	{`^syntax error|^undefined: assert\b`, `^\s*assert\b`, "write check(condition, message)"},
	{`got class,`, `^\s*class\b`, "there are no classes; use functions and dicts"},
	{`got (global|nonlocal),`, ``, "a function cannot assign a name outside it; return the value"},
	{`got del,`, ``, "write d.pop(key) to remove an item"},
	{`got for,`, `\bfor\b.*\bin\b`, "a comprehension needs square brackets, as in sum([x for x in xs])"},
	{`does not associate with`, ``, "for a chain, write a < b and b < c"},
	{`got identifier`, `\b\d+_\d`, "write numbers without underscores"},
	{`^string value is not iterable`, ``, "for its letters, write s.codepoints()"},
}

// codeParts matches a comment, a string or a bracket.
var codeParts = regexp.MustCompile(`#.*|(?s:"""(?:\\.|[^\\])*?"""|'''(?:\\.|[^\\])*?''')|"(?:\\(?s:.)|[^"\\\n])*"|'(?:\\(?s:.)|[^'\\\n])*'|[][(){}]`)

// pythonAdvice returns the advice of the habit that caused an error, or nothing.
func pythonAdvice(e *Error, source string) string {
	lines := strings.Split(source, "\n")
	if e.Line < 1 || e.Line > len(lines) {
		return ""
	}
	code := codeParts.ReplaceAllStringFunc(lines[e.Line-1], func(part string) string {
		switch part[0] {
		case '#':
			return ""
		case '"', '\'':
			return `""`
		}
		return part
	})
	for _, habit := range habits {
		if regexp.MustCompile(habit.message).MatchString(e.Message) && regexp.MustCompile(habit.code).MatchString(code) {
			return habit.advice
		}
	}
	return ""
}

// unclosed returns the innermost bracket that a cell never closes, and its place. The parser stumbles only at the next
// statement, which is not where the mistake is.
func unclosed(source string) (bracket string, at syntax.Position) {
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

// Package assist reads cells that may be half written, and says what could come next. It is compiled into the page.
//
// Starlark's parser gives up at the first fault, and a cell that is being typed nearly always has one. So this package
// splits the text into tokens, which cannot fail, and looks only for what it needs: the names that statements define,
// chains such as evaluate(model, data).top1, and the call that the caret is in. A Scope gathers the names cell by cell,
// and takes the types of values from the catalog, or from the cell's last run.
package assist

import (
	"slices"
	"strings"

	"pith/internal/limit"
)

type tokenKind int

const (
	symbol tokenKind = iota
	word
	number
	quoted
	comment
	// newline ends a statement. There is none inside brackets.
	newline
)

type token struct {
	kind tokenKind
	text string
	// start is its offset in the source, and column its offset in its line.
	start, column int
	// depth counts the brackets around it. A bracket is outside itself.
	depth int
	// open marks a string that has no closing quote.
	open bool
}

func (t token) end() int { return t.start + len(t.text) }

func (t token) isName() bool { return t.kind == word && !slices.Contains(keywords, t.text) }

var keywords = []string{"and", "break", "continue", "def", "elif", "else", "for", "if", "in", "lambda", "not", "or", "pass", "return", "while"}

// isWordByte counts all that is not ASCII as letters.
func isWordByte(c byte) bool {
	return c == '_' || c >= 0x80 || c >= '0' && c <= '9' || c|0x20 >= 'a' && c|0x20 <= 'z'
}

// span returns the length of the start of s in which every byte passes a test.
func span(s string, test func(byte) bool) (n int) {
	for n < len(s) && test(s[n]) {
		n++
	}
	return n
}

// scan finds nothing in a very long cell, which is data, and would hold up every key.
func scan(source string) (tokens []token) {
	if len(source) > limit.AdvisedBytes {
		return nil
	}
	depth, lineStart := 0, 0
	for at := 0; at < len(source); {
		rest := source[at:]
		t, length := token{start: at, column: at - lineStart, depth: depth}, 1
		switch c := rest[0]; {
		case c == ' ' || c == '\t' || c == '\r':
			at++
			continue
		case strings.HasPrefix(rest, "\\\n"):
			at += 2
			continue
		case c == '\n' && depth > 0:
			at++
			continue
		case c == '\n':
			t.kind, lineStart = newline, at+1
		case c == '#':
			t.kind, length = comment, span(rest, func(c byte) bool { return c != '\n' })
		case c == '"' || c == '\'':
			t.kind = quoted
			length, t.open = stringLength(rest)
		case c >= '0' && c <= '9':
			t.kind, length = number, span(rest, func(c byte) bool { return isWordByte(c) || c == '.' })
		case isWordByte(c):
			t.kind, length = word, span(rest, isWordByte)
		case strings.IndexByte("([{", c) >= 0:
			depth++
		case strings.IndexByte(")]}", c) >= 0:
			depth = max(depth-1, 0)
			t.depth = depth
		case strings.IndexByte("=!<>+-*/%|&^", c) >= 0 && strings.HasPrefix(rest[1:], "="):
			length = 2
		}
		t.text = rest[:length]
		tokens, at = append(tokens, t), at+length
	}
	return tokens
}

// stringLength measures the string that s starts with. One that is left open ends with its line.
func stringLength(s string) (length int, open bool) {
	quote := s[:1]
	if triple := strings.Repeat(quote, 3); strings.HasPrefix(s, triple) {
		quote = triple
	}
	for i := len(quote); i < len(s); i++ {
		switch {
		case strings.HasPrefix(s[i:], quote):
			return i + len(quote), false
		case s[i] == '\\':
			i++
		case s[i] == '\n' && len(quote) == 1:
			return i, true
		}
	}
	return len(s), true
}

// withoutComments drops the comments, in place.
func withoutComments(tokens []token) []token {
	return slices.DeleteFunc(tokens, func(t token) bool { return t.kind == comment })
}

// split cuts tokens at each separator that has that depth.
func split(tokens []token, depth int, separator string) (parts [][]token) {
	start := 0
	for i, t := range tokens {
		if t.depth == depth && t.text == separator {
			parts, start = append(parts, tokens[start:i]), i+1
		}
	}
	return append(parts, tokens[start:])
}

// opener returns the index of the bracket that is open at the end of tokens, if that many are, or -1.
func opener(tokens []token, depth int) int {
	for i, t := range slices.Backward(tokens) {
		if t.depth < depth {
			return i
		}
	}
	return -1
}

// at returns the token at an index, or one that is nothing.
func at(tokens []token, i int) token {
	if i < 0 || i >= len(tokens) {
		return token{}
	}
	return tokens[i]
}

func last(tokens []token) token { return at(tokens, len(tokens)-1) }

// keyword returns the name that an argument is given under, if any, and the rest of it.
func keyword(argument []token) (name string, value []token) {
	if at(argument, 0).kind == word && at(argument, 1).text == "=" {
		return argument[0].text, argument[2:]
	}
	return "", argument
}

package assist

import (
	"slices"

	"pith/backend/protocol"
)

// caret is a place in a cell.
type caret struct {
	// Scope has the cell's own names too, as far as that place.
	*Scope
	source string
	// tokens stop short of the word or the string that is being typed, which is typed. rest is what follows the caret.
	tokens []token
	typed  token
	rest   string
}

func (s *Scope) caret(before, after string) caret {
	c := caret{Scope: s.Clone(), source: before, tokens: scan(before), rest: after}
	if t := last(c.tokens); t.end() == len(before) && (t.kind == word || t.kind == number || t.kind == comment || t.open) {
		c.typed, c.tokens = t, c.tokens[:len(c.tokens)-1]
		if t.kind == word { // Its indentation says which function the caret is in.
			c.source = before[:t.start]
		}
	}
	c.tokens = withoutComments(c.tokens)
	c.read(c.source, c.tokens, true)
	return c
}

// depth counts the brackets that are open at the end of tokens.
func depth(tokens []token) int {
	t := last(tokens)
	if t.text == "(" || t.text == "[" || t.text == "{" {
		return t.depth + 1
	}
	return t.depth
}

// call is a call that a caret is in.
type call struct {
	function Value
	// direct says that no other bracket is open inside it.
	direct bool
	// keyword is the name of the argument at the caret, if it has one, and value is its tokens so far.
	keyword string
	value   []token
	// position counts the arguments without names before that one. named lists the others, on both sides of it.
	position   int
	afterNamed bool
	named      []string
}

// call returns the innermost call of a known function around the caret, or nil.
func (c caret) call() *call {
	tokens := c.tokens
	for inner := depth(tokens); inner > 0; inner-- {
		i := opener(tokens, inner)
		if i < 0 {
			break
		}
		tokens = tokens[:i]
		f, start := c.chain(c.source, tokens)
		if c.tokens[i].text != "(" || start < 0 {
			continue
		}
		if f.entry == nil || !f.entry.Callable || at(tokens, start-1).text == "def" {
			break
		}
		found := &call{function: f, direct: inner == depth(c.tokens)}
		arguments := split(c.tokens[i+1:], inner, ",")
		found.keyword, found.value = keyword(arguments[len(arguments)-1])
		for _, argument := range arguments[:len(arguments)-1] {
			if name, _ := keyword(argument); name != "" {
				found.named, found.afterNamed = append(found.named, name), true
			} else {
				found.position++
			}
		}
		if found.direct && c.typed.kind != quoted {
			found.named = append(found.named, namedLater(c.rest)...)
		}
		return found
	}
	return nil
}

// namedLater lists the arguments that have names in the rest of a call, after the one at the caret.
func namedLater(rest string) (names []string) {
	tokens := withoutComments(scan("(" + rest))[1:]
	if end := slices.IndexFunc(tokens, func(t token) bool { return t.depth == 0 }); end >= 0 {
		tokens = tokens[:end]
	}
	for _, argument := range split(tokens, 1, ",")[1:] {
		if name, _ := keyword(argument); name != "" {
			names = append(names, name)
		}
	}
	return names
}

// current returns the index of the parameter that the argument at the caret is for, or -1.
func (c *call) current() int {
	for i, p := range c.function.entry.Parameters {
		if c.keyword == p.Name || c.keyword == "" && !c.afterNamed && !p.ByName && (i == c.position || p.Variadic) {
			return i
		}
	}
	return -1
}

// parameter returns that parameter, or one that is nothing.
func (c *call) parameter() protocol.Parameter {
	if c == nil || c.current() < 0 {
		return protocol.Parameter{}
	}
	return c.function.entry.Parameters[c.current()]
}

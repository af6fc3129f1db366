package assist

import (
	"strings"

	"pith/backend/protocol"
)

// deepest bounds the brackets that are looked into, and longest the links of a chain. No cell then fills the stack.
const deepest, longest = 20, 50

func textOf(source string, tokens []token) string {
	if len(tokens) == 0 {
		return ""
	}
	return source[tokens[0].start:last(tokens).end()]
}

// value returns what is known of an expression. Of anything but one chain, that is only its text.
func (s *Scope) value(source string, tokens []token) Value {
	if v, start := s.chain(source, tokens); start == 0 {
		return v
	}
	return Value{Text: textOf(source, tokens)}
}

// chain returns the value of the names, attributes, calls and indices that tokens end with, and the index at which
// those start. That is -1 if there are none.
func (s *Scope) chain(source string, tokens []token) (v Value, start int) {
	var links [][]token // the last first
	for start = len(tokens); ; {
		end, t := start, at(tokens, start-1)
		switch {
		case len(links) == longest || t.depth > deepest:
			return Value{}, -1
		case closes(t):
			start = opener(tokens[:end-1], t.depth+1)
		case t.isName() && at(tokens, end-2).text == ".":
			start -= 2
		case t.isName() || t.kind == quoted:
			start--
		default:
			start = -1
		}
		if start < 0 {
			return Value{}, -1
		}
		links = append(links, tokens[start:end])
		first, before := tokens[start], at(tokens, start-1)
		if first.kind != symbol || first.text != "." && !before.isName() && !closes(before) && before.kind != quoted {
			break
		}
	}
	v = s.operand(source, links[len(links)-1])
	v.Text = textOf(source, links[len(links)-1])
	for i := len(links) - 2; i >= 0; i-- {
		v = s.follow(source, v, links[i])
		v.Text = source[tokens[start].start:last(links[i]).end()]
	}
	return v, start
}

func closes(t token) bool { return t.text == ")" || t.text == "]" || t.text == "}" }

// operand returns the value that a chain starts with.
func (s *Scope) operand(source string, link []token) Value {
	switch first := link[0]; {
	case first.kind == quoted:
		return Value{Type: "string"}
	case first.text == "[":
		return Value{Type: "list"}
	case first.text == "{":
		return Value{Type: "dict"}
	case first.text == "(":
		return s.value(source, link[1:len(link)-1])
	}
	if i := s.index(link[0].text); i >= 0 {
		return s.Names[i]
	}
	return described(find(s.catalog.Globals, link[0].text), link[0].text)
}

// described returns the value of an entry of the catalog, which may be nil.
func described(entry *protocol.Entry, name string) Value {
	v := Value{Maker: name, entry: entry}
	if entry != nil && !entry.Callable {
		v.Type = entry.Type
	}
	return v
}

// follow returns what an attribute, a call or an index makes of a value.
func (s *Scope) follow(source string, of Value, link []token) Value {
	switch link[0].text {
	case ".":
		v := described(find(s.catalog.Members[of.Type], link[1].text), of.Type+"."+link[1].text)
		v.Inputs = []Value{of}
		return v
	case "(":
		v := Value{Maker: of.Maker}
		if of.entry != nil && of.entry.Callable {
			v.Type = of.entry.Type
		}
		if strings.Contains(of.Maker, ".") {
			v.Inputs = append(v.Inputs, of.Inputs...)
		}
		for _, argument := range split(link[1:len(link)-1], link[0].depth+1, ",") {
			if _, value := keyword(argument); len(value) > 0 {
				v.Inputs = append(v.Inputs, s.value(source, value))
			}
		}
		return v
	}
	return Value{Type: itemTypes[of.Maker], Maker: of.Maker + "[]", Inputs: of.Inputs}
}

// itemTypes says what the collections hold whose items are all alike.
var itemTypes = map[string]string{"model.weights": "tensor", "model.checkpoints": "model"}

package assist

import (
	"cmp"
	"slices"
	"strings"

	"pith/backend/protocol"
)

// Help is a card that explains a name. In its prose, code stands between backticks.
type Help struct {
	// Title is the name. A function's is followed by its Parameters, of which the one at Current is marked, or -1.
	Title      string   `json:"title"`
	Callable   bool     `json:"callable,omitempty"`
	Parameters []string `json:"parameters,omitempty"`
	Current    int      `json:"current"`
	// Argument explains the marked parameter, and Text the whole.
	Argument string `json:"argument,omitempty"`
	Text     string `json:"text,omitempty"`
}

// Signature explains the call that the caret is in, given the cell's text on each side of it. It is nil outside one.
func (s *Scope) Signature(before, after string) *Help {
	c := s.caret(before, after)
	call := c.call()
	if call == nil || c.typed.kind == comment {
		return nil
	}
	current := call.current()
	if c.typed.kind == word && call.direct && call.keyword == "" && len(call.value) == 0 && (current < 0 || assigns(after)) {
		// What is being typed can only be the name of an argument.
		named := func(p protocol.Parameter) bool { return strings.HasPrefix(p.Name, c.typed.text+wordStart(after)) }
		current = slices.IndexFunc(call.function.entry.Parameters, named)
	}
	return helpFor(call.function, current)
}

// Describe explains the name that a place in a cell touches, or is nil.
func (s *Scope) Describe(before, after string) *Help {
	end := wordStart(after)
	before, after = before+end, after[len(end):]
	c := s.caret(before, after)
	if !c.typed.isName() {
		return nil
	}
	if call := c.call(); call != nil && call.direct && assigns(after) {
		call.keyword = c.typed.text
		return parameterHelp(call.parameter())
	}
	if assigns(after) && depth(c.tokens) == 0 { // The name is being defined, so what counts is what it gets here.
		line, _, _ := strings.Cut(after, "\n")
		c.read(before+line, withoutComments(scan(before+line)), false)
	}
	v, _ := c.chain(before, append(c.tokens, c.typed))
	if v.entry == nil && v.Type == "" {
		return nil
	}
	return helpFor(v, -1)
}

// wordStart returns the rest of the word that a text starts in.
func wordStart(text string) string { return text[:span(text, isWordByte)] }

// assigns reports whether an equals sign follows the word that a text starts in.
func assigns(text string) bool {
	text = strings.TrimLeft(text[len(wordStart(text)):], " ")
	return strings.HasPrefix(text, "=") && !strings.HasPrefix(text, "==")
}

func helpFor(v Value, current int) *Help {
	e := v.entry
	if e == nil {
		help := &Help{Title: v.Text, Current: -1, Text: v.Summary}
		if v.Type != "" {
			help.Title += ": " + v.Type
		}
		return help
	}
	help := &Help{Title: cmp.Or(v.Maker, e.Name), Callable: e.Callable, Current: -1, Text: e.Help}
	starred := false
	for i, p := range e.Parameters {
		if p.ByName && !starred {
			help.Parameters = append(help.Parameters, "*")
		}
		starred = starred || p.ByName || p.Variadic
		if i == current {
			help.Current, help.Argument = len(help.Parameters), meaning(p)
		}
		help.Parameters = append(help.Parameters, spelling(p))
	}
	return help
}

func parameterHelp(p protocol.Parameter) *Help {
	if p.Name == "" {
		return nil
	}
	return &Help{Title: spelling(p), Current: -1, Text: meaning(p)}
}

func spelling(p protocol.Parameter) string {
	switch {
	case p.Variadic:
		return "*" + p.Name
	case p.Default != "":
		return p.Name + "=" + p.Default
	}
	return p.Name
}

// meaning says what a parameter is for and what it takes. A long list of choices is left to completion.
func meaning(p protocol.Parameter) string {
	const most = 8
	takes := p.Takes
	if len(p.Choices) > most {
		_, end, found := strings.Cut(takes, `"`+p.Choices[len(p.Choices)-1]+`"`)
		if found {
			takes = `a name such as "` + p.Choices[0] + `"` + end
		}
	}
	if takes == "" {
		return p.Help
	}
	return strings.TrimSpace(p.Help + " Takes " + takes + ".")
}
